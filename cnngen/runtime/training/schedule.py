"""The learning rate as a plain function of progress."""

import math
from dataclasses import dataclass

DEFAULT_EPOCHS = 100
SHORT_RUN = 30
WARM_UP = 0.1  # of the run


def step_size_for(epochs: int) -> int:
    """30% of the run. A short run drops once, late: early drops cost it points."""
    tenths = 8 if epochs < SHORT_RUN else 3
    return (epochs * tenths + 5) // 10


@dataclass(frozen=True)
class Schedule:
    kind: str  # step, cosine, linear or constant
    epochs: int
    step_size: int | None = None  # None follows the run's length
    gamma: float = 0.1

    @property
    def first_drop(self) -> int:
        """The epoch before which a run must not stop early."""
        return self.step_size or step_size_for(self.epochs) if self.kind == "step" else 0

    def factor(self, epochs_done: float) -> float:
        """What the rate is multiplied by."""
        done = epochs_done / self.epochs
        if self.kind == "step":
            return self.gamma ** (epochs_done // self.first_drop)
        if self.kind == "cosine":
            return (1 + math.cos(math.pi * done)) / 2
        if self.kind == "linear":
            return min(0.01 + done / WARM_UP, (1 - done) / (1 - WARM_UP), 1.0)
        return 1.0
