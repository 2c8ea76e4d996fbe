"""The statements of a script that name the classes, hold images out, fit them and augment them."""

import json
import zlib
from typing import Any

from ...plan import Plan
from ...rules.decisions import Decision
from ...runtime.common.files import natural_order
from ...runtime.data.split import MAX_VAL_IMAGES
from ...runtime.images.decoding import DRAFT_MARGIN
from ..text import LINE_LENGTH, commented, indented, quoted
from .lines import block, explained, listed, reasons

# natural_order, short enough for a line. Ties, such as "1" and "01", keep the plain order that `found` has.
NATURAL = r'sorted(found, key=lambda name: [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", name)])'
FOUND = "sorted({label for _, _, label in rows})"
KEYS = 'keys = {file: (label, zlib.crc32(file.read_bytes())) for file, label in splits["train"]}'
RANKING = "by class, then content: copies stay together, whatever the seed"
FLIPS = {"horizontal": ["Horizontal"], "vertical": ["Vertical"], "both": ["Horizontal", "Vertical"], False: []}


def image_values(plan: Plan) -> dict[str, Any]:
    augment, shape = plan.augment, plan.network.input
    return {
        "mode": "RGB" if shape[0] == 3 else "L",
        "draft_side": DRAFT_MARGIN * max(shape[1:]),
        "fit_name": plan.data.fit.value,
        "fit": fit_lines(plan),
        "size": shape[:0:-1],
        "moves": augment.rotate.value or augment.shift.value or augment.zoom.value or augment.crop.value,
        "augmentation": augmentation(plan),
    }


def folder_values(plan: Plan) -> dict[str, Any]:
    return {"hold_out": hold_out(plan), **folder_classes(plan)}


def folder_classes(plan: Plan) -> dict[str, str]:
    """The statement that orders the classes, and the condition under which the folders are not the spec's."""
    names, count = plan.spec.label_names, plan.spec.label_count
    in_order = f"    found = {FOUND}\n    classes = {NATURAL}"
    if names is None:
        return {"classes": f"{in_order}\n    if len(classes) != {count}:", "expected": f"{count} classes"}
    literal = listed(plan, "classes = [", map(quoted, names), depth=1)
    if len(literal) <= LINE_LENGTH or names != sorted(names, key=natural_order):
        return {"classes": f"{literal}\n    if (found := {FOUND}) != sorted(classes):", "expected": "{classes}"}
    checksum = zlib.crc32(json.dumps(names).encode())
    check = f"if zlib.crc32(json.dumps(classes).encode()) != {checksum}:"
    reason = f"the spec's {count} names, too many to list"
    return {"classes": f"{in_order}\n{explained(check, reason)}", "expected": f"the spec's {count} classes"}


def dataset_values(plan: Plan) -> dict[str, str]:
    name, names = plan.task.labels_key.upper(), plan.spec.label_names
    numbered = f"{name} = [str(index) for index in range({plan.spec.label_count})]  # the spec gives no names"
    return {"classes_name": name, "classes": listed(plan, f"{name} = [", map(quoted, names)) if names else numbered}


def hold_out(plan: Plan) -> dict[str, Any]:
    """The lines that find each `count` to take from the training images, and the key and indent of what follows."""
    data = plan.spec.data

    def count(share: Any) -> str:
        taken = f"max(1, round(len(keys) * {share or plan.data.val.value}))"
        return taken if share else f"min({taken}, {MAX_VAL_IMAGES})"

    head = refusal_of_folders([split for split in ("val", "test") if getattr(data, split)])
    ranked = f"ranked = sorted(set(keys.values()))  # {RANKING}"
    if data.test:
        head += [KEYS, f'for split, count in [("test", {count(data.test)}), ("val", {count(data.val)})]:']
        if not data.val:
            head += indented(commented("if split not in splits:", plan.data.val.reason, 2))
        ranked = 'ranked = sorted({keys[file] for file, _ in splits["train"]})  # by class, then content'
        return {"head": block(head), "ranking": ranked, "split": "split", "indent": 8 if data.val else 12}
    body = [KEYS, f"count = {count(data.val)}"]
    head += body if data.val else [*commented('if "val" not in splits:', plan.data.val.reason, 1), *indented(body)]
    return {"head": block(head), "ranking": ranked, "split": '"val"', "indent": 4 if data.val else 8}


def refusal_of_folders(splits: list[str]) -> list[str]:
    """As in a project, a split comes from the spec's share or from a folder, and neither silently wins."""
    if not splits:
        return []
    condition, names = " or ".join(f'"{split}" in splits' for split in splits), " or ".join(splits)
    message = f"{{root}} has a {names} folder, but the spec holds out a share. Remove one of them"
    return [f"if {condition}:", *indented([f'raise SystemExit(f"{message}")'])]


def fit_lines(plan: Plan) -> str:
    """The end of a function that gives `image` the input's size, pixel for pixel as a project does."""
    fit, (height, width), resample = plan.data.fit, plan.network.input[1:], "Image.Resampling.BILINEAR"
    if fit.value == "stretch":
        return explained(f"return image.resize(({width}, {height}), {resample})", fit.reason)
    scale = f"{'max' if fit.value == 'crop' else 'min'}({width} / image.width, {height} / image.height)"
    lines = [
        *commented(f"scale = {scale}", fit.reason if fit.source == "rule" else f"{fit.value}: {fit.reason}", 1),
        "width, height = (max(1, round(side * scale)) for side in image.size)",
        f"left, top = (width - {width - 1}) // 2, (height - {height - 1}) // 2",
    ]
    box = f"(left, top, left + {width}, top + {height})"  # where it reaches beyond the image, `crop` pads with zeros
    return block([*lines, f"return image.resize((width, height), {resample}).crop({box})"])


def augmentation(plan: Plan) -> str:
    """AUGMENT, a list of torchvision's transforms."""
    augment = plan.augment
    # A quarter turn and a horizontal flip make the vertical one.
    flip = "horizontal" if augment.quarter_turns.value and augment.flip.value == "both" else augment.flip.value
    lines = [line for axis in FLIPS[flip] for line in commented(f"v2.Random{axis}Flip(),", augment.flip.reason, 1)]
    if augment.quarter_turns.value:
        turns = "v2.RandomChoice([v2.RandomRotation((d, d)) for d in (0, 90, 180, 270)]),"
        lines += commented(turns, augment.quarter_turns.reason, 1)
    if moves := in_use(rotate=augment.rotate, shift=augment.shift, zoom=augment.zoom, crop=augment.crop):
        # A crop is an enlargement, and a shift by up to what that pushes out of view.
        arguments, zoom, enlarged = [f"{augment.rotate.value:g}"], 1 + augment.zoom.value, 1 / (augment.crop.value or 1)
        if shift := min(augment.shift.value + (enlarged - 1) / 2, 1):
            arguments.append(f"translate=({shift:g}, {shift:g})")
        if zoom > 1 or enlarged > 1:
            arguments.append(f"scale=({enlarged / zoom:.3g}, {enlarged * zoom:g})")
        arguments.append("interpolation=Image.Resampling.BILINEAR")
        if plan.task.dense:
            arguments.append("fill=FILL")
        lines += commented(f"v2.RandomAffine({', '.join(arguments)}),", reasons(**moves), 1)
    if colours := in_use(brightness=augment.brightness, contrast=augment.contrast, saturation=augment.saturation):
        arguments = [f"{name}={decision.value:g}" for name, decision in colours.items()]
        lines += commented(f"v2.ColorJitter({', '.join(arguments)}),", reasons(**colours), 1)
    if not lines:
        return explained("AUGMENT: list = []", "the spec leaves no random change to make", 0)
    return "\n".join(["AUGMENT = [", block(lines), "]"])


def in_use(**decisions: Decision[float]) -> dict[str, Decision[float]]:
    return {name: decision for name, decision in decisions.items() if decision.value}
