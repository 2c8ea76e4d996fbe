"""Activations, and the other layers that treat each value alone."""

from typing import get_args

from ...spec.model_table import Activation
from ..layer import Kind, Layer, Slot, keyword, positional
from ..options import Real, Word
from ..terms import Term, derive

CLASSES = {
    "relu": "ReLU",
    "relu6": "ReLU6",
    "leaky_relu": "LeakyReLU",
    "elu": "ELU",
    "gelu": "GELU",
    "silu": "SiLU",
    "mish": "Mish",
    "hardswish": "Hardswish",
    "hardsigmoid": "Hardsigmoid",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
}
NEVER_IN_PLACE = {"gelu", "tanh", "sigmoid"}
ACTIVATION = Word("The activation that follows; [model] has the default.", words=get_args(Activation))
SLOPE = Real("The slope below zero.", default=0.01)


def activate(layer: Layer, name: str, slot: Slot = Slot.ACTIVATION) -> None:
    if name == "none":
        return
    arguments = (keyword("negative_slope", layer.value, SLOPE.default),) if layer.kind == "leaky_relu" else ()
    # PyTorch cannot run a negative slope backward in place.
    in_place = name not in NEVER_IN_PLACE and all(argument.term.value >= 0 for argument in arguments)
    layer.add(
        slot, name, callee=f"nn.{CLASSES[name]}", arguments=arguments, fresh=False, overwrites=0 if in_place else None
    )


def drop(layer: Layer, share: Term, slot: Slot = Slot.MAIN) -> None:
    if share.value or slot == Slot.MAIN:
        when = derive("share > 0", share=share).text
        layer.add(slot, "dropout", callee="nn.Dropout", arguments=positional(p=share), when=when, fresh=False)


def scale(layer: Layer) -> None:
    channels, spatial = layer.map.channels, layer.map.is_spatial
    shape = derive("(channels, 1, 1)" if spatial else "(channels,)", channels=channels)
    arguments = (*positional(shape=shape), keyword("start", layer.value))
    layer.add(Slot.MAIN, "scale", callee="Scale", arguments=arguments, weights={"weight": shape.value})


KINDS = [
    *(
        Kind(
            name,
            f"nn.{class_name}.",
            lambda layer: activate(layer, layer.kind, Slot.MAIN),
            SLOPE if name == "leaky_relu" else None,
        )
        for name, class_name in CLASSES.items()
    ),
    Kind(
        "activation",
        "The model's own activation.",
        lambda layer: activate(layer, layer.setting("activation"), Slot.MAIN),
    ),
    Kind(
        "dropout", "Zeroes values at random.", lambda layer: drop(layer, layer.value), Real("The share dropped.", True)
    ),
    Kind("scale", "A learned factor for each channel.", scale, Real("The factor's starting value.")),
]
