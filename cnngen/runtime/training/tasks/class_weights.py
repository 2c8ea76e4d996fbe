"""The weight of each class in the loss."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...common.errors import InputError

ClassWeights = str | Sequence[float] | None  # "balanced", or one for each class


def weights_for(choice: ClassWeights, counts: np.ndarray, balanced: np.ndarray | None = None) -> Tensor:
    """`counts` says how often each class occurs in training. One that never does has the weight 0."""
    if choice == "balanced":
        even = counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1) if counts.any() else counts
        weights = even if balanced is None else balanced
    else:
        weights = np.ones(len(counts)) if choice is None else np.array(choice)
    if len(weights) != len(counts) or weights.dtype.kind not in "if":
        raise InputError(f'the class weights should be "balanced", or a number for each of {len(counts)} classes')
    return torch.tensor(np.where(counts > 0, weights, 0), dtype=torch.float32)
