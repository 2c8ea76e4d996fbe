"""Boxes, each with a class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..data.prepare import Prepared
from ..engine.preprocessing import Preprocessing
from ..images.geometry import Size, placement
from .base import ClassWeights, Scores, Task, Warp, weights_for
from .box_loss import BoxLoss, area
from .box_precision import MOST_BOXES, Matched, average_precisions, match
from .boxes import Found, areas, suppress
from .ranking import at_cutoff, best_cutoff

LEAST_VISIBLE = 0.2  # of its area; a box with less in view is not asked for
LEAST_SCORE, MOST_CANDIDATES = 0.01, 1500  # of the points that are scored


class Detection(Task):
    name = "detection"

    def __init__(
        self,
        classes: Sequence[str],
        preprocessing: Preprocessing,
        grids: Sequence[Size] = (),
        class_weights: ClassWeights = None,
    ) -> None:
        """`grids` are the rows and columns of the model's levels, finest first. Only the loss needs them."""
        super().__init__(classes, preprocessing)
        self.grids, self.class_weights = grids, class_weights
        self.box_loss: BoxLoss | None = None
        self.threshold, self.iou = 0.3, 0.6

    def targets(self, data: Prepared) -> np.ndarray:
        """(N, slots, 6), with as many slots as the fullest image has boxes."""
        targets = np.zeros((len(data.samples), max(1, *(len(sample.boxes) for sample in data.samples)), 6), np.float32)
        targets[..., 4] = -1
        for row, sample, size in zip(targets, data.samples, data.sizes, strict=True):
            if sample.boxes:
                row[: len(sample.boxes)] = sample.boxes
                row[:, :4] = placement(size, self.size, self.preprocessing.fit).to_input(row[:, :4])
        return self.in_view(torch.from_numpy(targets)).numpy()

    def fit(self, data: Prepared, device: torch.device) -> None:
        labels = [box.label for row in data.splits["train"] for box in data.samples[row].counted_boxes]
        weights = weights_for(self.class_weights, np.bincount(np.array(labels, int), minlength=len(self.classes)))
        self.box_loss = BoxLoss(self.grids, self.size, torch.from_numpy(weights).to(device))

    def in_view(self, targets: Tensor) -> Tensor:
        height, width = self.size
        corners = torch.stack(
            [targets[..., side].clamp(0, limit) for side, limit in enumerate((width, height) * 2)], -1
        )
        seen = area(corners[..., 2:] - corners[..., :2])
        whole = area(targets[..., 2:4] - targets[..., :2]).clamp(max=height * width)  # it may outgrow the image
        labels = torch.where(seen > LEAST_VISIBLE * whole, targets[..., 4], -1)
        return torch.cat([corners, labels[..., None], targets[..., 5:]], -1)

    def move(self, targets: Tensor, warp: Warp) -> Tensor:
        """The boxes around the moved corners. The warp says where pixels came from, so it is inverted."""
        height, width = self.size
        a, b, across, c, d, down = warp.matrices.flatten(1).T[..., None, None]
        left, top, right, bottom = targets[..., :4].unbind(-1)
        x = torch.stack([left, right, left, right], -1) * (2 / width) - 1 - across
        y = torch.stack([top, top, bottom, bottom], -1) * (2 / height) - 1 - down
        determinant = a * d - b * c
        x, y = ((d * x - b * y) / determinant + 1) * (width / 2), ((a * y - c * x) / determinant + 1) * (height / 2)
        corners = torch.stack([x.amin(-1), y.amin(-1), x.amax(-1), y.amax(-1)], -1)
        return self.in_view(torch.cat([corners, targets[..., 4:]], -1))

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        assert self.box_loss, "call fit first"
        return self.box_loss(outputs, targets)

    def find(self, outputs: Tensor, sizes: Sequence[Size], threshold: float, most: int | None = None) -> list[Found]:
        """The boxes of each image, in its original's pixels."""
        scores, labels = outputs[..., 4:].sigmoid().max(-1)
        found = []
        for *values, size in zip(
            *(each.cpu().numpy() for each in (outputs[..., :4], scores, labels)), sizes, strict=True
        ):
            points = np.flatnonzero(values[1] >= threshold)
            points = points[np.argsort(-values[1][points], kind="stable")[: MOST_CANDIDATES if most else None]]
            boxes = placement(size, self.size, self.preprocessing.fit).to_original(values[0][points])
            boxes = boxes.clip(0, [size[1], size[0]] * 2)
            visible = areas(boxes) > 0
            found.append(
                suppress(Found(boxes[visible], *(each[points[visible]] for each in values[1:])), self.iou, most)
            )
        return found

    def collect(self, outputs: Tensor, targets: Tensor, data: Prepared, rows: np.ndarray, final: bool) -> list[Any]:
        found = self.find(outputs, list(data.sizes[rows]), LEAST_SCORE, MOST_BOXES)
        return [match(boxes, data.samples[row].boxes) for boxes, row in zip(found, rows, strict=True)]

    def score(self, results: list[Matched], data: Prepared, rows: np.ndarray) -> Scores:
        columns = [(each.found.scores, each.found.labels, each.hits, each.ignored) for each in results]
        scores, labels, hits, ignored = map(np.concatenate, zip(*columns, strict=True))
        truth = [box.label for row in rows for box in data.samples[row].counted_boxes]
        per_class = {}
        for label, present in zip(*np.unique(truth, return_counts=True), strict=True):
            own = labels == label
            precisions = average_precisions(scores[own], hits[own], ignored[own], present)
            per_class[self.classes[label]] = {
                "ap50": float(precisions[0]),
                "ap": float(precisions.mean()),
                "count": int(present),
            }
        metrics = {
            f"m{name}": float(np.mean([each[name] for each in per_class.values()] or 0)) for name in ("ap50", "ap")
        }
        counted = ~ignored[:, 0]
        ranked = scores[counted], hits[counted, 0], len(truth)
        return Scores(metrics, per_class, results, best_cutoff(*ranked), at_cutoff(*ranked, self.threshold))

    def decode(self, outputs: Tensor, sizes: Sequence[Size]) -> list[dict[str, Any]]:
        predictions = []
        for found in self.find(outputs, sizes, self.threshold):
            rows = zip(*(values.tolist() for values in found), strict=True)
            predictions.append(
                {"boxes": [{"label": self.classes[n], "score": score, "xyxy": box} for box, score, n in rows]}
            )
        return predictions

    def state(self) -> dict[str, Any]:
        return {"threshold": self.threshold, "iou": self.iou}
