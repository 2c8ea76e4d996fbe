"""Lays a traced graph out as a list of layers, with named joins where they do and branches elsewhere."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce

from ..network.activations import CLASSES as ACTIVATIONS
from ..network.entries import JOINS
from ..network.graph import INPUT
from ..runtime.common.errors import InputError
from .modules import Keys
from .tracing import FIX, Graph, Node

FOLLOWERS = ("norm", "activation", "dropout")  # what a layer takes in, in their order


def in_order(output: Node) -> list[Node]:
    """The nodes that the output depends on, each after its inputs."""
    done: dict[Node, None] = {}
    pending = [output]
    while pending:
        if waiting := [node for node in pending[-1].inputs if node not in done]:
            pending += reversed(waiting)
        else:
            done[pending.pop()] = None
    return list(done)


def fused(output: Node) -> Node:
    """Moves each norm, activation and dropout into the layer before it, unless something else reads that one."""
    nodes = in_order(output)
    readers = Counter(source for node in nodes for source in node.inputs)
    merged: dict[Node, Node] = {}
    for node in nodes:
        alone = len(node.inputs) == 1 and readers[node.inputs[0]] == 1
        node.inputs = [merged.get(source, source) for source in node.inputs]
        node.like = node.like and merged.get(node.like, node.like)
        if alone and (option := as_option(node, node.inputs[0])):
            merged[node] = layer = node.inputs[0]
            layer.keys |= option
            layer.modules += node.modules
    return merged.get(output, output)


def as_option(node: Node, layer: Node) -> Keys | None:
    if node.kind.endswith("_norm") and len(node.keys) == 1 and node.keys[node.kind] is True:
        key, value = "norm", node.kind.removesuffix("_norm")
    elif node.kind in ACTIVATIONS and node.keys[node.kind] is True:
        key, value = "activation", node.kind
    elif node.kind == "dropout" and layer.kind == "fc":
        key, value = "dropout", node.keys["dropout"]
    else:
        return None
    is_free = all(layer.keys.get(later, "none") == "none" for later in FOLLOWERS[FOLLOWERS.index(key) :])
    return {key: value} if "bias" in layer.keys and is_free else None


class Listing:
    """`layers` holds the nodes' own keys, and `order` the nodes as the network will run them."""

    def __init__(self, graph: Graph) -> None:
        self.image, output = graph.image, fused(graph.output)
        self.rank = {node: rank for rank, node in enumerate(in_order(output))}
        self.forks: dict[Node, Node] = {}  # the last node before each that every path to it goes through
        for node in self.rank:
            self.forks[node] = reduce(self.common_fork, node.inputs or [graph.image])
        self.numbers, self.counts = {graph.image: 1}, Counter[str]()  # of each node laid out so far, within its kind
        self.layers = list(self.route(graph.image, output))
        self.order = list(self.numbers)

    def common_fork(self, first: Node, second: Node) -> Node:
        while first is not second:
            first, second = sorted((first, second), key=self.rank.__getitem__)
            second = self.forks[second]
        return first

    def leads_to(self, start: Node, end: Node) -> bool:
        seen, newest = {end}, {end}
        while newest := {each for node in newest for each in node.inputs if self.rank[each] >= self.rank[start]} - seen:
            seen |= newest
        return start in seen

    def route(self, start: Node, end: Node) -> Iterator[Keys]:
        """The layers that make `end` from the running map `start`."""
        path: list[tuple[Node, int | None]] = []
        while end is not start:
            if end in self.numbers:
                raise crossing(end)
            skip = self.skip_of(end, start)
            path.append((end, skip))
            end = self.forks[end] if skip is None else end.inputs[1 - skip]
        for node, skip in reversed(path):
            if node.kind in JOINS:
                self.join(node, skip)
            if node.like:
                node.keys["like"] = self.name_of(node.like)
            self.counts[node.kind] += 1
            self.numbers[node] = self.counts[node.kind]
            yield node.keys

    def skip_of(self, node: Node, start: Node) -> int | None:
        """Which input of a join can be given by name: one that is made before the other, or on the way to it."""
        if len(node.inputs) != 2:
            return None
        for index in (0,) if node.kind == "concat" else (0, 1):  # a named concat puts the earlier map first
            skip, running = node.inputs[index], node.inputs[1 - index]
            is_ahead = running is start or running not in self.numbers
            if is_ahead and (skip in self.numbers or self.leads_to(skip, running)):
                return index
        return None

    def join(self, node: Node, skip: int | None) -> None:
        if skip is None:
            fork = self.forks[node]
            node.keys[node.kind] = [list(self.route(fork, branch)) for branch in node.inputs]
        else:
            node.keys[node.kind] = self.name_of(node.inputs[skip])
        if node.kind == "add" and 1 in node.shape[1:]:
            node.keys["project"] = False  # at that size, equal shapes do not show that the strides are equal

    def name_of(self, node: Node) -> str:
        if node is self.image:
            return INPUT
        if node not in self.numbers:
            raise crossing(node)
        return node.keys.setdefault("name", f"{node.kind}{self.numbers[node]}")


def crossing(node: Node) -> InputError:
    return InputError(f"the paths from {node.origin} cross, which a list of layers cannot express\n  {FIX}")
