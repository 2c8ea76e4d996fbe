"""Names every module. These names are checkpoint keys, so they are part of the contract."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from .graph import Chain, Group, Join, Op, Part, Site, Step, Use, children, descend
from .layer import Slot

Key = TypeVar("Key")
Node = TypeVar("Node", bound=Step | Part)
Row = Mapping[Use, Node]  # one site of a block, in each use that has it


def align(lists: Mapping[Key, Sequence[Node]]) -> list[dict[Key, Node]]:
    """Lines up the nodes of several uses by site."""
    rows: dict[tuple[Site, str], dict[Key, Node]] = {}
    for key, nodes in lists.items():
        for node in nodes:
            # One site can hold different modules: a norm of maps in one use, of vectors in another.
            callee = node.callee if isinstance(node, Op) and not node.chosen else ""
            rows.setdefault((node.site, callee), {})[key] = node
    return [rows[site] for site in sorted(rows)]


def first(row: Mapping[Key, Node]) -> Node:
    return next(iter(row.values()))


def align_children(row: Row) -> list[dict[Use, Any]]:
    if isinstance(join := first(row), Join):
        branches = range(len(join.branches))
        return [steps for index in branches for steps in align({use: row[use].branches[index].steps for use in row})]
    return align({use: children(node) for use, node in row.items()})


def uses_by_block(root: Use) -> dict[str, list[Use]]:
    """Each block's uses. A block comes after those that it contains; the model is last."""
    found: dict[str, list[Use]] = {}
    contains: dict[str, dict[str, None]] = {}
    for use in [root, *(node for node in descend(root) if isinstance(node, Use))]:
        found.setdefault(use.block, []).append(use)
        inner = (node.block for node in descend(use, into_blocks=False) if isinstance(node, Use))
        contains.setdefault(use.block, {}).update(dict.fromkeys(inner))
    ordered: dict[str, list[Use]] = {}

    def visit(block: str) -> None:
        for inner in contains.pop(block, ()):
            visit(inner)
        ordered.setdefault(block, found[block])

    visit(root.block)
    return ordered


@dataclass(frozen=True)
class Request:
    """Nodes that need one attribute between them."""

    nodes: list[Step | Part]
    stem: str
    name: str | None = None
    numbered: bool = True  # even if it is the only one of its stem
    written: bool = False  # the name is the user's own, not derived from one
    optional: bool = False  # only some uses of its block have it


def name_attributes(uses: Sequence[Use], in_place: Callable[[Op], bool]) -> dict[int, str]:
    """The attribute of each part and group of one class, by id."""
    requests: dict[Hashable, Request] = {}
    for position, request in enumerate(requests_of(align({use: use.steps for use in uses}), len(uses))):
        shared = requests.setdefault(sharing_key(request, in_place) or position, request)
        if shared is not request:
            shared.nodes.extend(request.nodes)
    taken = {request.name for request in requests.values()}
    totals = Counter(request.stem for request in requests.values() if not request.name)
    counters: Counter[str] = Counter()
    attributes: dict[int, str] = {}
    unclaimed = {request.name for request in requests.values() if request.written and request.name}
    given = set(unclaimed)
    for request in requests.values():
        name = request.name
        if request.written and name in unclaimed:
            unclaimed.remove(name)
            given.remove(name)
        if name is None and not request.numbered and totals[request.stem] == 1 and request.stem not in taken:
            name = request.stem
        stem = f"{request.name}_" if name in given and name[-1].isdigit() else request.name or request.stem
        counters[stem] = max(counters[stem], name in given)  # a second `downsample` is `downsample2`
        while name is None or name in given or (name != request.name and name in taken):
            counters[stem] += 1
            name = f"{stem}{counters[stem]}"
        given.add(name)
        attributes |= dict.fromkeys((node.id for node in request.nodes), name)
    return attributes


def sharing_key(request: Request, in_place: Callable[[Op], bool]) -> Hashable:
    """Activations that are made alike share one attribute."""
    ops = [node for node in request.nodes if isinstance(node, Op) and node.is_activation]
    arguments = {tuple(argument.term.value for argument in op.arguments) for op in ops}
    if request.name or request.optional or len(arguments) != 1:
        return None
    return (
        request.stem,
        tuple(op.kind for op in ops),
        *arguments,
        len({op.kind for op in ops}) == 1 and all(map(in_place, ops)),
    )


def requests_of(rows: Sequence[Row], use_count: int) -> Iterator[Request]:
    for row in rows:
        step = first(row)
        if isinstance(step, Group):
            main = next(part for part in step.chains[0].parts if part.site == (Slot.MAIN,))
            yield Request(list(row.values()), stem_of(main), step.name, written=step.name == step.label)
        elif isinstance(step, Chain):
            for parts in align_children(row):
                part = first(parts)
                if isinstance(part, Use) or (isinstance(part, Op) and part.callee):
                    numbered = isinstance(part, Use) or bool(part.weights) or part.kind == "module"
                    name, optional = name_of(part, step.name), len(parts) < use_count
                    yield Request(list(parts.values()), stem_of(part), name, numbered, name == step.label, optional)
        else:
            yield from requests_of(align_children(row), use_count)


def stem_of(part: Part) -> str:
    return "block" if isinstance(part, Use) else part.stem or part.kind


def name_of(part: Part, layer_name: str | None) -> str | None:
    """A named layer's norm is named after it: `bn1` beside `conv1`, `stem_bn` beside `stem`."""
    if layer_name is None or part.site == (Slot.MAIN,):
        return layer_name
    if part.site != (Slot.NORM,):
        return None
    numbered = re.fullmatch(r"conv(\d+)", layer_name)
    return f"{stem_of(part)}{numbered[1]}" if numbered else f"{layer_name}_{stem_of(part)}"


def module_paths(node: Step | Part, attributes: Mapping[int, str], prefix: str = "") -> Iterator[tuple[int, str]]:
    """The dotted path of every part and group under `node`. A function has its kind in place of a name."""
    if isinstance(node, Group):
        own = prefix + attributes[node.id]
        yield node.id, own
        named = [(part, f"{own}.{index}") for index, part in enumerate(p for chain in node.chains for p in chain.parts)]
    else:
        named = []
        for child in children(node):
            if isinstance(child, Step):
                yield from module_paths(child, attributes, prefix)
            else:
                named.append((child, prefix + attributes.get(child.id, getattr(child, "kind", ""))))
    for part, path in named:
        yield part.id, path
        if isinstance(part, Use):
            yield from module_paths(part, attributes, f"{path}.")
