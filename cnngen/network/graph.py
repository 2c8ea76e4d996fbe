"""What a built network is made of.

The same Ops stand in two arrangements: a tree of Steps that mirrors the spec, from which classes are written, and a
flat list in running order, for shapes, costs and data flow.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from math import prod
from typing import Any, TypeVar

from ..spec.inputs import INPUT_KINDS, InputKind
from ..spec.problems import Place
from .activations import CLASSES
from .terms import Term

T = TypeVar("T")
Shape = tuple[int, ...]  # without the batch: (channels, *sizes) or (features,)
Site = tuple[int, ...]  # a node's position among its siblings, the same in every use of a block
INPUT = "input"  # the label of what a block, or the model, is given
MISMATCH = -1  # from Op.resize: the sizes are large enough, but do not fit together
NO_DEFAULT = object()


@dataclass(frozen=True)
class Window:
    """A sliding window along one axis."""

    kernel: int
    stride: int = 1
    padding: int = 0  # on each side
    dilation: int = 1
    ceil: bool = False
    min_size: int = 0  # below which torch refuses the input, however it is padded

    @property
    def reach(self) -> int:
        """The effective kernel size, with dilation."""
        return self.dilation * (self.kernel - 1) + 1

    def size(self, size: int) -> int:
        """The output size for this input size."""
        if size < self.min_size:
            return 0
        span = size + 2 * self.padding - self.reach
        if not self.ceil:
            return max(span // self.stride + 1, 0)
        count = -(-span // self.stride) + 1
        return max(count - ((count - 1) * self.stride >= size + self.padding), 0)  # none starts in the padding

    def unread(self, size: int) -> int:
        """How many cells at the far edge no window covers."""
        return max(size + self.padding - ((self.size(size) - 1) * self.stride + self.reach), 0)

    def formula(self, size: int) -> str:
        kernel = f"({self.dilation}*({self.kernel} - 1) + 1)" if self.dilation > 1 else self.kernel
        rounding = "ceil" if self.ceil else "floor"
        return f"{rounding}(({size} + 2*{self.padding} - {kernel}) / {self.stride}) + 1 = {self.size(size)}"


@dataclass(frozen=True)
class Argument:
    """One argument of a module's constructor."""

    name: str
    term: Term
    default: Any = NO_DEFAULT  # the argument is left out where it always has this value
    positional: bool = False


@dataclass(frozen=True)
class Map:
    """A tensor on its way through the network: a feature map, or a vector once it has been flattened."""

    source: int  # the Op that made it; 0 for the image
    shape: Shape
    channels: Term
    stride: Term  # since the enclosing block began
    jump: tuple[Fraction, ...]  # the stride since the image, along each of the image's spatial axes
    field: tuple[int, ...]  # the receptive field
    level: int | None = None  # downsamplings since the first convolution
    fixed_size: bool = False  # whatever the image's size, as after adaptive pooling

    @property
    def is_spatial(self) -> bool:
        return len(self.shape) == 1 + self.axes

    @property
    def axes(self) -> int:
        """How many spatial axes the image has. Shape rules and torch's class names follow from this."""
        return len(self.jump)

    @property
    def input_kind(self) -> InputKind:
        return INPUT_KINDS[self.axes]

    @property
    def is_one_cell(self) -> bool:
        return self.shape[1:] == (1,) * self.axes

    def per_axis(self, function: Callable[[int], T]) -> tuple[T, ...]:
        return tuple(map(function, range(self.axes)))

    def torch_class(self, family: str) -> str:
        """The member of a family such as Conv or MaxPool that takes this map."""
        return f"nn.{family}{self.axes}d"


@dataclass(frozen=True, eq=False)
class Op:
    """One operation on tensors: a module, or a function if it has no `callee`."""

    id: int
    site: Site
    place: Place
    kind: str
    inputs: tuple[Map, ...]
    output: Map
    callee: str = ""
    chosen: Term | None = None  # an activation's class, if a block's parameter decides it
    arguments: tuple[Argument, ...] = ()
    stem: str = ""  # of its attribute's name; the kind if empty
    when: str | None = None  # the condition under which its layer has this part
    forward: str = "{module}({x})"  # numbered fields are `reads`
    reads: tuple[str, ...] = ()  # labels of other tensors that it takes
    weights: Mapping[str, Shape] = field(default_factory=dict)
    buffers: Mapping[str, Shape] = field(default_factory=dict)
    macs: int = 0
    math: tuple[str, ...] = ()
    windows: tuple[Window, ...] | None = None
    resize: Callable[[int, Sequence[int]], int] | None = None  # (axis, input sizes) to size; None keeps the size
    fresh: bool = True  # returns a new tensor that its own backward pass does not read
    overwrites: int | None = None  # which input it can reuse for its result

    @property
    def parameters(self) -> int:
        return sum(map(prod, self.weights.values()))

    @property
    def is_activation(self) -> bool:
        return self.kind in CLASSES or self.chosen is not None


@dataclass(frozen=True, eq=False)
class Use:
    """One instance of a block, or the model itself."""

    id: int
    site: Site
    block: str
    arguments: Mapping[str, Term]  # in the caller's terms
    given: frozenset[str]  # the arguments that the caller wrote
    steps: tuple["Step", ...]
    input: Map
    output: Map
    when: str | None = None


Part = Op | Use


@dataclass(frozen=True, eq=False, kw_only=True)
class Step:
    """What one entry of a `layers` list became, or one copy of it."""

    id: int
    site: Site
    output: Map
    name: str | None = None  # its attribute
    label: str | None = None  # what later layers call its output
    start: str | None = None  # the label of the map that it takes, if that is not the previous step's
    when: str | None = None
    note: str | None = None
    original: int | None = None  # if `repeat` made this step, the id of the first copy


@dataclass(frozen=True, eq=False, kw_only=True)
class Chain(Step):
    """One copy of a layer, such as a convolution with its norm and activation."""

    parts: tuple[Part, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Group(Step):
    """Chains in one nn.Sequential."""

    chains: tuple[Chain, ...]
    count: Term | None = None  # set if the chains are copies of one layer


@dataclass(frozen=True, eq=False)
class Branch:
    """One of the paths that a join combines."""

    start: str | None  # a label, or None for the running map
    steps: tuple[Step, ...]
    output: Map


@dataclass(frozen=True, eq=False, kw_only=True)
class Join(Step):
    """An add, a multiply or a concat, with the branches that lead to it."""

    branches: tuple[Branch, ...]
    op: Op


def children(node: Step | Part) -> Sequence[Step | Part]:
    match node:
        case Chain():
            return node.parts
        case Group():
            return node.chains
        case Join():
            return [*(step for branch in node.branches for step in branch.steps), node.op]
        case Use():
            return node.steps
    return ()


def descend(node: Step | Part, into_blocks: bool = True) -> Iterator[Step | Part]:
    """Every node under `node`, parents first."""
    for child in children(node):
        yield child
        if into_blocks or not isinstance(child, Use):
            yield from descend(child, into_blocks)


def ops_of(node: Step | Part) -> list[Op]:
    return [node] if isinstance(node, Op) else [child for child in descend(node) if isinstance(child, Op)]


def labels_read(use: Use) -> set[str]:
    """The labels that must be kept in variables by this use's forward pass."""
    nodes = list(descend(use, into_blocks=False))
    starts = {branch.start for node in nodes if isinstance(node, Join) for branch in node.branches if branch.start}
    starts |= {node.start for node in nodes if isinstance(node, Step) and node.start}
    return starts | {label for node in nodes if isinstance(node, Op) for label in node.reads}


def dimensions(shape: Sequence[int], separator: str = "x") -> str:
    return separator.join(map(str, shape))
