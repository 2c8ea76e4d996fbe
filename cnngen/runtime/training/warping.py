"""Augments a whole batch at once, on the device, with a random draw for each image."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class Augment:
    """Random changes to (N, C, H, W) images. Each amount is the largest, in either direction."""

    # only: flip
    flip: str | None = None  # horizontal reverses the last axis, vertical the one before it
    # only: rotate
    rotate: float = 0  # degrees, within each slice
    # only: shift
    shift: float = 0  # a share of the side
    # only: zoom
    zoom: float = 0
    # only: gain
    gain: float = 0  # the change of amplitude, as a fraction
    # only: noise
    noise: float = 0  # as a share of a channel's standard deviation
    # only: segmentation
    move_targets: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None  # is also given the matrices and the grid

    # only: folds
    # only: views
    @property
    def mixes_images(self) -> bool:
        """Whether one image's result may show another. A subclass might add MixUp."""
        return type(self) is not Augment

    def __call__(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        # only: flip or rotate or shift or zoom
        images, targets = self.warp(images, targets)
        # only: gain or noise
        images = self.jitter(images)
        return images, targets

    # only: flip or rotate or shift or zoom
    def warp(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        maps = images
        # when: signal
        if images.ndim == 3:
            maps = maps[:, :, None]  # grid_sample needs two axes, and one row is read the same at any height
        matrices = self.matrices(maps)
        grid = sampling_grid(matrices, maps.shape[2:])
        # only: segmentation
        targets = self.move_targets(targets, matrices, grid) if self.move_targets else targets
        return F.grid_sample(maps, grid, padding_mode="border", align_corners=False).view(images.shape), targets

    # only: flip or rotate or shift or zoom
    def matrices(self, maps: Tensor) -> Tensor:
        """Where each output is read from. The last axis comes first, and each runs from -1 to 1."""
        sides = maps.shape[:1:-1]
        matrices = torch.eye(len(sides), len(sides) + 1, device=maps.device).repeat(len(maps), 1, 1)
        # only: rotate
        if self.rotate:
            angle, aspect = uniform(maps) * math.radians(self.rotate), sides[1] / sides[0]
            matrices[:, 0, 0] = matrices[:, 1, 1] = angle.cos()
            matrices[:, 0, 1], matrices[:, 1, 0] = angle.sin() * -aspect, angle.sin() / aspect
        # only: flip
        for axis, name in enumerate(("horizontal", "vertical")):
            if self.flip in (name, "both"):
                matrices[:, :, axis] *= torch.where(uniform(maps) < 0, -1, 1)[:, None]
        # only: zoom
        matrices *= (1 + self.zoom) ** uniform(maps)[:, None, None]
        # only: shift
        for axis, side in enumerate(sides):  # by whole pixels, which does not blur
            matrices[:, axis, -1] = (uniform(maps) * (self.shift * side)).round() * (2 / side)
        return matrices

    # only: gain or noise
    def jitter(self, images: Tensor) -> Tensor:
        lines = images.flatten(2)
        # only: gain
        lines = lines.mean(2, keepdim=True).lerp(lines, 1 + self.gain * uniform(lines)[:, None, None])
        # only: noise
        spread = self.noise * uniform(lines)[:, None, None] * lines.std(2, correction=0, keepdim=True)
        # only: noise
        lines = lines + spread * torch.randn_like(lines)
        return lines.view(images.shape)


def sampling_grid(matrices: Tensor, sides: torch.Size) -> Tensor:
    """What F.affine_grid gives, by broadcasting in place of its slower matrix product."""
    grid = matrices[..., -1]
    for axis, side in enumerate(sides):
        places = torch.linspace(1 / side - 1, 1 - 1 / side, side, device=matrices.device)[:, None]
        steps = matrices[..., len(sides) - 1 - axis].view(len(matrices), *[1] * (axis + 1), -1)
        grid = grid.unsqueeze(-2) + steps * places
    return grid


def uniform(batch: Tensor) -> Tensor:
    """A draw from -1 to 1 for each image."""
    return torch.empty(len(batch), device=batch.device).uniform_(-1, 1)
