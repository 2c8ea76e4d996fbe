"""The module that does the work of each function or tensor method. Each takes the call's arguments after the tensor."""

from collections.abc import Callable
from typing import Any

from torch import nn

from ..network.activations import CLASSES


def max_pool2d(
    kernel_size: Any, stride: Any = None, padding: Any = 0, dilation: Any = 1, ceil_mode: bool = False, **_: Any
) -> nn.Module:
    return nn.MaxPool2d(kernel_size, stride, padding, dilation, ceil_mode=ceil_mode)


def interpolate(
    size: Any = None, scale_factor: Any = None, mode: str = "nearest", align_corners: bool | None = None, **_: Any
) -> nn.Module:
    return nn.Upsample(size, scale_factor, mode, align_corners)


MODULES: dict[str, Callable[..., nn.Module]] = {
    **{kind: getattr(nn, name) for kind, name in CLASSES.items()},
    "max_pool2d": max_pool2d,
    "avg_pool2d": nn.AvgPool2d,
    "adaptive_avg_pool2d": nn.AdaptiveAvgPool2d,
    "adaptive_max_pool2d": nn.AdaptiveMaxPool2d,
    "interpolate": interpolate,
    "dropout": lambda p=0.5, *_, **__: nn.Dropout(p),
    "dropout2d": lambda p=0.5, *_, **__: nn.Dropout2d(p),
    "softmax": lambda dim=None, *_, **__: nn.Softmax(dim),
    "log_softmax": lambda dim=None, *_, **__: nn.LogSoftmax(dim),
    **dict.fromkeys(("contiguous", "clone", "stochastic_depth"), nn.Identity),
    **dict.fromkeys(("view", "reshape", "flatten", "squeeze"), lambda *_, **__: nn.Flatten()),  # if the shapes agree
}
