"""Any number of labels for each image."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .base import Task


@dataclass
class Multilabel(Task):
    """Turns (N, labels) logits into the labels of each image."""

    name = "multilabel"
    threshold: float = 0.5  # the probability from which a label is given

    def decode(self, outputs: Tensor) -> list[dict[str, Any]]:
        rows = [dict(zip(self.classes, row, strict=True)) for row in outputs.sigmoid().tolist()]
        return [{"labels": [name for name in row if row[name] >= self.threshold], "probabilities": row} for row in rows]
