"""One or more numbers for each image. The model learns them standardised; figures are in the user's units."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.prepare import Prepared
from ..engine.preprocessing import Preprocessing
from ..images.geometry import Size
from .base import Scores, Task

LOSSES = {"mse": F.mse_loss, "l1": F.l1_loss, "huber": F.huber_loss}


class Regression(Task):
    name = "regression"

    def __init__(self, classes: Sequence[str], preprocessing: Preprocessing, loss: str = "mse") -> None:
        super().__init__(classes, preprocessing)
        self.loss_name = loss
        self.mean, self.std = [0.0] * len(classes), [1.0] * len(classes)

    def targets(self, data: Prepared) -> np.ndarray:
        return ((values_of(data, range(len(data.samples))) - self.mean) / self.std).astype(np.float32)

    def fit(self, data: Prepared, device: torch.device) -> None:
        values = values_of(data, data.splits["train"])
        self.mean, self.std = values.mean(0).tolist(), np.where(np.ptp(values, axis=0) > 0, values.std(0), 1).tolist()

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return LOSSES[self.loss_name](outputs, targets)  # type: ignore[operator]

    def in_units(self, outputs: Any) -> np.ndarray:
        return np.array(outputs, np.float64) * self.std + self.mean

    def score(self, results: list[Any], data: Prepared, rows: np.ndarray) -> Scores:
        truth = values_of(data, rows)
        errors = self.in_units(results) - truth
        maes, squares, varies = np.abs(errors).mean(0), np.mean(errors**2, axis=0), np.ptp(truth, axis=0) > 0
        r2s = np.where(varies, 1 - squares / np.where(varies, truth.var(0), 1), squares == 0)
        per_target = {
            name: {"mae": mae, "r2": r2}
            for name, mae, r2 in zip(self.classes, maes.tolist(), r2s.tolist(), strict=True)
        }
        return Scores({"mae": float(maes.mean()), "r2": float(r2s.mean())}, per_target, results)

    def decode(self, outputs: Tensor, sizes: Sequence[Size]) -> list[dict[str, Any]]:
        return [
            {"values": dict(zip(self.classes, row, strict=True))} for row in self.in_units(outputs.tolist()).tolist()
        ]

    def state(self) -> dict[str, Any]:
        return {"mean": self.mean, "std": self.std}


def values_of(data: Prepared, rows: Any) -> np.ndarray:
    return np.array([data.samples[row].values for row in rows], np.float64)
