"""Builds a Network from a chosen architecture."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..spec.problems import Fault, Problem
from .entries import BlockDefinition, Entry
from .graph import INPUT, Map, Shape, Use, dimensions
from .heads import DECODER_BLOCKS, build_body, in_order
from .layer import Defaults, Record
from .limits import PastLimit
from .network import Network
from .options import read_value
from .sizes import SizeTracer
from .terms import ONE, Scope, Term, literal
from .walk import Frame, Walker

GIVEN_NAMES = {"input_size", "pretrained", "softmax", "outputs", "num_classes", "num_targets"}


@dataclass(frozen=True)
class Architecture:
    """Everything that decides the network, with the preset and its parameters settled."""

    name: str
    task: str
    input: Shape
    labels: int  # classes, or targets
    single_score: bool  # two classes share one output
    pretrained: bool
    entries: tuple[Entry, ...]
    blocks: Mapping[str, BlockDefinition]
    params: Mapping[str, Any]
    defaults: Defaults

    @property
    def count_name(self) -> str:
        """The model's one constructor argument."""
        return "num_targets" if self.task == "regression" else "num_classes"


def build_network(architecture: Architecture, problems: list[Problem]) -> Network | None:
    """The network, or None after adding to `problems`."""
    found: list[Problem] = []
    blocks = {**architecture.blocks, **DECODER_BLOCKS}
    walker = Walker(blocks, architecture.defaults, found)
    network = None
    try:
        network = walk_model(architecture, walker)
        if walker.adds_seen and architecture.defaults.drop_path and not found:  # its rates need the count of adds
            walker = Walker(blocks, architecture.defaults, found, walker.adds_seen)
            network = walk_model(architecture, walker)
    except PastLimit as limit:
        found.append(limit.problem)
    except Fault as fault:
        walker.record_fault(fault, ("model", "layers"))
    if walker.record.emptied:
        found.append(too_small(walker.record, architecture.input))
    problems += found
    return None if found or walker.failed else network


def walk_model(architecture: Architecture, walker: Walker) -> Network:
    count = architecture.count_name
    params: dict[str, Any] = {
        count: architecture.labels,
        "outputs": f"1 if {count} == 2 else {count}" if architecture.single_score else count,
        "input_size": min(architecture.input[1:]),
        "pretrained": architecture.pretrained,
        "softmax": architecture.task == "classification" and not architecture.single_score,
        **architecture.params,
    }
    terms: dict[str, Term] = {}
    for name, raw in params.items():
        try:
            term = read_value(raw, Scope(terms))
        except Fault as fault:
            raise PastLimit(fault.at(("params", name))) from None
        terms[name] = replace(
            term, text=name, scaled=term.scaled or name == count, scores=term.scores or name == "outputs"
        )
    image = Map(0, architecture.input, literal(architecture.input[0]), ONE)
    body = build_body(architecture.task, architecture.entries, walker, Frame(Scope(terms), {INPUT: image}))
    steps = in_order(body.steps)
    root = Use(0, (), architecture.name, terms, frozenset({count}), steps, image, steps[-1].output)
    blocks = {**walker.blocks, architecture.name: BlockDefinition((), params, architecture.entries)}
    record = walker.record
    used = frozenset(record.defaults_used)
    return Network(root, tuple(record.ops), blocks, tuple(body.backbone), body.grids, record.guards, used)


def too_small(record: Record, shape: Shape) -> Problem:
    assert record.emptied
    tracer = SizeTracer(record.ops)
    height, width = tracer.large_enough(0), tracer.large_enough(1)
    if height is None or width is None:
        return Problem(*record.emptied, "No input is large enough. Remove a pool, or use a smaller kernel or padding.")
    sizes = f"The input must be at least {height}x{width}; it is {dimensions(shape[1:])}."
    fixes = f"{sizes} Remove a pool or enlarge `input`.", f"{sizes} Choose another preset or enlarge `input`."
    return Problem(*record.emptied, *fixes)
