"""Reads images of differing sizes from one memory-mapped file."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Ragged:
    """Stands in for an (N, H, W, C) array, as far as `images[row]` and `images[..., bands]` go."""

    values: np.ndarray  # those of all the images, in one line
    index: list[dict[str, Any]]  # each image's "start" among them, and its "shape"
    bands: Any = Ellipsis

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            return replace(self, bands=key)
        start, shape = self.index[key]["start"], self.index[key]["shape"]
        return self.values[start : start + np.prod(shape)].reshape(shape)[self.bands]
