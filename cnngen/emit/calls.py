"""Constructor calls, and the comprehensions that the copies of a repeated layer fold into."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ..network.terms import NAME
from ..spec.names import free_name
from .text import comment_lines, commented

FOLD_BLOCKS_FROM = 3
FOLD_LAYERS_FROM = 5


@dataclass(frozen=True)
class Call:
    """The source that constructs one module."""

    callee: str
    arguments: tuple[tuple[str, str, bool], ...]  # name, source, and whether it goes by position
    shape: str | None = None  # the comment beside it
    is_block: bool = False

    def __str__(self) -> str:
        arguments = (source if positional else f"{name}={source}" for name, source, positional in self.arguments)
        return f"{self.callee}({', '.join(arguments)})"

    def with_argument(self, index: int, source: str) -> "Call":
        name, _, positional = self.arguments[index]
        return replace(
            self, arguments=(*self.arguments[:index], (name, source, positional), *self.arguments[index + 1 :])
        )


@dataclass(frozen=True)
class Item:
    """The calls of one copy of a layer in an nn.Sequential."""

    calls: tuple[Call, ...]
    note: str | None
    original: int | None  # the same for all copies that one `repeat` made


def sequential_lines(items: Sequence[Item], depth: int) -> Iterator[str]:
    """The arguments of an nn.Sequential, one to a line."""
    start = 0
    while start < len(items):
        yield from comment_lines(items[start].note, depth)
        length, folded = longest_run(items, start)
        if folded:
            shapes = [call.shape for item in items[start : start + length] for call in item.calls if call.shape]
            yield from commented(f"{folded},", shapes[-1] if shapes else None, depth)
        else:
            for call in items[start].calls:
                yield from commented(f"{call},", call.shape, depth)
        start += length


def longest_run(items: Sequence[Item], start: int) -> tuple[int, str | None]:
    """How many copies from `start` make one comprehension, and that comprehension."""
    head = items[start].calls
    varying: set[int] = set()
    length = 1
    for item in (items[index] for index in range(start + 1, len(items))):
        if item.original is None or item.original != items[start].original:
            break
        differences = differences_between(head, item.calls)
        if differences is None or len(varying | differences) > 1:
            break
        varying |= differences
        length += 1
    if length < (FOLD_BLOCKS_FROM if head[0].is_block else FOLD_LAYERS_FROM):
        return 1, None
    if not varying:
        if len(head) == 1:
            return length, f"*[{head[0]} for _ in range({length})]"
        layer = free_name("layer", names_used(head))
        return length, f"*[{layer} for _ in range({length}) for {layer} in ({', '.join(map(str, head))})]"
    (index,) = varying
    name = free_name(head[0].arguments[index][0], names_used([head[0].with_argument(index, "")]))
    sources = [item.calls[0].arguments[index][1] for item in items[start : start + length]]
    if sources[0] != sources[1] and len(set(sources[1:])) == 1:
        return 1, None  # only the first differs
    return length, f"*[{head[0].with_argument(index, name)} for {name} in {as_iterable(sources)}]"


def names_used(calls: Sequence[Call]) -> set[str]:
    """The variables that a comprehension's own must not hide."""
    return {name for call in calls for _, source, _ in call.arguments for name in NAME.findall(source)}


def differences_between(first: Sequence[Call], second: Sequence[Call]) -> set[int] | None:
    """Which arguments of a block differ; None if anything else does."""
    if list(map(str, first)) == list(map(str, second)):
        return set()
    a, b = first[0], second[0]
    if (
        not a.is_block
        or a.callee != b.callee
        or [name for name, *_ in a.arguments] != [name for name, *_ in b.arguments]
    ):
        return None
    return {index for index, (one, other) in enumerate(zip(a.arguments, b.arguments, strict=True)) if one != other}


def as_iterable(sources: Sequence[str]) -> str:
    if all(map(str.isdigit, sources)):
        numbers = list(map(int, sources))
        steps = {after - before for before, after in pairwise(numbers)}
        if len(steps) == 1:
            step = steps.pop()
            return f"range({numbers[0]}, {numbers[-1] + step}, {step})"
    return f"({', '.join(sources)})"
