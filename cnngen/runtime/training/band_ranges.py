"""Measures the range of each band in images of over 8 bits a value."""

import math
from collections.abc import Iterable

import numpy as np

from ..data.prepare import Prepared
from ..images.geometry import placement

USUAL = 0.9  # the share of the images whose extremes set a band's usual range
REACH = 3  # the other images may extend it by this many times its width, at each end


def band_ranges(prepared: Prepared, fit: str) -> tuple[list[float], list[float]] | None:
    """The lowest and the highest value of each band in the training split, or None if all its images are bytes."""
    found = []
    for row in (row for row in prepared.splits["train"] if "high_depth" in prepared.index[row]):
        at = placement(prepared.index[row]["size"], prepared.images[row].shape[:2], fit)
        pixels = prepared.images[row][max(at.top, 0) : at.top + at.height, max(at.left, 0) : at.left + at.width]
        spread = math.ceil(2 * max(at.height / at.original[0], 1)) * math.ceil(2 * max(at.width / at.original[1], 1))
        found.append(extremes(pixels, spread))  # resizing spreads one pixel over that many
    return common_range(found)


def extremes(pixels: np.ndarray, strays: int) -> np.ndarray:
    """(C, 4): each band's minimum, its ends without the `strays` most extreme values, and its maximum."""
    found = np.full((pixels.shape[-1], 4), np.nan)
    for number, band in enumerate(np.moveaxis(pixels, -1, 0)):
        if (values := band[~np.isnan(band)]).size:
            skipped = min(strays, values.size // 8)
            ranks = [0, skipped, values.size - 1 - skipped, values.size - 1]
            found[number] = np.partition(values, ranks)[ranks]
    return found


def common_range(found: Iterable[np.ndarray]) -> tuple[list[float], list[float]] | None:
    """From each image's `extremes`. Percentiles of all pixels would cut off small bright objects."""
    if not (images := np.array(list(found))).size:
        return None
    lows, highs = zip(*(one_range(band[~np.isnan(band[:, 0])]) for band in images.swapaxes(0, 1)), strict=True)
    return list(lows), list(highs)


def one_range(images: np.ndarray) -> tuple[float, float]:
    """The true extremes, except for those that lie far beyond what most images have."""
    if not len(images):
        return 0.0, 1.0
    low, high = np.quantile(images[:, 1], 1 - USUAL, method="higher"), np.quantile(images[:, 2], USUAL, method="lower")
    reach = REACH * (high - low) if high > low else np.inf  # in a band that is mostly blank, the rest is the signal
    near = images[(images >= low - reach) & (images <= high + reach)]
    is_cut_below, is_cut_above = images[:, 1].min() < low - reach, images[:, 2].max() > high + reach
    # More than a stray pixel out there may be a rare object, which should still stand out from the rest.
    return float(low - reach if is_cut_below else near.min()), float(high + reach if is_cut_above else near.max())
