"""Upsampling, by a factor or to another layer's size."""

from dataclasses import replace

from ...spec.inputs import INPUT_KINDS
from ..graph import dimensions
from ..layer import Kind, Layer, ShapeFault, Slot, keyword
from ..options import Size, Text, Word
from ..terms import Term

LIKE = Text('The name of an earlier layer, or "input", whose size the result takes at run time.')
MODE = Word(
    "How new values are found. The linear modes are one: each interpolates along all of the input's axes.",
    words=("nearest", *(kind.linear for kind in INPUT_KINDS.values())),
    default="nearest",
)


def upsample(layer: Layer) -> None:
    mode = layer.options["mode"]
    if mode.value != "nearest":
        mode = Term(layer.map.input_kind.linear)
    if "like" in layer.options:
        match_size(layer, Slot.MAIN, mode.value)
        return
    factors = [side.value for side in layer.sides(layer.value)]
    sizes = layer.map.per_axis(lambda axis: layer.map.shape[axis + 1] * factors[axis])
    layer.add(
        Slot.MAIN,
        "upsample",
        layer.rescaled(sizes),
        callee="nn.Upsample",
        arguments=(keyword("scale_factor", layer.value), keyword("mode", mode, "nearest")),
        resize=lambda axis, sizes: sizes[0] * factors[axis],
        math=(f"size: {dimensions(layer.map.shape[1:])} * {dimensions(factors)} = {dimensions(sizes)}",),
    )


def match_size(layer: Layer, slot: Slot, mode: str) -> None:
    label = layer.options["like"].value
    model = layer.labels(label)
    if not model.is_spatial:
        raise ShapeFault(f"`{label}` is a vector, so it has no size to take", "Name a layer that gives a map.", "like")
    options = "" if mode == "nearest" else f', mode="{mode}"'
    layer.add(
        slot,
        "upsample",
        replace(layer.rescaled(model.shape[1:]), jump=model.jump, level=model.level, fixed_size=model.fixed_size),
        model,
        forward=f"F.interpolate({{x}}, size={{0}}.shape[2:]{options})",
        reads=(label,),
        resize=lambda _, sizes: sizes[1],
        math=(f"size: that of {label}, {dimensions(model.shape[1:])}",),
    )


FACTOR = Size("How many times larger the map becomes.", default=2)
KINDS = [Kind("upsample", "Enlarges the map.", upsample, FACTOR, {"like": LIKE, "mode": MODE}, "map")]
