"""From decoded pixels to what the network takes. A checkpoint keeps it, so prediction does exactly the same."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..images.geometry import Shape
from ..images.levels import to_bytes_scale


@dataclass(frozen=True)
class Preprocessing:
    """How an image is fitted to the input, and then normalised."""

    input: Shape
    fit: str  # crop, pad, stretch or tile
    mean: Sequence[float] = ()  # of each channel, on the scale of 0 to 1
    std: Sequence[float] = ()
    # only: image
    range: Sequence | None = None  # in images of over 8 bits: each band's raw value for 0, and each band's for 1
    # only: signal or volume
    reading: dict[str, Any] = field(default_factory=dict)  # how the training data was read and scaled

    # only: high_depth
    def to_bytes_scale(self, raw: Any) -> Any:
        """Brings an array or a tensor of (..., C) raw values to the scale of 0 to 255. Missing data becomes 0."""
        scaled = to_bytes_scale(np.asarray(raw), self.range)
        return torch.from_numpy(scaled) if torch.is_tensor(raw) else scaled


class Normalize(nn.Module):
    """Standardises (N, C, H, W) images of 0 to 1, and lays them out as the model's filters are."""

    def __init__(self, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.tensor(preprocessing.mean).view(-1, *[1] * len(preprocessing.input[1:])))
        self.std = nn.Buffer(torch.tensor(preprocessing.std).view(self.mean.shape))

    def forward(self, images: Tensor) -> Tensor:
        # when: signal or volume
        if images.ndim != 4:
            return (images - self.mean) / self.std
        if not images.is_floating_point():
            raise TypeError(f"images should be floats from 0 to 1, not {images.dtype}")
        layout = torch.contiguous_format if images.is_mps else torch.channels_last
        # only: export
        layout = torch.contiguous_format if torch.compiler.is_exporting() else layout  # OpenCV cannot load strides
        return ((images - self.mean) / self.std).contiguous(memory_format=layout)
