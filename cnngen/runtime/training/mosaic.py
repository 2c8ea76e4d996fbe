"""Mosaic: a window on a sheet of four images shows objects in new places, cut off, and among others."""

import torch
from torch import Tensor


def mosaic(images: Tensor, targets: Tensor, matrices: Tensor, share: float) -> tuple[Tensor, Tensor, Tensor]:
    """Puts each image on a 2x2 sheet with three others of its batch, and aims its matrix at the sheet.

    The windows of a `share` of the images land anywhere on their sheets. The others stay on their own image.
    """
    height, width = images.shape[2:]
    tiles = [images.roll(number, 0) for number in range(4)]
    sheets = torch.cat([torch.cat(tiles[:2], dim=3), torch.cat(tiles[2:], dim=3)], dim=2)
    boxes = [targets.roll(number, 0) for number in range(4)]
    for number, each in enumerate(boxes):  # as on a sheet of the input's size, which is what the matrices span
        each[..., 0:4:2] = (each[..., 0:4:2] + width * (number % 2)) / 2
        each[..., 1:4:2] = (each[..., 1:4:2] + height * (number // 2)) / 2
    draws = torch.rand(len(images), 3, device=images.device)
    matrices = matrices / 2
    matrices[..., 2] += draws[:, :2] * (draws[:, 2:] < share) - 0.5
    return sheets, torch.cat(boxes, dim=1), matrices
