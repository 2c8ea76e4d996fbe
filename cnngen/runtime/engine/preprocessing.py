"""From decoded pixels to what the network takes. A checkpoint keeps it, so prediction does exactly the same."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from ..data.prepare import Prepared
from ..images.geometry import Shape, placement

CHUNK_VALUES = 2**21
MOST_VALUES = 2**29  # a larger training split is measured on evenly spaced images
FULL_RANGE = (0.0, 65535.0)  # for a deep image given to a model that was trained on bytes


@dataclass(frozen=True)
class Preprocessing:
    input: Shape
    fit: str
    mean: list[float]  # of each channel, on the scale of 0 to 1
    std: list[float]
    range: tuple[float, float] | None = None  # the raw values of images deeper than 8 bits that stand for 0 and 1

    def gains(self, deep: np.ndarray) -> np.ndarray:
        """(N, 2): the factor and the offset that bring each image to the scale of bytes. Nothing is clipped."""
        low, high = self.range or FULL_RANGE
        gain = 255 / ((high - low) or 1)
        return np.where(np.asarray(deep)[:, None], [gain, -low * gain], [1, 0]).astype(np.float32)

    def levels(self, pixels: np.ndarray) -> np.ndarray:
        """One decoded image on the scale of bytes."""
        if pixels.dtype == np.uint8:
            return pixels
        gain, offset = self.gains(np.array([True]))[0]
        return pixels * gain + offset


def measure(data: Prepared, shape: Shape, fit: str) -> Preprocessing:
    """The range, mean and standard deviation of the training split."""
    rows = data.splits["train"]
    found = Preprocessing(shape, fit, [], [])
    if len(deep := rows[data.deep[rows]]):
        extremes = [(pixels.min(), pixels.max()) for pixels in (unpadded(data, row, fit) for row in deep)]
        found = replace(found, range=(float(np.min(extremes)), float(np.max(extremes))))
    rows = rows[:: -(-len(rows) * int(np.prod(shape)) // MOST_VALUES)]
    sums = torch.zeros(2, shape[0], dtype=torch.float64)
    for chunk in chunks(rows, shape):
        values = torch.from_numpy(data.images[chunk]).flatten(1).float()
        if data.deep.any():
            gain, offset = torch.from_numpy(found.gains(data.deep[chunk])).T[..., None]
            values = values * gain + offset
        # Summing over images first keeps the long axis contiguous, which is several times faster.
        sums += torch.stack([values.sum(0), values.square_().sum(0)]).view(2, -1, shape[0]).double().sum(1)
    mean, square = sums / (len(rows) * shape[1] * shape[2])
    std = (square - mean**2).clamp(min=0).sqrt() / 255
    return replace(found, mean=(mean / 255).tolist(), std=torch.where(std > 1e-3, std, 1).tolist())


def unpadded(data: Prepared, row: int, fit: str) -> np.ndarray:
    pixels = data.images[row]
    place = placement(data.sizes[row], pixels.shape[:2], fit)
    return pixels[max(place.top, 0) : place.top + place.height, max(place.left, 0) : place.left + place.width]


def chunks(rows: np.ndarray, shape: Shape) -> Iterator[np.ndarray]:
    size = max(1, CHUNK_VALUES // int(np.prod(shape)))
    return (rows[start : start + size] for start in range(0, len(rows), size))


def to_unit(images: Tensor) -> Tensor:
    """(N, H, W, C) on the scale of bytes to (N, C, H, W) from 0 to 1."""
    return images.permute(0, 3, 1, 2) / 255


class Normalize(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(
        self, preprocessing: Preprocessing, memory_format: torch.memory_format = torch.contiguous_format
    ) -> None:
        super().__init__()
        self.memory_format = memory_format
        self.register_buffer("mean", torch.tensor(preprocessing.mean).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(preprocessing.std).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=self.memory_format)
