"""Layers as a reader names them: a convolution with its norm and its activation is one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..network.graph import Chain, Join, Op, Part, Shape, Step, Use, children, dimensions
from ..network.kinds.activation import CLASSES as ACTIVATIONS
from ..network.layer import Slot
from ..network.network import Network


@dataclass(frozen=True)
class Layer:
    """One entry of a spec's `layers`, with the Ops that it expands to."""

    name: str
    ops: tuple[Op, ...]

    @property
    def main(self) -> Op:
        return main_of(self.ops)

    @property
    def words(self) -> list[str]:
        """What the layer is, then each thing that follows inside it."""
        return [words_for(op) for op in self.ops[self.ops.index(self.main) :]]

    @property
    def output(self) -> Shape:
        return self.ops[-1].output.shape

    @property
    def parameters(self) -> int:
        return sum(op.parameters for op in self.ops)


def main_of(ops: Sequence[Op]) -> Op:
    return next(op for op in ops if op.site == (Slot.MAIN,))


def as_layer(ops: Sequence[Op], network: Network) -> Layer:
    return Layer(network.paths[main_of(ops).id], tuple(ops))


def members(node: Step | Part, network: Network) -> Iterator[Layer | Use]:
    """The layers and the uses of blocks directly under `node`, in running order."""
    if isinstance(node, Chain) and (ops := [part for part in node.parts if isinstance(part, Op)]):
        yield as_layer(ops, network)
        return
    for child in children(node):
        if isinstance(child, Use):
            yield child
        elif isinstance(node, Join) and isinstance(child, Op):
            yield as_layer([child], network)
        else:
            yield from members(child, network)


def layers_of(use: Use, network: Network) -> Iterator[Layer]:
    for member in members(use, network):
        yield from layers_of(member, network) if isinstance(member, Use) else [member]


def arguments_of(op: Op) -> dict[str, Any]:
    return {argument.name: argument.term.value for argument in op.arguments}


def words_for(op: Op) -> str:
    """As in "conv 3x3, stride 2"."""
    arguments, name = arguments_of(op), ACTIVATIONS.get(op.kind) or op.kind.replace("_", " ")
    if "kernel_size" in arguments:
        kernel = arguments["kernel_size"]
        plain = {"stride": kernel if op.kind.endswith("pool") else 1, "dilation": 1, "groups": 1}
        if op.kind == "depthwise":
            del plain["groups"]
        options = [f"{key} {size(arguments[key])}" for key in plain if arguments.get(key, 1) != plain[key]]
        sides = kernel if isinstance(kernel, tuple) else (kernel,) * op.output.axes
        return ", ".join([f"{name} {size(sides)}", *options])
    if op.kind == "module":
        return op.callee.partition(":")[2]
    if op.kind == "dropout":
        return f"{name} {op.arguments[0].term.value:g}"
    return name


def size(value: int | tuple[int, ...]) -> str:
    return dimensions(value) if isinstance(value, tuple) else str(value)
