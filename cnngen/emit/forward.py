"""Writes the body of one class's forward method: a step a line, and each skip in a named variable."""

import itertools
from collections.abc import Mapping, Sequence

from ..network.attributes import Row, align, align_children, first
from ..network.graph import INPUT, Group, Join, Op, Use, descend, labels_read
from ..network.network import Network
from ..spec.names import free_name
from .text import indented

OPERATORS = {"add": " + ", "multiply": " * "}


class Forward:
    """Writes one class's forward method, in the Python that torch.fx and TorchScript accept."""

    def __init__(self, network: Network, uses: Sequence[Use], flags: Mapping[int, str]) -> None:
        self.network, self.uses, self.flags = network, uses, flags
        self.libraries: set[str] = set()  # `torch` and `F`, once a line has used them
        self.kept = set().union(*map(labels_read, uses))  # the labels that need a variable
        self.input = free_name(network.input_kind.name, self.kept) if uses[0] is network.root else "identity"
        self.branch_names = (name for number in itertools.count(1) if (name := f"branch{number}") not in self.kept)

    def body(self) -> list[str]:
        lines = [f"{self.input} = x"] if INPUT in self.kept else []
        result = self.steps(align({use: use.steps for use in self.uses}), "x", "x", lines)
        if lines and lines[-1].startswith(f"{result} = "):
            result = lines.pop().removeprefix(f"{result} = ")
        elif lines and lines[-1].startswith(f"{result} += "):
            result = lines.pop().replace(" += ", " + ")
        if lines == ["x = self.features(x)"] and result == "self.classifier(x)":
            return ["return self.classifier(self.features(x))"]
        return [*lines, f"return {result}"]

    def variable(self, label: str) -> str:
        return self.input if label == INPUT else label

    def steps(self, rows: Sequence[Row], current: str, target: str, lines: list[str]) -> str:
        """Runs the steps on the variable `current`, by way of `target`. Returns the variable that holds the result."""
        for row in rows:
            step = first(row)
            label = step.label if step.label in self.kept else None
            current = self.variable(step.start) if step.start else current
            if flag := self.flags.get(step.id):
                body: list[str] = []
                lines += [f"{target} = {current}"] if current != target else []
                current = self.step(row, target, target, body)
                lines += [f"if self.{flag}:", *indented(body)]
                lines += [f"{label} = {current}"] if label else []  # TorchScript needs it defined either way
            else:
                current = self.step(row, current, label or target, lines)
        return current

    def step(self, row: Row, current: str, target: str, lines: list[str]) -> str:
        step = first(row)
        if isinstance(step, Join):
            return self.join(row, current, target, lines)
        if isinstance(step, Group) and not step.count and any(chain.label for chain in step.chains):
            lines += self.keeping_skips(step, current, target)
        else:
            lines.append(f"{target} = {self.applied(row, current)}")
        return target

    def keeping_skips(self, group: Group, current: str, target: str) -> list[str]:
        """Runs a backbone whose maps a decoder reads. It loops, since neither fx nor TorchScript can call a slice."""
        ends = itertools.accumulate(len(chain.parts) for chain in group.chains)
        labels = {end - 1: chain.label for chain, end in zip(group.chains, ends, strict=True) if chain.label}
        is_skip = f"index in {tuple(labels)}" if len(labels) > 1 else f"index == {min(labels)}"
        return [
            *([f"{target} = {current}"] if current != target else []),
            "skips = []",
            f"for index, layer in enumerate(self.{self.network.attributes[group.id]}):",
            *indented([f"{target} = layer({target})", f"if {is_skip}:", *indented([f"skips.append({target})"])]),
            f"{', '.join(labels.values())} = skips{'' if len(labels) > 1 else '[0]'}",
        ]

    def applied(self, row: Row, value: str) -> str:
        step, attributes = first(row), self.network.attributes
        if isinstance(step, Group):
            return f"self.{attributes[step.id]}({value})"
        for part in map(first, align_children(row)):
            module = f"self.{attributes.get(part.id)}"
            if isinstance(part, Op):
                self.libraries |= set() if part.callee else {"F"}
                value = part.forward.format(*map(self.variable, part.reads), module=module, x=value)
            else:
                value = f"{module}({value})"
        return value

    def join(self, row: Row, current: str, target: str, lines: list[str]) -> str:
        join: Join = first(row)
        operands = []
        for index, branch in enumerate(join.branches):
            rows = align({use: each.branches[index].steps for use, each in row.items()})
            value = self.variable(branch.start) if branch.start else current
            if all(map(self.is_inline, rows)):
                for inner in rows:
                    value = self.applied(inner, value)
            else:
                value = self.steps(rows, value, next(self.branch_names), lines)
            operands.append(value)
        if join.op.kind == "concat":
            self.libraries.add("torch")
            lines.append(f"{target} = torch.cat([{', '.join(operands)}], dim=1)")
        elif target == current == operands[1] and all(each.op.id in self.network.in_place for each in row.values()):
            lines.append(f"{target} += {operands[0]}")
        else:
            ordered = operands[::-1] if join.branches[0].start else operands  # the running map reads best first
            lines.append(f"{target} = {OPERATORS[join.op.kind].join(ordered)}")
        return target

    def is_inline(self, row: Row) -> bool:
        """Whether the step is a projection or a drop path, which `add` inserted and has in its own line."""
        step = first(row)
        is_projection = step.name == "downsample" and not step.label
        is_drop_path = not isinstance(step, Join) and all(
            isinstance(op, Op) and op.kind == "drop_path" for op in descend(step)
        )
        return (is_projection or is_drop_path) and step.id not in self.flags
