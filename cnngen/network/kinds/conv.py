"""Convolutions: plain, depthwise and transposed. Each is followed by its norm and its activation."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...spec.problems import Fault
from ..graph import Argument, Map, Window
from ..layer import ChannelFault, Kind, Layer, ShapeFault, Slot, by_axis_name, keyword, positional
from ..options import Option, Size, Whole
from ..terms import ONE, ZERO, Term, as_size, as_tuple, derive, literal
from .activation import ACTIVATION, activate
from .norm import BIAS, NORM, bias_of, normalize
from .resize import LIKE, match_size

FIRST_AUTO_CHANNELS, MAX_AUTO_CHANNELS = 32, 512

CHANNELS = Whole('The output channels, or "auto": 32, doubling after each downsampling up to 512.', words=("auto",))
KERNEL = Size("The window's size.", default=3)
GROUPS = Whole("Splits the channels into this many independent groups.", default=1)
SHARED: dict[str, Option] = {
    "stride": Size("The step between windows; 2 halves the map.", default=1),
    "padding": Size(
        '"same" keeps the size, before striding; "valid" is 0.', 0, words=("same", "valid"), default="same"
    ),
    "dilation": Size("The step between a window's taps.", default=1),
    "bias": BIAS,
    "norm": NORM,
    "activation": ACTIVATION,
}


def conv(layer: Layer) -> None:
    convolve(layer, output_channels(layer), layer.options["kernel"], layer.options["groups"])


def depthwise(layer: Layer) -> None:
    convolve(layer, layer.map.channels, layer.value, layer.map.channels)


def convolve(layer: Layer, channels: Term, kernel: Term, groups: Term) -> None:
    stride, dilation = layer.options["stride"], layer.options["dilation"]
    padding = pad(layer, kernel, dilation)
    if layer.map.level is None:
        layer.map = replace(layer.map, level=0)
    output, details = layer.slide(layer.windows(kernel, stride, padding, dilation), stride, channels)
    shape = (channels.value, layer.map.shape[0] // groups.value, *(side.value for side in layer.sides(kernel)))
    arguments = (keyword("kernel_size", kernel), keyword("stride", stride, 1), keyword("padding", padding, 0))
    add_convolution(
        layer, output.torch_class("Conv"), output, shape, math.prod(output.shape[1:]), arguments, groups, details
    )


def pad(layer: Layer, kernel: Term, dilation: Term) -> Term:
    """The convolution's own padding. An even kernel needs one more row below than above, which a ZeroPad layer adds."""
    padding = layer.options["padding"]
    if padding.value != "same":
        return ZERO if padding.value == "valid" else padding
    sides = list(zip(layer.sides(kernel), layer.sides(dilation), strict=True))
    totals = [derive("(k - 1) * d", k=k, d=d) for k, d in sides]
    if all(total.value % 2 == 0 for total in totals):
        return as_size(*(derive("k // 2 * d" if k.value % 2 else "(k - 1) * d // 2", k=k, d=d) for k, d in sides))
    sizes = (size + total.value for size, total in zip(layer.map.shape[1:], totals, strict=True))
    edges = (derive(edge, total=total) for total in reversed(totals) for edge in ("total // 2", "total - total // 2"))
    layer.add(
        Slot.PAD,
        "pad",
        replace(layer.map, shape=(layer.map.shape[0], *sizes)),
        callee=layer.map.torch_class("ZeroPad"),
        arguments=positional(padding=as_tuple(*edges)),
        when=derive("total % 2 == 1", total=totals[0]).text,
        resize=lambda axis, sizes: sizes[0] + totals[axis].value,
    )
    layer.record.guards["padding"] = 'an even kernel is padded unevenly, so that "same" keeps the size'
    return ZERO


def up_conv(layer: Layer) -> None:
    kernel, stride, dilation, groups = (layer.options[key] for key in ("kernel", "stride", "dilation", "groups"))
    channels, source = output_channels(layer), layer.map
    padding, extra = transposed_padding(layer, kernel, stride, dilation)
    windows, extras = layer.windows(kernel, stride, padding, dilation), layer.sides(extra)

    def resize(axis: int, sizes: Sequence[int]) -> int:
        window = windows[axis]
        return max((sizes[0] - 1) * window.stride - 2 * window.padding + window.reach + extras[axis].value, 0)

    def formula(axis: int, window: Window) -> str:
        terms = f"({source.shape[axis + 1]} - 1)*{window.stride} - 2*{window.padding} + {window.reach}"
        return f"{terms} + {extras[axis].value} = {sizes[axis]}"

    sizes = layer.map.per_axis(lambda axis: resize(axis, [source.shape[axis + 1]]))
    if min(sizes) < 1:
        raise ShapeFault("the padding would crop away the whole map", "Lower `padding`.", "padding")
    output = replace(
        layer.rescaled(sizes),
        shape=(channels.value, *sizes),
        channels=channels,
        jump=layer.map.per_axis(lambda axis: source.jump[axis] / windows[axis].stride),
        field=layer.map.per_axis(
            lambda a: source.field[a] + math.ceil((windows[a].reach - 1) // windows[a].stride * source.jump[a])
        ),
    )
    shape = (source.shape[0], channels.value // groups.value, *(window.kernel for window in windows))
    arguments = (
        *(keyword("kernel_size", kernel), keyword("stride", stride, 1)),
        *(keyword("padding", padding, 0), keyword("output_padding", extra, 0)),
    )
    details = {"resize": resize, "math": by_axis_name([formula(axis, window) for axis, window in enumerate(windows)])}
    add_convolution(
        layer,
        output.torch_class("ConvTranspose"),
        output,
        shape,
        math.prod(source.shape[1:]),
        arguments,
        groups,
        details,
    )
    if "like" in layer.options:
        match_size(layer, Slot.AFTER, "nearest")


def transposed_padding(layer: Layer, kernel: Term, stride: Term, dilation: Term) -> tuple[Term, Term]:
    """`padding` and `output_padding`. With "same", the size is multiplied by exactly the stride."""
    padding = layer.options["padding"]
    if padding.value != "same":
        return ZERO if padding.value == "valid" else padding, ZERO
    paddings, extras = [], []
    for k, s, d in zip(layer.sides(kernel), layer.sides(stride), layer.sides(dilation), strict=True):
        excess = derive("(k - 1) * d + 1 - s", k=k, s=s, d=d)
        paddings.append(derive("max(0, (excess + 1) // 2)", excess=excess))
        extras.append(derive("2 * padding - excess", padding=paddings[-1], excess=excess))
        if extras[-1].value >= max(s.value, d.value):
            raise Fault('an up_conv of stride 1 cannot pad an even kernel to "same"', "Use an odd kernel.", "kernel")
    return as_size(*paddings), as_size(*extras)


def output_channels(layer: Layer) -> Term:
    channels, groups = layer.value, layer.options["groups"].value
    if channels.value == "auto":
        channels = literal(min(FIRST_AUTO_CHANNELS << (layer.map.level or 0), MAX_AUTO_CHANNELS))
    fix = "Choose `groups` that divides both the input and the output channels."
    if layer.defaults.width != 1:
        fix += f" `width = {layer.defaults.width}` scales them: try a rounder one, such as 0.5 or 2."
    if channels.value % groups:
        raise Fault(f"{groups} groups do not divide the {channels.value} output channels", fix, "groups")
    channels = layer.defaults.scaled(channels, groups)
    if layer.map.shape[0] % groups:
        raise ChannelFault(f"{groups} groups do not divide the {layer.map.shape[0]} input channels", fix, "groups")
    return channels


def add_convolution(
    layer: Layer,
    callee: str,
    output: Map,
    weight: tuple[int, ...],
    positions: int,
    window: tuple[Argument, ...],
    groups: Term,
    details: dict[str, Any],
) -> None:
    """Adds the convolution, its norm and its activation. Its `weight` is applied at that many `positions`."""
    norm = layer.setting("norm")
    bias, channels, count = bias_of(layer, norm), output.shape[0], math.prod(weight)
    parameters = " * ".join(map(str, weight)) + (f" + {channels}" if bias.value else "")
    details["math"] += (
        f"parameters: {parameters} = {count + channels * bias.value:,}",
        f"multiply-adds: {count:,} * {positions:,} positions = {count * positions:,}",
    )
    layer.add(
        Slot.MAIN,
        layer.kind,
        output,
        callee=callee,
        arguments=(
            *positional(in_channels=layer.map.channels, channels=output.channels),
            *window,
            keyword("dilation", layer.options.get("dilation", ONE), 1),
            keyword("groups", groups, 1),
            keyword("bias", bias, True),
        ),
        weights={"weight": weight, "bias": (channels,)} if bias.value else {"weight": weight},
        macs=count * positions,
        **details,
    )
    normalize(layer, norm)
    activate(layer)


UP_OPTIONS = {
    **SHARED,
    "kernel": replace(KERNEL, default=2),
    "stride": Size("How many times larger the map becomes.", default=2),
    "groups": GROUPS,
    "like": LIKE,
}
KINDS = [
    Kind("conv", "A convolution.", conv, CHANNELS, {"kernel": KERNEL, "groups": GROUPS, **SHARED}, "map", True),
    Kind("depthwise", "A convolution of each channel alone.", depthwise, KERNEL, SHARED, "map"),
    Kind("up_conv", "A transposed convolution.", up_conv, CHANNELS, UP_OPTIONS, "map", True),
]
