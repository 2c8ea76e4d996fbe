"""Keeps the training images larger than the input, so that a random crop has all the detail that the input can hold."""

import copy
from typing import Any

from ..common.errors import InputError
from .dataset import ImageDataset

MIN_CROP = 0.5


def stored_larger(dataset: Any, crop: float) -> Any:
    """The same images and targets, at the input's size divided by `crop`. Any other Dataset stays as it is."""
    if not MIN_CROP <= crop <= 1:
        raise InputError(f"--crop should be from {MIN_CROP} to 1")
    if not isinstance(dataset, ImageDataset):
        return dataset
    channels, height, width = dataset.task.preprocessing.input
    decoded = dataset.prepared.at_shape((channels, round(height / crop), round(width / crop)))
    if any(decoded.key(row) != dataset.prepared.key(row) for row in dataset.rows):
        raise InputError("some images changed while they were being read. Start the run again")
    # only: folds
    # only: views
    decoded.shared_views = dataset.prepared.shared_views
    larger = copy.copy(dataset)
    larger.prepared = decoded
    return larger
