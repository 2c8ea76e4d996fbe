"""Works out what the values in a data set's masks mean, or asks."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import pairwise

import numpy as np

from ..runtime.common.errors import InputError, first_few, itemised
from ..runtime.common.files import natural_order
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers.classes import named_classes
from ..runtime.data.readers.mask_files import Ink, Value, as_value, count_inks, decode_mask
from ..runtime.data.readers.questions import Question, Settings
from ..runtime.images import IGNORED
from .answers import Evident
from .class_lists import Entry
from .mask_edges import MAX_INDEX, threshold_for_smoothed
from .pictures import spread

PROBED_MASKS = 400
PROBED_EDGES = 8
PROBED_PLACES = 24
MAX_AREA_RATIO = 2  # between the values' mean areas, if they are objects of one kind
MIN_WANDER = 0.1  # the standard deviation of a value's centre, as a share of the mask's side, if it has no fixed place
VOID_NAME = re.compile(r"_*(void|unlabell?ed|ignored?|unknown|undefined|boundary|border)_*", re.IGNORECASE)


def probe_masks(manifest: Manifest, options: DataOptions) -> list[Counter[Ink]]:
    """The pixels of each kind in some of the masks. Stops if the masks show that their values are not classes."""
    paths = [path for sample in spread(manifest.samples, PROBED_MASKS) for path in sample.files[1:]]
    ignored = set(map(as_value, options.ignore))
    counts = {path: count_inks(path) for path in spread(paths, PROBED_MASKS)}
    richest = sorted(counts, key=lambda path: -len(counts[path]))[:PROBED_EDGES]
    if threshold := threshold_for_smoothed([path for path in richest if len(counts[path]) > 2]):
        text = "Smoothing or JPEG has blurred the masks' edges. A threshold gives back their two classes."
        raise Evident(text, {"threshold": threshold})
    if "{class}" in (options.labels or ""):
        return []
    kept = ({ink: n for ink, n in own.items() if not ignored & {ink.value, ink.colour}} for own in counts.values())
    return [Counter(own) for own in kept if own]


def check_values(manifest: Manifest, probes: list[Counter[Ink]], options: DataOptions, example: str) -> None:
    """Stops if the values are not classes: if they number the objects, or are one class saved in several ways."""
    values = [{ink.colour if ink.value is None else ink.value for ink in own} - {0} for own in probes]
    holders = Counter(value for own in values for value in own)
    if len(holders) > 1 and holders.keys() <= {1, 255, 0xFFFF} and all(len(own) < 2 for own in values):
        raise Evident(f"The masks mark their one class with {first_few(sorted(holders, key=str))}.", {"threshold": 1})
    if _has_stray_pixels(probes):
        raise Evident("The masks are black and white, but for a few stray pixels.", {"threshold": 128})

    objects = [own - {IGNORED} for own in values if own - {IGNORED}]
    count_up = _count_up(objects, example) or _are_interchangeable(objects, manifest)
    are_unique = len(holders) > 8 and (len(holders) > 100 or 2 * sum(n == 1 for n in holders.values()) > len(holders))
    if count_up or are_unique or _are_handed_out_in_turn([own for own in values if own]):
        void = {"ignore": [*options.ignore, IGNORED]} if count_up and IGNORED in holders else {}
        answers: dict[str, Settings] = {"each value is an object, and all are of one class": {"threshold": 1, **void}}
        if len(holders) < IGNORED:
            answers["each value is a class"] = {"classes": len(holders) + 1 - bool(void), **void}
        shown = first_few(sorted(holders, key=lambda value: natural_order(str(value))), 6)
        text = f"The values in the masks ({shown}) seem to number the instances in each image, not to name classes."
        raise Question(f"{text} Which do they do?", answers)


def check_kinds(probes: list[Counter[Ink]]) -> None:
    """Index 1 in a grey mask and red in another may be one class, but nothing says so."""
    in_colour = [own for own in probes if any(ink.value is None and ink.colour for ink in own)]
    colours = {ink.colour for own in in_colour for ink in own}
    others = {ink for own in probes for ink in own if ink.colour not in colours and not ink.in_palette}
    if in_colour and (indices := sorted(ink.value for ink in others if ink.value and ink.value <= MAX_INDEX)):
        raise InputError(f"some masks hold colours, and others the indices {first_few(indices)}. Save them alike")


def _has_stray_pixels(probes: list[Counter[Ink]]) -> bool:
    """Whether a few pixels are nearly white, and any others nearly black, as an editor or a JPEG step leaves them."""
    pixels: Counter[int | None] = Counter()
    for own in probes:
        for ink, count in own.items():
            pixels[ink.value] += count
    strays = [-1 if value is None else value for value in pixels.keys() - {0, 255}]
    if not strays or not all(0 < value < 32 or 224 <= value < 255 for value in strays) or max(strays) < 224:
        return False
    return sum(pixels[value] for value in strays) < 0.05 * pixels[255]


def _count_up(values: list[set[int | str | None]], example: str) -> bool:
    """Whether most masks hold 1, 2, 3 and so on. With two classes they often do, as with an organ and its tumour."""
    counts = [len(own) for own in values if own == set(range(1, len(own) + 1))]
    is_varied = len(set(counts)) > 1 and max(counts) > 2 and len(values) > 2
    is_named_so = bool(re.search(r"(?i)inst|object", example)) and max(counts, default=0) > 1
    return len(counts) >= 0.8 * len(values) and (is_varied or is_named_so)


def _are_interchangeable(values: list[set[int | str | None]], manifest: Manifest) -> bool:
    """Where every mask holds the same values, classes such as organs differ in size or keep their places."""
    if len(values) < 3 or len(values[0]) < 2 or any(own != values[0] for own in values):
        return False
    areas, centres = defaultdict(list), defaultdict(list)
    for sample in spread(manifest.samples, PROBED_PLACES):
        with suppress(InputError):  # `audit` and training report these
            inks, runs, lengths, shape = decode_mask(str(sample.mask))
            mask = runs.repeat(lengths).reshape(shape)[:: shape[0] // 256 + 1, :: shape[1] // 256 + 1]
            for index, ink in enumerate(inks):
                value = ink.colour if ink.value is None else ink.value
                if value in values[0] and len(points := np.argwhere(mask == index) / mask.shape):
                    areas[value].append(len(points) / mask.size)
                    centres[value].append(points.mean(0))
    means = [np.mean(own) for own in areas.values()]
    do_wander = all(np.std(own, axis=0).max() > MIN_WANDER for own in centres.values())
    return len(means) > 1 and max(means) < MAX_AREA_RATIO * min(means) and do_wander


def _are_handed_out_in_turn(values: list[set[int | str | None]]) -> bool:
    """Whether the count alone gives a mask's values: the first colours of a palette, or greys spread up to white."""
    by_count = {len(own): own for own in values}
    if len(by_count) < 3 or min(by_count) > 2 or any(own != by_count[len(own)] for own in values):
        return False
    in_turn = pairwise(by_count[count] for count in sorted(by_count))
    return all(fewer < more for fewer, more in in_turn) or all(255 in own for own in values)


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


def check_void(manifest: Manifest, options: DataOptions, is_settled: bool, is_named: bool) -> str:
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
    if is_settled or len(values) <= 2 or named_classes(options):
        return table
    suspects = [value for name, value in zip(manifest.classes, values, strict=True) if VOID_NAME.fullmatch(name)]
    suspects += [IGNORED] if str(IGNORED) in manifest.classes else []
    if not is_named and shares[0] <= 0.5:
        suspects.append("#000000" if "#000000" in values else values[-1])
    if suspects:
        fewer = {"classes": len(values) - 1} if options.classes else {}
        answers: dict[str, Settings] = {f"{suspects[0]} is unlabelled": {"ignore": suspects[:1], **fewer}}
        raise Question(f"{table}\nDoes a mask value mean unlabelled?", answers | {"each is a class": {"ignore": []}})
    return f"{table}\nEach value is a class; --ignore names any that means unlabelled"
