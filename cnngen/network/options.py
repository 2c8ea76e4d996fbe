"""The types of a layer's options. Each reads what the spec says, expressions included, into a Term."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..spec.inputs import IMAGE, InputKind
from ..spec.problems import Fault, shown, suggest
from .activations import ActivationClass
from .expressions import MAX_ITEMS, MAX_MAGNITUDE, bounded_list, close_to
from .terms import Scope, Term, as_size, derive, literal

MAX_COUNT = 100_000_000


def read_value(raw: Any, scope: Scope) -> Term:
    """A number, a boolean, an expression, or a list of those."""
    if isinstance(raw, str):
        return scope.term(raw)
    if isinstance(raw, list):
        items = [read_value(item, scope) for item in raw[: MAX_ITEMS + 1]]
        text = f"({''.join(f'{item.text}, ' for item in items)})"
        known = all(item.text for item in items) and len(text) < 200
        values = bounded_list(tuple(item.value for item in items))
        return Term(values, text if known else None, any(item.scaled for item in items))
    if isinstance(raw, int | float) and abs(raw) <= MAX_MAGNITUDE:
        return literal(raw)
    raise Fault(f"{shown(raw)} is not a usable value", "Write a number, true or false, a list or an expression.")


@dataclass(frozen=True)
class Option:
    """Any value. Subclasses narrow it."""

    help: str
    default: Any = field(default=None, kw_only=True)
    words: tuple[str, ...] = field(default=(), kw_only=True)  # accepted besides values

    def read(self, key: str, raw: Any, scope: Scope) -> Term:
        if isinstance(raw, str) and raw.lower() in self.words:
            return Term(raw.lower())
        try:
            term = read_value(raw, scope)
        except Fault as fault:
            fix = suggest(raw, self.words) if close_to(str(raw)[:100], self.words) else fault.fix
            raise Fault(f"`{key}`: {fault.message}", fix, key) from None
        if (checked := self.checked(term)) is None:
            wanted = " or ".join([self.wanted(), *map(shown, self.words if len(self.words) < 4 else ())])
            value = shown(raw) if not isinstance(raw, str) else f"{shown(raw)}, which is {shown(term.value)}"
            raise Fault(f"`{key}` is {value}; it should be {wanted}", self.help, key)
        return checked

    def checked(self, term: Term) -> Term | None:
        return term

    def wanted(self) -> str:
        return "a value"

    def for_input(self, kind: InputKind) -> "Option":
        """The option as a network for this kind of input reads it."""
        return self


@dataclass(frozen=True)
class Spatial(Option):
    """An option that can hold a number for each of the input's axes."""

    input: InputKind = field(default=IMAGE, kw_only=True)

    def for_input(self, kind: InputKind) -> Option:
        return self if kind is self.input else replace(self, input=kind)


@dataclass(frozen=True)
class Whole(Option):
    """A whole number within a range."""

    min: int = 1
    max: int = MAX_COUNT

    def checked(self, term: Term) -> Term | None:
        if isinstance(term.value, float) and term.value.is_integer():
            term = derive("int(number)", number=term)
        return term if type(term.value) is int and self.min <= term.value <= self.max else None

    def wanted(self) -> str:
        return f"a whole number from {self.min} to the limit of {self.max:,}"


@dataclass(frozen=True)
class Size(Whole, Spatial):
    """One number for all axes, or a list with one for each."""

    max: int = 16_384

    def checked(self, term: Term) -> Term | None:
        if not isinstance(term.value, tuple):
            return super().checked(term)
        if len(term.value) != len(self.input.axes):
            return None
        parts = [Whole.checked(self, derive(f"size[{axis}]", size=term)) for axis in range(len(term.value))]
        if None in parts:
            return None
        is_plain = len(parts) > 1 and all(type(side) is int for side in term.value)
        return term if is_plain else as_size(*filter(None, parts))

    def wanted(self) -> str:
        return f"{super().wanted()}, or [{', '.join(self.input.axes)}]"


@dataclass(frozen=True)
class Real(Option):
    """Any number."""

    share: bool = False  # it must be at least 0 and less than 1

    def checked(self, term: Term) -> Term | None:
        if type(term.value) is int:  # TorchScript refuses nn.Dropout(0)
            term = derive("float(number)", number=term)
        return term if type(term.value) is float and (not self.share or 0 <= term.value < 1) else None

    def wanted(self) -> str:
        return "at least 0 and less than 1" if self.share else "a number"


@dataclass(frozen=True)
class Flag(Option):
    """True or false."""

    def checked(self, term: Term) -> Term | None:
        return term if isinstance(term.value, bool) else None

    def wanted(self) -> str:
        return "true or false"


@dataclass(frozen=True)
class Word(Option):
    """One of `words`, and never an expression."""

    def read(self, key: str, raw: Any, scope: Scope) -> Term:
        if isinstance(raw, str) and raw.lower() in self.words:
            return Term(raw.lower())
        raise Fault(f"`{key}` cannot be {shown(raw)}", suggest(raw, self.words), key)


@dataclass(frozen=True)
class Activation(Option):
    """An activation's name, or an expression that gives one."""

    def read(self, key: str, raw: Any, scope: Scope) -> Term:
        if isinstance(raw, str) and (raw.lower() in self.words or raw in scope.terms or not raw.isidentifier()):
            return super().read(key, raw, scope)
        holders = [name for name, term in scope.terms.items() if self.checked(term)]
        fix = suggest(raw, [*self.words, *holders])
        if isinstance(raw, str) and raw in scope.outside:
            fix = "A block sees only its own parameters. Give it one, and pass this where the block is used."
        raise Fault(f"`{key}` cannot be {shown(raw)}", fix, key)

    def checked(self, term: Term) -> Term | None:
        return term if isinstance(term.value, ActivationClass) else None

    def wanted(self) -> str:
        return "an activation"


@dataclass(frozen=True)
class Condition(Option):
    """Any value that can be true or false, as in Python."""

    def checked(self, term: Term) -> Term | None:
        return None if isinstance(term.value, ActivationClass) else term

    def wanted(self) -> str:
        return 'a condition, such as "activation != none"'


@dataclass(frozen=True)
class Text(Option):
    """Text as it is written, and never an expression."""

    def read(self, key: str, raw: Any, scope: Scope) -> Term:
        if isinstance(raw, str):
            return Term(raw)
        raise Fault(f"`{key}` is {shown(raw)}; it should be text in quotes", self.help, key)
