"""From decoded pixels to what the network takes. A checkpoint keeps it, so prediction does exactly the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..images.geometry import Shape


@dataclass(frozen=True)
class Preprocessing:
    """How an image is fitted to the input, and then normalised."""

    input: Shape
    fit: str  # crop, pad or stretch
    mean: Sequence[float] = ()  # of each channel, on the scale of 0 to 1
    std: Sequence[float] = ()
    range: tuple[float, float] | None = None  # the raw values that stand for 0 and 1, in images of over 8 bits

    # only: high_depth
    def to_bytes_scale(self, raw: Any) -> Any:
        """Brings an array or a tensor of raw values to the scale of 0 to 255. Nothing is clipped."""
        low, high = self.range or (0, 65535)
        return (raw - low) * (255 / ((high - low) or 1))


class Normalize(nn.Module):
    """Standardises (N, C, H, W) images of 0 to 1, and lays them out as the model's filters are."""

    def __init__(self, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.tensor(preprocessing.mean).view(-1, 1, 1))
        self.std = nn.Buffer(torch.tensor(preprocessing.std).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        if not images.is_floating_point():
            raise TypeError(f"images should be floats from 0 to 1, not {images.dtype}")
        layout = torch.contiguous_format if images.is_mps else torch.channels_last
        return ((images - self.mean) / self.std).contiguous(memory_format=layout)
