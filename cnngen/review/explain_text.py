"""A plan as text: what `explain` prints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ..network.graph import Op, Use, dimensions, ops_of
from ..network.network import Network
from ..plan import Plan
from .memory import training_memory
from .notes import notes_on
from .outline import Layer, members, words_for
from .text import aligned, as_toml, bullets, in_bytes, section

HEADINGS = ("layer", "kind", "output", "parameters", "multiply-adds", "receptive field")


@dataclass(frozen=True)
class Row:
    """One line of the table of layers."""

    name: str
    kind: str
    ops: Sequence[Op]  # none for the heading of a block, so that each column adds up

    def cells(self) -> tuple[str, ...]:
        if not self.ops:
            return self.name, self.kind, "", "", "", ""
        counts = sum(op.parameters for op in self.ops), sum(op.macs for op in self.ops)
        output = self.ops[-1].output
        numbers = (f"{count:,}" if count else "" for count in counts)
        return self.name, self.kind, dimensions(output.shape), *numbers, dimensions(output.field)


def explanation_text(plan: Plan, math: bool, unfolded: bool) -> str:
    network = plan.network
    if unfolded or math:
        rows = [Row(network.paths[op.id], words_for(op), [op]) for op in network.ops]
    else:
        rows = list(folded_rows(network.root, network))
    totals = ("total", "", "", f"{network.parameters:,}", f"{network.macs:,}", "")
    heading, *table, total = aligned([HEADINGS, *(row.cells() for row in rows), totals], left=2)
    lines = [*summary(plan), "", heading]
    for line, row in zip(table, rows, strict=True):
        lines += [line, *(f"    {formula}" for op in row.ops for formula in op.math if math)]
    settings = [(key, as_toml(decision.value), decision.reason) for key, decision in plan.decisions.items()]
    lines += [total, *memory_lines(plan), *section("Settings", aligned(settings, left=3))]
    return "\n".join([*lines, *section("Notes", bullets(list(notes_on(plan))))])


def summary(plan: Plan) -> list[str]:
    network = plan.network
    trainable = plan.transfer.trainable if plan.transfer else network.parameters
    share = "" if trainable == network.parameters else f" ({trainable:,} train)"
    return [
        f"{plan.spec.name}: {plan.spec.task}, {dimensions(network.input)} to {dimensions(network.output)}",
        f"{network.parameters:,} parameters{share}, {network.macs:,} multiply-adds. "
        f"The smallest input is {dimensions(network.min_input[1:])}.",
    ]


def folded_rows(use: Use, network: Network, indent: str = "") -> Iterator[Row]:
    """A row for each layer. Of identical blocks in a row, only the first is opened."""
    for _, group in groupby(members(use, network), key=fold_key):
        first, *rest = group
        if isinstance(first, Layer):
            yield Row(indent + relative_path(first.name, use, network), ", ".join(first.words), first.ops)
            continue
        names = [
            relative_path(network.paths[each.id], use, network) for each in (first, *rest) if isinstance(each, Use)
        ]
        yield Row(indent + names[0], first.block, [])
        yield from folded_rows(first, network, f"{indent}  ")
        if rest:
            ops = [op for each in rest if isinstance(each, Use) for op in ops_of(each)]
            span = names[1] if len(rest) == 1 else f"{names[1]} to {names[-1]}"
            yield Row(indent + span, f"{len(rest)} more like {names[0]}", ops)


def fold_key(member: Layer | Use) -> object:
    """Neighbours with equal keys share a row. Only blocks ever do."""
    if isinstance(member, Layer):
        return member
    return member.block, [(words_for(op), op.output.shape, op.parameters) for op in ops_of(member)]


def relative_path(path: str, use: Use, network: Network) -> str:
    return path if use is network.root else path.removeprefix(f"{network.paths[use.id]}.")


def memory_lines(plan: Plan) -> list[str]:
    memory = training_memory(plan)
    parts = {
        "weights": memory.weights,
        "gradients": memory.gradients,
        f"optimizer ({plan.train.optimizer.value})": memory.optimizer,
        "activations": memory.activations,
        "total": memory.total,
    }
    rows = [(name, in_bytes(count)) for name, count in parts.items() if count is not None]
    batch = "one image" if memory.batch_size == 1 else f"{memory.batch_size} images at a time"
    return section(plan.network.input_kind.worded(f"Memory to train on {batch}, in fp32"), aligned(rows, left=1))
