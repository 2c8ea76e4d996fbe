"""Runs a 1-D network channels-last on a CPU. torch has that layout, and its faster kernels, only for 2-D and 3-D."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def use_channels_last(model: nn.Module) -> None:
    """Shapes, outputs, gradients and keys stay the same."""
    for layer in model.modules():
        if faster := faster_forward(layer):
            vars(layer)["forward"] = partial(forward, layer, faster)


def faster_forward(layer: nn.Module) -> Callable | None:
    if type(layer) is nn.Conv1d and layer.groups == 1 and layer.padding_mode == "zeros":
        return convolve
    if type(layer) is nn.MaxPool1d and isinstance(layer.kernel_size, int) and not layer.return_indices:
        return max_pool
    if type(layer) is nn.AdaptiveAvgPool1d and layer.output_size == 1:
        return average
    return normalise if type(layer) is nn.BatchNorm1d else None


def forward(layer: nn.Module, faster: Callable, maps: Tensor) -> Tensor:
    if maps.ndim != 3 or not maps.is_cpu or torch.compiler.is_compiling():
        return type(layer).forward(layer, maps)
    # The result is copied, since the backward pass of an in-place ReLU on a view would lose the layout.
    return faster(layer, maps.mT.contiguous()).mT.clone()


def convolve(layer: Any, maps: Tensor) -> Tensor:
    """This, and each function below, takes and returns (N, L, C)."""
    padding = layer.padding if isinstance(layer.padding, str) else (0, *layer.padding)
    options: Any = (1, *layer.stride), padding, (1, *layer.dilation)
    return from_one_row(F.conv2d(as_one_row(maps), layer.weight.unsqueeze(2), layer.bias, *options))


def max_pool(layer: Any, maps: Tensor) -> Tensor:
    options = (1, layer.kernel_size), (1, layer.stride), (0, layer.padding), (1, layer.dilation)
    return from_one_row(F.max_pool2d(as_one_row(maps), *options, ceil_mode=layer.ceil_mode))


def average(layer: nn.AdaptiveAvgPool1d, maps: Tensor) -> Tensor:
    return maps.mean(1, keepdim=True)


def normalise(layer: nn.BatchNorm1d, maps: Tensor) -> Tensor:
    return nn.BatchNorm1d.forward(layer, maps.flatten(0, 1)).view_as(maps)


def as_one_row(maps: Tensor) -> Tensor:
    return maps.unsqueeze(1).permute(0, 3, 1, 2)


def from_one_row(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).squeeze(1)
