"""The overlap of boxes, and non-maximum suppression (NMS), in NumPy."""

from typing import Any, NamedTuple

import numpy as np

CHUNK = 96  # boxes compared at a time: few enough that little is wasted on those already suppressed


class Detections(NamedTuple):
    """The boxes of one image, best first."""

    boxes: np.ndarray  # (N, 4): left, top, right, bottom
    scores: np.ndarray
    labels: np.ndarray

    def select(self, which: Any) -> "Detections":
        return Detections(self.boxes[which], self.scores[which], self.labels[which])


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M) areas shared by N boxes and M boxes."""
    width, height = (
        np.minimum(first[:, None, axis + 2], second[:, axis + 2]) - np.maximum(first[:, None, axis], second[:, axis])
        for axis in (0, 1)
    )
    return np.maximum(width, 0) * np.maximum(height, 0)


def ious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)


def nms(found: Detections, iou: float, max_per_class: int | None = None) -> Detections:
    """Keeps each box unless a better one of its class, itself kept, overlaps it by more than `iou`."""
    waiting, kept = np.argsort(-found.scores, kind="stable"), list[int]()
    room = np.full(found.labels.max(initial=0) + 1, max_per_class or len(waiting))
    while len(waiting):
        chunk, waiting = waiting[:CHUNK], waiting[CHUNK:]
        chunk = chunk[~clashes(found, kept, chunk, iou).any(0)]
        spared, free = ~clashes(found, chunk, chunk, iou), np.ones(len(chunk), bool)
        for position, index in enumerate(chunk):
            if free[position] and room[found.labels[index]]:
                room[found.labels[index]] -= 1
                kept.append(index)
                free &= spared[position]
        waiting = waiting[room[found.labels[waiting]] > 0]
    return found.select(kept)


def clashes(found: Detections, first: list[int] | np.ndarray, second: np.ndarray, iou: float) -> np.ndarray:
    same_class = found.labels[first][:, None] == found.labels[second]
    return same_class & (ious(found.boxes[first], found.boxes[second]) > iou)
