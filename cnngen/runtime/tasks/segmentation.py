"""One class for each pixel."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.manifest import IGNORED
from ..data.prepare import Prepared
from ..engine.preprocessing import Preprocessing
from ..images.geometry import Size, placement
from .base import ClassWeights, Scores, Task, Warp, weights_for

RESIZED_VALUES = 2**26  # at a time, so that a photograph's many classes need little memory


class Segmentation(Task):
    name = "segmentation"

    def __init__(
        self,
        classes: Sequence[str],
        preprocessing: Preprocessing,
        loss: str = "cross_entropy",
        class_weights: ClassWeights = None,
    ) -> None:
        super().__init__(classes, preprocessing)
        self.terms, self.class_weights = loss.split("+"), class_weights
        self.weights: Tensor | None = None

    def targets(self, data: Prepared) -> np.ndarray:
        assert data.masks is not None
        return data.masks

    def fit(self, data: Prepared, device: torch.device) -> None:
        masks = self.targets(data)
        counts = sum(np.bincount(masks[row].ravel(), minlength=IGNORED + 1) for row in data.splits["train"])
        weights = weights_for(self.class_weights, np.array(counts)[: len(self.classes)])
        self.weights = torch.from_numpy(weights).to(device)

    def move(self, targets: Tensor, warp: Warp) -> Tensor:
        """What comes into view from beyond the edge is sampled as 0, so the values are shifted to make that IGNORED."""
        shifted = F.grid_sample(targets[:, None].float() - IGNORED, warp.grid, "nearest", align_corners=False)
        return shifted[:, 0] + IGNORED

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        weights = outputs.new_ones(len(self.classes)) if self.weights is None else self.weights
        # One row a pixel is how a channels-last map already lies.
        log_probabilities = outputs.permute(0, 2, 3, 1).flatten(0, 2).log_softmax(1)
        truth = (targets.reshape(-1, 1) == torch.arange(len(self.classes), device=targets.device)).float()
        pixels, loss = truth.sum(0), outputs.new_zeros(())
        if "cross_entropy" in self.terms:
            total = ((log_probabilities * truth).sum(0) * weights).sum()
            loss = loss - total / (pixels * weights).sum().clamp(min=1e-8)
        if "dice" in self.terms:
            guess = log_probabilities.exp() * (targets.reshape(-1, 1) != IGNORED)
            dice = (2 * (guess * truth).sum(0) + 1) / (guess.sum(0) + pixels + 1)
            loss = loss + ((1 - dice) * weights).sum() / weights.sum().clamp(min=1e-8)
        return loss

    def collect(self, outputs: Tensor, targets: Tensor, data: Prepared, rows: np.ndarray, final: bool) -> list[Any]:
        """For each image and class: the pixels that are right, those guessed and those present."""
        if not final or (data.sizes[rows] == self.size).all():
            return list(self.overlaps(outputs.argmax(1), targets))
        assert data.read_mask
        masks = [torch.tensor(data.read_mask(data.samples[row]), device=outputs.device) for row in rows]
        guesses = [
            self.original_mask(logits, (mask.shape[0], mask.shape[1]))
            for logits, mask in zip(outputs, masks, strict=True)
        ]
        return [self.overlaps(guess[None], mask[None])[0] for guess, mask in zip(guesses, masks, strict=True)]

    def overlaps(self, guesses: Tensor, truth: Tensor) -> np.ndarray:
        """(N, 3, classes)"""
        truth = truth.flatten(1).long()
        guesses = guesses.flatten(1).long().masked_fill(truth == IGNORED, IGNORED)
        labels = torch.stack([truth.masked_fill(guesses != truth, IGNORED), guesses, truth], dim=1).flatten(0, 1)
        labels += torch.arange(len(labels), device=labels.device)[:, None] * (IGNORED + 1)
        counts = torch.bincount(labels.flatten(), minlength=len(labels) * (IGNORED + 1))
        return counts.view(-1, 3, IGNORED + 1)[..., : len(self.classes)].cpu().numpy()

    def score(self, results: list[Any], data: Prepared, rows: np.ndarray) -> Scores:
        right, guessed, present = np.sum(results, axis=0)
        ious = right / np.maximum(guessed + present - right, 1)
        per_class = {
            name: {"iou": float(iou), "count": int(count)}
            for name, iou, count in zip(self.classes, ious, present, strict=True)
            if count
        }
        miou = float(np.mean([figures["iou"] for figures in per_class.values()] or 0))
        return Scores({"miou": miou, "pixel_accuracy": float(right.sum() / max(present.sum(), 1))}, per_class, results)

    def decode(self, outputs: Tensor, sizes: Sequence[Size]) -> Iterator[dict[str, Any]]:
        for logits, size in zip(outputs, sizes, strict=True):  # one at a time: a photograph's mask is large
            yield {"mask": self.original_mask(logits, size).cpu().numpy()}

    def original_mask(self, logits: Tensor, size: Size) -> Tensor:
        """Class indices at the original's size. What a crop cut off takes the class of the nearest pixel seen."""
        place = placement(size, self.size, self.preprocessing.fit)
        margins = (
            -place.left,
            place.left + place.width - self.size[1],
            -place.top,
            place.top + place.height - self.size[0],
        )
        logits = F.pad(logits[None].contiguous(), margins, mode="replicate")  # a negative margin crops
        best, mask = logits.new_full(size, -torch.inf), logits.new_zeros(size, dtype=torch.uint8)
        step = max(1, RESIZED_VALUES // (size[0] * size[1]))
        for first in range(0, len(self.classes), step):
            scores, labels = F.interpolate(logits[:, first : first + step], size, mode="bilinear")[0].max(0)
            best, mask = best.maximum(scores), torch.where(scores > best, (labels + first).to(torch.uint8), mask)
        return mask
