"""Where a run computes: its device, its precision and, under torchrun, its fellow processes."""

import ctypes
import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
import torch.distributed as distributed
from torch import nn

from ..common.errors import InputError
from ..images.geometry import Shape

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, MOST_KEPT = -1, -3, 2**31 - 1  # for glibc's mallopt
GPU_PIXELS, CPU_PIXELS = 2**20, 2**16  # in a batch without gradients; a CPU is fastest while the maps fit its cache
HEAVY_WEIGHTS, HEAVY_BATCH = 8_000_000, 4  # but it rearranges the weights for each batch, which many images repay

Value = TypeVar("Value")
Module = TypeVar("Module", bound=nn.Module)


class Machine:
    def __init__(self, device: str | None = None, precision: str = "auto") -> None:
        self.rank, self.processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        self.device = find_device(device)
        self.is_cuda = self.device.type == "cuda"
        if self.is_cuda:
            torch.cuda.set_device(self.device)
        self.bf16 = has_native_bf16(self.device) if precision == "auto" else precision == "bf16"
        # Apple's backend gains nothing from channels-last, and has had faults with it.
        self.memory_format = torch.contiguous_format if self.device.type == "mps" else torch.channels_last

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.is_cuda else self.device.type.upper()
        return f"{name}{f' x {self.processes}' if self.processes > 1 else ''} in {'bf16' if self.bf16 else 'fp32'}"

    def place(self, model: Module) -> Module:
        model.to(self.device)
        for parameter in model.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.to(memory_format=self.memory_format)
        return model

    def autocast(self) -> torch.autocast:
        # A CUDA graph cannot keep autocast's cache of converted weights.
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16, cache_enabled=False)

    @contextmanager
    def inference(self, exact: bool) -> Iterator[None]:
        """No gradients. `exact` is true fp32: no bf16, and no TF32, which CUDA convolutions otherwise use."""
        cudnn = torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=not exact)
        with torch.no_grad(), cudnn, torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16 and not exact):
            yield

    def wait(self) -> None:
        """Returns when the device has done all that it was given."""
        if self.device.type != "cpu":
            torch.accelerator.synchronize()

    def say(self, text: str) -> None:
        if self.rank == 0:
            print(text, flush=True)

    @contextmanager
    def joined(self) -> Iterator["Machine"]:
        """Connects to the other processes of a torchrun, if there are any."""
        if self.processes == 1:
            yield self
            return
        # Imported later, as torch would, this holds on to the group, whose threads can then abort the process at exit.
        importlib.import_module("torch.distributed.nn")
        distributed.init_process_group("nccl" if self.is_cuda else "gloo")
        yield self
        distributed.destroy_process_group()

    def in_parallel(self, model: nn.Module) -> nn.Module:
        """The model, averaging its gradients with the other processes'."""
        return model if self.processes == 1 else nn.parallel.DistributedDataParallel(model)

    def gather(self, value: Value) -> list[Value]:
        """Every process's value, in order of rank."""
        values = [value] * self.processes
        if self.processes > 1:
            distributed.all_gather_object(values, value)
        return values

    def share_buffers(self, model: nn.Module) -> None:
        """Gives every process the first one's batch norm statistics."""
        for buffer in model.buffers() if self.processes > 1 else ():
            distributed.broadcast(buffer, 0)


def inference_batch(model: nn.Module, shape: Shape) -> int:
    """How many images to score or predict at a time, on the model's device."""
    least = HEAVY_BATCH if sum(weight.numel() for weight in model.parameters()) > HEAVY_WEIGHTS else 1
    return max(least, (CPU_PIXELS if next(model.parameters()).is_cpu else GPU_PIXELS) // (shape[1] * shape[2]))


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, so each step on a CPU would fault all its pages in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, MOST_KEPT)
        mallopt(M_TRIM_THRESHOLD, MOST_KEPT)


def find_device(name: str | None) -> torch.device:
    usable = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": torch.mps.device_count(),
        "cpu": 1,
    }
    kind, _, number = (name or next(kind for kind, count in usable.items() if count)).partition(":")
    number = number or (os.environ.get("LOCAL_RANK", "0") if kind == "cuda" else "0")
    if not number.isdecimal() or int(number) >= usable.get(kind, 0):
        choices = [f"cuda:{index}" for index in range(usable["cuda"])] + [k for k in ("mps", "cpu") if usable[k]]
        raise InputError(
            f"there is no device {name or f'{kind}:{number}'} here. Give --device one of {', '.join(choices)}"
        )
    return torch.device(kind, int(number)) if kind == "cuda" else torch.device(kind)


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
