"""Trains in several processes under torchrun. In a single process, nothing here does anything."""

import importlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import Any

import torch.distributed as dist
from torch import nn

from ..common.errors import InputError
from ..engine.device import find_device


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


@contextmanager
def process_group(device: str | None) -> Iterator[None]:
    """Joins the other processes of a torchrun. Only the first one prints."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    # Imported later, as torch would, this holds on to the group, whose threads can then abort the process at exit.
    importlib.import_module("torch.distributed.nn")
    dist.init_process_group("nccl" if find_device(device).type == "cuda" else "gloo")
    try:
        with open(os.devnull, "w", errors="ignore") as nowhere, redirect_stdout(nowhere) if rank() else nullcontext():
            yield
    except RuntimeError as error:
        if not re.search("gloo|nccl", cause := str(error).partition("\n")[0], re.I):  # gloo has no error class
            raise
        raise InputError(f"lost another process of this run; see its message. {cause}") from None
    dist.destroy_process_group()


def in_parallel(model: nn.Module, batch_size: int) -> nn.Module:
    """The model, averaging its gradients with the other processes', and on GPUs small shares' batch statistics too."""
    for norm in model.modules() if batch_size < 16 * world_size() and dist.is_initialized() else ():
        if isinstance(norm, nn.modules.batchnorm._BatchNorm) and dist.get_backend() == "nccl":
            # Unlike convert_sync_batchnorm, this keeps frozen norms frozen, and the name that checkpoints know.
            norm.__class__ = type(type(norm).__name__, (nn.SyncBatchNorm,), {"process_group": None})
    return nn.parallel.DistributedDataParallel(model) if world_size() > 1 else model


def gather(value: Any) -> list[Any]:
    """Every process's value, in order of rank."""
    values = [value] * world_size()
    if world_size() > 1:
        dist.all_gather_object(values, value)
    return values


def share_buffers(model: nn.Module) -> None:
    """Gives every process the first one's batch norm statistics."""
    for buffer in model.buffers() if world_size() > 1 else ():
        dist.broadcast(buffer, 0)
