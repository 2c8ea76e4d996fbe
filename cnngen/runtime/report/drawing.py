"""Draws an image for the report."""

import numpy as np
from PIL import Image, ImageDraw

from ..inference.pictures import colour

WIDTH, HEIGHT, FINER = 264, 96, 3  # a plot is drawn so many times larger, which smooths its lines
MAX_CHANNELS = 6


def plot(values: np.ndarray) -> Image.Image:
    """The first channels of (C, L) values, one above the other, and each on its own scale."""
    picture = Image.new("RGB", (WIDTH * FINER, HEIGHT * FINER), "white")
    lane = picture.height / len(values := values[:MAX_CHANNELS])
    for number, channel in enumerate(values):
        heights = (number + 0.95 - 0.9 * (channel - channel.min()) / (np.ptp(channel) or 1)) * lane
        points = np.column_stack([np.linspace(0, picture.width, len(channel)), heights])
        ImageDraw.Draw(picture).line(points.ravel().tolist(), colour(number), FINER)
    return picture.reduce(FINER)


def slices(values: np.ndarray, fill: float = 0) -> np.ndarray:
    """The middle slice across each axis of (D, H, W) values, side by side. The head and the front are at the top."""
    planes = [values.take(side // 2, axis)[::-1] for axis, side in enumerate(values.shape)]
    height = max(map(len, planes))
    return np.hstack([np.pad(each, ((0, height - len(each)), (0, 0)), constant_values=fill) for each in planes])


def sliced(values: np.ndarray) -> Image.Image:
    """The first channel of (C, D, H, W) values in grey. A few outliers do not darken the rest."""
    low, high = np.percentile(values[0], [0.5, 99.5])
    levels = (slices(values[0], low) - low) / ((high - low) or values[0].max() - low or 1)
    picture = Image.fromarray((255 * levels.clip(0, 1)).astype(np.uint8)).convert("RGB")
    return picture.resize((WIDTH, max(round(WIDTH * picture.height / picture.width), 1)))
