"""Builds a Network from a chosen architecture."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from ..spec.inputs import kind_of
from ..spec.problems import Fault, Problem
from ..spec.tasks import TASKS
from .entries import BlockDefinition, Entry
from .graph import INPUT, Map, Shape, Use, dimensions
from .heads import build_body, decoder_block, in_order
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
    preset: str | None = None

    @property
    def count_name(self) -> str:
        """The model's one constructor argument."""
        return f"num_{TASKS[self.task].labels_key}"


def build_network(architecture: Architecture, problems: list[Problem]) -> Network | None:
    """The network, or None after adding to `problems`."""
    found: list[Problem] = []
    blocks = {**architecture.blocks, "Decode": decoder_block(architecture.defaults.norm)}
    walker = Walker(blocks, architecture.defaults, found)
    network = None
    try:
        network = walk_model(architecture, walker)
        if walker.seen["adds"] and architecture.defaults.drop_path and not found:  # its rates need the totals
            walker = Walker(blocks, architecture.defaults, found, walker.seen)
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
    count, task = architecture.count_name, TASKS[architecture.task]
    outputs = f"1 if {count} == 2 else {count}" if architecture.single_score else count
    params: dict[str, Any] = {
        **({count: architecture.labels, "outputs": outputs} if task.trains else {}),
        "input_size": min(architecture.input[1:]),
        "pretrained": architecture.pretrained,
        "softmax": task.exclusive and not task.dense and not architecture.single_score,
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
    channels, *sides = architecture.input
    image = Map(0, architecture.input, literal(channels), ONE, (Fraction(1),) * len(sides), (1,) * len(sides))
    body = build_body(task, architecture.entries, walker, Frame(Scope(terms), {INPUT: image}))
    steps = in_order(body.steps)
    root = Use(0, (), architecture.name, terms, frozenset({count}), steps, image, steps[-1].output)
    blocks = {**walker.blocks, architecture.name: BlockDefinition((), params, architecture.entries)}
    record = walker.record
    used = frozenset(record.defaults_used)
    return Network(root, tuple(record.ops), blocks, tuple(body.backbone), body.grids, record.guards, used)


def too_small(record: Record, shape: Shape) -> Problem:
    assert record.emptied
    tracer = SizeTracer(record.ops, kind_of(shape).max_side)
    sides = [tracer.large_enough(axis) or 0 for axis in range(len(shape) - 1)]
    if not all(sides):
        return Problem(*record.emptied, "No input is large enough. Remove a pool, or use a smaller kernel or padding.")
    needed = f"The input must be at least {dimensions(sides)}; it is {dimensions(shape[1:])}."
    return Problem(
        *record.emptied,
        fix=f"{needed} Remove a pool or enlarge `input`.",
        preset_fix=f"{needed} Choose another preset or enlarge `input`.",
    )
