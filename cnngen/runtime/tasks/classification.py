"""One class for each image."""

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
from .ranking import at_cutoff, best_cutoff, precision_recall


class Classification(Task):
    """A model with a single output scores the second of two classes."""

    name = "classification"
    border = "reflection"

    def __init__(
        self,
        classes: Sequence[str],
        preprocessing: Preprocessing,
        smoothing: float = 0,
        class_weights: ClassWeights = None,
    ) -> None:
        super().__init__(classes, preprocessing)
        self.smoothing, self.class_weights = smoothing, class_weights
        self.weights: Tensor | None = None
        self.threshold = 0.5  # for two classes: the probability from which the second is chosen

    def targets(self, data: Prepared) -> np.ndarray:
        return np.array([sample.label for sample in data.samples], np.int64)

    def fit(self, data: Prepared, device: torch.device) -> None:
        counts = np.bincount(self.targets(data)[data.splits["train"]], minlength=len(self.classes))
        weights = weights_for(self.class_weights, counts)
        self.weights = None if (weights == 1).all() else torch.from_numpy(weights).to(device)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        logits = class_logits(outputs)
        if self.weights is None:
            return F.cross_entropy(logits, targets, label_smoothing=self.smoothing)
        total = F.cross_entropy(logits, targets, self.weights, reduction="sum", label_smoothing=self.smoothing)
        return total / self.weights[targets].sum().clamp(min=1e-8)

    def collect(self, outputs: Tensor, targets: Tensor, data: Prepared, rows: np.ndarray, final: bool) -> list[Any]:
        return list(class_logits(outputs).softmax(1).cpu().numpy())

    def score(self, results: list[Any], data: Prepared, rows: np.ndarray) -> Scores:
        probabilities, truth = np.array(results), np.array([data.samples[row].label for row in rows])
        guesses = probabilities.argmax(1)
        counts = (
            np.bincount(labels, minlength=len(self.classes)) for labels in (truth[guesses == truth], guesses, truth)
        )
        per_class = {name: precision_recall(*row) for name, *row in zip(self.classes, *counts, strict=True) if row[2]}
        cutoffs = best_cutoff(probabilities[:, 1], truth, truth.sum()) if len(self.classes) == 2 else {}
        in_use = at_cutoff(probabilities[:, 1], truth, truth.sum(), self.threshold) if len(self.classes) == 2 else {}
        return Scores({"accuracy": float(np.mean(guesses == truth))}, per_class, results, cutoffs, in_use)

    def decode(self, outputs: Tensor, sizes: Sequence[Size]) -> list[dict[str, Any]]:
        probabilities = class_logits(outputs).softmax(1)
        chosen = (probabilities[:, 1] >= self.threshold).long() if len(self.classes) == 2 else probabilities.argmax(1)
        return [
            {"label": self.classes[index], "probabilities": dict(zip(self.classes, row, strict=True))}
            for index, row in zip(chosen.tolist(), probabilities.tolist(), strict=True)
        ]

    def state(self) -> dict[str, Any]:
        return {"threshold": self.threshold} if len(self.classes) == 2 else {}


def class_logits(outputs: Tensor) -> Tensor:
    """A softmax over 0 and a single score is its sigmoid, and their cross-entropy is the binary one."""
    return F.pad(outputs, (1, 0)) if outputs.shape[1] == 1 else outputs
