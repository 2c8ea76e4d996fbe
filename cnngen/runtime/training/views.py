"""Keeps what a model's frozen layers give for a few augmented views of each image."""

import shutil
import tempfile
from collections.abc import Callable, Hashable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset
from tqdm import tqdm

from ..common.errors import InputError
from ..engine.device import inference_batch_size
from .dataset import ImageDataset, read_batches
from .frozen import Head

# only: folds
SHARED: WeakKeyDictionary[Any, dict] = WeakKeyDictionary()  # the folds of a data set compute each view once


class FeatureFile:
    """A row of features for each image, in a temporary file that has no name and so leaves nothing behind."""

    def __init__(self, rows: int, width: int) -> None:
        with tempfile.TemporaryFile() as file:
            self.values = torch.from_numpy(np.memmap(file, np.int16, "w+", shape=(rows, width))).view(torch.bfloat16)
        self.is_filled, self.targets = np.zeros(rows, bool), dict[int, Tensor]()

    def fill(self, rows: np.ndarray, features: Tensor) -> None:
        self.values[rows], self.is_filled[rows] = features.cpu(), True


class CachedViews(Dataset):
    """The frozen layers' features of each training image, with its target. Each read draws one of its views."""

    def __init__(
        self, splits: dict[str, Any], head: Head, count: int, normalize: nn.Module, augment: Callable | None = None
    ) -> None:
        self.splits, self.head, self.files = splits, head, dict[Hashable, FeatureFile]()
        dataset, self.device = splits["train"], next(head.parameters()).device
        size = 2 * head.width * (count * len(dataset) + len(splits["val"]))
        if count < 1:
            raise InputError("--views should be 1 or more. To do without, set `views = false` under [train]")
        if size > shutil.disk_usage(temporary := tempfile.gettempdir()).free:
            raise InputError(f"{count} views take {size / 1e9:.1f} GB, more than {temporary} has free. Lower --views")
        # only: folds
        # only: not mosaic
        # Another augmentation might mix images, and so bring one fold's validation images into its training views.
        if isinstance(dataset, ImageDataset) and (augment is None or type(augment).__name__ == "Augment"):
            key = head.width, repr(augment), repr(dataset.task.preprocessing)
            self.files = SHARED.get(dataset.prepared, {}).get(key, {})
            SHARED[dataset.prepared] = {key: self.files}
            # only: regression
            if dataset.task.name == "regression":  # each fold standardises the targets by its own training images
                for file in self.files.values():
                    file.targets = dict(enumerate(torch.from_numpy(dataset.targets)))
        print(f"Running the frozen layers on {count} views of each image, which take {size / 1e6:,.0f} MB", flush=True)
        self.views = [self.file_of("train", view)[0] for view in range(count)]
        self.rows = self.file_of("train", 0)[1]
        for view in tqdm(self.views, "Views", leave=False, disable=None):
            self.compute(view, normalize, augment)
        head.train()  # computing features left it in eval mode

    def file_of(self, split: str, view: int | None = None) -> tuple[FeatureFile, np.ndarray]:
        """The file of a view, or of images as they are, and the rows that a split has in it."""
        dataset = self.splits[split]
        key, rows, count = (split, view), np.arange(len(dataset)), len(dataset)
        # only: folds
        if isinstance(dataset, ImageDataset):
            key, rows, count = ("all", view), dataset.rows, len(dataset.prepared.samples)
        if key not in self.files:
            self.files[key] = FeatureFile(count, self.head.width)
        return self.files[key], rows

    def compute(self, view: FeatureFile, normalize: nn.Module, augment: Callable | None) -> None:
        missing = torch.randperm(len(self.rows)).numpy()
        missing = missing[~view.is_filled[self.rows[missing]]]
        size = inference_batch_size(self.head, self.head.shape)
        batches = [missing[start : start + 4 * size] for start in range(0, len(missing), 4 * size)]
        for indices, batch in zip(batches, read_batches(self.splits["train"], batches, self.device), strict=True):
            images, targets = augment(*batch) if augment else batch
            view.fill(
                self.rows[indices], torch.cat([self.head.features(part) for part in normalize(images).split(size)])
            )
            # only: segmentation
            targets = targets.byte()  # an eighth of the memory
            view.targets.update(zip(self.rows[indices].tolist(), targets.cpu(), strict=True))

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

    def outputs(self, split: str, indices: np.ndarray, images: Tensor) -> Tensor:
        """The model's outputs for some of a split's normalised images. The frozen layers run only the first time."""
        file, rows = self.file_of(split)
        if not file.is_filled[rows[indices]].all():
            file.fill(rows[indices], self.head.features(images))
        return self.head(file.values[rows[indices]].to(images.device))
