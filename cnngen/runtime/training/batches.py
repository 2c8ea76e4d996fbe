"""Feeds batches from the cache of decoded images, without a DataLoader.

The images are copied to the device whole if they fit there. If not, threads read each batch from the memory-mapped
cache a few steps ahead. Either way a training batch lands in the same buffers, which is what a CUDA graph needs.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from ..common.errors import InputError
from ..engine.device import Machine

RESIDENT_SHARE = 0.5  # of the device's free memory; the rest is left for the model
COPY_BYTES = 2**26
READ_AHEAD = 4
READERS = 4


class Batches:
    def __init__(
        self, images: np.ndarray, targets: np.ndarray, gains: np.ndarray, machine: Machine, tier: str = "auto"
    ) -> None:
        """`gains` holds the factor and offset that bring each image to the scale of bytes."""
        self.machine, self.arrays = machine, (np.asarray(images), np.asarray(targets))
        self.gains = None if images.dtype == np.uint8 else torch.tensor(gains, device=machine.device)
        self.home = "the memory-mapped cache" if isinstance(images, np.memmap) else "memory"
        fits = images.nbytes + targets.nbytes <= RESIDENT_SHARE * free_memory(machine.device)
        self.is_resident = fits if tier == "auto" else tier == "resident"
        self.tensors = [to_device(array, machine.device) for array in self.arrays] if self.is_resident else []

    def __str__(self) -> str:
        where = "kept on the device" if self.is_resident else f"read from {self.home}"
        return f"{self.arrays[0].nbytes / 1e6:,.1f} MB of images, {where}"

    def buffers(self, count: int) -> tuple[Tensor, Tensor]:
        images, targets = (
            torch.tensor(array[np.zeros(count, int)], device=self.machine.device) for array in self.arrays
        )
        return images, targets

    def read(
        self, batches: Sequence[np.ndarray], into: Sequence[Tensor] | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """(N, H, W, C) images and their targets, for each array of rows. `into` is filled anew each time."""
        if not len(batches):
            return
        indices = torch.from_numpy(np.concatenate(batches)).to(self.machine.device).split(list(map(len, batches)))
        hosted = None if self.is_resident else self.read_ahead(batches)
        for index in indices:
            if hosted is None:
                outs = into or (None, None)
                images, targets = (
                    torch.index_select(t, 0, index, out=o) for t, o in zip(self.tensors, outs, strict=True)
                )
            elif into:
                images, targets = (
                    out.copy_(t, non_blocking=t.is_pinned()) for t, out in zip(next(hosted), into, strict=True)
                )
            else:
                images, targets = (tensor.to(self.machine.device) for tensor in next(hosted))
            if self.gains is not None:
                gain, offset = self.gains[index].T[..., None, None, None]
                images.mul_(gain).add_(offset)
            yield images, targets

    def read_ahead(self, batches: Sequence[np.ndarray]) -> Iterator[list[Tensor]]:
        if self.machine.device.type == "cpu":  # whose cores are better spent on the model
            yield from map(self.gather, batches)
            return
        pending: deque[Future[list[Tensor]]] = deque()
        copies: deque[torch.cuda.Event] = deque()
        with ThreadPoolExecutor(READERS) as pool:
            for position in range(len(batches)):
                pending += [
                    pool.submit(self.gather, rows) for rows in batches[position + len(pending) : position + READ_AHEAD]
                ]
                yield pending.popleft().result()
                if self.machine.is_cuda:  # unchecked, the host would queue and pin a whole epoch
                    copies.append(torch.cuda.current_stream().record_event())
                    if len(copies) > READ_AHEAD:
                        copies.popleft().synchronize()

    def gather(self, rows: np.ndarray) -> list[Tensor]:
        tensors = []
        for array in self.arrays:
            out = torch.empty(len(rows), *array.shape[1:], dtype=dtype_of(array), pin_memory=self.machine.is_cuda)
            np.take(array, rows, axis=0, out=out.numpy(), mode="clip")  # the default mode copies twice
            tensors.append(out)
        return tensors


class TrainingBatches:
    """Shuffled batches of one size, always in the same two tensors."""

    def __init__(
        self, source: Batches, rows: np.ndarray, size: int, most_steps: int | None = None, least: int = 1
    ) -> None:
        """`size` is shared among the processes, and each needs `least` images at a time."""
        machine = source.machine
        if size // machine.processes < least:
            raise InputError(f"this run needs a batch of at least {least * machine.processes}. Raise --batch-size")
        self.source, self.rows = source, rows
        self.size = max(min(size, len(rows)) // machine.processes, least) * machine.processes
        self.steps = min(max(len(rows) // self.size, 1), most_steps or len(rows))
        self.buffers = source.buffers(self.size // machine.processes)

    def __len__(self) -> int:
        return self.steps

    def shuffled(self, seed: Sequence[int]) -> Iterator[tuple[Tensor, Tensor]]:
        """What does not fill a batch waits for another epoch's order."""
        order = np.resize(np.random.default_rng(seed).permutation(self.rows), (self.steps, self.size))
        machine = self.source.machine
        return self.source.read(list(order[:, machine.rank :: machine.processes]), into=self.buffers)


def free_memory(device: torch.device) -> int:
    """0 for a CPU or Apple's GPU, where a copy would double what the file cache already holds in the same memory."""
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


def dtype_of(array: np.ndarray) -> torch.dtype:
    return torch.from_numpy(np.empty(0, array.dtype)).dtype


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.empty(array.shape, dtype=dtype_of(array), device=device)
    step = max(1, COPY_BYTES // max(array[0].nbytes, 1))
    for start in range(0, len(array), step):
        tensor[start : start + step] = torch.tensor(array[start : start + step])
    return tensor
