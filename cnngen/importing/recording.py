"""Records a model's operations with torch.fx, and the value of each for one input."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, fx, nn

from ..network.graph import Shape, dimensions
from ..runtime.common.errors import InputError
from .loading import users_code

BATCH = 3  # unlike most other sizes, so that a reshape which mixes images up is seen
MAX_QUESTIONS = 1_000  # times that `forward` may need a traced size as a Python value


class Undecided(BaseException):
    """The model's Python needs the value of a node to go on. Not an Exception, which the model might catch."""

    def __init__(self, node: fx.Node, needs_values: bool) -> None:
        self.node, self.needs_values = node, needs_values


class SizedProxy(fx.Proxy):
    """A traced value that also answers `len` and `int`."""

    tracer: "SizeTracer"

    def __len__(self) -> int:
        return len(self.tracer.answer(self, needs_values=False))

    def __int__(self) -> int:
        return int(self.tracer.answer(self))


class SizeTracer(fx.Tracer):
    """Lets `forward` loop over sizes and branch on them, which plain torch.fx refuses, given the answers in order."""

    def __init__(self, answers: Sequence[Any]) -> None:
        super().__init__()
        self.answers = list(answers)

    def answer(self, proxy: fx.Proxy, needs_values: bool = True) -> Any:
        if not self.answers:
            raise Undecided(proxy.node, needs_values)
        return self.answers.pop(0)

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return SizedProxy(node, self)

    def iter(self, obj: fx.Proxy) -> Iterator[Any]:
        return iter(self.answer(obj))

    def to_bool(self, obj: fx.Proxy) -> bool:
        return bool(self.answer(obj))


class Recording(fx.Interpreter):
    """Keeps each node's value, but of a tensor only the shape: a deep model's maps would not fit in memory."""

    def __init__(self, model: nn.Module, graph: fx.Graph) -> None:
        super().__init__(model, graph=graph)
        self.values: dict[fx.Node, Any] = {}

    def run_node(self, n: fx.Node) -> Any:
        value = super().run_node(n)
        emptied = fx.node.map_aggregate(value, lambda item: item.to("meta") if isinstance(item, Tensor) else item)
        self.values[n] = value if isinstance(value, torch.Size) else emptied
        return value


@torch.no_grad()
def record(model: nn.Module, shape: Shape) -> Recording:
    """The finished run. Each question costs one more trace."""
    name = type(model).__name__
    with users_code(f"{name} fails on an input of {dimensions(shape)}", "Check --input: the channels come first."):
        model(torch.zeros(BATCH, *shape))
    answers: list[Any] = []
    with users_code(f"torch.fx cannot trace {name}", "Keep `forward` to torch's modules and functions."):
        while len(answers) < MAX_QUESTIONS:
            tracer = SizeTracer(answers)
            try:
                return run(model, tracer.trace(model, concrete_args=defaults_of(model)), shape)
            except Undecided as question:
                answers.append(run(model, tracer.graph, shape).values[question.node])
                if question.needs_values and holds_tensors(answers[-1]):
                    break
    fix = "A spec is one fixed graph: take the branch or the loop out."
    raise InputError(f"{name} cannot be traced: `forward` branches on a tensor's values, or loops over one\n  {fix}")


def run(model: nn.Module, graph: fx.Graph, shape: Shape) -> Recording:
    recording = Recording(model, graph)
    recording.run(torch.zeros(BATCH, *shape), *defaults_of(model).values())
    return recording


def defaults_of(model: nn.Module) -> dict[str, Any]:
    """Flags such as `return_features=False` keep their defaults."""
    _, *others = inspect.signature(model.forward).parameters.values()
    return {other.name: other.default for other in others if other.default is not other.empty}


def holds_tensors(value: Any) -> bool:
    return any(isinstance(item, Tensor) for item in (value if isinstance(value, tuple | list) else [value]))
