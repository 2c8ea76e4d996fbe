"""Turns raw values into what the network is given, the same way for training and prediction."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

AIR = -500  # only CT, whose Hounsfield units are the same on every scanner, has much below this
FLAT = 1e-8  # a standard deviation below this is not divided by


def fitted(values: np.ndarray, shape: Sequence[int], fit: str, reading: Mapping[str, Any]) -> np.ndarray:
    """Takes and returns (*axes, C) values. Raises a ValueError for those that cannot be used."""
    if values.shape[-1] != shape[0]:
        raise ValueError(f"it has {values.shape[-1]} channels, and the network takes {shape[0]}")
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    if np.isinf(values).any():
        raise ValueError("it holds infinite values. Replace them with NaN, which stands for a missing one")
    if np.isnan(values).all(tuple(range(values.ndim - 1))).any():
        raise ValueError("it has no values, or a channel without any")
    if np.isnan(values).any():
        values = without_gaps(values)
    if reading["normalize"] == "each":
        axes = tuple(range(values.ndim - 1))
        mean, std = values.mean(axes, np.float64), values.std(axes, np.float64)
        values = ((values - mean) / np.where(std > FLAT, std, 1)).astype(np.float32)
    # when: tile
    if fit == "tile":
        return values
    if fit == "stretch":
        return resized(values, shape[1:])
    if fit == "pad" and (excess := max(np.divide(values.shape[:-1], shape[1:]))) > 1:
        values = resized(values, [max(round(side / excess), 1) for side in values.shape[:-1]])
    return centred(values, shape[1:])


def is_ct(values: np.ndarray) -> bool:
    return bool(np.mean(values < AIR) > 0.01)


def without_gaps(values: np.ndarray) -> np.ndarray:
    # when: volume
    if values.ndim == 4:
        # A missing voxel is taken for background, which has its channel's lowest value.
        return np.where(np.isnan(values), np.nanmin(values, (0, 1, 2)), values)
    # Missing values at the end are padding. Others lie on a straight line between their neighbours.
    steps = np.arange(np.flatnonzero(~np.isnan(values).all(1))[-1] + 1)
    known = [np.flatnonzero(~np.isnan(channel)) for channel in values.T]
    filled = [np.interp(steps, at, channel[at]) for at, channel in zip(known, values.T, strict=True)]
    return np.array(filled, np.float32).T


def resized(values: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Linear interpolation along each axis in turn. Where it shrinks, Pillow's filter averages, lest it alias."""
    for axis, side in enumerate(size):
        if side != values.shape[axis]:
            lines = np.moveaxis(values, axis, 0)
            table = Image.fromarray(np.ascontiguousarray(lines.reshape(len(lines), -1), np.float32))
            table = table.resize((table.width, side), Image.Resampling.BILINEAR)
            values = np.moveaxis(np.asarray(table).reshape(side, *lines.shape[1:]), 0, axis)
    return values


def centred(values: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Cuts what is too long equally at both ends, and pads what is too short with the values at its edge."""
    for axis, side in enumerate(size):
        if side != values.shape[axis]:
            values = values.take(np.arange(side) + (values.shape[axis] - side) // 2, axis, mode="clip")
    return values


def resized_mask(mask: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Each voxel takes the class of the nearest one."""
    for axis, side in enumerate(size):
        mask = mask.take(((np.arange(side) + 0.5) * mask.shape[axis] / side).astype(int), axis)
    return mask


def channels_last(batch: np.ndarray, axes: int, channels: int | None = None) -> np.ndarray:
    """(N, *axes, C), from an array whose channels are first, last or absent. In doubt they are the shorter axis."""
    if batch.ndim == axes + 1:
        return batch[..., None]
    first, last = batch.shape[1], batch.shape[-1]
    is_first = first == channels if channels in (first, last) else first <= last
    return np.moveaxis(batch, 1, -1) if is_first else batch


def unstacked(array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """(N, *axes, C), from an array that is given for prediction, and holds either one input or a batch."""
    axes, channels = len(shape) - 1, shape[0]
    if array.dtype.kind not in "biuf" or not array.size or not axes <= array.ndim <= axes + 2:
        expected = f"numbers in the layout {tuple(shape)}, or a batch of such"
        raise ValueError(f"expected {expected}, but got {array.dtype} of the shape {array.shape}")
    is_one = array.ndim == axes or (array.ndim == axes + 1 and (channels > 1 or 1 in (len(array), array.shape[-1])))
    return channels_last(array[None] if is_one else array, axes, channels)
