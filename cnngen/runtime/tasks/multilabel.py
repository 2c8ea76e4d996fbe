"""Any number of labels for each image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.prepare import Prepared
from ..engine.preprocessing import Preprocessing
from ..images.geometry import Size
from .base import ClassWeights, Scores, Task, weights_for
from .ranking import at_cutoff, average_precision, best_cutoff, precision_recall, sigmoid


class Multilabel(Task):
    name = "multilabel"
    border = "reflection"

    def __init__(
        self, classes: Sequence[str], preprocessing: Preprocessing, class_weights: ClassWeights = None
    ) -> None:
        super().__init__(classes, preprocessing)
        self.class_weights = class_weights
        self.weights: Tensor | None = None  # of each label's positive examples
        self.threshold = 0.5

    def targets(self, data: Prepared) -> np.ndarray:
        return np.array([sample.values for sample in data.samples], np.float32)

    def fit(self, data: Prepared, device: torch.device) -> None:
        truth = self.targets(data)[data.splits["train"]]
        counts = truth.sum(0)
        balanced = np.maximum(len(truth) - counts, 1) / np.maximum(counts, 1)
        self.weights = torch.from_numpy(weights_for(self.class_weights, counts, balanced)).to(device)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(outputs, targets, pos_weight=self.weights)

    def score(self, results: list[Any], data: Prepared, rows: np.ndarray) -> Scores:
        scores, truth = sigmoid(np.array(results)), np.array([data.samples[row].values for row in rows]) > 0
        per_class = {}
        for name, own, present in zip(self.classes, scores.T, truth.T, strict=True):
            if present.any():
                guessed = own >= self.threshold
                counts = precision_recall((guessed & present).sum(), guessed.sum(), present.sum())
                per_class[name] = {"ap": average_precision(own, present), **counts}
        mean_ap = float(np.mean([figures["ap"] for figures in per_class.values()] or 0))
        ranked = scores.ravel(), truth.ravel(), truth.sum()
        cutoffs, in_use = best_cutoff(*ranked), at_cutoff(*ranked, self.threshold)
        return Scores({"mean_ap": mean_ap}, per_class, results, cutoffs, in_use)

    def decode(self, outputs: Tensor, sizes: Sequence[Size]) -> list[dict[str, Any]]:
        rows = [dict(zip(self.classes, row, strict=True)) for row in outputs.sigmoid().tolist()]
        return [{"labels": [name for name in row if row[name] >= self.threshold], "probabilities": row} for row in rows]

    def state(self) -> dict[str, Any]:
        return {"threshold": self.threshold}
