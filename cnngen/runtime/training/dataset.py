"""Decoded images as a torch Dataset, and a loader that reads a whole batch of them at once."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ..common.errors import InputError
from ..common.workers import WORKERS, in_groups
from ..data.prepare import Prepared
from .distributed import gather, rank, world_size


class ImageDataset(Dataset):
    """Some rows of the prepared data, as (C, H, W) images from 0 to 1 with their targets."""

    def __init__(self, prepared: Prepared, rows: list[int], task: Any) -> None:
        self.prepared, self.rows, self.task = prepared, np.array(rows), task
        # only: fast_cuda
        self.preloaded: list[Tensor] = []
        self.targets = self.make_targets()

    def make_targets(self) -> np.ndarray:
        """A row for each of the prepared samples. Each task's subclass says what it holds."""
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        images, targets = next(self.batches([np.array([index])], torch.device("cpu")))
        return images[0], targets[0]

    def read(self, indices: np.ndarray) -> list[Tensor]:
        """(N, H, W, C) images on the scale of bytes, and their targets."""
        images, targets = (torch.from_numpy(each[self.rows[indices]]) for each in (self.prepared.images, self.targets))
        # only: high_depth
        if images.is_floating_point():
            is_raw = torch.tensor(["high_depth" in self.prepared.index[row] for row in self.rows[indices]])
            images[is_raw] = self.task.preprocessing.to_bytes_scale(images[is_raw])
        return [images, targets]

    # only: fast_cuda
    def preload(self, device: torch.device, tier: str) -> None:
        """Keeps the images on a CUDA device if they take at most half of its free memory."""
        size = len(self) * (self.prepared.images[0].nbytes + self.targets[0].nbytes)
        if tier == "resident" or (tier == "auto" and device.type == "cuda" and 2 * size < torch.cuda.mem_get_info()[0]):
            first = self.read(np.arange(1))
            self.preloaded = [each.new_empty(len(self), *each.shape[1:], device=device) for each in first]
            for indices in np.array_split(np.arange(len(self)), size // 2**26 + 1):
                for whole, part in zip(self.preloaded, self.read(indices), strict=True):
                    whole[indices] = part.to(device)
        print(f"{size / 1e6:,.1f} MB of images are {'kept on the device' if self.preloaded else 'memory-mapped'}")

    def batches(self, batches: list[np.ndarray], device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
        """(N, C, H, W) images and their targets on the device, for each array of indices."""
        read: Iterable[list[Tensor]] = map(self.read, batches)
        # only: fast_cuda
        if self.preloaded and self.preloaded[0].device == device:
            parts = torch.from_numpy(np.concatenate(batches)).to(device).split(list(map(len, batches)))
            read = ([tensor.index_select(0, indices) for tensor in self.preloaded] for indices in parts)
        elif device.type == "cuda":  # a CPU's cores are better spent on the model than on reading ahead
            read = self.read_ahead(batches)
        for images, targets in read:
            # when: signal or volume
            if images.ndim != 4:
                yield images.to(device).movedim(-1, 1), targets.to(device)
            else:
                yield images.to(device).permute(0, 3, 1, 2) / 255, targets.to(device)

    # only: fast_cuda
    def read_ahead(self, batches: list[np.ndarray]) -> Iterator[list[Tensor]]:
        with ThreadPoolExecutor(4) as pool:
            pinned = in_groups(pool, lambda indices: [each.pin_memory() for each in self.read(indices)], batches, 4)
            for number, tensors in enumerate(pinned):
                yield [tensor.cuda(non_blocking=True) for tensor in tensors]
                if number % 16 == 15:  # unchecked, the host would queue and pin a whole epoch
                    torch.cuda.synchronize()


class ShuffledLoader:
    """Like DataLoader(dataset, batch_size, shuffle=True, drop_last=True), with the batches on the device."""

    def __init__(
        self, dataset: Any, batch_size: int, device: Any, tier: str = "auto", min_batch: int = 1, min_steps: int = 1
    ) -> None:
        """With `min_steps`, an epoch may go over the images several times."""
        # only: torchrun
        min_batch *= world_size()
        if batch_size < min_batch:
            raise InputError(f"this run needs a batch of at least {min_batch}. Raise --batch-size")
        self.dataset, self.device, self.batch_size = dataset, device, max(min(batch_size, len(dataset)), min_batch)
        # only: torchrun
        self.batch_size -= self.batch_size % world_size()  # each process takes an equal share
        self.steps = max(len(dataset) // self.batch_size, min_steps)
        # only: fast_cuda
        if isinstance(dataset, ImageDataset):
            dataset.preload(device, tier)

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        passes = [torch.randperm(len(self.dataset)) for _ in range(0, self.steps * self.batch_size, len(self.dataset))]
        order = np.resize(torch.cat(passes).numpy(), (self.steps, self.batch_size))
        # only: torchrun
        order = gather(order)[0][:, rank() :: world_size()]
        return read_batches(self.dataset, list(order), self.device)


def read_batches(dataset: Any, batches: list[np.ndarray], device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
    """A Dataset that cannot read whole batches goes through a DataLoader."""
    if isinstance(dataset, Dataset) and hasattr(dataset, "batches"):
        return dataset.batches(batches, device)
    workers = 0 if device.type == "cpu" else WORKERS
    loader = DataLoader(dataset, batch_sampler=[indices.tolist() for indices in batches], num_workers=workers)
    return ((images.to(device), targets.to(device)) for images, targets in loader)
