"""Augments a whole batch at once, on the device, with a random draw for each image."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..tasks.base import Task, Warp


@dataclass(frozen=True)
class Augment:
    flip: str | None = None  # horizontal, vertical or both
    quarter_turns: bool = False
    rotate: float = 0  # degrees
    shift: float = 0  # a share of the side
    zoom: float = 0
    brightness: float = 0
    contrast: float = 0
    saturation: float = 0

    def __call__(self, images: Tensor, targets: Tensor, task: Task) -> tuple[Tensor, Tensor]:
        """`images` is (N, C, H, W), from 0 to 1. Masks and boxes move with their image."""
        draws = torch.empty(10, len(images), device=images.device).uniform_(-1, 1)
        if self.flip or self.quarter_turns or self.rotate or self.shift or self.zoom:
            matrices = self.matrices(draws[:7], *images.shape[2:])
            warp = Warp(matrices, sampling_grid(matrices, *images.shape[2:]))
            images = F.grid_sample(images, warp.grid, padding_mode=task.border, align_corners=False)
            targets = task.move(targets, warp)
        if self.brightness or self.contrast or self.saturation:
            images = self.jitter(images, draws[7:, :, None, None, None])
        return images, targets

    def matrices(self, draws: Tensor, height: int, width: int) -> Tensor:
        """(N, 2, 3): where each output pixel is read from, with both sides running from -1 to 1."""
        aspect = height / width
        angle = draws[0] * math.radians(self.rotate)
        if self.quarter_turns:
            angle = angle + (draws[1] * 2).floor() * (math.pi / 2)
        cos, sin = angle.cos(), angle.sin()
        across, down = torch.stack([cos, sin / aspect], 1), torch.stack([sin * -aspect, cos], 1)
        if self.flip in ("horizontal", "both"):
            across = torch.where(draws[2, :, None] < 0, -across, across)
        if self.flip in ("vertical", "both"):
            down = torch.where(draws[3, :, None] < 0, -down, down)
        if self.zoom:
            scale = (1 + self.zoom) ** draws[4, :, None]
            across, down = across * scale, down * scale
        if not self.shift:
            return F.pad(torch.stack([across, down], 2), (0, 1))
        # A shift by whole pixels does not blur.
        shifts = [
            (draw * (self.shift * side)).round() * (2 / side) for draw, side in ((draws[5], width), (draws[6], height))
        ]
        return torch.stack([across, down, torch.stack(shifts, 1)], 2)

    def jitter(self, images: Tensor, draws: Tensor) -> Tensor:
        if self.brightness:
            images = (images * (1 + self.brightness * draws[0])).clamp(0, 1)
        if self.contrast:
            images = torch.lerp(images.mean((1, 2, 3), keepdim=True), images, 1 + self.contrast * draws[1])
        if self.saturation:
            images = torch.lerp(images.mean(1, keepdim=True), images, 1 + self.saturation * draws[2])
        return images.clamp(0, 1) if self.contrast or self.saturation else images


def sampling_grid(matrices: Tensor, height: int, width: int) -> Tensor:
    """What F.affine_grid gives, by broadcasting in place of its slower matrix product."""
    ys, xs = (torch.linspace(1 / side - 1, 1 - 1 / side, side, device=matrices.device) for side in (height, width))
    across, down, offset = matrices[:, None, None].unbind(-1)
    return torch.addcmul(offset, down, ys[:, None, None]) + across * xs[:, None]
