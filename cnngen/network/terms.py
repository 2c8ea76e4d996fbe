"""Numbers that remember how they were computed, so that a block's class can compute them too."""

import ast
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..spec.problems import Fault
from .expressions import MAX_LENGTH, evaluate, names_in, parse

NAME = re.compile(r"\b[A-Za-z_]\w*\b(?!\()")


@dataclass(frozen=True)
class Term:
    """A value, with the source that computed it."""

    value: Any
    text: str | None = None  # Python source over the enclosing block's parameters, if known. The emitter verifies it.
    scaled: bool = False  # comes from channels that `width` has scaled already, or must leave alone
    scores: bool = False  # is `outputs`, perhaps passed on under another name


def literal(value: Any) -> Term:
    return Term(value, None if isinstance(value, str) else repr(value))


ZERO, ONE = literal(0), literal(1)


def substitute(text: str | None, terms: Mapping[str, Term]) -> str | None:
    """`text` with each name replaced by its term's text, or None if one of those is unknown."""
    if text is None or any(name not in terms or terms[name].text is None for name in names_in(text)):
        return None
    result = NAME.sub(lambda name: bracketed(terms[name[0]].text) if name[0] in terms else name[0], text)
    return result if len(result) <= MAX_LENGTH // 2 else None


def bracketed(text: str | None) -> str:
    assert text is not None
    return text if text.isidentifier() or text.isdigit() else f"({text})"


def derive(formula: str, **terms: Term) -> Term:
    value = evaluate(formula, {name: term.value for name, term in terms.items()})
    return Term(value, substitute(formula, terms), any(term.scaled for term in terms.values()))


def sides(size: Term, axes: int) -> tuple[Term, ...]:
    """Each axis's part of a size that is one number, or a list with one for each axis."""
    if not isinstance(size.value, tuple):
        return (size,) * axes
    if size.text and isinstance(tree := parse(size.text), ast.Tuple):
        return tuple(Term(value, ast.unparse(item)) for value, item in zip(size.value, tree.elts, strict=True))
    return tuple(derive(f"size[{axis}]", size=size) for axis in range(axes))


def as_tuple(*items: Term) -> Term:
    named = {f"item{index}": item for index, item in enumerate(items)}
    return derive(f"({', '.join(named)},)", **named)


def as_size(*parts: Term) -> Term:
    """The reverse of `sides`."""
    return parts[0] if all(part == parts[0] for part in parts) else as_tuple(*parts)


@dataclass(frozen=True)
class Scope:
    """The names that expressions can use at one place."""

    terms: Mapping[str, Term]
    outside: Collection[str] = ()  # in a block, the names that only the model's own list sees

    @cached_property
    def values(self) -> dict[str, Any]:
        return {name: term.value for name, term in self.terms.items()}

    def term(self, text: str) -> Term:
        for name in sorted(names_in(text) - self.terms.keys()):
            if name in self.outside:
                fix = f'Give the block a parameter, and pass it where the block is used: `size = "{name}"`.'
                raise Fault(f"a block cannot see `{name}`", fix)
            if name == "in_channels":
                raise Fault("only a block has `in_channels`", "Put the layer in a block, or write the number.")
        value = evaluate(text, self.values)
        source = ast.unparse(parse(text))
        scaled = any(self.terms[name].scaled for name in names_in(text) & self.terms.keys())
        scores = source in self.terms and self.terms[source].scores
        return Term(value, source if len(source) <= MAX_LENGTH // 2 else None, scaled, scores)
