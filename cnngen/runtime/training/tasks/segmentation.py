"""A segmenter's targets, loss and metrics."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...images import IGNORED
from ...images.fitting import resized_mask
from .. import metrics
from ..data import Data
from ..dataset import ImageDataset
from ..evaluator import Evaluator, Scores
from .class_weights import ClassWeights, weights_for


class SegmentationDataset(ImageDataset):
    """Each target is an (H, W) mask of class indices, with IGNORED where there is none."""

    def make_targets(self) -> np.ndarray:
        return self.prepared.masks

    def batches(self, batches: list[np.ndarray], device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
        return ((images, masks.long()) for images, masks in super().batches(batches, device))


def move_masks(masks: Tensor, matrices: Tensor, grid: Tensor) -> Tensor:
    """What comes into view from beyond the edge is sampled as 0, so the values are shifted to make that IGNORED."""
    shifted = F.grid_sample(masks[:, None].float() - IGNORED, grid, "nearest", align_corners=False)
    return (shifted[:, 0] + IGNORED).long()


def class_weights(data: Data, choice: ClassWeights = None) -> Tensor:
    counts = sum(
        np.bincount(mask.ravel().astype(np.uint8), minlength=IGNORED + 1) for mask in data.each_target("train")
    )
    return weights_for(choice, np.array(counts)[: len(data.task.classes)])


class SegmentationLoss(nn.Module):
    """Cross-entropy, Dice loss or their sum, over the pixels that are not IGNORED."""

    def __init__(self, weight: Tensor, loss: str = "cross_entropy") -> None:
        super().__init__()
        self.weight, self.terms = nn.Buffer(weight), loss.split("+")

    def forward(self, outputs: Tensor, targets: Tensor) -> Tensor:
        # With few classes, a CPU is much faster on a long row for each class than on a short one for each pixel.
        log_probabilities, targets = outputs.flatten(2).contiguous().log_softmax(1), targets.flatten(1)[:, None]
        truth = (targets == torch.arange(len(self.weight), device=targets.device)[:, None]).float()
        pixels, loss = truth.sum((0, 2)), outputs.new_zeros(())
        if "cross_entropy" in self.terms:
            total = ((log_probabilities * truth).sum((0, 2)) * self.weight).sum()
            loss = loss - total / (pixels * self.weight).sum().clamp(min=1e-8)
        if "dice" in self.terms:
            guess = log_probabilities.exp() * (targets != IGNORED)
            dice = (2 * (guess * truth).sum((0, 2)) + 1) / (guess.sum((0, 2)) + pixels + 1)
            loss = loss + ((1 - dice) * self.weight).sum() / self.weight.sum().clamp(min=1e-8)
        return loss


class SegmentationEvaluator(Evaluator):
    """Mean IoU, Dice and pixel accuracy. An exact score compares masks at their original size, one at a time."""

    def collect(self, outputs: Tensor, targets: Tensor, dataset: Any, indices: np.ndarray, exact: bool) -> list[Any]:
        # when: volume
        if outputs.ndim == 5:
            return [self.overlaps(guess, truth) for guess, truth in zip(outputs.argmax(1), targets, strict=True)]
        if not (exact and isinstance(dataset, ImageDataset) and (read_mask := dataset.prepared.manifest.read_mask)):
            return [self.overlaps(guess, truth) for guess, truth in zip(outputs.argmax(1), targets, strict=True)]
        results = []
        for logits, row in zip(outputs, dataset.rows[indices], strict=True):
            truth = torch.tensor(read_mask(dataset.prepared.samples[row]), device=outputs.device)
            guess = self.data.task.mask(logits, tuple(truth.shape))
            results.append(self.overlaps(guess, truth))
        return results

    # only: tile
    def collect_windows(self, windows: Iterator[Tensor], dataset: Any, index: int, exact: bool) -> Any:
        # only: volume
        if exact and dataset.prepared.manifest.read_values:  # on the file's own grid, as predict.py writes it
            stored = dataset.prepared.manifest.read_mask(dataset.prepared.samples[dataset.rows[index]])
            guess = resized_mask(self.data.task.blended_mask(windows, dataset.size(index)).numpy(), stored.shape)
            return self.overlaps(torch.from_numpy(guess), torch.from_numpy(stored))
        truth = torch.from_numpy(dataset.targets[dataset.rows[index]].astype(np.uint8))
        return self.overlaps(self.data.task.blended_mask(windows, dataset.size(index)), truth)

    def overlaps(self, guess: Tensor, truth: Tensor) -> np.ndarray:
        """The cells of an image's confusion matrix that are not 0: rows of true class, guessed class and pixels."""
        count = len(self.data.task.classes)
        pieces = zip(truth.flatten().split(2**22), guess.flatten().split(2**22), strict=True)  # to spare memory
        cells = sum((true.long() * count + given).bincount(minlength=(IGNORED + 1) * count) for true, given in pieces)
        matrix = torch.as_tensor(cells).view(-1, count)[:count].cpu().numpy()
        return np.column_stack([*matrix.nonzero(), matrix[matrix > 0]])

    def score(self, results: list[Any]) -> Scores:
        classes = self.data.task.classes
        truth, guess, right = np.zeros((3, len(results), len(classes)), int)
        for image, (true, given, pixels) in enumerate(map(np.transpose, results)):
            truth[image], guess[image] = (np.bincount(labels, pixels, len(classes)) for labels in (true, given))
            right[image, true[true == given]] = pixels[true == given]
        return Scores(classes, metrics.segmentation, truth=truth, guess=guess, right=right)
