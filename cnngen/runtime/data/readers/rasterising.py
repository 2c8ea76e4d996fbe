"""Turns polygons and run lengths into a mask, with exactly the pixels that pycocotools gives them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...images.geometry import upright_pixels
from ..manifest import Region, Sample

FINENESS = 5  # COCO traces an outline on a grid this many times finer than the pixels


@dataclass(frozen=True)
class RegionPainter:
    """Gives a sample's regions as (H, W) class indices. Later regions cover earlier ones, but hide none entirely."""

    background: int
    numbering: str  # whatever decides the regions' classes, since the cache's key must change with it

    def __call__(self, sample: Sample) -> np.ndarray:
        height, width, orientation = sample.frame or (0, 0, 1)
        spans = [region_spans(region, height, width) for region in sample.regions]
        owners = np.zeros(height * width, np.min_scalar_type(len(spans)))  # 0, or a region's number from 1

        def paint(index: int) -> None:
            for start, stop in spans[index].tolist():
                owners[start:stop] = index + 1

        for index in range(len(spans)):
            paint(index)
        hidden = [i for i, own in enumerate(spans) if not any((owners[a:b] == i + 1).any() for a, b in own.tolist())]
        for index in sorted(hidden, key=lambda index: -np.diff(spans[index]).sum()):
            paint(index)
        labels = np.array([self.background, *(region.label for region in sample.regions)], np.uint8)
        return np.ascontiguousarray(upright_pixels(labels[owners].reshape(width, height).T, orientation))


def region_spans(region: Region, height: int, width: int) -> np.ndarray:
    """(N, 2): where each run inside the region starts and stops, counting pixels down each column in turn."""
    edges = [np.cumsum(region.runs, dtype=int), *(_crossings(each, height, width) for each in region.polygons)]
    return np.concatenate([each[: len(each) // 2 * 2].reshape(-1, 2) for each in edges])


def _crossings(polygon: Sequence[float], height: int, width: int) -> np.ndarray:
    """The pixels at which a column enters or leaves the polygon, in order."""
    corners = (np.reshape(polygon, (-1, 2)) * FINENESS + 0.5).astype(int)
    x, y = np.concatenate([_trace(*edge) for edge in zip(corners, np.roll(corners, -1, axis=0), strict=True)]).T
    steps = np.flatnonzero(np.diff(x))
    columns, offsets = np.divmod(np.minimum(x[steps], x[steps + 1]), FINENESS)
    rows = np.ceil((np.minimum(y[steps], y[steps + 1]) + 0.5) / FINENESS - 0.5).clip(0, height).astype(int)
    passes_centre = (offsets == FINENESS // 2) & (columns >= 0) & (columns < width)
    return np.sort((columns * height + rows)[passes_centre])


def _trace(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """(N, 2): the grid points along an edge, one for each step on its longer axis."""
    along = int(abs(end[1] - start[1]) > abs(end[0] - start[0]))
    if start[along] > end[along]:  # so that rounding does not depend on the edge's direction
        return _trace(end, start)[::-1]
    length = end[along] - start[along]
    steps = np.arange(length + 1)
    points = (start + (end - start) / max(length, 1) * steps[:, None] + 0.5).astype(int)
    points[:, along] = start[along] + steps
    return points
