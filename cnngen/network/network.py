"""A built network, and the facts that follow from it."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ..spec.inputs import InputKind
from ..spec.names import free_name
from .attributes import module_paths, name_attributes, uses_by_block
from .entries import BlockDefinition
from .graph import Op, Shape, Step, Use, descend, ops_of
from .sizes import SizeTracer


@dataclass(frozen=True, eq=False)
class Network:
    """The model with every block expanded and every shape known."""

    root: Use  # the model; its arguments are the top-level parameters
    ops: tuple[Op, ...]  # in running order
    blocks: Mapping[str, BlockDefinition]  # the model's own definition included
    backbone: tuple[Step, ...]
    grids: tuple[Shape, ...]
    guards: Mapping[str, str]  # what each guard changed, and why
    defaults_used: frozenset[str]  # the [model] keys that reached a layer

    @property
    def input(self) -> Shape:
        return self.root.input.shape

    @property
    def input_kind(self) -> InputKind:
        return self.root.input.input_kind

    @property
    def output(self) -> Shape:
        return self.root.output.shape

    @property
    def parameters(self) -> int:
        return sum(op.parameters for op in self.ops)

    @property
    def macs(self) -> int:
        return sum(op.macs for op in self.ops)

    @cached_property
    def uses(self) -> dict[str, list[Use]]:
        return uses_by_block(self.root)

    @cached_property
    def in_place(self) -> frozenset[int]:
        """The Ops that may overwrite an input: nothing else reads it, and it was made inside the same module."""
        readers = Counter(map.source for op in self.ops for map in op.inputs)
        fresh = {op.id for op in self.ops if op.fresh}
        safe = set()
        for use in (use for uses in self.uses.values() for use in uses):
            for op in descend(use, into_blocks=False):
                if isinstance(op, Op) and op.overwrites is not None:
                    source = op.inputs[op.overwrites].source
                    if source in fresh and readers[source] == 1 and source > use.id:
                        safe.add(op.id)
        return frozenset(safe)

    @cached_property
    def attributes(self) -> dict[int, str]:
        """The name of each module within its class, by id."""
        names: dict[int, str] = {}
        for uses in self.uses.values():
            names |= name_attributes(uses, lambda op: op.id in self.in_place)
        return names

    @cached_property
    def paths(self) -> dict[int, str]:
        """The dotted path of each module within the model, by id."""
        return dict(module_paths(self.root, self.attributes))

    @cached_property
    def state_shapes(self) -> dict[str, Shape]:
        """The keys and shapes of `state_dict()`."""
        tensors = ((op, name, shape) for op in self.ops for name, shape in {**op.weights, **op.buffers}.items())
        return {f"{self.paths[op.id]}.{name}": shape for op, name, shape in tensors}

    @cached_property
    def imported(self) -> dict[str, str]:
        """What model.py calls each imported class, by its path. A name that is taken gets a number."""
        taken = {"F", "Tensor", *self.uses, *(op.callee for op in self.ops)}
        names = {}
        for path in dict.fromkeys(op.callee for op in self.ops if op.kind == "module"):
            names[path] = free_name(path.partition(":")[2], taken)
            taken.add(names[path])
        return names

    @cached_property
    def tracer(self) -> SizeTracer:
        return SizeTracer(self.ops, self.input_kind.max_side)

    @cached_property
    def min_input(self) -> Shape:
        return self.input[0], *(self.tracer.smallest(axis, size) for axis, size in enumerate(self.input[1:]))

    @cached_property
    def takes_any_size(self) -> bool:
        """Whether every image from `min_input` up works."""
        sizes = enumerate(zip(self.min_input[1:], self.input[1:], strict=True))
        return all(self.tracer.accepts_all_from(axis, smallest, given) for axis, (smallest, given) in sizes)

    @property
    def min_batch(self) -> int:
        """Batch norm cannot train on a single value for each channel."""
        return 2 if any(op.kind == "batch_norm" and math.prod(op.output.shape[1:]) == 1 for op in self.ops) else 1

    @cached_property
    def backbone_ops(self) -> frozenset[int]:
        return frozenset(op.id for step in self.backbone for op in ops_of(step))
