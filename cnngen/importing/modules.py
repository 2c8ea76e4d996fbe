"""Each of torch's modules as a layer of a spec."""

from collections.abc import Sequence
from typing import Any, get_args

from torch import nn

from ..network.activations import CLASSES
from ..network.graph import Shape, dimensions
from ..network.kinds.activation import SLOPE
from ..network.kinds.norm import default_groups
from ..network.kinds.resize import MODE

Keys = dict[str, Any]  # a layer as a spec writes it, its kind first
ACTIVATIONS = {getattr(nn, name): kind for kind, name in CLASSES.items()}
Conv = nn.Conv1d | nn.Conv2d | nn.Conv3d
ConvTranspose = nn.ConvTranspose1d | nn.ConvTranspose2d | nn.ConvTranspose3d
MaxPool = nn.MaxPool1d | nn.MaxPool2d | nn.MaxPool3d
AvgPool = nn.AvgPool1d | nn.AvgPool2d | nn.AvgPool3d
AdaptiveMaxPool = nn.AdaptiveMaxPool1d | nn.AdaptiveMaxPool2d | nn.AdaptiveMaxPool3d
AdaptiveAvgPool = nn.AdaptiveAvgPool1d | nn.AdaptiveAvgPool2d | nn.AdaptiveAvgPool3d
BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d
InstanceNorm = nn.InstanceNorm1d | nn.InstanceNorm2d | nn.InstanceNorm3d
ChannelDropout = nn.Dropout1d | nn.Dropout2d | nn.Dropout3d
Spatial = Conv | ConvTranspose | MaxPool | AvgPool | AdaptiveMaxPool | AdaptiveAvgPool | InstanceNorm


class Inexpressible(Exception):
    """No layer does what this operation does. The message says which part of it is at fault, if one is."""


def require(**settings: tuple[Any, Any]) -> None:
    """Each setting is its value, and the only one that a spec can have."""
    for name, (value, only) in settings.items():
        if value != only:
            raise Inexpressible(f"with {name}={value!r}")


def size(value: int | Sequence[int]) -> int | list[int]:
    return value if isinstance(value, int) else value[0] if len(set(value)) == 1 else list(value)


def unless_default(**options: tuple[Any, Any]) -> Keys:
    return {name: value for name, (value, default) in options.items() if value != default}


def axes_of(module: Spatial) -> int:
    """From the name of torch's own class, such as Conv3d."""
    return next(int(kind.__name__[-2]) for kind in get_args(Spatial) if isinstance(module, kind))


def layer_for(module: nn.Module, before: Shape, after: Shape) -> Keys:
    """Convolutions and linear layers come without a norm or an activation."""
    if isinstance(module, Spatial) and axes_of(module) != len(before) - 1:  # torch takes the batch for channels
        raise Inexpressible(f"on {dimensions(before)}")
    if isinstance(module, Conv | ConvTranspose):
        require(padding_mode=(module.padding_mode, "zeros"))
        keys = convolution(module) if isinstance(module, Conv) else transposed(module)
        return keys | {"bias": module.bias is not None, "norm": "none", "activation": "none"}
    if isinstance(module, nn.Linear):
        if len(before) != 1:
            raise Inexpressible("on a map that is not flattened")
        return {"fc": module.out_features, "bias": module.bias is not None, "norm": "none", "activation": "none"}
    if isinstance(module, BatchNorm):
        require(affine=(module.affine, True), track_running_stats=(module.track_running_stats, True))
        return {"batch_norm": True}
    if isinstance(module, nn.GroupNorm):
        require(affine=(module.affine, True), bias=(module.bias is not None, True))
        return {"group_norm": module.num_groups == default_groups(module.num_channels) or module.num_groups}
    if isinstance(module, InstanceNorm):
        require(track_running_stats=(module.track_running_stats, False))
        require(bias=(module.bias is not None, module.affine))
        return {"instance_norm": True, **unless_default(affine=(module.affine, True))}
    if isinstance(module, nn.LayerNorm) and len(before) == 1:
        require(elementwise_affine=(module.elementwise_affine, True), bias=(module.bias is not None, True))
        return {"layer_norm": True}
    if isinstance(module, MaxPool | AvgPool):
        return pool(module, before)
    if isinstance(module, AdaptiveAvgPool):
        return {"global_avg_pool": True} if size(after[1:]) == 1 else {"adaptive_avg_pool": size(after[1:])}
    if isinstance(module, AdaptiveMaxPool):
        if any(old % new for old, new in zip(before[1:], after[1:], strict=True)):
            raise Inexpressible("to a size that does not divide the map's")
        return {"max_pool": size([old // new for old, new in zip(before[1:], after[1:], strict=True)])}
    if isinstance(module, nn.Upsample):
        return upsample(module, before, after)
    if isinstance(module, nn.Dropout | ChannelDropout):
        return {"dropout": module.p}
    if isinstance(module, nn.LeakyReLU) and module.negative_slope != SLOPE.default:
        return {"leaky_relu": module.negative_slope}
    if type(module) not in ACTIVATIONS:
        raise Inexpressible
    require(approximate=(getattr(module, "approximate", "none"), "none"), alpha=(getattr(module, "alpha", 1), 1))
    return {ACTIVATIONS[type(module)]: True}


def convolution(conv: Conv) -> Keys:
    reaches = [(kernel - 1) * dilation for kernel, dilation in zip(conv.kernel_size, conv.dilation, strict=True)]
    is_same = conv.padding == "same" or list(conv.padding) == [reach / 2 for reach in reaches]
    padding = "same" if is_same else "valid" if isinstance(conv.padding, str) else size(conv.padding) or "valid"
    window = unless_default(stride=(size(conv.stride), 1), padding=(padding, "same"), dilation=(size(conv.dilation), 1))
    if 1 < conv.groups == conv.in_channels == conv.out_channels:
        return {"depthwise": size(conv.kernel_size), **window}
    kernel, groups = unless_default(kernel=(size(conv.kernel_size), 3)), unless_default(groups=(conv.groups, 1))
    return {"conv": conv.out_channels, **kernel, **window, **groups}


def transposed(conv: ConvTranspose) -> Keys:
    assert not isinstance(conv.padding, str)
    axes = zip(conv.kernel_size, conv.stride, conv.dilation, conv.padding, conv.output_padding, strict=True)
    # "same" multiplies the size by the stride, with as little padding as that takes.
    is_same = all((k - 1) * d + 1 - 2 * p + extra == s and (extra < 2 or not p) for k, s, d, p, extra in axes)
    if not is_same:
        require(output_padding=(size(conv.output_padding), 0))
    return {"up_conv": conv.out_channels} | unless_default(
        kernel=(size(conv.kernel_size), 2),
        stride=(size(conv.stride), 2),
        padding=("same" if is_same else size(conv.padding), "same"),
        dilation=(size(conv.dilation), 1),
        groups=(conv.groups, 1),
    )


def pool(module: MaxPool | AvgPool, before: Shape) -> Keys:
    kernel, padding = size(module.kernel_size), size(module.padding)
    if isinstance(module, MaxPool):
        require(dilation=(size(module.dilation), 1))
    else:
        counts_padding = module.count_include_pad or not padding
        divisor = getattr(module, "divisor_override", None)
        require(count_include_pad=(counts_padding, True), divisor_override=(divisor, None))
        if kernel == size(before[1:]) and not padding:
            return {"global_avg_pool": True}
    options = unless_default(
        stride=(size(module.stride or module.kernel_size), kernel), padding=(padding, 0), ceil=(module.ceil_mode, False)
    )
    return {"max_pool" if isinstance(module, MaxPool) else "avg_pool": kernel, **options}


def upsample_mode(module: nn.Upsample) -> Keys:
    require(align_corners=(bool(module.align_corners), False))
    if module.mode not in MODE.words:
        require(mode=(module.mode, "nearest"))
    return unless_default(mode=(module.mode, "nearest"))


def upsample(module: nn.Upsample, before: Shape, after: Shape) -> Keys:
    factors = [divmod(new, old) for old, new in zip(before[1:], after[1:], strict=True)]
    if any(remainder for _, remainder in factors):
        raise Inexpressible("by a factor that is not a whole number")
    return {"upsample": size([factor for factor, _ in factors]), **upsample_mode(module)}
