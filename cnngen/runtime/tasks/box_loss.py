"""A detector's loss: which point answers for which box, then focal loss on scores and GIoU loss on corners."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..images.geometry import Size

CENTRE_CELLS = 1.5  # a box is learned by the points within this many cells of its centre
LEAST_CELLS, MOST_CELLS = 4, 12  # a level learns the boxes whose longer side spans this many of its cells
BOX_WEIGHT = 2


class BoxLoss:
    def __init__(self, grids: Sequence[Size], size: Size, weights: Tensor) -> None:
        """`grids` are the rows and columns of each level, finest first. `weights` has one for each class."""
        points = []
        for level, (rows, columns) in enumerate(grids):
            width, height = size[1] / columns, size[0] / rows
            cell = math.sqrt(width * height)
            least = 0 if level == 0 else LEAST_CELLS * cell
            most = (
                math.inf
                if level == len(grids) - 1
                else max(MOST_CELLS, LEAST_CELLS * rows / grids[level + 1][0]) * cell
            )
            points += [
                ((x + 0.5) * width, (y + 0.5) * height, width, height, least, most)
                for y in range(rows)
                for x in range(columns)
            ]
        table = torch.tensor(points, device=weights.device)[:, None]  # (points, 1, 6), to broadcast against boxes
        self.centres, self.cells, self.least, self.most = table[..., :2], table[..., 2:4], table[..., 4], table[..., 5]
        self.weights, self.classes = weights, torch.arange(len(weights), device=weights.device)

    def __call__(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """`targets` is (N, slots, 6): corners, a label that is -1 in an empty slot, and whether it is a crowd."""
        boxes, logits = outputs[..., :4], outputs[..., 4:]
        truth, found, on_crowd = self.assign(targets)
        iou, giou = overlap(boxes, truth[..., :4])
        is_class = (truth[..., 4:5] == self.classes) & found[..., None]
        # The score that a point aims for is the quality of its box, so that the best boxes rank first.
        aim = is_class * iou.detach()[..., None]
        focal = F.binary_cross_entropy_with_logits(logits, aim, reduction="none") * (logits.sigmoid() - aim) ** 2
        weights = torch.where(is_class, self.weights, 1) * (found | ~on_crowd)[..., None]
        return ((focal * weights).sum() + BOX_WEIGHT * ((1 - giou) * found).sum()) / found.sum().clamp(min=1)

    @torch.no_grad()
    def assign(self, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each point: its target, whether it has one, and whether it lies on a crowd."""
        low, high, labels, crowds = (
            targets[:, None, :, :2],
            targets[:, None, :, 2:4],
            *targets[:, None, :, 4:].unbind(-1),
        )
        sides, offsets = high - low, (self.centres - (low + high) / 2).abs()
        reach = (sides / 2).clamp(0.51 * self.cells, CENTRE_CELLS * self.cells)  # the smallest box still has a point
        longest, used = sides.amax(-1), labels >= 0
        eligible = both(offsets < reach) & (longest >= self.least) & (longest <= self.most) & used & (crowds == 0)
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
