"""The layers that torch lacks. cnngen never imports this file: it copies each into the models that use it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class LayerNorm1d(nn.LayerNorm):
    """Normalises each step over its channels."""

    def forward(self, x: Tensor) -> Tensor:
        x = F.layer_norm(x.transpose(1, 2), self.normalized_shape, self.weight, self.bias, self.eps)
        return x.transpose(1, 2)


class LayerNorm2d(nn.LayerNorm):
    """Normalises each pixel over its channels."""

    def forward(self, x: Tensor) -> Tensor:
        x = F.layer_norm(x.permute(0, 2, 3, 1), self.normalized_shape, self.weight, self.bias, self.eps)
        return x.permute(0, 3, 1, 2)


class LayerNorm3d(nn.LayerNorm):
    """Normalises each voxel over its channels."""

    def forward(self, x: Tensor) -> Tensor:
        x = F.layer_norm(x.permute(0, 2, 3, 4, 1), self.normalized_shape, self.weight, self.bias, self.eps)
        return x.permute(0, 4, 1, 2, 3)


def make_group_norm(channels: int, eps: float = 1e-5) -> nn.GroupNorm:
    """Group norm with the most groups, up to 32, that divide the channels and hold two or more each."""
    counts = [count for count in range(1, min(32, channels // 2) + 1) if channels % count == 0]
    return nn.GroupNorm(max(counts, default=1), channels, eps)


class Scale(nn.Module):
    """A learned factor for each channel."""

    def __init__(self, shape: tuple[int, ...], start: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full(shape, float(start)))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weight


class DropPath(nn.Module):
    """Stochastic depth: in training, each image skips the branch with probability `rate`."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        one_per_image = x.new_ones([x.shape[0]] + [1] * (x.dim() - 1))
        return x * F.dropout(one_per_image, self.rate)


class BoxHead(nn.Module):
    """An anchor-free detection head: each cell of each map predicts one box, and a logit for each class."""

    def __init__(self, channels: tuple[int, ...], num_classes: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(count, 4 + num_classes, kernel_size=1) for count in channels)
        for bias in (parameter for parameter in self.parameters() if parameter.ndim == 1):
            nn.init.constant_(bias[:4], 1.0)
            nn.init.constant_(bias[4:], -4.5)  # objects are rare, so scores start near 1%

    def forward(self, maps: list[Tensor], image: Tensor) -> Tensor:
        levels = []
        for level, conv in enumerate(self.convs):
            x = conv(maps[level]).float().permute(0, 2, 3, 1)
            rows, columns = x.shape[1], x.shape[2]
            cell_height, cell_width = image.shape[2] / rows, image.shape[3] / columns  # in pixels
            centre_y = torch.arange(rows, device=x.device).view(-1, 1, 1) + 0.5
            centre_x = torch.arange(columns, device=x.device).view(-1, 1) + 0.5
            distances = x[..., :4].clamp(max=8).exp()  # from the cell's centre to each side of its box, in cells
            left = (centre_x - distances[..., 0:1]) * cell_width
            top = (centre_y - distances[..., 1:2]) * cell_height
            right = (centre_x + distances[..., 2:3]) * cell_width
            bottom = (centre_y + distances[..., 3:4]) * cell_height
            levels.append(torch.cat([left, top, right, bottom, x[..., 4:]], dim=-1).flatten(1, 2))
        return torch.cat(levels, dim=1)
