"""Flattening and fully connected layers."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..graph import MISMATCH, dimensions
from ..layer import Kind, Layer, Slot, keyword, positional
from ..options import Real, Whole
from ..terms import derive, literal
from .activation import ACTIVATION, activate, drop
from .norm import BIAS, NORM, bias_of, normalize


def flatten(layer: Layer) -> None:
    source = layer.map
    if not source.is_spatial:
        return

    def resize(axis: int, sizes: Sequence[int]) -> int:
        needed = source.shape[axis + 1]
        return 1 if sizes[0] == needed else MISMATCH if sizes[0] > needed else 0

    features = derive("channels * cells", channels=source.channels, cells=literal(math.prod(source.shape[1:])))
    field = layer.map.per_axis(
        lambda axis: source.field[axis] + math.ceil((source.shape[axis + 1] - 1) * source.jump[axis])
    )
    layer.add(
        Slot.MAIN,
        "flatten",
        replace(source, shape=(features.value,), channels=features, field=field),
        callee="nn.Flatten",
        resize=resize,
        math=(f"features: {dimensions(source.shape, ' * ')} = {features.value:,}",),
        fresh=False,
    )


def fc(layer: Layer) -> None:
    inputs, units = layer.map.channels, layer.value
    norm = layer.options["norm"].value
    bias, count = bias_of(layer, norm), inputs.value * units.value
    weight = (units.value, inputs.value)
    formula = f"{inputs.value} * {units.value}" + (f" + {units.value}" if bias.value else "")
    layer.add(
        Slot.MAIN,
        "fc",
        replace(layer.map, shape=(units.value,), channels=units),
        callee="nn.Linear",
        arguments=(*positional(in_features=inputs, units=units), keyword("bias", bias, True)),
        weights={"weight": weight, "bias": (units.value,)} if bias.value else {"weight": weight},
        macs=count,
        math=(f"parameters: {formula} = {count + units.value * bias.value:,}",),
    )
    normalize(layer, norm)
    activate(layer)
    drop(layer, layer.options.get("dropout") or literal(layer.setting("dropout")), Slot.AFTER)


FC_OPTIONS = {
    "activation": ACTIVATION,
    "dropout": Real("The share dropped afterwards; [model] has the default.", share=True),
    "norm": replace(NORM, default="none"),
    "bias": BIAS,
}
KINDS = [
    Kind("flatten", "Lays a map out as a vector.", flatten),
    Kind("fc", "A fully connected layer.", fc, Whole("The number of units."), FC_OPTIONS, "vector", True),
]
