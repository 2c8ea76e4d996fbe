"""Draws masks, and says how much of one each class covers."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ..images import IGNORED
from .pictures import colour

PALETTE = bytes(level for label in range(IGNORED) for level in colour(label)) + bytes(3)  # what is ignored is black


def mask_image(mask: np.ndarray) -> Image.Image:
    """Its values are the class indices, and its palette lets a viewer show them."""
    image = Image.fromarray(mask.astype(np.uint8, copy=False))
    image.putpalette(PALETTE)
    return image


def draw_mask(picture: Image.Image, mask: np.ndarray) -> Image.Image:
    return Image.blend(picture, mask_image(mask).resize(picture.size, Image.Resampling.NEAREST).convert("RGB"), 0.55)


def shares(mask: np.ndarray, classes: Sequence[str]) -> dict[str, float]:
    """For the classes that are in it."""
    counts = Image.fromarray(mask.reshape(len(mask), -1)).histogram()
    return {name: count / mask.size for name, count in zip(classes, counts, strict=False) if count}
