"""What a layer kind is, and what it works with while it builds one layer."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from fractions import Fraction
from typing import Any, Literal

from ..spec.inputs import INPUT_KINDS
from ..spec.problems import Fault, Place
from .graph import NO_DEFAULT, Argument, Map, Op, Window, dimensions
from .options import Option
from .terms import Term, derive, sides


class Slot(IntEnum):
    """The order of a layer's parts."""

    PAD = 0
    MAIN = 1
    NORM = 2
    ACTIVATION = 3
    AFTER = 4


class ShapeFault(Fault):
    """A fault that depends on the incoming shape, and so may only echo an earlier error."""

    depends_on = frozenset({"channels", "size"})


class ChannelFault(ShapeFault):
    """A fault that depends on the incoming channels alone."""

    depends_on = frozenset({"channels"})


@dataclass(frozen=True)
class Defaults:
    """The [model] keys that reach every layer."""

    activation: str = "relu"
    norm: str = "batch"
    bias: bool | None = None
    dropout: float = 0.0
    head: str | None = None
    width: float = 1.0
    norm_eps: float = 1e-5
    drop_path: float = 0.0
    drop_path_over: str = "adds"
    neck: int | None = None

    def scaled(self, channels: Term, groups: int = 1) -> Term:
        """The channels after `width`, to the nearest multiple of 8. None are scaled twice."""
        if self.width == 1 or channels.scaled:
            return replace(channels, scaled=True)
        multiple = math.lcm(8, groups)
        return Term(max(1, math.floor(channels.value * self.width / multiple + 0.5)) * multiple, scaled=True)


@dataclass(frozen=True)
class Kind:
    """One kind of layer in the spec language: its options, and the function that adds its Ops."""

    name: str
    help: str
    build: Callable[["Layer"], None]
    value: Option | None = None  # what the kind's own key holds; None for a bare string
    options: Mapping[str, Option] = field(default_factory=dict)
    takes: Literal["map", "vector", "either"] = "either"
    sets_channels: bool = False
    value_is_optional: bool = False  # though it has no fixed default

    @property
    def stands_alone(self) -> bool:
        """Whether the kind's name is a whole layer, as "relu" is."""
        return self.value is None or self.value.default is not None or self.value_is_optional


@dataclass
class Record:
    """What the layers of one network write to, in running order."""

    ops: list[Op] = field(default_factory=list)
    guards: dict[str, str] = field(default_factory=dict)  # what a guard changed, and why
    emptied: tuple[Place, str] | None = None  # the first layer that would leave nothing of its map
    defaults_used: set[str] = field(default_factory=set)
    has_scores: bool = False  # a layer's size is `outputs`
    last_id: int = 0

    def new_id(self) -> int:
        self.last_id += 1
        return self.last_id


@dataclass
class Layer:
    """One copy of a layer while it is built. Its kind reads the options and adds Ops, which move `map` on."""

    kind: str
    place: Place
    options: Mapping[str, Term]
    defaults: Defaults
    map: Map
    record: Record
    labels: Callable[[str], Map]
    in_block: bool
    next_kind: str | None = None  # of the layer that always follows, if there is one
    ops: list[Op] = field(default_factory=list)

    @property
    def value(self) -> Term:
        return self.options[self.kind]

    def setting(self, key: str) -> Any:
        """An option's value, or else the model's default for it."""
        if key in self.options:
            return self.options[key].value
        self.record.defaults_used.add(key)
        return getattr(self.defaults, key)

    def add(self, slot: Slot, kind: str, output: Map | None = None, *others: Map, **details: Any) -> Op:
        identifier = self.record.new_id()
        output = replace(output or self.map, source=identifier)
        op = Op(identifier, (slot,), self.place, kind, (self.map, *others), output, **details)
        self.ops.append(op)
        self.record.ops.append(op)
        self.map = output
        return op

    def slide(self, windows: tuple[Window, ...], stride: Term, channels: Term) -> tuple[Map, dict[str, Any]]:
        """The map after a sliding window, and the details that every such Op has."""
        source, sizes = self.map, self.map.shape[1:]
        result = [window.size(size) for window, size in zip(windows, sizes, strict=True)]
        if min(result) < 1 and not self.record.emptied:
            message = f"{self.kind} would turn a {dimensions(sizes)} map into {dimensions(result)}"
            self.record.emptied = self.place, message
        strided = any(window.stride > 1 for window in windows)
        output = replace(
            source,
            shape=(channels.value, *(max(size, 1) for size in result)),
            channels=channels,
            stride=times(source.stride, stride),
            jump=source.per_axis(lambda axis: source.jump[axis] * windows[axis].stride) if strided else source.jump,
            field=source.per_axis(
                lambda axis: source.field[axis] + math.ceil((windows[axis].reach - 1) * source.jump[axis])
            ),
            level=source.level if source.level is None else source.level + strided,
        )
        formulas = [window.formula(size) for window, size in zip(windows, sizes, strict=True)]
        keeps_size = all(window.stride == 1 and window.reach == 2 * window.padding + 1 for window in windows)
        return output, {
            "windows": windows,
            "resize": None if keeps_size else lambda axis, sizes: windows[axis].size(sizes[0]),
            "math": (f"size: {formulas[0]}",) if len(set(formulas)) == 1 else by_axis_name(formulas),
        }

    def windows(
        self, kernel: Term, stride: Term, padding: Term, dilation: Term, ceil: bool = False
    ) -> tuple[Window, ...]:
        by_axis = zip(*(self.sides(size) for size in (kernel, stride, padding, dilation)), strict=True)
        return tuple(Window(k.value, s.value, p.value, d.value, ceil) for k, s, p, d in by_axis)

    def sides(self, size: Term) -> tuple[Term, ...]:
        return sides(size, self.map.axes)

    def rescaled(self, sizes: Sequence[int]) -> Map:
        """The map at another size that covers the same image."""
        source = self.map
        jump = source.per_axis(lambda axis: source.jump[axis] * Fraction(source.shape[axis + 1], sizes[axis]))
        level = max(source.level - 1, 0) if source.level and jump < source.jump else source.level
        return replace(source, shape=(source.shape[0], *sizes), jump=jump, stride=Term(None), level=level)


def by_axis_name(lines: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{name}: {line}" for name, line in zip(INPUT_KINDS[len(lines)].axes, lines, strict=True))


def times(first: Term, second: Term) -> Term:
    """The product of two strides. Its value is None where that is not one modest number for all axes."""
    if not isinstance(first.value, int) or not isinstance(second.value, int) or first.value * second.value > 2**30:
        return Term(None)
    return first if second.text == "1" else second if first.text == "1" else derive("a * b", a=first, b=second)


def positional(**terms: Term) -> tuple[Argument, ...]:
    return tuple(Argument(name, term, positional=True) for name, term in terms.items())


def keyword(name: str, term: Term, default: Any = NO_DEFAULT) -> Argument:
    return Argument(name, term, default)
