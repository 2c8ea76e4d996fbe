"""Augments a whole batch at once, on the device, with a random draw for each image."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from .mosaic import mosaic


@dataclass(frozen=True)
class Augment:
    """Random changes to (N, C, H, W) images from 0 to 1. Each amount is the largest, in either direction."""

    flip: str | None = None  # horizontal, vertical or both
    # only: quarter_turns
    quarter_turns: bool = False
    rotate: float = 0  # degrees
    # only: shift
    shift: float = 0  # a share of the side
    # only: zoom
    zoom: float = 0
    # only: crop
    crop: float = 1  # the share of each side that a random crop keeps
    # only: crop
    size: tuple[int, ...] | None = None  # of the result; by default the images' own
    brightness: float = 0
    contrast: float = 0
    # only: saturation
    saturation: float = 0
    # only: mosaic
    mosaic: float = 0  # a share of the images
    padding_mode: str = "reflection"  # what comes into view from beyond the image's edge
    # only: segmentation or detection
    move_targets: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None  # is also given the matrices and the grid

    # only: folds
    # only: views
    @property
    def mixes_images(self) -> bool:
        """Whether one image's result may show another. A subclass might add MixUp."""
        return type(self) is not Augment or bool(getattr(self, "mosaic", 0))

    def __call__(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        draws = torch.empty(10, len(images), device=images.device).uniform_(-1, 1)
        moves = ("flip", "quarter_turns", "rotate", "shift", "zoom", "size", "mosaic")
        if any(getattr(self, name, 0) for name in moves):
            matrices = self.matrices(draws[:7], *(size := images.shape[2:]))
            # only: crop
            if self.size:
                size, matrices = torch.Size(self.size), matrices * self.crop
                matrices[..., 2] += torch.empty_like(matrices[..., 2]).uniform_(self.crop - 1, 1 - self.crop)
            # only: mosaic
            if self.mosaic:
                images, targets, matrices = mosaic(images, targets, matrices, self.mosaic)
            grid = sampling_grid(matrices, *size)
            images = F.grid_sample(images, grid, padding_mode=self.padding_mode, align_corners=False)
            # only: segmentation or detection
            targets = self.move_targets(targets, matrices, grid) if self.move_targets else targets
        return self.jitter(images, draws[7:, :, None, None, None]), targets

    def matrices(self, draws: Tensor, height: int, width: int) -> Tensor:
        """(N, 2, 3): where each output pixel is read from, with both sides running from -1 to 1."""
        aspect = height / width
        angle = draws[0] * math.radians(self.rotate)
        # only: quarter_turns
        if self.quarter_turns:
            angle = angle + (draws[1] * 2).floor() * (math.pi / 2)
        cos, sin = angle.cos(), angle.sin()
        across, down = torch.stack([cos, sin / aspect], 1), torch.stack([sin * -aspect, cos], 1)
        if self.flip in ("horizontal", "both"):
            across = torch.where(draws[2, :, None] < 0, -across, across)
        if self.flip in ("vertical", "both"):
            down = torch.where(draws[3, :, None] < 0, -down, down)
        # only: zoom
        if self.zoom:
            scale = (1 + self.zoom) ** draws[4, :, None]
            across, down = across * scale, down * scale
        # only: shift
        if self.shift:  # by whole pixels, which does not blur
            sides = ((draws[5], width), (draws[6], height))
            shifts = [(draw * (self.shift * side)).round() * (2 / side) for draw, side in sides]
            return torch.stack([across, down, torch.stack(shifts, 1)], 2)
        return F.pad(torch.stack([across, down], 2), (0, 1))

    def jitter(self, images: Tensor, draws: Tensor) -> Tensor:
        if self.brightness:
            images = (images * (1 + self.brightness * draws[0])).clamp(0, 1)
        if self.contrast:
            images = images.mean((1, 2, 3), keepdim=True).lerp(images, 1 + self.contrast * draws[1]).clamp(0, 1)
        # only: saturation
        if self.saturation:
            images = images.mean(1, keepdim=True).lerp(images, 1 + self.saturation * draws[2]).clamp(0, 1)
        return images


def sampling_grid(matrices: Tensor, height: int, width: int) -> Tensor:
    """What F.affine_grid gives, by broadcasting in place of its slower matrix product."""
    ys, xs = (torch.linspace(1 / side - 1, 1 - 1 / side, side, device=matrices.device) for side in (height, width))
    across, down, offset = matrices[:, None, None].unbind(-1)
    return torch.addcmul(offset, down, ys[:, None, None]) + across * xs[:, None]
