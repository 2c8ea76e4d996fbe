"""Which input sizes a built network accepts, found by tracing other sizes through it, one axis at a time."""

import bisect
from collections.abc import Sequence

from .entries import JOINS
from .graph import MISMATCH, Op

SIZES_TRIED = 128  # past the smallest; more than any stride at which sizes come apart in practice


class SizeTracer:
    """Follows one side of an image through the Ops, without building anything again."""

    def __init__(self, ops: Sequence[Op], max_side: int) -> None:
        self.max_side = max_side
        # Most Ops keep their size, so only the others are traced.
        decider = {0: 0}  # for each Op, the one whose size it has
        self.steps: list[tuple[Op, list[int]]] = []
        for op in ops:
            inputs = [decider[map.source] for map in op.inputs]
            if op.resize is None or (op.kind in JOINS and len(set(inputs)) == 1):
                decider[op.id] = inputs[0]
            else:
                decider[op.id] = op.id
                self.steps.append((op, inputs))

    def trace(self, axis: int, size: int) -> tuple[bool, bool]:
        """Whether no map would be too small, and whether all would also fit together."""
        sizes, fits = {0: size}, True
        for op, inputs in self.steps:
            assert op.resize
            result = op.resize(axis, [sizes[source] for source in inputs])
            if result == 0:
                return False, False
            fits &= result != MISMATCH
            sizes[op.id] = sizes[inputs[0]] if result == MISMATCH else result
        return True, fits

    def large_enough(self, axis: int) -> int | None:
        """The smallest size at which no map is empty, if there is one within the limit."""
        size = bisect.bisect_left(range(self.max_side + 1), True, lo=1, key=lambda size: self.trace(axis, size)[0])
        return size if size <= self.max_side else None

    def smallest(self, axis: int, working: int) -> int:
        sizes = range(min(self.large_enough(axis) or working, working), working)
        return next((size for size in sizes if self.trace(axis, size)[1]), working)

    def accepts_all_from(self, axis: int, smallest: int, working: int) -> bool:
        sizes = [*range(smallest, smallest + SIZES_TRIED), working + 1, 2 * working + 1, self.max_side - 1]
        return all(self.trace(axis, size)[1] for size in sizes)
