"""Writes the body of one class's __init__ from all of its uses."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..network.attributes import Row, align, align_children, first
from ..network.graph import NO_DEFAULT, Argument, Group, Join, Op, Part, Use, descend, dimensions
from ..network.network import Network
from ..network.terms import NAME, Term, bracketed, literal
from ..network.walk import is_sequential
from ..spec.names import free_name
from .calls import Call, Item, sequential_lines
from .scope import ClassScope, Parameter, annotation
from .statements import if_statement
from .text import comment_lines, commented, indented

METHOD_DEPTH = 2
Express = Callable[[Mapping[Any, Term], str], str]


class Constructor:
    """Writes one class's __init__. A module that only some uses have starts as nn.Identity, and is set in an `if`."""

    def __init__(self, network: Network, scope: ClassScope, signatures: Mapping[str, Sequence[Parameter]]) -> None:
        self.network, self.scope, self.signatures = network, scope, signatures
        self.shows_shapes = scope.uses[0] is network.root  # a block's shapes differ from use to use
        self.flags: dict[int, str] = {}  # for each step that `forward` must skip in some uses, the attribute to test
        self.flag_lines: list[str] = []  # those inside an `if`, which need a value before it too
        self.activations: dict[str, Call] = {}  # those that several layers can share, by attribute
        nodes = (node for use in scope.uses for node in descend(use, into_blocks=False))
        self.taken = {network.attributes.get(node.id, "") for node in nodes}

    def activation_lines(self) -> list[str]:
        return [f"self.{attribute} = {call}" for attribute, call in self.activations.items()]

    def steps(self, rows: Sequence[Row], uses: Sequence[Use], depth: int = METHOD_DEPTH) -> list[str]:
        """`uses` are those that reach these rows."""
        lines = []
        for row in rows:
            lines += comment_lines(first(row).note, depth)
            if len(row) == len(uses):
                lines += self.step(row, depth)
                continue
            modules = self.placeholders(row)
            if is_only_modules(row):
                condition = self.condition(row, uses, f"has_{next(iter(modules))}")
            else:
                flag = self.new_flag(row)
                test = self.scope.as_bool(self.condition(row, uses, flag))
                self.flag_lines += [f"self.{flag} = False"] if depth > METHOD_DEPTH else []
                lines.append(f"self.{flag} = {test}")
                condition = f"self.{flag}"
            body = self.step(row, depth + 1)
            if depth == METHOD_DEPTH:  # an enclosing `if` has them before it already
                lines += [*modules.values(), *self.flag_lines]
                self.flag_lines = []
            lines += if_statement(condition, body)
        return lines

    def step(self, row: Row, depth: int) -> list[str]:
        step = first(row)
        if isinstance(step, Group):
            return self.group(row, depth)
        if isinstance(step, Join):
            return self.steps(align_children(row), list(row), depth)
        lines = []
        for parts in align_children(row):
            if (attribute := self.network.attributes.get(first(parts).id)) is None:
                continue
            call, always = self.call(parts, self.scope.express), len(parts) == len(row)
            assignment = commented(f"self.{attribute} = {call}", call.shape, depth + (not always))
            if len(parts) == len(self.scope.uses) and is_shared(first(parts), step):
                self.activations.setdefault(attribute, call)
            elif always:
                lines += assignment
            else:
                lines += [identity_line(attribute)] if depth == METHOD_DEPTH else []
                lines += [f"if {self.condition(parts, list(row), f'has_{attribute}')}:", *indented(assignment)]
        return lines

    def placeholders(self, row: Row) -> dict[str, str]:
        """For each module of a step, the line that stands in for it. TorchScript needs every attribute to exist."""
        node = first(row)
        attribute = self.network.attributes.get(node.id)
        if attribute and isinstance(node, Group) and not self.is_fixed(row):
            return {attribute: f"self.{attribute} = nn.Sequential()"}
        if attribute:
            return {attribute: identity_line(attribute)}
        return {name: line for inner in align_children(row) for name, line in self.placeholders(inner).items()}

    def condition(self, row: Row, uses: Sequence[Use], hint: str) -> str:
        return self.scope.condition({use: use in row for use in uses}, [node.when for node in row.values()], hint)

    def new_flag(self, row: Row) -> str:
        step, attributes = first(row), self.network.attributes
        if isinstance(step, Join):
            subject = step.name or ("skip" if step.op.kind == "add" else step.op.kind)
        else:
            subject = next((attributes[node.id] for node in (step, *descend(step)) if node.id in attributes), "resize")
        flag = free_name(f"has_{subject}", self.taken)
        self.taken.add(flag)
        self.flags |= dict.fromkeys((node.id for node in row.values()), flag)
        return flag

    def is_fixed(self, row: Row) -> bool:
        """Whether a group holds the same modules in every use."""
        chains = align_children(row)
        return all(len(nodes) == len(row) for chain in chains for nodes in (chain, *align_children(chain)))

    def group(self, row: Row, depth: int) -> list[str]:
        attribute = self.network.attributes[first(row).id]
        if not self.is_fixed(row):
            return self.loop(attribute, row, is_declared=depth > METHOD_DEPTH)
        items = [
            Item(
                tuple(self.call(parts, self.scope.express) for parts in align_children(chain)),
                first(chain).note,
                first(chain).original,
            )
            for chain in align_children(row)
        ]
        return [f"self.{attribute} = nn.Sequential(", *indented(sequential_lines(items, depth + 1)), ")"]

    def loop(self, attribute: str, row: Row, is_declared: bool) -> list[str]:
        """A group whose length or contents differ between uses."""
        counts = {use: group.count or literal(len(group.chains)) for use, group in row.items()}
        count = self.scope.express(counts, "count")
        copies = [(use, index) for use in row for index in range(counts[use].value)]

        def express(terms: Mapping[tuple[Use, int], Term], hint: str) -> str:
            by_use: dict[Use, dict[int, Term]] = {}
            for (use, index), term in terms.items():
                by_use.setdefault(use, {})[index] = term
            return self.scope.express_by_copy(by_use, hint)

        body, calls = [], []
        for parts in align(
            {(use, chain.site[-1]): chain.parts for use, group in row.items() for chain in group.chains}
        ):
            calls.append(self.call(parts, express))
            append = f"self.{attribute}.append({calls[-1]})"
            if len(parts) == len(copies):
                body.append(append)
            else:
                present = express({copy: Term(copy in parts, first(parts).when) for copy in copies}, "has_layer")
                body += [f"if {present}:", *indented([append])]
        index = "i" if any("i" in NAME.findall(line) for line in body) else "_"
        if len(body) == 1:
            return [f"self.{attribute} = nn.Sequential(*[{calls[0]} for {index} in range({count})])"]
        start = [] if is_declared else [f"self.{attribute} = nn.Sequential()"]
        return [*start, f"for {index} in range({count}):", *indented(body)]

    def call(self, parts: Mapping[Any, Part], express: Express) -> Call:
        part = first(parts)
        rows = zip(*(self.arguments_of(each) for each in parts.values()), strict=True)
        arguments = []
        for row in rows:
            if not all(argument.term.value == argument.default for argument in row):
                terms = dict(zip(parts, (argument.term for argument in row), strict=True))
                arguments.append((row[0].name, express(terms, row[0].name), row[0].positional))
        if isinstance(part, Use):
            return Call(part.block, tuple(arguments), self.shape_comment(parts), is_block=True)
        if part.chosen and len({each.callee for each in parts.values() if isinstance(each, Op)}) > 1:
            chosen = {key: each.chosen for key, each in parts.items() if isinstance(each, Op) and each.chosen}
            return Call(bracketed(express(chosen, "activation")), ())  # not every activation takes `inplace`
        if all(each.id in self.network.in_place for each in parts.values()):
            arguments.append(("inplace", "True", False))
        return Call(self.network.imported.get(part.callee, part.callee), tuple(arguments), self.shape_comment(parts))

    def arguments_of(self, part: Part) -> Sequence[Argument]:
        if isinstance(part, Op):
            return part.arguments
        return [
            Argument(each.name, part.arguments.get(each.name) or Term(each.values[part]), each.default, each.positional)
            for each in self.signatures[part.block]
        ]

    def shape_comment(self, parts: Mapping[Any, Part]) -> str | None:
        part = first(parts)
        before = part.input if isinstance(part, Use) else part.inputs[0]
        shapes = {each.output.shape for each in parts.values()}  # more than one if it depends on the classes
        if not self.shows_shapes or len(shapes) > 1 or before.shape in shapes or not before.is_spatial:
            return None
        return dimensions(part.output.shape, " x ")


def identity_line(attribute: str) -> str:
    return f"self.{attribute}: nn.Module = nn.Identity()"


def is_only_modules(row: Row) -> bool:
    """Whether nn.Identity can stand in for all of a step, which it cannot for a join or a function."""
    steps = row.values()
    return all(isinstance(step, Group) or is_sequential(step) for step in steps)


def is_shared(part: Any, step: Any) -> bool:
    """Whether the part is an activation, whose attribute serves every layer that needs it."""
    named = step.name and len(step.parts) == 1
    return isinstance(part, Op) and part.is_activation and not named


def signature(parameters: Sequence[Parameter], axes: int) -> str:
    def declared(parameter: Parameter) -> str:
        values = list(parameter.values.values())
        if parameter.default is NO_DEFAULT:
            return f"{parameter.name}: {annotation(values, axes)}"
        return f"{parameter.name}: {annotation([*values, parameter.default], axes)} = {parameter.default!r}"

    return ", ".join(["self", *map(declared, parameters)])
