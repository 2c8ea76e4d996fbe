"""The activations by name, and as the values that a block's parameters can hold."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class ActivationClass:
    """An activation as a value in an expression. In model.py it is torch's class, which `repr` gives."""

    name: str

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"nn.{CLASSES.get(self.name, 'Identity')}"


# An expression can use these names, unless a parameter has taken them.
CONSTANTS = {name: ActivationClass(name) for name in (*CLASSES, "none")}
