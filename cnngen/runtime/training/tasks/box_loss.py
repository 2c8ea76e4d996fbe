"""A detector's loss: which point answers for which box, then focal loss on scores and GIoU loss on corners."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...images.geometry import Size

CENTRE_CELLS = 1.5  # a box is learned by the points within this many cells of its centre
MIN_CELLS, MAX_CELLS = 4, 12  # a level learns the boxes whose longer side spans this many of its cells
BOX_WEIGHT = 2
MAX_PAIRS = 2**25  # of points and boxes that are compared at a time, which bounds the memory


class BoxLoss(nn.Module):
    """The criterion of an anchor-free detector with a point in each cell of each level."""

    def __init__(self, grids: Sequence[Size], size: Size, weight: Tensor) -> None:
        """`grids` are the rows and columns of each level, finest first. `weight` has a value for each class."""
        super().__init__()
        points = []
        for level, (rows, columns) in enumerate(grids):
            width, height = size[1] / columns, size[0] / rows
            cell, is_last = math.sqrt(width * height), level == len(grids) - 1
            min_side = 0 if level == 0 else MIN_CELLS * cell
            max_side = math.inf if is_last else max(MAX_CELLS, MIN_CELLS * rows / grids[level + 1][0]) * cell
            points += [
                ((x + 0.5) * width, (y + 0.5) * height, width, height, min_side, max_side)
                for y in range(rows)
                for x in range(columns)
            ]
        self.points = nn.Buffer(torch.tensor(points)[:, None])  # (points, 1, 6), to broadcast against boxes
        self.weight, self.classes = nn.Buffer(weight), nn.Buffer(torch.arange(len(weight)))

    def forward(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """`targets` is (N, slots, 6): corners, a label that is -1 in an empty slot, and whether it is a crowd."""
        boxes, logits = outputs[..., :4], outputs[..., 4:]
        parts: Sequence[Tensor] = targets.split(MAX_PAIRS // (len(self.points) * targets.shape[1]) + 1)
        if targets.is_cpu:  # most slots are empty, but a GPU would have to stop to learn which
            parts = [torch.cat([each[each[:, 4] >= 0], each[:1]])[None] for each in targets]
        truth, found, on_crowd = (torch.cat(values) for values in zip(*map(self.assign, parts), strict=True))
        iou, giou = overlap(boxes, truth[..., :4])
        is_class = (truth[..., 4:5] == self.classes) & found[..., None]
        # The score that a point aims for is the quality of its box, so that the best boxes rank first.
        aim = is_class * iou.detach()[..., None]
        focal = F.binary_cross_entropy_with_logits(logits, aim, reduction="none") * (logits.sigmoid() - aim) ** 2
        weights = torch.where(is_class, self.weight, 1) * (found | ~on_crowd)[..., None]
        return ((focal * weights).sum() + BOX_WEIGHT * ((1 - giou) * found).sum()) / found.sum().clamp(min=1)

    @torch.no_grad()
    def assign(self, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each point: its target, whether it has one, and whether it lies on a crowd."""
        centres, cells, limits = self.points.chunk(3, -1)
        low, high, flags = targets[:, None].chunk(3, -1)
        (min_side, max_side), (labels, crowds) = limits.unbind(-1), flags.unbind(-1)
        sides, offsets = high - low, (centres - (low + high) / 2).abs()
        reach = (sides / 2).clamp(0.51 * cells, CENTRE_CELLS * cells)  # the smallest box still has a point
        longest, used = sides.amax(-1), labels >= 0
        eligible = both(offsets < reach) & (longest >= min_side) & (longest <= max_side) & used & (crowds == 0)
        smallest, slots = torch.where(eligible, area(sides), math.inf).min(-1)  # where boxes compete, the smaller wins
        on_crowd = (both(offsets < sides / 2) & used & (crowds > 0)).any(-1)
        return targets.gather(1, slots[..., None].expand(-1, -1, 6)), smallest.isfinite(), on_crowd


def both(axes: Tensor) -> Tensor:
    return axes[..., 0] & axes[..., 1]


def area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]  # the backward pass of prod() reads the device, which would break a CUDA graph


def overlap(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """The IoU of paired boxes, and the generalised IoU, which still has a gradient where they are apart."""
    (low, high), (other_low, other_high) = first.chunk(2, -1), second.chunk(2, -1)
    shared = area((high.minimum(other_high) - low.maximum(other_low)).clamp(min=0))
    union = area(high - low) + area(other_high - other_low) - shared + 1e-6
    hull = area(high.maximum(other_high) - low.minimum(other_low)) + 1e-6
    return shared / union, shared / union - 1 + union / hull
