"""Works out where a data set's masks are and what their values mean, or asks."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..runtime.common.errors import InputError
from ..runtime.common.messages import counted, first_few, itemised
from ..runtime.data.manifest import IGNORED, DataOptions, Manifest
from ..runtime.data.readers import masks
from ..runtime.data.readers.mask_files import Ink, Value, as_value, count_inks
from ..runtime.data.readers.patterns import PLACEHOLDER
from ..runtime.data.readers.questions import Question, Settings
from .answers import Evident, working
from .class_lists import Entry
from .inventory import Inventory
from .mask_edges import threshold_for_smoothed
from .mask_sets import find_mask_sets, merged_patterns
from .pictures import spread

PROBED_MASKS = 400
PROBED_EDGES = 8
MAX_CHOICES = 8
VOID_NAME = re.compile(r"_*(void|unlabell?ed|ignored?|unknown|undefined|boundary|border)_*", re.IGNORECASE)


def pair_masks(inventory: Inventory, options: DataOptions) -> Manifest:
    """The images with their masks, whose values are not yet looked at."""
    unread = options if "{class}" in (options.labels or "") else replace(options, classes=None, threshold=1)
    try:
        return masks.read(inventory.root, unread)
    except InputError:
        if question := _where_masks_are(inventory, unread):
            raise question from None
        raise


def _where_masks_are(inventory: Inventory, options: DataOptions) -> Question | None:
    root, images, labels = inventory.root, options.images or "", options.labels or ""
    if ("{id}" in images and "{id}" in labels) or not (sets := find_mask_sets(inventory.images)):
        return None
    if not _lies_in(sets.images, images):
        return None
    patterns = [labels] if "{id}" in labels else [pattern for pattern in sets.masks if _lies_in(pattern, labels)]
    if len(by_class := [pattern for pattern in patterns if "SegmentationClass/" in pattern]) == 1:
        patterns = by_class  # VOC's layout, whose other masks number the objects
    if len(patterns) == 1:
        text = f'The masks "{patterns[0]}" go with the images "{sets.images}".'
        return Evident(text, {"images": sets.images, "labels": patterns[0]})
    choices = {pattern: pattern for pattern in patterns[:MAX_CHOICES]}
    merged = merged_patterns(patterns) if patterns else {}
    answers = {text: {"images": sets.images, "labels": pattern} for text, pattern in (choices | merged).items()}
    found = working(root, "masks", options, answers)
    if len(set(found) - set(merged)) < len(choices):  # some images lack some of the masks, so they are parts of one
        found = dict(sorted(found.items(), key=lambda item: item[0] not in merged))
    text = f"{root} has {counted(len(patterns), 'set')} of masks: {first_few(patterns, MAX_CHOICES)}."
    return Question(f"{text} Which are the labels?", found or answers) if patterns else None


def _lies_in(pattern: str, place: str) -> bool:
    """Whether a pattern's files lie in a folder that the user named, if they named one."""
    parts = [part for part in place.replace("\\", "/").split("/") if part not in ("", ".")]
    pairs = zip(pattern.split("/"), parts, strict=False)
    return all(own == part or PLACEHOLDER.search(own) or PLACEHOLDER.search(part) for own, part in pairs)


def probe_masks(manifest: Manifest, options: DataOptions) -> list[Counter[Ink]]:
    """The pixels of each kind in some of the masks. Stops if the masks show that their values are not classes."""
    paths = [path for sample in spread(manifest.samples, PROBED_MASKS) for path in sample.files[1:]]
    ignored = set(map(as_value, options.ignore))
    counts = {path: count_inks(path) for path in spread(paths, PROBED_EDGES)}
    if threshold := threshold_for_smoothed([path for path, own in counts.items() if len(own) > 3]):
        text = "Smoothing or JPEG has blurred the masks' edges. A threshold gives back their two classes."
        raise Evident(text, {"threshold": threshold})
    if "{class}" in (options.labels or ""):
        return []
    everything = [counts.get(path) or count_inks(path) for path in spread(paths, PROBED_MASKS)]
    return [
        Counter({ink: n for ink, n in own.items() if not ignored & {ink.value, ink.colour}})
        for own in everything
        if own
    ]


def check_values(probes: list[Counter[Ink]], options: DataOptions) -> None:
    """Stops if the values are not classes: if they number the objects, or are one class saved in several ways."""
    values = [{ink.colour if ink.value is None else ink.value for ink in own} - {0} for own in probes]
    holders = Counter(value for own in values for value in own)
    whites = {1, 255, 0xFFFF}
    if len(holders) > 1 and holders.keys() <= whites and all(len(own) < 2 for own in values):
        raise Evident(f"The masks mark their one class with {first_few(sorted(holders, key=str))}.", {"threshold": 1})

    numbers = [own - {IGNORED} for own in values]
    sizes = set(map(len, numbers)) - {0}
    count_up = len(sizes) > 1 and len(probes) > 2 and all(own == set(range(1, len(own) + 1)) for own in numbers)
    are_unique = len(holders) > 8 and (len(holders) > 100 or 2 * sum(n == 1 for n in holders.values()) > len(holders))
    if count_up or are_unique:
        void = {"ignore": [*options.ignore, IGNORED]} if count_up and IGNORED in holders else {}
        answers: dict[str, Settings] = {"each value is an object, and all are of one class": {"threshold": 1, **void}}
        if len(holders) < IGNORED:
            answers["each value is a class"] = {"classes": len(holders) + 1 - bool(void), **void}
        shown = first_few(sorted(holders, key=str), 6)
        text = f"The values in the masks ({shown}) seem to number the instances in each image, not to name classes."
        raise Question(f"{text} Which do they do?", answers)


def names_of_values(values: list[Value], probes: list[Counter[Ink]], entries: list[Entry]) -> list[str] | None:
    """The name that a class list gives each mask value, if it fits them. It may lack 255, which is often a void."""
    colours = {ink.value: ink.colour or "" for own in probes for ink in own}
    by_colour = {entry.colour: entry.name for entry in entries if entry.colour}
    by_number = {entry.number: entry.name for entry in entries if entry.number is not None}
    in_order = dict(enumerate(entry.name for entry in entries))
    readings: list[dict[Value, str | None]] = [
        {value: by_colour.get(value if isinstance(value, str) else colours.get(value, "")) for value in values}
    ]
    if not any(isinstance(value, str) for value in values):
        numbered = by_number or in_order
        has_background = any(re.search(r"(?i)background|^bg$", entry.name) for entry in entries)
        shifted = {} if has_background or numbered != in_order else {n + 1: name for n, name in in_order.items()}
        for names in (numbered, shifted):
            readings.append({value: {0: "background", **names}.get(int(value)) for value in values})
        rising = [*(["background"] if len(entries) < len(values) and not has_background else []), *in_order.values()]
        if len(rising) == len(values) and numbered == in_order and not by_colour:  # as with 0 and 255
            readings.append(dict(zip(values, rising, strict=True)))
    for reading in readings:
        names_found = [reading[value] or str(value) for value in values]
        unnamed = [value for value in values if not reading[value]]
        if len(set(names_found)) == len(values) and (not unnamed or (unnamed == [IGNORED] and len(values) > 2)):
            return names_found
    return None


def check_void(manifest: Manifest, is_settled: bool, is_named: bool) -> str:
    """Each value's share of the pixels. Asks whether one means "unlabelled", as masks of whole scenes often have."""
    assert manifest.read_mask
    counts = np.zeros(IGNORED + 1)
    for sample in spread(manifest.splits["train"], PROBED_MASKS):
        with suppress(InputError):  # `audit` and training report these
            counts += np.bincount(manifest.read_mask(sample).ravel(), minlength=len(counts))
    shares = counts[: len(manifest.classes)] / max(counts.sum(), 1)
    lines = [f"{name:>7}  {share:6.1%}" for name, share in zip(manifest.classes, shares, strict=True)]
    table = itemised("Share of the pixels by class:", lines)
    values = manifest.mask_values or []
    if is_settled or len(values) <= 2:
        return table
    suspects = [value for name, value in zip(manifest.classes, values, strict=True) if VOID_NAME.fullmatch(name)]
    suspects += [IGNORED] if str(IGNORED) in manifest.classes else []
    if not is_named and shares[0] <= 0.5:
        suspects.append("#000000" if "#000000" in values else values[-1])
    if suspects:
        answers: dict[str, Settings] = {f"{suspects[0]} is unlabelled": {"ignore": suspects[:1]}}
        raise Question(f"{table}\nDoes a mask value mean unlabelled?", answers | {"each is a class": {"ignore": []}})
    return f"{table}\nEach value is a class; --ignore names any that means unlabelled"
