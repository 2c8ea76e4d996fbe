"""A network as graphs to draw: one panel for the model and one for each kind of block, with repeats folded."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

from ...network.graph import (
    Branch,
    Chain,
    Group,
    Join,
    Map,
    Op,
    Shape,
    Step,
    Use,
    descend,
    labels_read,
    ops_of,
)
from ...network.network import Network
from ...spec.problems import Place
from ..outline import as_layer, words_for

TIMES = "\N{MULTIPLICATION SIGN}"
SYMBOLS = {"add": "+", "multiply": TIMES, "concat": "C"}
STYLES = {
    **dict.fromkeys(("conv", "depthwise", "up_conv"), "conv"),
    **dict.fromkeys(("max_pool", "avg_pool", "adaptive_avg_pool", "global_avg_pool", "upsample"), "resize"),
    **dict.fromkeys(("fc", "box_head"), "dense"),
    "module": "block",
}
COLOURS = {  # each style's fill and outline; pale, so that they print well in grey
    "conv": ("#dcebfa", "#4a80b5"),
    "resize": ("#fdebd3", "#c98a35"),
    "dense": ("#dff2e1", "#4f9a5b"),
    "block": ("#e9e2f6", "#7d64b5"),
    "plain": ("#f1f3f5", "#8a96a3"),
    "join": ("#ffffff", "#52606d"),
    "end": ("#ffffff", "#8a96a3"),
}


@dataclass(frozen=True)
class Node:
    """A layer, block or join in a diagram, with its cell in the panel's grid."""

    style: str  # a key of COLOURS; "end" is the input or the output
    title: str
    detail: str = ""
    shape: Shape = ()  # of its result
    inputs: tuple[int, ...] = ()  # by position in the panel
    column: int = 0
    row: int = 0
    copies: int = 1
    optional: bool = False  # only some uses of the block have it

    @property
    def label(self) -> str:
        return self.title if self.copies == 1 else f"{self.copies} {TIMES} {self.title}"


@dataclass(frozen=True)
class Panel:
    """The graph of the model, or of one kind of block."""

    title: str
    caption: str
    nodes: tuple[Node, ...]


def panels_of(network: Network) -> list[Panel]:
    caption = f"{network.parameters:,} parameters"
    panels = [Panel(network.root.block, caption, PanelBuilder(network, [network.root]).nodes_of())]
    for block in dict.fromkeys(node.block for node in descend(network.root) if isinstance(node, Use)):
        # Draw the fullest use: one with every optional layer, and with a stride if any has one.
        uses = sorted(network.uses[block], key=lambda use: (-len(ops_of(use)), use.input.jump == use.output.jump))
        panels.append(Panel(block, f"as in {network.paths[uses[0].id]}", PanelBuilder(network, uses).nodes_of()))
    return panels


def times(text: str) -> str:
    """With a proper sign in each size, such as 3x3."""
    return re.sub(r"(?<=\d)x(?=\d)", TIMES, text)


def shape_text(shape: Shape) -> str:
    return TIMES.join(map(str, shape))


@dataclass
class PanelBuilder:
    """Makes the nodes for a block's first use. Each takes the row below its inputs, and each branch a column."""

    network: Network
    uses: Sequence[Use]
    nodes: list[Node] = field(default_factory=list)
    producers: dict[int, int] = field(default_factory=dict)  # the node that shows each Op's result
    last_rows: dict[int, int] = field(default_factory=dict)  # of each column

    def nodes_of(self) -> tuple[Node, ...]:
        use = self.uses[0]
        self.add(Node("end", "input"), use.input, [], 0)
        self.walk(use.steps, use.input, 0)
        self.add(Node("end", "output"), use.output, [use.output], 0)
        return tuple(self.nodes)

    def add(self, node: Node, output: Map, sources: Sequence[Map], column: int) -> None:
        inputs = tuple(dict.fromkeys(self.producers[source.source] for source in sources))
        row = max([self.last_rows.get(column, -1), *(self.nodes[index].row for index in inputs)]) + 1
        self.last_rows[column] = row
        self.producers[output.source] = len(self.nodes)
        self.nodes.append(replace(node, shape=output.shape, inputs=inputs, column=column, row=row))

    def walk(self, steps: Sequence[Step], source: Map, column: int) -> None:
        chains = [chain for step in steps for chain in (step.chains if isinstance(step, Group) else [step])]
        for run in self.runs(chains):
            if isinstance(first := run[0], Join):
                self.join(first, source, column)
            elif isinstance(first, Chain) and ops_of(first):
                self.add(replace(self.node_for(first), copies=len(run)), run[-1].output, reads(first, source), column)
            source = run[-1].output

    def runs(self, steps: Sequence[Step]) -> Iterator[list[Step]]:
        for _, group in groupby(steps, key=self.fold_key):
            run = list(group)
            # Two equal layers are clearer written out.
            is_pair_of_layers = len(run) == 2 and not any(isinstance(part, Use) for part in descend(run[0]))
            yield from ([step] for step in run) if is_pair_of_layers else [run]

    def fold_key(self, step: Step) -> object:
        """Neighbours fold into one node if this is equal and nothing else reads what passes between them."""
        if not isinstance(step, Chain) or not ops_of(step):
            return step
        earlier_skips = bisect_left(self.skipped, step.output.source)
        node = self.node_for(step)
        # The blocks of one named repeat belong together even if each is wider than the last, as in DenseNet.
        shape = None if node.style == "block" and node.detail else step.output.shape
        return node, shape, earlier_skips

    @cached_property
    def skipped(self) -> list[int]:
        """The Ops whose results are read again later."""
        steps, labels = descend(self.uses[0], into_blocks=False), labels_read(self.uses[0])
        return sorted(step.output.source for step in steps if isinstance(step, Step) and step.label in labels)

    def node_for(self, chain: Chain) -> Node:
        if isinstance(part := chain.parts[0], Use):
            name = self.network.paths[part.id].removeprefix(f"{self.network.paths.get(self.uses[0].id)}.")
            is_named = not re.match(r"(features|classifier)\.|block\d+$", name)
            return Node(
                "block", part.block, name.partition(".")[0] if is_named else "", optional=self.is_optional(chain)
            )
        layer = as_layer(ops_of(chain), self.network)
        title, *detail = layer.words
        if layer.main.kind == "fc":
            title = f"fc {layer.output[0]}"
        return Node(
            STYLES.get(layer.main.kind, "plain"), times(title), ", ".join(detail), optional=self.is_optional(chain)
        )

    def is_optional(self, step: Step) -> bool:
        op = step.op if isinstance(step, Join) else ops_of(step)[0]
        return (op.place, op.kind) not in self.in_every_use

    @cached_property
    def in_every_use(self) -> set[tuple[Place, str]]:
        return set.intersection(*({(op.place, op.kind) for op in ops_of(use)} for use in self.uses))

    def join(self, join: Join, source: Map, column: int) -> None:
        start, free = len(self.nodes), column
        running = [branch for branch in join.branches if branch.start is None]
        for branch in [*running, *(branch for branch in join.branches if branch.start)]:
            if branch.start:  # beside the layers that it skips
                free = max(node.column for node in self.nodes[self.producers[start_of(branch).source] :]) + 1
            self.walk(branch.steps, start_of(branch) if branch.start else source, free)
            free = max([free - 1, *(node.column for node in self.nodes[start:])]) + 1
        node = Node("join", SYMBOLS[join.op.kind], words_for(join.op), optional=self.is_optional(join))
        self.add(node, join.output, join.op.inputs, column)


def start_of(branch: Branch) -> Map:
    return ops_of(branch.steps[0])[0].inputs[0] if branch.steps else branch.output


def reads(chain: Chain, source: Map) -> list[Map]:
    """`like` takes only another map's size, which needs no arrow. A detector's head takes several maps."""
    part = chain.parts[0]
    if chain.start:
        return [ops_of(chain)[0].inputs[0]]
    return list(part.inputs) if isinstance(part, Op) and part.kind == "box_head" else [source]
