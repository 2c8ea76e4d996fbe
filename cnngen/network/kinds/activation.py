"""Activations, and the other layers that treat each value alone."""

from ..activations import CLASSES, CONSTANTS, ActivationClass
from ..layer import Kind, Layer, Slot, keyword, positional
from ..options import Activation, Real
from ..terms import Term, derive

NEVER_IN_PLACE = {"gelu", "tanh", "sigmoid", "none"}
ACTIVATION = Activation("The activation, or a parameter that holds one; [model] has the default.", words=(*CONSTANTS,))
SLOPE = Real("The slope below zero.", default=0.01)


def activate(layer: Layer, slot: Slot = Slot.ACTIVATION) -> None:
    """Adds the activation that the layer's kind names, or else the one that it is given."""
    name = layer.kind if layer.kind in CLASSES else str(layer.setting("activation"))
    term = layer.options.get("activation")
    chosen = term if layer.in_block and term and isinstance(term.value, ActivationClass) else None
    if name == "none" and not chosen:  # one that a parameter chose keeps its place, as nn.Identity
        return
    arguments = (keyword("negative_slope", layer.value, SLOPE.default),) if layer.kind == "leaky_relu" else ()
    # PyTorch cannot run a negative slope backward in place.
    in_place = name not in NEVER_IN_PLACE and all(argument.term.value >= 0 for argument in arguments)
    layer.add(
        slot,
        "identity" if name == "none" else name,
        callee=repr(CONSTANTS[name]),
        chosen=chosen,
        stem="activation" if chosen else "",
        arguments=arguments,
        fresh=False,
        overwrites=0 if in_place else None,
    )


def drop(layer: Layer, share: Term, slot: Slot = Slot.MAIN) -> None:
    if share.value or slot == Slot.MAIN:
        when = derive("share > 0", share=share).text
        layer.add(slot, "dropout", callee="nn.Dropout", arguments=positional(p=share), when=when, fresh=False)


def scale(layer: Layer) -> None:
    ones = "1, " * len(layer.map.shape[1:])
    shape = derive(f"(channels, {ones})", channels=layer.map.channels)
    arguments = (*positional(shape=shape), keyword("start", layer.value))
    layer.add(Slot.MAIN, "scale", callee="Scale", arguments=arguments, weights={"weight": shape.value})


KINDS = [
    *(
        Kind(
            name,
            f"nn.{class_name}.",
            lambda layer: activate(layer, Slot.MAIN),
            SLOPE if name == "leaky_relu" else None,
        )
        for name, class_name in CLASSES.items()
    ),
    Kind(
        "activation",
        "An activation alone.",
        lambda layer: activate(layer, Slot.MAIN),
        ACTIVATION,
        value_is_optional=True,
    ),
    Kind(
        "dropout", "Zeroes values at random.", lambda layer: drop(layer, layer.value), Real("The share dropped.", True)
    ),
    Kind("scale", "A learned factor for each channel.", scale, Real("The factor's starting value.")),
]
