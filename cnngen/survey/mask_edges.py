"""Recognises masks whose edges were blurred by resizing or by JPEG."""

import numpy as np

from ..runtime.common.errors import InputError
from ..runtime.data.readers.mask_files import Ink, decode_mask

JPEG = (".jpg", ".jpeg")
MAX_INDEX = 16  # whole values up to this are class indices, even if one lies between two others


def threshold_for_smoothed(paths: list[str]) -> float | None:
    """The level halfway between the two classes of smoothed masks; None if the masks are sharp."""
    inks, blends, flats = set[Ink](), set[Ink](), set[Ink]()
    for path in paths:
        own, own_blends, own_flats = _inks_by_place(path)
        inks, blends, flats = inks | own, blends | own_blends, flats | own_flats
    if not inks:
        return None
    low, high = min(inks, key=lambda ink: ink.level), max(inks, key=lambda ink: ink.level)
    span = high.level - low.level
    is_jpeg = all(path.lower().endswith(JPEG) for path in paths)
    are_indices = span <= MAX_INDEX and all(ink.value is not None for ink in inks)
    if are_indices or not (is_jpeg or len(blends) >= max(2, len(inks) / 2)):
        return None
    bright = [ink for ink in flats if ink.level > low.level + span / 4]
    if any(ink.level < high.level - span / 4 or _distance(ink, bright[0]) > 64 for ink in bright):
        raise InputError(
            f"{paths[0]}: smoothing or JPEG has blurred the masks' edges into {len(inks):,} values. With several "
            "classes, a threshold cannot mend that. Save them as PNG, and resize them by the nearest pixel"
        )
    middle = (low.level + high.level) / 2
    return round(middle + 0.25) if span > MAX_INDEX else middle


def _inks_by_place(path: str) -> tuple[set[Ink], set[Ink], set[Ink]]:
    """A mask's inks; those that mostly lie between a darker and a brighter neighbour; and those that fill a region."""
    inks, runs, lengths, shape = decode_mask(path)
    which = runs.astype(np.uint16).repeat(lengths).reshape(shape)
    levels = np.array([ink.level for ink in inks], np.float32)[which]
    lowest, highest = levels.copy(), levels.copy()
    padded = np.pad(levels, 1, mode="edge")
    for row, column in np.ndindex(3, 3):
        neighbours = padded[row : row + shape[0], column : column + shape[1]]
        np.minimum(lowest, neighbours, out=lowest)
        np.maximum(highest, neighbours, out=highest)
    totals = np.bincount(runs, lengths)
    on_ramps = np.bincount(which[(lowest < levels) & (levels < highest)], minlength=len(inks))
    on_flats = np.bincount(which[lowest == highest], minlength=len(inks))
    blends = {ink for ink, count, total in zip(inks, on_ramps, totals, strict=True) if 2 * count > total}
    return set(inks), blends, {ink for ink, count in zip(inks, on_flats, strict=True) if count > 1} - blends


def _distance(first: Ink, second: Ink) -> int:
    """The largest difference between two colours in any channel."""
    channels = (bytes.fromhex((ink.colour or "#ffffff")[1:]) for ink in (first, second))
    return max(abs(a - b) for a, b in zip(*channels, strict=True))
