"""Trains on what the frozen layers give for a few augmented views of each image."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset
from tqdm import tqdm

from ..common.errors import InputError, counted
from ..engine.device import inference_batch_size, keep_freed_memory
from .dataset import ImageDataset, read_batches
from .frozen import Head


class View:
    """A row of features for each image, in a temporary file that has no name and so leaves nothing behind."""

    def __init__(self, rows: int, width: int) -> None:
        with tempfile.TemporaryFile() as file:
            self.values = torch.from_numpy(np.memmap(file, np.int16, "w+", shape=(rows, width))).view(torch.bfloat16)
        self.targets: dict[int, Tensor] = {}  # of the rows that are filled


class CachedViews(Dataset):
    """The frozen layers' features of each image, with its target. Each read draws one of the image's views."""

    def __init__(
        self, dataset: Any, head: Head, count: int, normalize: nn.Module, augment: Callable | None = None
    ) -> None:
        if count < 1:
            raise InputError("--views should be 1 or more. To do without, set `views = false` under [train]")
        self.dataset, self.head, self.normalize, self.augment = dataset, head, normalize, augment
        self.rows, self.views = np.arange(len(dataset)), [View(len(dataset), head.width) for _ in range(count)]
        # only: folds
        self.share_between_folds()
        self.held_out: dict[str, CachedViews] = {}
        size = 2 * head.width * sum(len(self.missing_from(view)) for view in self.views)
        if size > shutil.disk_usage(temporary := tempfile.gettempdir()).free:
            raise InputError(f"the views take {size / 1e9:.1f} GB, more than {temporary} has free. Lower --views")
        print(f"Caching {counted(count, 'view')} of {counted(len(self), 'image')}: {size / 1e6:,.0f} MB", flush=True)
        keep_freed_memory()
        for view in tqdm(self.views, "Views", leave=False, disable=None):
            self.fill(view)
        head.train()  # computing features left it in eval mode

    # only: folds
    def share_between_folds(self) -> None:
        """Not if `augment` may mix images, which would bring a fold's validation images into its training views."""
        store = self.dataset.prepared.shared_views if isinstance(self.dataset, ImageDataset) else None
        if store is None or (self.augment and getattr(self.augment, "mixes_images", True)):
            return
        key, preprocessing = repr(self.augment), self.dataset.task.preprocessing
        if key not in store or store[key][0] != preprocessing:  # folds may scale images of over 8 bits differently
            store[key] = preprocessing, [View(len(self.dataset.prepared.samples), self.head.width) for _ in self.views]
        self.views = store[key][1]
        self.rows = self.dataset.rows
        # only: regression
        for view in self.views if self.dataset.task.name == "regression" else ():  # each fold has its own scale
            view.targets = {row: torch.tensor(self.dataset.targets[row]) for row in view.targets}

    def missing_from(self, view: View) -> np.ndarray:
        return np.flatnonzero([row not in view.targets for row in self.rows])

    def fill(self, view: View) -> None:
        missing, size = self.missing_from(view), inference_batch_size(self.head, self.head.shape)
        missing = missing[torch.randperm(len(missing)).numpy()]  # a mosaic draws on the rest of its batch
        batches = [missing[start : start + 4 * size] for start in range(0, len(missing), 4 * size)]
        device = next(self.head.parameters()).device
        for indices, batch in zip(batches, read_batches(self.dataset, batches, device), strict=True):
            images, targets = self.augment(*batch) if self.augment else batch
            features = [self.head.features(part) for part in self.normalize(images).split(size)]
            view.values[self.rows[indices]] = torch.cat(features).cpu()
            # only: segmentation
            targets = targets.byte()  # an eighth of the memory
            view.targets.update(zip(self.rows[indices].tolist(), targets.cpu(), strict=True))

    def of_split(self, split: str, dataset: Any) -> "CachedViews":
        """The features of images that are only scored, without augmentation. They are computed the first time."""
        if split not in self.held_out:
            self.held_out[split] = CachedViews(dataset, self.head, 1, self.normalize)
        return self.held_out[split]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        view, row = self.views[torch.randint(len(self.views), ())], self.rows[index]
        return view.values[row], view.targets[row]

    def batches(self, batches: list[np.ndarray], device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
        for indices in batches:
            features, each_target = zip(*map(self.__getitem__, indices), strict=True)
            # only: detection
            if each_target[0].shape[1:] == (6,):  # crowded images have more slots for boxes
                each_target = pad_sequence(list(each_target), batch_first=True, padding_value=-1).unbind()
            targets = torch.stack(each_target).to(device)
            # only: segmentation
            targets = targets.long() if targets.dtype == torch.uint8 else targets
            yield torch.stack(features).to(device), targets
