"""Which way up a photo is meant to be seen."""

import numpy as np
from PIL import ExifTags, Image

TURNS = ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90")
SWAPS_SIDES, THEN_MIRRORS, THEN_FLIPS = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)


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
