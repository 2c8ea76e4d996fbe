"""One class for each pixel."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..images.geometry import Size, placement
from ..images.windows import blend
from .base import Task

RESIZED_VALUES = 2**26  # at a time, so that a photograph's many classes need little memory


@dataclass
class Segmentation(Task):
    """Turns (classes, H, W) logits into a mask of the original image."""

    name = "segmentation"

    # only: image
    def mask(self, logits: Tensor, size: Size) -> Tensor:
        """Class indices at the original's size. What a crop cut off takes the class of the nearest pixel seen."""
        _, height, width = self.preprocessing.input
        place = placement(size, (height, width), self.preprocessing.fit)
        margins = (-place.left, place.left + place.width - width, -place.top, place.top + place.height - height)
        logits = F.pad(logits[None].contiguous(), margins, mode="replicate")  # a negative margin crops
        best, mask = logits.new_full(size, -torch.inf), logits.new_zeros(size, dtype=torch.uint8)
        step = max(1, RESIZED_VALUES // (size[0] * size[1]))
        for first in range(0, len(self.classes), step):
            scores, labels = F.interpolate(logits[:, first : first + step], size, mode="bilinear")[0].max(0)
            best, mask = best.maximum(scores), torch.where(scores > best, labels.byte() + first, mask)
        return mask

    # only: tile
    def blended_mask(self, windows: Iterable[Tensor], size: Size) -> Tensor:
        """Class indices, from the logits of each window over an image."""
        return torch.from_numpy(blend((logits.numpy() for logits in windows), size, self.preprocessing.input[1:]))
