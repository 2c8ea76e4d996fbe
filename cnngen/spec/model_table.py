"""The keys of [model] and [blocks]. Layers are described by their kinds, in network/kinds."""

from typing import Annotated, Any, Literal

from pydantic import Field

from .fields import (
    AnyCase,
    Count,
    Fraction,
    OneOrMany,
    PathText,
    Positive,
    Table,
    Text,
    key,
)

Activation = Literal[
    "relu", "relu6", "leaky_relu", "elu", "gelu", "silu", "mish", "hardswish", "hardsigmoid", "tanh", "sigmoid", "none"
]
Norm = Literal["batch", "layer", "group", "instance", "none"]


class Pattern(Table):
    """The textbook network, given by four numbers."""

    convs: Annotated[int, Field(ge=1, le=1000)] = key("Convolutions in each stage.", 1)
    stages: Annotated[int, Field(ge=0, le=1000)] = key("Stages, each ending in a pool.", 3)
    fcs: Annotated[int, Field(ge=0, le=1000)] = key("Hidden fully connected layers, of 128 units.", 1)
    pool: Annotated[Literal["max", "avg", "none"], AnyCase] = key("The pool after each stage.", "max")


class Model(Table):
    """The network, and the defaults of its layers."""

    preset: Annotated[Text, AnyCase] | None = key("A ready-made network; `cnngen presets` lists them.")
    layers: list[Any] | None = key("The network, as a list of layers.")
    pattern: Pattern | None = key("The network, as [[conv] * convs, pool] * stages, [fc] * fcs.")
    variant: Text | None = key("Which of [variants] sets the [params].")
    activation: Annotated[Activation, AnyCase] | None = key("Follows each convolution and hidden layer; relu if unset.")
    norm: Annotated[Norm, AnyCase] | None = key("Follows each convolution; batch if unset.")
    bias: bool | None = key(
        "Whether layers have a bias. If unset, all do but those before a batch, group or instance norm."
    )
    dropout: Fraction | None = key("The share dropped after each hidden fully connected layer, below 1.")
    head: Annotated[Literal["global_avg_pool", "flatten"], AnyCase] | None = key("How a map becomes a vector.")
    fc: Annotated[list[Count], OneOrMany] | None = key("Units of each hidden layer, in place of the preset's.")
    width: Annotated[float, Field(gt=0, le=64)] | None = key("Scales every convolution's channels, to multiples of 8.")
    neck: Annotated[int, Field(ge=8, le=1024)] | None = key(
        "Segmentation and detection: a light feature pyramid of this many channels, in place of the U-Net decoder."
    )
    max_parameters: Count | None = key("A budget: picks the largest `width` with at most this many parameters.")
    max_macs: Count | None = key("A budget: picks the largest `width` with at most this many multiply-adds an image.")
    weights: PathText | None = key(
        'Starting weights: "imagenet", "timm/NAME", or a .safetensors, .pth or best.pt file.'
    )
    freeze: Annotated[Literal["none", "partial", "all"], AnyCase] | None = key(
        "Which of `weights` stay as they are. The default, partial, trains the last stage and the head."
    )
    norm_eps: Positive | None = key("The epsilon of every normalisation.")
    init: Annotated[Literal["default", "kaiming", "kaiming_fan_in", "xavier", "trunc_normal"], AnyCase] | None = key(
        "How weights start; default is PyTorch's own."
    )
    drop_path: Fraction | None = key("Stochastic depth: the last `add`'s drop rate, rising from 0 at the first.")
    drop_path_over: Annotated[Literal["adds", "blocks"], AnyCase] | None = key(
        "With `blocks`, the rate in block i of n is `drop_path` * i / n, counting from 0, as in EfficientNet."
    )


class Block(Table):
    """A reusable list of layers, which becomes one class."""

    params: dict[str, Any] = key("The block's parameters, with their defaults.", {})
    layers: list[Any] = key("The block's layers.", ...)
    note: Text | None = key("What the block is, for its class's docstring.")
