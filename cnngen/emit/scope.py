"""Finds the source for a number inside a class that has several uses.

Every candidate expression is checked against the number that the walk found in each use. Where none fits, the number
becomes an argument of the class, so the source is right whatever the block does.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..network.activations import CONSTANTS, ActivationClass
from ..network.entries import CHANNEL_NAMES, BlockDefinition
from ..network.expressions import evaluate
from ..network.graph import NO_DEFAULT, Use
from ..network.terms import NAME, Term, bracketed
from ..spec.names import TAKEN_VARIABLES, free_name
from ..spec.problems import Fault
from .simplify import simplify


@dataclass(frozen=True)
class Parameter:
    """One argument of a generated class, with its value in each use."""

    name: str
    values: Mapping[Use, Any]
    default: Any
    positional: bool


def all_same(values: Sequence[Any]) -> bool:
    return len(set(map(repr, values))) == 1  # repr tells 2 from 2.0


class ClassScope:
    """The names inside one class's __init__."""

    def __init__(self, block: BlockDefinition, uses: Sequence[Use]) -> None:
        self.block, self.uses = block, uses
        self.values = {use: {name: term.value for name, term in use.arguments.items()} for use in uses}
        # The source for names that need no variable: activations, and parameters that never differ.
        self.replacements = {name: repr(value) for name, value in CONSTANTS.items()}
        self.derived: dict[str, str] = {}  # parameters that no use sets, and so local variables
        self.variables: list[str] = []
        self.added: dict[str, Any] = {}  # arguments that the spec does not have, with their defaults
        self.conditions: dict[str, None] = {}
        self.used: set[str] = set()
        self.simplified: dict[str, str] = {}
        for name in uses[0].arguments:
            values, default = [self.values[use][name] for use in uses], block.params.get(name)
            if all_same(values):
                self.replacements[name] = repr(values[0])
                continue
            if isinstance(default, str) and not any(name in use.given for use in uses):
                text = simplify(default.strip(), self.replacements)
                if text.isidentifier():
                    self.replacements[name] = text
                    continue
                self.derived[name] = text
            self.replacements.pop(name, None)  # the parameter hides an activation's name
            self.variables.append(name)

    def express(self, terms: Mapping[Use, Term], hint: str) -> str:
        """Source that gives each use its value. If an argument must be added for it, `hint` names that."""
        values = {use: term.value for use, term in terms.items()}
        texts = list(dict.fromkeys(term.text for term in terms.values() if term.text))
        if found := self.first_fit(texts, values, repr):
            return found
        if all_same(list(values.values())):
            return repr(next(iter(values.values())))
        return self.first_fit(self.guesses(texts, values), values, repr) or self.add_argument(hint, values)

    def condition(self, holds: Mapping[Use, bool], texts: Sequence[str | None], hint: str) -> str:
        candidates = itertools.chain(dict.fromkeys(filter(None, texts)), self.conditions)
        found = self.first_fit(candidates, holds, bool) or self.add_argument(hint, holds)
        self.conditions[found] = None
        return found

    def as_bool(self, condition: str) -> str:
        """A condition may be a number or a list, which TorchScript cannot test."""
        try:
            if all(isinstance(evaluate(condition, self.values[use]), bool) for use in self.uses):
                return condition
        except Fault:  # it compares activations, and is Python now
            return condition
        return f"bool({condition})"

    def express_by_copy(self, copies: Mapping[Use, Mapping[int, Term]], hint: str) -> str:
        """As `express`, inside `for i in range(...)`."""
        firsts = {use: terms[0] for use, terms in copies.items() if 0 in terms}
        others = {use: [term for i, term in terms.items() if i] for use, terms in copies.items() if set(terms) - {0}}
        if all(all_same([term.value for term in terms.values()]) for terms in copies.values()):
            return self.express({use: next(iter(terms.values())) for use, terms in copies.items()}, hint)
        if all(all_same([term.value for term in terms]) for terms in others.values()):
            rest = self.express({use: terms[0] for use, terms in others.items()}, hint)
            return f"{bracketed(self.express(firsts, hint))} if i == 0 else {rest}"
        if len(firsts) == len(copies) and (growth := common_differences(copies)):
            return f"{bracketed(self.express(firsts, hint))} + {bracketed(self.express(growth, 'growth'))} * i"
        filled = {use: (terms, next(iter(terms.values()))) for use, terms in copies.items()}
        lists = {
            use: Term([terms.get(i, any_).value for i in range(max(terms) + 1)])
            for use, (terms, any_) in filled.items()
        }
        return f"{self.express(lists, f'{hint}_list')}[i]"

    def guesses(self, texts: Sequence[str], values: Mapping[Use, Any]) -> Iterator[str]:
        yield from self.variables
        for condition, (first, second) in itertools.product(self.conditions, itertools.permutations(texts[:4], 2)):
            yield f"({first}) if {bracketed(condition)} else ({second})"
        use, value = next(iter(values.items()))
        for name in self.variables:
            known = self.values[use][name]
            if type(value) is int and type(known) is int and known and (name in self.used or name in CHANNEL_NAMES):
                yield f"{name} * {value // known}"

    def first_fit(self, candidates: Iterable[str], values: Mapping[Use, Any], view: Callable) -> str | None:
        """The first candidate that is right in every use, where `view` says what must agree: `repr` or `bool`."""
        for text in candidates:
            try:
                if all(view(evaluate(text, self.values[use])) == view(value) for use, value in values.items()):
                    if text not in self.simplified:
                        self.simplified[text] = simplify(text, self.replacements)
                    self.mark_used(self.simplified[text])
                    return self.simplified[text]
            except Fault:
                continue
        return None

    def mark_used(self, text: str) -> None:
        for name in set(NAME.findall(text)) - self.used:
            self.used.add(name)
            self.mark_used(self.derived.get(name, ""))

    def add_argument(self, hint: str, values: Mapping[Use, Any]) -> str:
        name = free_name(hint, {*self.values[self.uses[0]], *TAKEN_VARIABLES, *CONSTANTS})
        example = next(iter(values.values()))
        unused = type(example)() if isinstance(example, int | float) else example  # for the uses that never read it
        self.added[name] = unused if len(values) < len(self.uses) and not isinstance(unused, list) else NO_DEFAULT
        for use in self.uses:
            self.values[use][name] = values.get(use, unused)
        self.variables.append(name)
        self.used.add(name)
        return name

    @property
    def local_variables(self) -> list[str]:
        return [f"{name} = {text}" for name, text in self.derived.items() if name in self.used]

    @property
    def parameters(self) -> list[Parameter]:
        """Those that the source has used: channels first and by position, then the rest by name."""
        found = []
        for name in self.variables:
            if name in self.used and name not in self.derived:
                default = self.added.get(name, self.block.params.get(name, NO_DEFAULT))
                if isinstance(default, str) and default not in self.block.params:
                    default = CONSTANTS.get(default, default)
                is_literal = isinstance(default, int | float | ActivationClass)
                if name in CHANNEL_NAMES or (name not in self.added and not is_literal):
                    default = NO_DEFAULT
                values = {use: self.values[use][name] for use in self.uses}
                found.append(Parameter(name, values, default, name in CHANNEL_NAMES))
        return sorted(found, key=lambda parameter: (not parameter.positional, parameter.default is not NO_DEFAULT))


def common_differences(copies: Mapping[Use, Mapping[int, Term]]) -> dict[Use, Term] | None:
    """By how much a whole number grows from copy to copy in each use, if it grows evenly in all."""
    growth = {}
    for use, terms in copies.items():
        if any(type(term.value) is not int for term in terms.values()):
            return None
        if len(terms) > 1:
            step = (terms[max(terms)].value - terms[0].value) // max(terms)
            if any(term.value != terms[0].value + step * i for i, term in terms.items()):
                return None
            growth[use] = Term(step)
    return growth


def annotation(values: Sequence[Any], axes: int) -> str:
    """A type that covers the values. torch's sizes have a fixed length: a number for each axis, or two."""
    types = {type(value) for value in values}
    names = [
        kind.__name__ for kind in (bool, int, float, str) if kind in types and not (kind is int and float in types)
    ]
    names += ["type[nn.Module]"] if ActivationClass in types else []
    for kind in (tuple, list):
        if found := [value for value in values if type(value) is kind]:
            item = annotation([item for value in found for item in value], axes) or "int"
            lengths = set(map(len, found))
            fixed = ", ".join([item] * lengths.pop()) if lengths in ({axes}, {2 * axes}) else f"{item}, ..."
            names.append(f"tuple[{fixed}]" if kind is tuple else f"list[{item}]")
    return " | ".join(names)
