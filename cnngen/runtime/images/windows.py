"""Overlapping windows that cover an image, and the blending of their outputs. Each axis is treated alike."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import product

import numpy as np

OVERLAP = 0.25  # the least that neighbours share, as a part of a window's side
SIGMA = 1 / 8  # of the Gaussian that weighs a window's pixels, likewise


def window_starts(length: int, side: int) -> list[int]:
    """Evenly spaced along one axis, from end to end."""
    room = max(length - side, 0)
    return np.linspace(0, room, math.ceil(room / max(int(side * (1 - OVERLAP)), 1)) + 1).round().astype(int).tolist()


def window_corners(size: Sequence[int], window: Sequence[int]) -> np.ndarray:
    """(windows, axes): where each one starts, in reading order."""
    return np.array(list(product(*map(window_starts, size, window))))


def window_at(corner: Sequence[int], window: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(start, start + side) for start, side in zip(corner, window, strict=True))


def padded_to(values: np.ndarray, window: Sequence[int], fill: int = 0) -> np.ndarray:
    """An image that is smaller than a window lies in its first corner."""
    if values.shape[: len(window)] == tuple(window):
        return values
    canvas = np.full((*window, *values.shape[len(window) :]), fill, values.dtype)
    canvas[tuple(map(slice, values.shape))] = values
    return canvas


def weights(start: int, side: int, length: int) -> np.ndarray:
    """Along one axis, a window counts less towards each end that cuts off the network's view of the image."""
    at = np.linspace(-0.5, 0.5, side, dtype=np.float32).clip(-0.5 * (start > 0), 0.5 * (start + side < length))
    return np.exp(-0.5 * (at / SIGMA) ** 2, dtype=np.float32)


def blend(outputs: Iterable[np.ndarray], size: Sequence[int], window: Sequence[int]) -> np.ndarray:
    """Each pixel's class, from the (classes, *window) logits of each of `window_corners`. One row of them is held."""
    mask, strip, top = np.empty(np.maximum(size, window), np.uint8), np.empty(0), 0
    for corner, logits in zip(window_corners(size, window), outputs, strict=True):
        if not strip.size:
            strip = np.zeros((len(logits), window[0], *mask.shape[1:]), np.float32)
        if done := corner[0] - top:  # no later window reaches these rows
            mask[top : corner[0]] = strip[:, :done].argmax(0)
            strip[:, :-done], top = strip[:, done:], corner[0]
            strip[:, -done:] = 0
        strip[:, *window_at([0, *corner[1:]], window)] += logits * reduce(
            np.multiply.outer, map(weights, corner, window, size)
        )
    mask[top:] = strip.argmax(0)
    return np.ascontiguousarray(mask[tuple(map(slice, size))])
