"""The shape rules of add, multiply and concat, and the projection that makes an add fit."""

import math
from collections.abc import Sequence
from dataclasses import replace

from .graph import MISMATCH, Map, Op, dimensions
from .kinds import KINDS
from .layer import Layer, ShapeFault, Slot, positional
from .terms import ONE, ZERO, Term, derive

FIXES = {
    "add": 'A projection can change channels and stride, nothing else. Use "same" padding, or `upsample` with `like`.',
    "multiply": "The channels must agree, and the sizes too unless one map is a single cell.",
    "concat": 'Only the channels may differ. Use "same" padding and equal strides, or `upsample` with `like`.',
}


def project(layer: Layer, target: Map) -> Term | None:
    """Passes the layer's map through a 1x1 convolution and a norm if that makes it fit. Returns the condition."""
    source = layer.map
    stride = stride_between(source, target)
    if stride is None or (stride.value == 1 and source.shape == target.shape):
        return None
    channels = replace(target.channels, scaled=True)
    layer.kind = "conv" if source.is_spatial else "fc"
    layer.options = {
        layer.kind: channels,
        **{"kernel": ONE, "stride": stride, "padding": ZERO, "dilation": ONE, "groups": ONE, "dropout": ZERO},
        **{"activation": Term("none"), "norm": Term(layer.setting("norm") if source.is_spatial else "none")},
    }
    KINDS[layer.kind].build(layer)
    layer.record.guards["projection"] = "a skip that changes channels or stride passes through a 1x1 convolution"
    return derive("stride != 1 or before != after", stride=stride, before=source.channels, after=target.channels)


def stride_between(source: Map, target: Map) -> Term | None:
    """The stride of a 1x1 convolution that gives `source` the size of `target`, if there is one."""
    if source.is_spatial != target.is_spatial:
        return None
    if not source.is_spatial:
        return ONE
    ratios = source.per_axis(lambda axis: target.jump[axis] / source.jump[axis])
    sizes = tuple(math.ceil(size / ratio) for size, ratio in zip(source.shape[1:], ratios, strict=True))
    if any(ratio.denominator != 1 for ratio in ratios) or sizes != target.shape[1:]:
        return ONE if source.shape[1:] == target.shape[1:] else None
    strides = tuple(map(int, ratios))
    if len(set(strides)) > 1:
        return Term(strides)
    return Term(strides[0], target.stride.text if source.stride.text == "1" else None)


def drop_path(layer: Layer, rate: float) -> Op:
    arguments = positional(drop_path=Term(rate))
    return layer.add(Slot.MAIN, "drop_path", callee="DropPath", arguments=arguments, fresh=False)


def combine(layer: Layer, maps: Sequence[Map], running: bool) -> Op:
    """The join itself. `running` says that its last input is the running map, which a sum may overwrite."""
    kind = layer.kind
    broadcast = [kind == "multiply" and map.is_one_cell for map in maps]
    largest = maps[broadcast.index(False)] if False in broadcast else maps[0]
    for other, is_broadcast in zip(maps, broadcast, strict=True):
        sizes_fit = other.shape[1:] == largest.shape[1:] or (is_broadcast and largest.is_spatial)
        if not sizes_fit or (kind != "concat" and other.shape[0] != largest.shape[0]):
            first, second = sorted([other, largest], key=maps.index)
            raise ShapeFault(
                f"{kind} cannot join {dimensions(first.shape)} with {dimensions(second.shape)}", FIXES[kind]
            )
    channels = maps[-1].channels
    if kind == "concat":
        channels = maps[0].channels
        for other in maps[1:]:
            channels = derive("a + b", a=channels, b=other.channels)

    def resize(_: int, sizes: Sequence[int]) -> int:
        distinct = set(sizes) - ({1} if any(broadcast) else set())
        return max(sizes) if len(distinct) <= 1 else MISMATCH

    main = largest if any(broadcast) else maps[-1]
    output = replace(
        main,
        shape=(channels.value, *largest.shape[1:]),
        channels=channels,
        fixed_size=all(map.fixed_size for map in maps),
        field=main.per_axis(lambda axis: max(map.field[axis] for map in maps)),
    )
    total = " + ".join(str(map.shape[0]) for map in maps)
    return layer.add(
        Slot.MAIN,
        kind,
        output,
        *maps[1:],
        resize=resize,
        math=(f"channels: {total} = {channels.value}",) if kind == "concat" else (),
        overwrites=1 if kind == "add" and running else None,
    )
