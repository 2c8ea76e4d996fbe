"""One class for each image."""

from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from .base import Task


@dataclass
class Classification(Task):
    """Turns (N, classes) logits into a label for each image."""

    name = "classification"
    # only: two_classes
    threshold: float = 0.5  # the probability from which the second of two classes is chosen

    def classify(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The chosen classes, and the probability of every class."""
        # only: two_classes
        if len(self.classes) == 2:
            both = class_logits(outputs).softmax(1)
            return (both[:, 1] >= self.threshold).long(), both
        return outputs.argmax(1), outputs.softmax(1)

    def decode(self, outputs: Tensor) -> list[dict[str, Any]]:
        labels, probabilities = (each.tolist() for each in self.classify(outputs))
        rows = (dict(zip(self.classes, row, strict=True)) for row in probabilities)
        return [{"label": self.classes[label], "probabilities": row} for label, row in zip(labels, rows, strict=True)]


def class_logits(outputs: Tensor) -> Tensor:
    """A single output scores the second of two classes. The softmax over 0 and that score is its sigmoid."""
    return F.pad(outputs, (1, 0)) if outputs.shape[1] == 1 else outputs
