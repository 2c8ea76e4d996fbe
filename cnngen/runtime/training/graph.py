"""Replays a training step as one CUDA graph. A small step is otherwise mostly the launching of its kernels."""

import pickle
import random
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CellType
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from .compiling import BLOCKS_FROM_SECONDS, WHOLE_FROM_SECONDS, repeated_blocks, with_compiled_blocks
from .config import RunConfig

DEVICE = "cuda"  # a graph serves a single process on such a device
WATCHED_STEPS, EAGER_STEPS = 5, 7
COMPILE_FROM_SECONDS = 240  # compiling takes up to a minute, and saves a quarter of the run or more


def graphed(step: Any, model: nn.Module, optimizer: Optimizer, config: RunConfig | None = None, steps: int = 0) -> Any:
    """A faster `step`, for a run of so many steps. `config` may turn the graph off, and compiling on or off.

    A replay repeats the step's kernels on new arguments, at the optimizer's present rates. It runs none of its Python:
    no print, counter, hook or `if`, and a number that the step reads from a global or an object stays as it was.
    """
    fast = compiled(step, optimizer) if config and config.compile else step
    if next(model.parameters()).device.type != DEVICE or dist.is_initialized() or (config and not config.graph):
        return fast
    return GraphedStep(step, fast, model, optimizer, steps if config and config.compile is None else 0)


def compiled(step: Callable, optimizer: Optimizer) -> Callable:
    torch._dynamo.config.suppress_errors = True  # what cannot be compiled then runs as it is, with a warning
    vars(optimizer)["step"] = torch.compiler.disable(optimizer.step)  # it is fused already
    # only: muon
    vars(optimizer)["zero_grad"] = torch.compiler.disable(optimizer.zero_grad)  # or each new rate would recompile
    return torch.compile(step)


class Watch(TorchFunctionMode):
    """Records the torch functions that an eager step calls, and notes what a graph could not repeat."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device, self.calls, self.fault = device, list[Any](), ""

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = tree_leaves((args, kwargs))
        self.calls.append((func.__name__, [value for value in given if isinstance(value, int | float | slice)]))
        if any(torch.is_tensor(value) and value.device != self.device and not value.is_meta for value in given):
            self.fault = f"`{func.__name__}` is given a tensor that is not on {self.device}"
        return func(*args, **(kwargs or {}))

    def run(self, step: Callable, args: tuple) -> Any:
        generators = host_generators()
        with warnings.catch_warnings(record=True, action="always") as caught, self:
            torch.cuda.set_sync_debug_mode("warn")
            output = step(*args)
            torch.cuda.set_sync_debug_mode("default")
        if host_generators() != generators:
            self.fault = "it draws random numbers on the host, and a graph would keep one draw for ever"
        elif any("synchronizing CUDA operation" in str(warning.message) for warning in caught):
            self.fault = "it waits for the device, as `.item()` does, or an optimizer that is not fused"
        return output


def host_generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))


class GraphedStep:
    """Watches a few eager steps, captures the next, and replays that from then on. Every call is one real step."""

    def __init__(self, step: Any, fast: Callable, model: nn.Module, optimizer: Optimizer, steps: int) -> None:
        self.step, self.fast, self.optimizer, self.steps = step, fast, optimizer, steps
        # only: repeated_blocks
        self.model = model
        self.modules, self.weights = list(model.modules()), list(model.parameters())
        self.stream, self.count, self.declined, self.times = torch.cuda.Stream(), 0, False, list[float]()
        self.shapes: list[Any] = []
        self.graph: Any = None
        # A graph would keep a plain number for ever, so it reads each learning rate from a tensor.
        self.rates = [self.weights[0].new_zeros((), dtype=torch.float32) for _ in optimizer.param_groups]

    def __call__(self, *args: Any) -> Any:
        tensors = [each for each in tree_leaves(args) if torch.is_tensor(each)]
        shapes, constants = [(each.shape, each.dtype, each.device) for each in tensors], self.constants(args)
        if self.count == 0 or (self.count == 1 and shapes != self.shapes):  # the first batch may be an odd one
            self.count, self.shapes, self.captured, self.calls = 0, shapes, constants, list[Any]()
        if constants != self.captured:
            self.decline("a Python value that it depends on has changed, such as the optimizer's momentum")
        if self.declined or shapes != self.shapes:
            return self.fast(*args) if self.declined else self.step(*args)
        for rate, group in zip(self.rates, self.optimizer.param_groups, strict=True):
            rate.fill_(group["lr"])
        self.count += 1
        if self.count <= EAGER_STEPS:
            return self.warm_up(args)
        if self.count == EAGER_STEPS + 1 and not self.capture(args):
            return self.step(*args)
        for static, given in zip(self.inputs, tensors, strict=True):
            static.copy_(given)
        self.graph.replay()
        output = tree_map_only(Tensor, Tensor.clone, self.output)
        self.compile_if_it_pays()
        return output

    def constants(self, args: tuple) -> list[Any]:
        """The Python values that the graph depends on, as far as they are cheap to check before each replay."""
        closure = [cell.cell_contents for cell in getattr(self.step, "__closure__", None) or () if cell != CellType()]
        return [
            [repr(value) for value in tree_leaves(args) if not torch.is_tensor(value)],
            [value if isinstance(value, int | float | str) else id(value) for value in closure],
            [{**group, "lr": None, "params": len(group["params"])} for group in self.optimizer.param_groups],
            [module.training for module in self.modules] + [weight.requires_grad for weight in self.weights],
        ]

    def decline(self, reason: str) -> None:
        if not self.declined:
            print(f"The step runs eagerly, and not as a CUDA graph: {reason}")
        self.declined, self.graph, self.output = True, None, None  # which frees the graph's memory

    @contextmanager
    def on_stream(self, **options: Any) -> Iterator[None]:
        """Runs on the graph's stream, with the optimizer reading its rates from tensors."""
        groups = self.optimizer.param_groups
        self.optimizer.param_groups = [each | options | {"lr": lr} for each, lr in zip(groups, self.rates, strict=True)]
        self.stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self.stream):
                yield
        finally:
            self.optimizer.param_groups = groups
            torch.cuda.current_stream().wait_stream(self.stream)

    def warm_up(self, args: tuple) -> Any:
        with self.on_stream():
            if self.count > WATCHED_STEPS:
                return self.fast(*args)
            output = (watch := Watch(self.weights[0].device)).run(self.step, args)
        # The first step may differ from the rest, since it sets up the optimizer's state.
        if self.count > 1 and (watch.fault or (self.count > 2 and watch.calls != self.calls)):
            self.decline(watch.fault or "it differs from one call to the next, by a Python number or a branch")
        self.calls = watch.calls
        return output

    def capture(self, args: tuple) -> bool:
        """Records the step's kernels without running them. "thread_local" lets other threads go on loading batches."""
        self.graph, args = torch.cuda.CUDAGraph(), tree_map_only(Tensor, Tensor.clone, args)
        self.inputs = [each for each in tree_leaves(args) if torch.is_tensor(each)]
        try:
            with self.on_stream(capturable=True), torch.cuda.graph(self.graph, None, self.stream, "thread_local"):
                self.output = self.fast(*args)
            print("Each step replays as one CUDA graph")
        except RuntimeError as error:
            self.decline(str(error).partition("\n")[0])
        return not self.declined

    def compile_if_it_pays(self) -> None:
        """Starts again with a compiled step if the run is long. It goes by the median of ten steps' times."""
        if self.steps and 10 <= self.count <= 20:
            torch.cuda.synchronize()
            self.times.append(time.perf_counter())
            seconds = self.steps * float(np.median(np.diff(self.times))) if self.count == 20 else 0
            # only: repeated_blocks
            if BLOCKS_FROM_SECONDS < seconds < WHOLE_FROM_SECONDS and repeated_blocks(self.model):
                print("Compiling the model's blocks, which so long a run repays. --no-compile skips this")
                self.fast = with_compiled_blocks(self.step, self.model)
                self.steps, self.count, self.graph, self.output = 0, 0, None, None
                return
            if seconds > COMPILE_FROM_SECONDS:
                print("Compiling, which so long a run repays. --no-compile skips this")
                self.fast = compiled(self.step, self.optimizer)
                self.steps, self.count, self.graph, self.output = 0, 0, None, None
