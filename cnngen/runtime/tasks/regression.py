"""One or more numbers for each image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from .base import Task


@dataclass
class Regression(Task):
    """Turns (N, targets) standardised outputs into values in the labels' own units."""

    name = "regression"
    mean: list[float] | float = 0.0  # of each target
    std: list[float] | float = 1.0

    def in_units(self, standardised: Any) -> np.ndarray:
        return np.array(standardised, np.float64) * self.std + self.mean

    def decode(self, outputs: Tensor) -> list[dict[str, Any]]:
        rows = self.in_units(outputs.tolist()).tolist()
        return [{"values": dict(zip(self.classes, row, strict=True))} for row in rows]
