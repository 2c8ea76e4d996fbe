"""Which way up a photo is meant to be seen, and where it lands when it is fitted to the network's input."""

from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image

TURNS = ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90")
SWAPS_SIDES, THEN_MIRRORS, THEN_FLIPS = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)
Size = tuple[int, int]  # height, width
Shape = tuple[int, int, int]  # channels, height, width
MAX_PIXELS = 150_000_000


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation in the header of an image that is not yet loaded."""
    if image.format == "TIFF":  # which Pillow turns by itself
        return 1
    try:
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))  # a PNG's own method would decode it
    except Exception:  # damaged metadata raises all sorts, and viewers show such a photo as it is stored
        return 1


def upright_image(image: Image.Image) -> Image.Image:
    """Unlike ImageOps.exif_transpose, this does not write the metadata again, which fails on some cameras' tags."""
    orientation = orientation_of(image)
    return image.transpose(Image.Transpose[TURNS[orientation - 2]]) if 2 <= orientation <= 8 else image


def upright_pixels(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in SWAPS_SIDES:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in THEN_FLIPS else 1, :: -1 if orientation in THEN_MIRRORS else 1]


@dataclass(frozen=True)
class Placement:
    """The rectangle of input pixels that the whole original image covers. A crop reaches beyond the input."""

    top: int
    left: int
    height: int
    width: int
    original: Size

    # only: detection
    def to_input(self, boxes: np.ndarray) -> np.ndarray:
        """Moves (..., 4) corners, as left, top, right, bottom, from the original's pixels to the input's."""
        return np.asarray(boxes) * self._scale + self._offset

    # only: detection
    def to_original(self, boxes: np.ndarray) -> np.ndarray:
        """The inverse of `to_input`. Neither clips."""
        return (np.asarray(boxes) - self._offset) / self._scale

    # only: detection
    @property
    def _scale(self) -> np.ndarray:
        return np.array([self.width / self.original[1], self.height / self.original[0]] * 2)

    # only: detection
    @property
    def _offset(self) -> np.ndarray:
        return np.array([self.left, self.top] * 2)


def placement(size: Size, target: Size, fit: str) -> Placement:
    """Centres an image of `size` on `target`: "crop" covers it, "pad" fits inside it, "stretch" matches it."""
    original = int(size[0]), int(size[1])
    # only: tile
    if fit == "tile":  # the image stays as it is
        return Placement(0, 0, *original, original)
    height, width = target
    if fit != "stretch":
        scale = {"crop": max, "pad": min}[fit](height / original[0], width / original[1])
        height, width = (max(1, round(side * scale)) for side in original)
    return Placement((target[0] - height) // 2, (target[1] - width) // 2, height, width, original)


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise ValueError(f"{height}x{width} is over the limit of {MAX_PIXELS:,} pixels. Reduce or tile the image")
