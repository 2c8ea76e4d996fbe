"""Makes any image viewable, and gives each class a colour."""

from colorsys import hsv_to_rgb

import numpy as np
from PIL import Image

from ...engine.preprocessing import Preprocessing
from ...images.decoding import Content, load

GOLDEN = 0.618034  # steps of this around the hue circle keep any number of colours apart


def colour(label: int) -> tuple[int, int, int]:
    red, green, blue = hsv_to_rgb((0.58 + label * GOLDEN) % 1, (0.8, 0.55)[label // 5 % 2], (255, 205)[label // 10 % 2])
    return int(red), int(green), int(blue)


def viewable(levels: np.ndarray) -> Image.Image:
    """(H, W, C) on the scale of bytes, as RGB: the first three bands, or the first in grey."""
    bands = levels[..., :3] if levels.shape[2] >= 3 else levels[..., 0]
    return Image.fromarray(bands.clip(0, 255).astype(np.uint8)).convert("RGB")


def original(file: str, content: Content, preprocessing: Preprocessing) -> Image.Image:
    """The upright image at its own size."""
    pixels = load(file, preprocessing.input[0], content)
    # only: high_depth
    pixels = pixels if pixels.dtype == np.uint8 else np.nan_to_num(preprocessing.to_bytes_scale(pixels))
    return viewable(pixels)
