"""Proposes a spec for a data set."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..rules.views import view_count
from ..runtime.common.errors import InputError, first_few
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers.questions import as_toml
from ..runtime.data.split import training_size
from ..spec.formats import FORMATS
from ..spec.inputs import IMAGE, KIND_NAMES, InputKind, kind_of, likely_mistake
from ..spec.mirrors import mirrored_classes
from ..spec.tasks import TASKS
from .inventory import Inventory
from .kinds import is_plainly_images, kind_in
from .pictures import look_at
from .settling import Reading, settle
from .starting import Start, choose_crop, choose_epochs, choose_input, choose_start, known_preset, this_machine
from .tiling import choose_tiles, start_for_tiles

# The keys of [data] that a reading may need, in the order in which they are written, with their comments.
READER_KEYS = {
    "images": "",
    "labels": "",
    "header": "",
    "columns": "",
    "separator": "between the labels in a cell",
    "val": "",
    "test": "",
    "group": "its images stay in one split; empty if none belong together",
    "rename": "",
    "drop": "",
    "ignore": "",
    "threshold": "mask values from this one up are the second class",
    "skip": "not read",
}


@dataclass(frozen=True)
class Proposal:
    """What `cnngen init` writes and prints."""

    text: str  # the spec
    findings: list[str]  # what was found, a line each


def propose_spec(
    data: Path,
    spec_path: Path,
    *,
    task: str | None = None,
    format: str | None = None,
    kind: str | None = None,
    input: Any = None,
    preset: str | None = None,
    pretrained: bool | None = None,
    target: str | None = None,
    **given: Any,
) -> Proposal:
    """`given` are fields of DataOptions. None leaves a choice to the data.

    An empty `ignore` says that every mask value is a class, and an empty `group` that no images belong together.
    """
    preset = known_preset(preset) if preset else None
    given = {key: value for key, value in given.items() if value is not None}
    if (found := _kind_of_data(data, kind, format, input, DataOptions(**given))) is IMAGE:
        reading = settle(data, format, task, DataOptions(**given), is_void_settled="ignore" in given)
    elif pretrained:
        raise InputError(f"--pretrained: cnngen has no weights for {found.name}s. Leave the flag out")
    else:
        from .other_kinds import settle_other  # only now, since nibabel is slow to import

        reading = settle_other(data, found, format, task, DataOptions(**given, input=input or ()))
    options, manifest = reading.options, reading.manifest
    if options.task == "classification" and len(manifest.classes) < 2:
        raise InputError(f"classification needs two classes or more, but {data} has only {first_few(manifest.classes)}")
    if options.task == "regression" and (idle := [key for key in ("classes", "drop") if key in given]):
        raise InputError(f"`{idle[0]}` does nothing for regression, which has no classes")
    noun = TASKS[options.task].labels_key
    findings = [
        *reading.findings,
        f"Task: {options.task}; {noun} ({len(manifest.classes)}): {first_few(manifest.classes)}",
    ]

    if found is not IMAGE:
        return _for_other_kind(found, reading, findings, _relative(data, spec_path.parent), input, preset, target)
    size, pictures = training_size(manifest, options), look_at(manifest)
    machine = target or this_machine()
    start = choose_start(options.task, machine, pictures, size, preset, pretrained)
    shape, reason = (input, "from --input") if input else choose_input(pictures, manifest, options.task, machine, start)
    if tiles := None if input else choose_tiles(pictures, manifest, options.task, shape):
        shape, reason = tiles[0], "a patch, at the images' own size"
        start = start_for_tiles(start, options.task, machine, preset)
    findings.append(f"Tuned for: {machine}" + ("" if target else ", as this machine is; --for chooses another"))
    findings.append(f"Input: {'x'.join(map(str, shape))}, from {pictures}")
    findings += [f"Tiles at the images' own size: {tiles[1]}"] if tiles else []
    findings.append(f"Preset: {start}")
    views = start.caches_features and view_count(size, options.task, start.freeze)
    mirrors = " and ".join(map(as_toml, mirrored_classes(manifest.classes) or ()))
    findings += [f"No flips, since {mirrors} may be mirror images"] if mirrors else []

    lines = [
        f"# Written by `cnngen init --for {machine}`, from {pictures}. `cnngen explain` shows what follows from it.",
        _line("task", options.task),
        _line("input", shape, f"channels, height, width: {reason}"),
        _classes_line(noun, manifest),
        "\n[model]",
        *_model_lines(start),
        "\n[data]",
        _line("path", _relative(data, spec_path.parent), "relative to this file"),
        _line("format", reading.format),
        _line("fit", "tile", tiles[1]) if tiles else "",
        _line("high_depth", pictures.needs_depth, "some images have over 8 bits a value"),
        _line("size", size, "training images, after any are held out"),
        *(_line(key, getattr(options, key), comment) for key, comment in READER_KEYS.items()),
        "\n[train]",
        _line("recipe", "fast", 'or "rules", the conventional settings'),
        _line("epochs", *choose_epochs(start, options.task, machine, size, bool(tiles))),
        _line("views", views, "of each image; frozen layers run once on each"),
        "\n[augment]",
        _line("crop", choose_crop(pictures, options.task, start, shape), "random crops, of images stored larger"),
        f"flip = false  # {mirrors} may be mirror images" if mirrors else "",
        '# content = "text"  # for digits, letters and signs, which must not be flipped; or "overhead"',
    ]
    return Proposal("\n".join(filter(None, lines)) + "\n", findings)


def _kind_of_data(data: Path, name: str | None, format: str | None, input: Any, options: DataOptions) -> InputKind:
    kinds = FORMATS[format].kinds if format else ()
    if name or len(kinds) == 1:
        kind = KIND_NAMES[name or kinds[0]]
    else:
        inventory = Inventory(data, options) if data.exists() and not is_plainly_images(data) else None
        kind = kind_in(inventory, options) if inventory else IMAGE
        if input and inventory and any(file.name.lower().endswith((".npy", ".npz")) for file in inventory.others):
            kind = kind if inventory.image_folders else kind_of(input)
    if input and kind_of(input) is not kind:
        raise InputError(f"{data} holds {kind.name}s, so --input needs the channels, {', '.join(kind.axes)}")
    return kind


def _for_other_kind(
    kind: InputKind,
    reading: Reading,
    findings: list[str],
    path: str,
    input: Any,
    preset: str | None,
    target: str | None,
) -> Proposal:
    from .other_kinds import choose_network

    machine = target or this_machine()
    network, reading = choose_network(kind, reading, machine, input)
    options, manifest, preset = reading.options, reading.manifest, preset or network.preset
    params = network.params if preset == network.preset else {}
    findings += [f"The arrays are read as {kind.name}s; --kind chooses otherwise"] * (reading.format == "arrays")
    findings.append(f"Tuned for: {machine}" + ("" if target else ", as this machine is; --for chooses another"))
    findings += [f"Input: {'x'.join(map(str, network.shape))}, {network.reason}", f"Preset: {preset}, from scratch"]
    scaling = {
        "each": "each is standardised by itself",
        "dataset": 'levels keep their meaning; "each" standardises each',
    }
    lines = [
        f"# Written by `cnngen init --for {machine}`. `cnngen explain` shows what follows from it.",
        _line("task", options.task),
        _line("input", network.shape, f"channels, {', '.join(kind.axes)}: {network.reason}"),
        _line("input_kind", likely_mistake(network.shape) and kind.name),
        _classes_line(TASKS[options.task].labels_key, manifest),
        "\n[model]",
        _line("preset", preset),
        "\n[params]" if params else "",
        *(_line(key, *value) for key, value in params.items()),
        "\n[data]",
        _line("path", path, "relative to this file"),
        _line("format", reading.format),
        _line("size", training_size(manifest, options), f"training {kind.name}s, after any are held out"),
        _line("normalize", options.normalize, scaling[str(options.normalize)]),
        _line("spacing", options.spacing, "millimetres between voxels; every file is resampled to this"),
        *(_line(key, getattr(options, key), kind.worded(comment)) for key, comment in READER_KEYS.items()),
        "\n[train]",
        _line("recipe", "fast", 'or "rules", the conventional settings'),
    ]
    return Proposal("\n".join(filter(None, lines)) + "\n", findings)


def _model_lines(start: Start) -> list[str]:
    frozen = {"all": "only the new layers train", "partial": "the last stage trains too", "none": "every layer trains"}
    return [
        _line("preset", start.preset, "shallow, standard or deep, by `size`" if start.preset == "auto" else ""),
        _line("weights", "imagenet", "train.py downloads them once") if start.pretrained else "",
        _line("freeze", start.freeze, frozen.get(start.freeze or "", "")),
        _line("neck", start.neck, "the channels of the feature pyramid"),
    ]


def _classes_line(noun: str, manifest: Manifest) -> str:
    if manifest.mask_values:
        tied = dict(zip(manifest.classes, manifest.mask_values, strict=True))
        return f"# Each class's name, yours to change, and its value in the masks.\n{_line(noun, tied)}"
    return _line(noun, manifest.classes)


def _line(key: str, value: object, comment: str = "") -> str:
    """One key of the spec, or nothing if it has no value."""
    if not value and (key, value) not in (("separator", ""), ("group", "")):
        return ""
    line = f"{key} = {as_toml(value)}"
    if isinstance(value, list) and len(line) > 120:
        line = "\n".join([f"{key} = [", *(f"  {as_toml(item)}," for item in value), "]"])
    return f"{line}  # {comment}" if comment else line


def _relative(data: Path, folder: Path) -> str:
    """The path from the spec's folder, unless the two share only the file system's root."""
    data, folder = data.resolve(), folder.resolve()
    is_near = data.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(data, folder) if is_near else data).as_posix()
