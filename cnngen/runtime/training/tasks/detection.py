"""A detector's targets and metrics."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...images.geometry import Size, placement
from ...tasks.boxes import nms
from .. import metrics
from ..data import Data
from ..dataset import ImageDataset
from ..evaluator import Evaluator, Scores
from .box_loss import area
from .box_precision import MAX_BOXES, Matched, MatchedInFull, match
from .class_weights import ClassWeights, weights_for
from .ranking import best_cutoff

MIN_VISIBLE = 0.2  # of its area; a box with less in view is not asked for
MIN_SCORE = 0.01  # of the boxes that are scored
CANDIDATES_PER_BOX = 15  # the points that go into NMS, for each box that may come out


class DetectionDataset(ImageDataset):
    """Each target is (slots, 6): corners in the input's pixels, a label or -1 in an empty slot, and 1 for a crowd."""

    def make_targets(self) -> np.ndarray:
        """An image with far more boxes than the others would slow every step, so only its own batch gets its slots."""
        self.counts = np.array([len(sample.boxes) for sample in self.prepared.samples])
        usual = self.counts[self.counts <= max(4 * np.quantile(self.counts, 0.9, method="lower"), 128)]
        return self.padded(range(len(self.counts)), max(usual.max(), 1))

    def padded(self, rows: Sequence[int], slots: int) -> np.ndarray:
        targets, (_, height, width) = np.zeros((len(rows), slots, 6), np.float32), self.task.preprocessing.input
        targets[..., 4] = -1
        for target, row in zip(targets, rows, strict=True):
            if "size" in self.prepared.index[row] and (boxes := self.prepared.samples[row].boxes[:slots]):
                place = placement(self.prepared.index[row]["size"], (height, width), self.task.preprocessing.fit)
                target[: len(boxes)] = boxes
                target[:, :4] = place.to_input(target[:, :4])
        return in_view(torch.from_numpy(targets), (height, width)).numpy()

    def batches(self, batches: list[np.ndarray], device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
        for indices, (images, targets) in zip(batches, super().batches(batches, device), strict=True):
            if (slots := self.counts[self.rows[indices]].max()) > targets.shape[1]:
                targets = torch.from_numpy(self.padded(self.rows[indices].tolist(), slots)).to(device)
            yield images, targets


def in_view(targets: Tensor, size: Size) -> Tensor:
    """Clips the boxes to the image, and empties the slots of those that are mostly outside."""
    height, width = size
    corners = torch.stack([targets[..., side].clamp(0, limit) for side, limit in enumerate((width, height) * 2)], -1)
    seen = area(corners[..., 2:] - corners[..., :2])
    whole = area(targets[..., 2:4] - targets[..., :2]).clamp(max=height * width)  # it may outgrow the image
    labels = torch.where(seen > MIN_VISIBLE * whole, targets[..., 4], -1)
    return torch.cat([corners, labels[..., None], targets[..., 5:]], -1)


def move_boxes(targets: Tensor, matrices: Tensor, grid: Tensor) -> Tensor:
    """The boxes around the moved corners. The matrices say where pixels came from, so they are inverted."""
    _, height, width, _ = grid.shape
    a, b, across, c, d, down = matrices.flatten(1).T[..., None, None]
    left, top, right, bottom = targets[..., :4].unbind(-1)
    x = torch.stack([left, right, left, right], -1) * (2 / width) - 1 - across
    y = torch.stack([top, top, bottom, bottom], -1) * (2 / height) - 1 - down
    determinant = a * d - b * c
    x, y = ((d * x - b * y) / determinant + 1) * (width / 2), ((a * y - c * x) / determinant + 1) * (height / 2)
    corners = torch.stack([x.amin(-1), y.amin(-1), x.amax(-1), y.amax(-1)], -1)
    return in_view(torch.cat([corners, targets[..., 4:]], -1), (height, width))


def class_weights(data: Data, choice: ClassWeights = None) -> Tensor:
    boxes = np.concatenate(list(data.each_target("train")))
    labels = boxes[(boxes[:, 4] >= 0) & (boxes[:, 5] == 0), 4].astype(int)
    return weights_for(choice, np.bincount(labels, minlength=len(data.task.classes)))


class DetectionEvaluator(Evaluator):
    """COCO's mAP, and the precision and recall at the threshold."""

    def collect(self, outputs: Tensor, targets: Tensor, dataset: Any, indices: np.ndarray, exact: bool) -> list[Any]:
        task, results = self.data.task, []
        for points, target, index in zip(outputs.cpu(), targets.cpu().numpy(), indices, strict=True):
            size, truth = task.preprocessing.input[1:], target[target[:, 4] >= 0]
            if isinstance(dataset, ImageDataset):  # which knows the boxes in the original's pixels
                size = dataset.prepared.index[dataset.rows[index]]["size"]
                truth = np.array(dataset.prepared.samples[dataset.rows[index]].boxes, np.float64).reshape(-1, 6)
            found = task.candidates(points, size, min(MIN_SCORE, task.threshold))
            # The limit saves time. It leaves room for every true box, and at last for all that prediction would give.
            limit = max(MAX_BOXES, 2 * len(truth), np.sum(found.scores >= task.threshold) if exact else 0)
            results.append(match(nms(found.select(slice(CANDIDATES_PER_BOX * limit)), task.iou, limit), truth))
        return results

    # only: tile
    def collect_windows(self, windows: Iterator[Tensor], dataset: Any, index: int, exact: bool) -> Matched:
        task, truth = self.data.task, dataset.targets[dataset.rows[index]].astype(np.float64)
        found = task.merged(windows, dataset.size(index), min(MIN_SCORE, task.threshold))
        limit = max(MAX_BOXES * len(task.classes), 3 * len(truth), np.sum(found.scores >= task.threshold))
        return MatchedInFull(*match(found.select(slice(limit)), truth))

    def score(self, results: list[Matched]) -> Scores:
        task, image = self.data.task, np.repeat(np.arange(len(results)), [len(each.hits) for each in results])
        columns = [(each.found.scores, each.found.labels, each.hits, each.ignored, each.ranks) for each in results]
        score, label, hits, ignored, ranks = map(np.concatenate, zip(*columns, strict=True))
        truth = np.array([np.bincount(each.truth[:, 4].astype(int), minlength=len(task.classes)) for each in results])
        order = np.lexsort((-score, label))
        order = order[ranks[order] < MAX_BOXES]
        ranked = {"image": image[order], "label": label[order], "fate": (hits.astype(np.int8) - ignored)[order]}
        at_cutoff = np.array([each.counts(task.threshold) for each in results])
        scores = Scores(task.classes, metrics.detection, truth=truth, at_cutoff=at_cutoff, **ranked)
        scores.at_cutoff = {"threshold": task.threshold} | scores.at_cutoff
        scores.best_cutoffs = best_cutoff(score[~ignored[:, 0]], hits[~ignored[:, 0], 0], truth.sum())
        return scores
