"""Matches found boxes to true ones, as COCO does for its average precision."""

from typing import NamedTuple

import numpy as np

from ...tasks.boxes import Detections, areas, intersections, ious

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
MAX_BOXES = 100  # of each class in an image count towards the average precision


class Matched(NamedTuple):
    """An image's found boxes, with each one's fate at each IoU threshold."""

    found: Detections
    truth: np.ndarray  # (M, 5): the corners and the label of each true box that is not a crowd
    hits: np.ndarray  # (N, thresholds)
    ignored: np.ndarray  # (N, thresholds): it lies on a crowd, and counts neither way

    @property
    def ranks(self) -> np.ndarray:
        """How many better boxes of its class the image has, for each one."""
        ranks = np.zeros(len(self.found.labels), int)
        for label in np.unique(self.found.labels):
            ranks[self.found.labels == label] = np.arange(np.sum(self.found.labels == label))
        return ranks

    def counts(self, threshold: float) -> tuple[int, int]:
        """Of the boxes that reach the threshold: how many are right at IoU 0.5, and how many there are."""
        kept = (self.found.scores >= threshold) & ~self.ignored[:, 0]
        return self.hits[kept, 0].sum(), kept.sum()


class MatchedInFull(Matched):
    """A tiled image may hold far more than MAX_BOXES objects of a class, so all its boxes count."""

    @property
    def ranks(self) -> np.ndarray:
        return np.zeros(len(self.found.labels), int)


def match(found: Detections, table: np.ndarray) -> Matched:
    """Each found box, best first, takes the free true box of its class that it overlaps most.

    `table` has a row for each true box: its corners, its label and whether it is a crowd.
    """
    same_class, crowd = found.labels[:, None] == table[:, 4], table[:, 5] > 0
    overlaps = (ious(found.boxes, table[:, :4]) * same_class)[:, ~crowd]
    hits = np.zeros((len(overlaps), len(IOU_THRESHOLDS)), bool)
    free = np.ones((len(IOU_THRESHOLDS), overlaps.shape[1]))
    for index in np.flatnonzero(overlaps.max(1, initial=0) >= IOU_THRESHOLDS[0]):
        available = overlaps[index] * free
        hits[index] = available.max(1) >= IOU_THRESHOLDS
        free[hits[index], available.argmax(1)[hits[index]]] = 0
    covered = intersections(found.boxes, table[crowd, :4]) / np.maximum(areas(found.boxes), 1e-9)[:, None]
    on_crowd = (covered * same_class[:, crowd]).max(1, initial=0)[:, None] >= IOU_THRESHOLDS
    return Matched(found, table[~crowd, :5], hits, on_crowd & ~hits)
