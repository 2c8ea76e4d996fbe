"""The module that does the work of each function or tensor method. Each takes the call's arguments after the tensor."""

from collections.abc import Callable
from typing import Any

from torch import nn

from ..network.activations import CLASSES
from ..spec.inputs import INPUT_KINDS


def spatial_modules(axes: int) -> dict[str, Callable[..., nn.Module]]:
    """The functions that torch has once for each number of axes."""

    def member(family: str) -> Callable[..., nn.Module]:
        return getattr(nn, f"{family}{axes}d")

    def max_pool(
        kernel_size: Any, stride: Any = None, padding: Any = 0, dilation: Any = 1, ceil_mode: bool = False, **_: Any
    ) -> nn.Module:
        return member("MaxPool")(kernel_size, stride, padding, dilation, ceil_mode=ceil_mode)

    return {
        f"max_pool{axes}d": max_pool,
        f"avg_pool{axes}d": member("AvgPool"),
        f"adaptive_avg_pool{axes}d": member("AdaptiveAvgPool"),
        f"adaptive_max_pool{axes}d": lambda output_size, *_, **__: member("AdaptiveMaxPool")(output_size),
        f"dropout{axes}d": lambda p=0.5, *_, **__: member("Dropout")(p),
    }


def interpolate(
    size: Any = None, scale_factor: Any = None, mode: str = "nearest", align_corners: bool | None = None, **_: Any
) -> nn.Module:
    return nn.Upsample(size, scale_factor, mode, align_corners)


MODULES: dict[str, Callable[..., nn.Module]] = {
    **{kind: getattr(nn, name) for kind, name in CLASSES.items()},
    **{name: make for axes in INPUT_KINDS for name, make in spatial_modules(axes).items()},
    "interpolate": interpolate,
    "dropout": lambda p=0.5, *_, **__: nn.Dropout(p),
    "softmax": lambda dim=None, *_, **__: nn.Softmax(dim),
    "log_softmax": lambda dim=None, *_, **__: nn.LogSoftmax(dim),
    **dict.fromkeys(("contiguous", "clone", "stochastic_depth"), nn.Identity),
    **dict.fromkeys(("view", "reshape", "flatten", "squeeze"), lambda *_, **__: nn.Flatten()),  # if the shapes agree
}
