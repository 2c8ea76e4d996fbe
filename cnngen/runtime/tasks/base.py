"""What the training loop, which does not know its task, asks of one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..common.errors import InputError
from ..data.prepare import Prepared
from ..engine.preprocessing import Preprocessing
from ..images.geometry import Size

ClassWeights = str | Sequence[float] | None  # "balanced", or one for each class


class Warp(NamedTuple):
    """Where each pixel of a batch's augmented images came from. Both sides run from -1 to 1."""

    matrices: Tensor  # (N, 2, 3)
    grid: Tensor  # (N, H, W, 2)


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, float]
    per_class: dict[str, dict[str, float]]  # a class that the split lacks is left out
    results: list[Any] = field(repr=False)  # what `Task.collect` kept of each image
    cutoffs: dict[str, float] = field(default_factory=dict)  # those with the best F1 on this split
    at_cutoff: dict[str, float] = field(default_factory=dict)  # the threshold in use, and the F1 that it gives


class Task(ABC):
    name: ClassVar[str]
    border: ClassVar[str] = "zeros"  # what augmentation shows beyond the image's edge

    def __init__(self, classes: Sequence[str], preprocessing: Preprocessing) -> None:
        self.classes, self.preprocessing = list(classes), preprocessing
        self.size: Size = (preprocessing.input[1], preprocessing.input[2])

    @abstractmethod
    def targets(self, data: Prepared) -> np.ndarray:
        """A row for each sample, all of one shape."""

    @abstractmethod
    def fit(self, data: Prepared, device: torch.device) -> None:
        """Takes what the loss needs from the training split."""

    def move(self, targets: Tensor, warp: Warp) -> Tensor:
        """The targets of warped images."""
        return targets

    @abstractmethod
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Plain arithmetic on fixed shapes, with no read by the host, so that a CUDA graph can hold it."""

    def collect(self, outputs: Tensor, targets: Tensor, data: Prepared, rows: np.ndarray, final: bool) -> list[Any]:
        """What `score` needs of each image in a batch."""
        return list(outputs.cpu().numpy())

    @abstractmethod
    def score(self, results: list[Any], data: Prepared, rows: np.ndarray) -> Scores: ...

    @abstractmethod
    def decode(self, outputs: Tensor, sizes: Sequence[Size]) -> Iterable[dict[str, Any]]:
        """A prediction for each image, in the pixels of an original of that size."""

    def state(self) -> dict[str, Any]:
        """The plain values that a checkpoint keeps for `decode`."""
        return {}

    def restore(self, state: Mapping[str, Any]) -> None:
        for name in self.state().keys() & state.keys():
            setattr(self, name, state[name])


def weights_for(choice: ClassWeights, counts: np.ndarray, balanced: np.ndarray | None = None) -> np.ndarray:
    """A weight for each class, given how often each occurs in training. One that never does has weight 0."""
    if choice == "balanced":
        even = counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1) if counts.any() else counts
        weights = even if balanced is None else balanced
    else:
        weights = np.ones(len(counts)) if choice is None else np.array(choice)
    if len(weights) != len(counts):
        raise InputError(f"there are {len(weights)} class weights for {len(counts)} classes")
    return np.where(counts > 0, weights, 0).astype(np.float32)
