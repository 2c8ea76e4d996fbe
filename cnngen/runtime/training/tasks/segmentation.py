"""A segmenter's targets, loss and metrics."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...images.geometry import IGNORED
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
        # One row a pixel is how a channels-last map already lies.
        log_probabilities = outputs.permute(0, 2, 3, 1).flatten(0, 2).log_softmax(1)
        truth = (targets.reshape(-1, 1) == torch.arange(len(self.weight), device=targets.device)).float()
        pixels, loss = truth.sum(0), outputs.new_zeros(())
        if "cross_entropy" in self.terms:
            total = ((log_probabilities * truth).sum(0) * self.weight).sum()
            loss = loss - total / (pixels * self.weight).sum().clamp(min=1e-8)
        if "dice" in self.terms:
            guess = log_probabilities.exp() * (targets.reshape(-1, 1) != IGNORED)
            dice = (2 * (guess * truth).sum(0) + 1) / (guess.sum(0) + pixels + 1)
            loss = loss + ((1 - dice) * self.weight).sum() / self.weight.sum().clamp(min=1e-8)
        return loss


class SegmentationEvaluator(Evaluator):
    """Mean IoU and pixel accuracy. An exact score compares masks at their original size, one at a time."""

    def collect(self, outputs: Tensor, targets: Tensor, dataset: Any, indices: np.ndarray, exact: bool) -> list[Any]:
        if not (exact and isinstance(dataset, ImageDataset) and (read_mask := dataset.prepared.manifest.read_mask)):
            return list(self.overlaps(outputs.argmax(1), targets))
        results = []
        for logits, row in zip(outputs, dataset.rows[indices], strict=True):
            truth = torch.tensor(read_mask(dataset.prepared.samples[row]), device=outputs.device)
            guess = self.data.task.mask(logits, tuple(truth.shape))
            strips = zip(guess[None].split(256, dim=1), truth[None].split(256, dim=1), strict=True)
            results.append(sum(self.overlaps(*strip)[0] for strip in strips))
        return results

    def overlaps(self, guesses: Tensor, truth: Tensor) -> np.ndarray:
        """(N, 3, classes): for each image and class, the pixels that are right, those guessed and those present."""
        truth = truth.flatten(1).long()
        guesses = guesses.flatten(1).long().masked_fill(truth == IGNORED, IGNORED)
        labels = torch.stack([truth.masked_fill(guesses != truth, IGNORED), guesses, truth], dim=1).flatten(0, 1)
        labels += torch.arange(len(labels), device=labels.device)[:, None] * (IGNORED + 1)
        counts = torch.bincount(labels.flatten(), minlength=len(labels) * (IGNORED + 1))
        return counts.view(-1, 3, IGNORED + 1)[..., : len(self.data.task.classes)].cpu().numpy().copy()

    def score(self, results: list[Any]) -> Scores:
        right, guessed, present = np.sum(results, axis=0)
        rows = zip(self.data.task.classes, right / np.maximum(guessed + present - right, 1), present, strict=True)
        per_class = {name: {"iou": float(iou), "count": int(count)} for name, iou, count in rows if count}
        miou = float(np.mean([figures["iou"] for figures in per_class.values()] or 0))
        return Scores({"miou": miou, "pixel_accuracy": float(right.sum() / max(present.sum(), 1))}, per_class)
