"""Boxes, each with a class."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from ..images.geometry import Size, placement
from .base import Task
from .box_windows import merge_windows
from .boxes import Detections, areas, nms


@dataclass
class Detection(Task):
    """Turns a detector's (points, 4 + classes) outputs into boxes in the original image's pixels."""

    name = "detection"
    threshold: float = 0.3  # the minimum score of a box
    iou: float = 0.6  # NMS drops a box that overlaps a better one of its class by more

    def candidates(self, points: Tensor, size: Size, min_score: float) -> Detections:
        """The boxes that reach `min_score`, best first, before NMS."""
        scores, labels = (each.numpy() for each in points[:, 4:].sigmoid().max(1))
        kept = np.flatnonzero(scores >= min_score)
        kept = kept[np.argsort(-scores[kept], kind="stable")]
        place = placement(size, self.preprocessing.input[1:], self.preprocessing.fit)
        boxes = place.to_original(points.numpy()[kept, :4]).clip(0, [size[1], size[0]] * 2)
        return Detections(boxes, scores[kept], labels[kept]).select(areas(boxes) > 0)

    def boxes(self, points: Tensor, size: Size) -> list[dict[str, Any]]:
        return self.described(nms(self.candidates(points.cpu(), size, self.threshold), self.iou))

    # only: tile
    def merged(self, windows: Iterable[Tensor], size: Size, min_score: float) -> Detections:
        """The boxes that reach `min_score`, from the points of each window over an image."""
        points = (np.hstack([each[:, :4].numpy(), each[:, 4:].sigmoid().numpy()]) for each in windows)
        return merge_windows(points, size, self.preprocessing.input[1:], min_score, self.iou)

    def described(self, found: Detections) -> list[dict[str, Any]]:
        rows = zip(*(values.tolist() for values in found), strict=True)
        return [{"label": self.classes[label], "score": score, "xyxy": box} for box, score, label in rows]
