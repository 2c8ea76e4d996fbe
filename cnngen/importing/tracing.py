"""Turns a model's recorded operations into a graph whose nodes are layers of a spec."""

from dataclasses import dataclass, field
from math import prod
from typing import Any

from torch import Tensor, fx, nn

from ..network.graph import Shape, dimensions
from ..runtime.common.errors import InputError, first_few, itemised
from ..spec.inputs import INPUT_KINDS
from .functions import MODULES
from .modules import BatchNorm, ChannelDropout, Inexpressible, Keys, layer_for, require, upsample_mode
from .recording import BATCH, Recording, holds_tensors, record

JOINS = {"add": "add", "mul": "multiply", "multiply": "multiply", "cat": "concat", "concat": "concat"}
FINAL_ACTIVATIONS = (nn.Softmax, nn.LogSoftmax, nn.Sigmoid)
FIX = 'Replace these, or write the spec by hand and keep that part as `{ module = "package.Class" }`.'


@dataclass(eq=False)
class Node:
    """One layer of the spec, with the nodes that feed it."""

    keys: Keys
    inputs: list["Node"]
    shape: Shape
    origin: str  # for messages
    modules: list[str] = field(default_factory=list)  # the paths of those whose weights it holds
    like: "Node | None" = None  # whose size it takes

    @property
    def kind(self) -> str:
        return next(iter(self.keys))


@dataclass(frozen=True)
class Graph:
    """A model as Nodes, reached from its output."""

    image: Node
    output: Node
    final_activation: nn.Module | None  # the model's last step, if that turns scores into probabilities
    notes: list[str]


def trace(model: nn.Module, shape: Shape, gives_scores: bool) -> Graph:
    return Translator(model, record(model, shape)).graph(gives_scores)


class Translator:
    """Makes a Node of each recorded call, and gathers those that no layer can express."""

    def __init__(self, model: nn.Module, run: Recording) -> None:
        self.model, self.calls, self.values = model, list(run.graph.nodes), run.values
        self.ndim: int = self.values[self.calls[0]].ndim  # of a batch of maps
        self.nodes: dict[fx.Node, Node] = {}
        self.concats: list[Node] = []
        self.with_weights: set[str] = set()  # the paths of such modules
        self.notes: list[str] = []

    def graph(self, gives_scores: bool) -> Graph:
        first, *calls, last = self.calls
        name, result, final_activation = type(self.model).__name__, last.args[0], None
        if not isinstance(result, fx.Node) or not isinstance(self.values[result], Tensor):
            raise InputError(f"{name} does not return one tensor\n  Import a class whose `forward` returns the scores.")
        image = self.nodes[first] = Node({"input": True}, [], self.shape(first), "the input")
        faults: dict[str, list[str]] = {}
        for call in calls:
            if call.op in ("placeholder", "get_attr") or not holds_tensors(self.values[call]):
                continue  # sizes are known by now, and so are the numbers that were computed from them
            try:
                if call is result and gives_scores and isinstance(module := self.module_for(call), FINAL_ACTIVATIONS):
                    result, final_activation = call.all_input_nodes[0], module
                    self.notes.append(f"the last {self.name(call)} is left out: `forward` gives raw scores")
                else:
                    self.nodes[call] = self.translate(call)
            except Inexpressible as fault:
                faults.setdefault(f"{self.name(call)} {fault}".rstrip(), []).append(place_of(call))
                self.nodes[call] = Node({"unknown": True}, [], (), "")
        if faults or result not in self.nodes:
            lines = [f"{fault}, in {first_few(dict.fromkeys(places), 2)}" for fault, places in faults.items()]
            raise InputError(f"{itemised(f'{name} has operations that a spec cannot express:', lines)}\n  {FIX}")
        return Graph(image, self.nodes[result], final_activation, list(dict.fromkeys(self.notes)))

    def shape(self, call: fx.Node) -> Shape:
        value = self.values[call]
        if not isinstance(value, Tensor) or value.ndim not in (2, self.ndim) or len(value) != BATCH:
            raise Inexpressible("whose result is neither a map nor a vector for each image")
        return tuple(value.shape[1:])

    def name(self, call: fx.Node) -> str:
        return function_name(call) or type(self.module_for(call)).__name__

    def module_for(self, call: fx.Node) -> nn.Module | None:
        if call.op == "call_module":
            return self.model.get_submodule(str(call.target))
        if (make := MODULES.get(function_name(call).removesuffix("_"))) is None:
            return None
        arguments, options = self.arguments(call)
        try:
            return make(*arguments[1:], **{key: value for key, value in options.items() if key != "input"})
        except TypeError:
            raise Inexpressible("with these arguments") from None

    def arguments(self, call: fx.Node) -> tuple[Any, Any]:
        return fx.map_arg(call.args, self.values.get), fx.map_arg(call.kwargs, self.values.get)

    def source(self, argument: Any) -> Node:
        if not isinstance(argument, fx.Node) or argument not in self.nodes:
            raise Inexpressible("with a constant or a bare parameter")
        return self.nodes[argument]

    def translate(self, call: fx.Node) -> Node:
        name, module = function_name(call), self.module_for(call)
        if module is not None:
            node = self.layer(call, module)
        elif name.removesuffix("_") in JOINS:
            node = self.join(call, JOINS[name.removesuffix("_")])
        elif name == "mean":
            node = self.mean(call)
        else:
            raise Inexpressible
        if getattr(module, "inplace", False) or (name.endswith("_") and module is not None) or name in ("add_", "mul_"):
            overwritten = call.all_input_nodes[0]  # whoever reads it later gets the new values
            self.nodes[overwritten] = node
        return node

    def add(self, call: fx.Node, keys: Keys, inputs: list[Node], shape: Shape | None = None) -> Node:
        node = Node(keys, inputs, shape or self.shape(call), f"{self.name(call)} in {place_of(call)}")
        self.concats += [node] if node.kind == "concat" else []
        return node

    def layer(self, call: fx.Node, module: nn.Module) -> Node:
        source = self.source(call.all_input_nodes[0])
        if source.kind == "unknown":  # reported already
            return source
        if function_name(call) == "stochastic_depth":
            self.notes.append("stochastic depth is left out: `drop_path` under [model] brings it back")
        if isinstance(module, ChannelDropout):
            name = type(module).__name__
            self.notes.append(f"{name} became `dropout`, which drops single values instead of whole channels")
        if isinstance(module, BatchNorm) and module.momentum != 0.1:
            self.notes.append("batch norm gets the usual momentum of 0.1, which matters in training only")
        if isinstance(module, nn.Identity) or (isinstance(module, nn.Flatten) and self.shape(call) == source.shape):
            return source
        if isinstance(module, nn.Flatten):
            if self.shape(call) != (prod(source.shape),):
                raise Inexpressible(f"from {dimensions(source.shape)} to {dimensions(self.shape(call))}")
            return self.add(call, {"flatten": True}, [source])
        if isinstance(module, nn.Upsample) and (like := self.size_source(call)):
            node = self.add(call, {"upsample": True, **upsample_mode(module)}, [source])
            node.like = like
            return node
        has_weights = bool(module.state_dict())
        if has_weights and call.target in self.with_weights:
            raise Inexpressible("used twice, so that its weights are shared")
        node = self.add(call, layer_for(module, source.shape, self.shape(call)), [source])
        node.modules += [str(call.target)] * has_weights
        self.with_weights.update(node.modules)
        return node

    def size_source(self, call: fx.Node) -> Node | None:
        """The map in `interpolate(x, size=other.shape[2:])`."""
        sizes = call.all_input_nodes[1:]
        while sizes and sizes[0] not in self.nodes:
            sizes = sizes[0].all_input_nodes
        return self.nodes[sizes[0]] if sizes and self.shape(sizes[0])[1:] == self.shape(call)[1:] else None

    def join(self, call: fx.Node, kind: str) -> Node:
        arguments, options = self.arguments(call)
        require(alpha=(options.get("alpha", 1), 1))
        if kind != "concat":
            return self.add(call, {kind: True}, [self.source(argument) for argument in call.args])
        require(dim=(options.get("dim", [*arguments[1:], 0][0]) % (len(self.shape(call)) + 1), 1))
        tensors = call.args[0] if call.args else call.kwargs["tensors"]
        inputs = [self.source(tensor) for tensor in (tensors if isinstance(tensors, tuple | list) else [None])]
        # DenseNet joins a growing list anew each time, which is the last join and one more.
        for earlier in self.concats:
            if earlier.inputs == inputs[: len(earlier.inputs)]:
                inputs[: len(earlier.inputs)] = [earlier]
        return inputs[0] if len(inputs) == 1 else self.add(call, {kind: True}, inputs)

    def mean(self, call: fx.Node) -> Node:
        (_, *arguments), options = self.arguments(call)
        source, dims = self.source(call.all_input_nodes[0]), options.get("dim", [*arguments, None][0])
        dims, spatial = [dims] if isinstance(dims, int) else dims or [], range(2, self.ndim)
        if len(source.shape) == 1 or {dim % self.ndim for dim in dims} != set(spatial):
            *others, last = INPUT_KINDS[len(spatial)].axes
            axes = f"{', '.join(others)} and {last} together" if others else f"the {last}"
            raise Inexpressible(f"over anything but {axes}")
        pooled = self.add(call, {"global_avg_pool": True}, [source], (*self.shape(call)[:1], *[1] * len(spatial)))
        return pooled if self.shape(call) == pooled.shape else self.add(call, {"flatten": True}, [pooled])


def function_name(call: fx.Node) -> str:
    return "" if call.op == "call_module" else getattr(call.target, "__name__", str(call.target))


def place_of(call: fx.Node) -> str:
    if call.op == "call_module":
        return str(call.target)
    paths = [path for path, _ in call.meta.get("nn_module_stack", {}).values()]
    return ".".join([*paths[-1:], "forward"])
