"""Max, average and adaptive pooling."""

import math
from dataclasses import replace

from ...spec.problems import Fault
from ..graph import dimensions
from ..layer import Kind, Layer, Slot, keyword, positional
from ..options import Flag, Size
from ..terms import ONE, ZERO, Term, as_size, derive

KERNEL = Size("The window's size.", default=2)
OPTIONS = {
    "stride": Size("The step between windows; the kernel if unset."),
    "padding": Size("Cells added at both ends of each axis.", 0, words=("same", "valid"), default=0),
    "ceil": Flag("Keeps a last window that overhangs the edge.", default=False),
    "optional": Flag("Leaves the pool out where it would empty the map.", default=False),
}


def pool(layer: Layer) -> None:
    kernel, padding, ceil = layer.value, layer.options["padding"], layer.options["ceil"]
    stride = layer.options.get("stride", kernel)
    if padding.value == "same":
        if any(side.value % 2 == 0 for side in layer.sides(kernel)):
            raise Fault('a pool cannot pad an even kernel to "same"', "Use an odd kernel, or `ceil = true`.", "padding")
        padding = as_size(*(derive("kernel // 2", kernel=side) for side in layer.sides(kernel)))
    elif padding.value == "valid":
        padding = ZERO
    windows, sizes = layer.windows(kernel, stride, padding, ONE, ceil.value), layer.map.shape[1:]
    callee = layer.map.torch_class("MaxPool" if layer.kind == "max_pool" else "AvgPool")
    if callee == "nn.AvgPool3d":  # alone among the pools, it wants room for its kernel without the padding
        windows = tuple(replace(window, min_size=window.kernel) for window in windows)
    if any(2 * window.padding > window.kernel for window in windows):
        raise Fault("a pool's padding can be at most half its kernel", "Lower `padding`.", "padding")
    if layer.options["optional"].value and any(
        window.size(size) < 1 for window, size in zip(windows, sizes, strict=True)
    ):
        layer.record.guards["pools"] = f"pools that would empty a {dimensions(sizes)} map are left out"
        return
    output, details = layer.slide(windows, stride, layer.map.channels)
    arguments = (
        *positional(kernel_size=kernel),
        keyword("stride", stride, kernel.value),
        keyword("padding", padding, 0),
        keyword("ceil_mode", ceil, False),
    )
    layer.add(Slot.MAIN, layer.kind, output, callee=callee, arguments=arguments, stem="pool", **details)


def adaptive_pool(layer: Layer, size: Term) -> None:
    source, sizes = layer.map, [side.value for side in layer.sides(size)]
    cells = layer.map.per_axis(lambda axis: math.ceil(source.shape[axis + 1] / sizes[axis]))
    field = layer.map.per_axis(lambda axis: source.field[axis] + math.ceil((cells[axis] - 1) * source.jump[axis]))
    layer.add(
        Slot.MAIN,
        layer.kind,
        replace(layer.rescaled(sizes), field=field, fixed_size=True),
        callee=source.torch_class("AdaptiveAvgPool"),
        arguments=positional(size=size),
        stem="avg_pool",
        resize=lambda axis, _: sizes[axis],
        math=(f"size: {dimensions(sizes)}, whatever comes in",),
    )


KINDS = [
    Kind("max_pool", "The largest value of each window.", pool, KERNEL, OPTIONS, "map"),
    Kind("avg_pool", "The mean of each window.", pool, KERNEL, OPTIONS, "map"),
    Kind(
        "adaptive_avg_pool",
        "Averages down to a fixed size.",
        lambda layer: adaptive_pool(layer, layer.value),
        Size("The output's size."),
        takes="map",
    ),
    Kind("global_avg_pool", "The mean of each channel.", lambda layer: adaptive_pool(layer, ONE), takes="map"),
]
