"""Compiles each class of block once, where compiling the whole step would trace every use of it anew."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

MIN_USES = 6  # with fewer, most differ in their shapes, and so share nothing
BLOCKS_FROM_SECONDS = 100  # blocks take half as long to compile as the whole step, or less
WHOLE_FROM_SECONDS = 900  # what lies outside the blocks is a small part of the step, so compiling it pays late


def repeated_blocks(model: nn.Module) -> set[type[nn.Module]]:
    """The classes of the model's outermost blocks that it uses many times."""
    uses = Counter(type(module) for module in model.modules() if any(module.children()))
    repeated = {kind for kind, count in uses.items() if count >= MIN_USES and not kind.__module__.startswith("torch.")}

    def outermost(module: nn.Module) -> Iterator[type[nn.Module]]:
        for child in module.children():
            yield from [type(child)] if type(child) in repeated else outermost(child)

    return set(outermost(model))


def with_compiled_blocks(step: Callable, model: nn.Module) -> Callable:
    """The blocks are compiled only within the step, so validation does not compile them again."""
    torch._dynamo.config.suppress_errors = True  # what cannot be compiled then runs as it is, with a warning
    torch._dynamo.config.recompile_limit = 64  # each shape that a block is given counts against this
    faster: dict[Any, Callable] = {kind: torch.compile(kind.forward, dynamic=False) for kind in repeated_blocks(model)}
    # only: drop_path
    # Each DropPath has a rate of its own, which would make every block differ from the rest.
    for kind in {type(module) for module in model.modules() if type(module).__name__ == "DropPath"}:
        faster[kind] = torch.compiler.disable(kind.forward)
    plain = {kind: kind.forward for kind in faster}

    def fast(*args: Any) -> Any:
        set_forwards(faster)
        try:
            return step(*args)
        finally:
            set_forwards(plain)

    return fast


def set_forwards(forwards: dict[Any, Callable]) -> None:
    for kind, forward in forwards.items():
        kind.forward = forward
