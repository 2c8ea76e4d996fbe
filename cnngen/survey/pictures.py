"""Looks at a few of a data set's images."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

import numpy as np

from ..runtime.common.errors import InputError
from ..runtime.data.manifest import Manifest
from ..runtime.images.decoding import load
from ..runtime.images.geometry import Size
from .depth import OPENED, SUFFIXES, is_deep

Item = TypeVar("Item")

PROBED_IMAGES = 24
ALIKE_LEVELS = 10  # of 255; everyday photos' mean colours vary by about 30
OPAQUE_SHARE = 0.25


@dataclass(frozen=True)
class Pictures:
    channels: int
    is_deep: bool
    sizes: list[Size]
    needs_depth: bool = False  # some file has over 8 bits a value, though perhaps none of those that were decoded
    alpha_is_band: bool = False
    look_alike: bool = False  # their mean colours hardly differ, as under one microscope or one fixed camera

    @property
    def typical(self) -> Size:
        return round(median(size[0] for size in self.sizes)), round(median(size[1] for size in self.sizes))

    @property
    def are_large(self) -> bool:
        return min(self.typical) >= 96

    @property
    def are_photographs(self) -> bool:
        """Ordinary colour images, large enough to look like those that published weights were trained on."""
        return self.channels == 3 and not self.is_deep and self.are_large

    @property
    def share_a_shape(self) -> bool:
        height, width = self.typical
        return all(0.85 < (size[0] / size[1]) / (height / width) < 1.18 for size in self.sizes)

    def __str__(self) -> str:
        size = ("" if len(set(self.sizes)) == 1 else "about ") + "{}x{}".format(*self.typical)
        kind = {1: "grey", 3: "colour"}.get(self.channels, f"{self.channels}-band")
        depth = " of more than 8 bits" if self.is_deep else ""
        return f"{size} {kind} images{depth}" + (", whose alpha holds a measurement" if self.alpha_is_band else "")


def spread(items: Sequence[Item], count: int) -> Sequence[Item]:
    """At most `count` items, from all along the sequence."""
    return items[:: -(-len(items) // count) or 1]


def look_at(manifest: Manifest) -> Pictures:
    shapes, means, deep, extra_bands = [], [], False, 0
    for sample in spread(manifest.splits["train"], PROBED_IMAGES):
        with suppress(InputError):  # `audit` and training report these
            pixels = np.atleast_3d(manifest.read_pixels(sample)) if manifest.read_pixels else load(sample.path, None)
            has_band = not manifest.read_pixels and has_band_as_alpha(sample.path, pixels.shape[2])
            shapes.append((*pixels.shape[:2], pixels.shape[2] + has_band))
            means.append(np.resize(pixels[::8, ::8].mean((0, 1)), 3))
            deep, extra_bands = deep or pixels.dtype != np.uint8, extra_bands + has_band
    if not shapes:
        load(manifest.splits["train"][0].path, None)  # raises, with the cause
    bands = Counter(shape[2] for shape in shapes)
    channels = max(bands) if bands.keys() <= {1, 3} else bands.most_common(1)[0][0]
    files = [sample.path for sample in manifest.samples if sample.path.lower().endswith(SUFFIXES)]
    needs_depth = deep or any(map(is_deep, spread(files, 10 * OPENED)))
    sizes = [(shape[0], shape[1]) for shape in shapes]
    look_alike = not deep and bool(np.std(means, axis=0).mean() < ALIKE_LEVELS)
    return Pictures(channels, deep, sizes, needs_depth, extra_bands > 0 and channels in (2, 4), look_alike)


def has_band_as_alpha(path: str, bands: int) -> bool:
    """Many programs tag any fourth band, such as infrared, as alpha. True alpha leaves much of what shows opaque."""
    if bands in (1, 3) and not path.lower().endswith((".jpg", ".jpeg")):
        with suppress(InputError):  # it has no such band
            alpha = load(path, bands + 1)[..., -1]
            shown = alpha[alpha > 0]
            if shown.size and np.ptp(shown):
                opaque = 255 if alpha.dtype == np.uint8 else 65535 if shown.max() > 1 else 1
                return bool(np.mean(shown >= 0.98 * opaque) < OPAQUE_SHARE)
    return False
