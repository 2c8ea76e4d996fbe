"""Replays a training step as one CUDA graph. A small step is otherwise mostly the launching of its kernels."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from ..engine.device import Machine, keep_freed_memory
from .optimizers import Optimizer

WARM_UP_STEPS = 3
TIMED_STEPS = 5
COMPILE_FROM_SECONDS = 240  # compiling takes up to a minute, and saves a quarter of the run or more

Step = Callable[[Tensor, Tensor], None]


class Compilable:
    """A function that `accelerate` may hand to torch.compile."""

    def __init__(self, function: Callable[[Tensor, Tensor], Tensor]) -> None:
        self.plain = self.function = function

    def __call__(self, images: Tensor, targets: Tensor) -> Tensor:
        return self.function(images, targets)


def accelerate(
    step: Step,
    loss: Compilable,
    buffers: Sequence[Tensor],
    model: nn.Module,
    optimizer: Optimizer,
    machine: Machine,
    steps: int,
    compile: bool | None = None,
) -> Step:
    """The fastest way to run `step` on `buffers` this many times. Weights and optimizer are left as they were."""
    torch.backends.cudnn.benchmark = True
    if compile:
        loss.function = torch.compile(loss.plain)
    if not machine.is_cuda:
        keep_freed_memory()
        return step
    if machine.processes > 1:
        machine.say("Steps run eagerly: a CUDA graph serves one process")
        return step
    model.train()
    with restoring(model, optimizer):
        graph = try_capture(step, buffers, machine)
        if graph and compile is None and seconds_for(graph) * steps > COMPILE_FROM_SECONDS:
            machine.say("Compiling, which so long a run repays. --no-compile skips this")
            del graph  # and with it, its memory
            loss.function = torch.compile(loss.plain)
            if not (graph := try_capture(step, buffers, machine, "compiled")):
                loss.function = loss.plain
                graph = try_capture(step, buffers, machine)
    if graph is None:
        return step
    machine.say("Each step replays as one CUDA graph")
    return lambda images, targets: graph.replay()


def try_capture(
    step: Step, buffers: Sequence[Tensor], machine: Machine, what: str = "captured"
) -> torch.cuda.CUDAGraph | None:
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    try:
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_STEPS - 1):
                step(*buffers)
            with refusing_host_reads():
                step(*buffers)
        with torch.cuda.graph(graph, stream=stream):
            step(*buffers)
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        machine.say(f"The step cannot be {what}, so it runs as it is: {str(error).partition(chr(10))[0]}")
        return None
    finally:
        torch.cuda.current_stream().wait_stream(stream)
    return graph


@contextmanager
def refusing_host_reads() -> Iterator[None]:
    """One would break a capture, and could leave CUDA unusable for eager steps. So it is looked for beforehand."""
    with warnings.catch_warnings(action="ignore"):  # that the check is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def seconds_for(graph: torch.cuda.CUDAGraph) -> float:
    graph.replay()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(TIMED_STEPS):
        graph.replay()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / TIMED_STEPS


@contextmanager
def restoring(model: nn.Module, optimizer: Optimizer) -> Iterator[None]:
    """Undoes trial steps in place, since a graph points at these very tensors."""

    def tensors() -> list[Tensor]:
        states = [value for state in optimizer.state.values() for value in state.values() if torch.is_tensor(value)]
        return [*model.parameters(), *model.buffers(), *states]

    saved = {id(tensor): tensor.detach().clone() for tensor in tensors()}
    yield
    with torch.no_grad():
        for tensor in tensors():
            if id(tensor) in saved:
                tensor.copy_(saved[id(tensor)])
            else:
                tensor.zero_()  # state that the trials made
