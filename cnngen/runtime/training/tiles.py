"""Images that are kept at their own size, and read a patch at a time."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ..common.errors import InputError
from ..data.prepare import Prepared
from ..engine.preprocessing import Preprocessing
from ..images.geometry import Shape
from ..images.windows import padded_to, window_at, window_corners
from .band_ranges import band_ranges
from .dataset import ImageDataset

MIN_PATCHES, MAX_PATCHES = 512, 8192  # in an epoch, unless there are more images than that
VOLUME_PATCHES = 128, 512  # the fewest and the most in an epoch, unless there are more volumes than that
MEASURED_VALUES = 2**26  # a sample of about this many gives the mean and the standard deviation


class TiledDataset(ImageDataset):
    """An item is one fixed patch of an image. `patches` gives random ones to train on, and `windows` all of them."""

    def __init__(self, prepared: Prepared, rows: list[int], task: Any) -> None:
        self.window, self.object_share = tuple(task.preprocessing.input[1:]), math.nan
        self.known_objects: dict[int, list[np.ndarray]] = {}
        super().__init__(prepared, rows, task)

    def find_objects(self, row: int) -> list[np.ndarray]:
        """For each class in an image, (points, axes) that lie on its objects."""
        raise NotImplementedError

    def targets_at(self, rows: np.ndarray, corners: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def size(self, index: int) -> tuple[int, ...]:
        return tuple(self.prepared.index[self.rows[index]]["size"])

    def patches(self, count: int | None, object_share: float) -> Self:
        """A Dataset of about `count` random patches, which the images share by their areas. Each gets at least one."""
        if (count is not None and count < 1) or not 0 <= object_share <= 1:
            raise InputError("--patches must be at least 1, and --object-share from 0 to 1")
        areas = np.array([np.maximum(np.divide(self.size(index), self.window), 1).prod() for index in range(len(self))])
        # when: volume
        if len(self.window) == 3:
            count = count or np.clip(areas.sum(), *VOLUME_PATCHES)
        else:
            count = count or np.clip(areas.sum(), MIN_PATCHES, MAX_PATCHES)
        epoch = copy.copy(self)
        epoch.rows = self.rows.repeat(np.maximum(areas * count / areas.sum(), 1).round().astype(int))
        epoch.object_share = object_share
        return epoch

    def windows(self, index: int, batch_size: int, device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
        """Batches of the windows that cover an image, with their targets."""
        places = np.insert(window_corners(self.size(index), self.window), 0, index, axis=1)
        return super().batches(np.split(places, range(batch_size, len(places), batch_size)), device)

    def batches(self, batches: list[np.ndarray], device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
        """All corners are drawn first, so that threads which read ahead do not change the draws."""
        return super().batches([np.array([[n, *self.corner(n)] for n in indices]) for indices in batches], device)

    def corner(self, index: int) -> np.ndarray:
        """Where a patch starts. A fixed one shows an object, if the image has any."""
        is_fixed, window = math.isnan(self.object_share), np.array(self.window)
        on_object, which_class, which_point, *draws = (
            [0.5] * (3 + len(window)) if is_fixed else torch.rand(3 + len(window)).tolist()
        )
        room = np.maximum(np.array(self.size(index)) - window, 0)
        # A patch may overshoot and be pushed back, or the image's edges would seldom be seen.
        corner = np.array(draws) * (room + window / 2) - window / 4
        if (is_fixed or on_object < self.object_share) and (objects := self.objects(self.rows[index])):
            points = objects[int(which_class * len(objects))]
            # It is only near the centre, lest the network learn to look there.
            corner = points[int(which_point * len(points))] - window * (0.25 + np.array(draws) / 2)
        return corner.round().astype(int).clip(0, room)

    def objects(self, row: int) -> list[np.ndarray]:
        if row not in self.known_objects:
            self.known_objects[row] = self.find_objects(row)
        return self.known_objects[row]

    def read(self, places: np.ndarray) -> list[Tensor]:
        """Each place is an image's index, and then a corner."""
        rows, corners = self.rows[places[:, 0]], places[:, 1:]
        images = np.array([self.patch(row, corner) for row, corner in zip(rows, corners, strict=True)])
        return [torch.from_numpy(images), torch.from_numpy(self.targets_at(rows, corners))]

    def patch(self, row: int, corner: Sequence[int]) -> np.ndarray:
        pixels = self.prepared.images[row][window_at(corner, self.window)]
        # only: high_depth
        pixels = self.task.preprocessing.to_bytes_scale(pixels) if "high_depth" in self.prepared.index[row] else pixels
        return padded_to(pixels, self.window)

    # only: fast_cuda
    def preload(self, device: torch.device, tier: str) -> None:
        print(f"An epoch draws {len(self):,} patches from memory-mapped images")


def training_patches(dataset: Any, shape: Shape, count: int | None, object_share: float) -> Any:
    """What an epoch goes over. A Dataset of your own cuts its patches itself, and is used as it is."""
    if isinstance(dataset, TiledDataset):
        return dataset.patches(count, object_share)
    if (found := tuple(dataset[0][0].shape)) != tuple(shape):
        raise InputError(f"the Datasets from `load_data` must cut patches of shape {tuple(shape)}, but give {found}")
    if count is not None:
        raise InputError("an epoch goes once over your own Dataset. Change its length, and leave out --patches")
    return dataset


def measure_whole(prepared: Prepared, shape: Shape) -> Preprocessing:
    """The training split's mean and standard deviation, from evenly spaced rows of its images."""
    found, rows = Preprocessing(shape, "tile"), prepared.splits["train"]
    # only: high_depth
    found = replace(found, range=band_ranges(prepared, "tile"))
    step, sums = sum(prepared.images[row].size for row in rows) // MEASURED_VALUES + 1, np.zeros((3, shape[0]))
    for row in rows:
        values = prepared.images[row][::step].reshape(-1, shape[0])
        # only: high_depth
        if "high_depth" in prepared.index[row]:  # pixels without data do not count
            sums[0], values = sums[0] - np.isnan(values).sum(0), found.to_bytes_scale(values)
        bands = values.T.astype(np.float32, order="C") / 255
        sums += [np.full(shape[0], len(values)), bands.sum(1), (bands * bands).sum(1)]
    mean, square = sums[1:] / np.maximum(sums[0], 1)
    std = np.sqrt((square - mean**2).clip(0))
    return replace(found, mean=mean.tolist(), std=np.where(std > 1e-3, std, 1).tolist())
