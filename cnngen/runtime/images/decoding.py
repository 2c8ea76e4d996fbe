"""Decodes an image and fits it to the network's input, the same way for training and prediction."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from ..common.errors import InputError
from . import IGNORED
from .geometry import Shape, Size, check_size, placement, upright_image
from .high_depth import decode_deep
from .levels import as_meant, as_stored

FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
DRAFT_MARGIN = 2  # a JPEG file may be decoded at a reduced size that is still this many times the input's
Content = bytes | Image.Image | None  # of an image in memory, whose path is then only a name for errors


def read_fitted(path: Path | str, shape: Shape, fit: str, content: Content = None) -> tuple[np.ndarray, Size, Any]:
    """The (H, W, C) pixels that the network is given, the upright original's height and width, and the file."""
    # only: tile
    shape = (shape[0], 0, 0) if fit == "tile" else shape  # no JPEG file is reduced
    with reading(path):
        data = Path(path).read_bytes() if content is None else content
        pixels, shrink = decode_image(data, shape[0], min_side=DRAFT_MARGIN * max(shape[1:]))
    return fit_pixels(pixels, shape[1:], fit), (pixels.shape[0] * shrink, pixels.shape[1] * shrink), data


def read_as_stored(path: Path | str, shape: Shape, fit: str, content: Any = None) -> np.ndarray:
    """The fitted pixels of an image of over 8 bits, as checkpoints of version 0.1 know them."""
    with reading(path):
        values = decode_deep(data := content or Path(path).read_bytes(), keep_alpha=shape[0] in (2, 4))
        values = np.asarray(open_upright(data)[0]) if values is None else values
        return fit_pixels(to_channels(as_stored(values), shape[0]), shape[1:], fit)


def load(path: Path | str, channels: int | None, content: Content = None) -> np.ndarray:
    """Upright (H, W, C) pixels: uint8 for an 8-bit image, else its raw values as float32. None keeps its channels."""
    with reading(path):
        return decode_image(Path(path).read_bytes() if content is None else content, channels)[0]


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turns any failure to read or decode into an InputError that names the file."""
    try:
        yield
    except UnidentifiedImageError:
        hint = ". Over 8 bits a value need `high_depth = true` in the spec" * (".tif" in str(path).lower())
        raise InputError(f"{path}: not an image in a format that can be read{hint}") from None
    except Exception as error:  # decoders raise all sorts on a damaged file
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def decode_image(data: Any, channels: int | None, min_side: int | None = None) -> tuple[np.ndarray, int]:
    """Upright (H, W, C) pixels, and by how much a JPEG file's sides were divided to save time."""
    if not data:
        raise ValueError("the file is empty")
    # only: high_depth
    if isinstance(data, bytes) and (bands := decode_deep(data, keep_alpha=channels in (2, 4))) is not None:
        return to_channels(as_meant(bands, data), channels), 1
    image, shrink = open_upright(data, min_side)
    # only: high_depth
    if image.mode.startswith(("I", "F")):
        return to_channels(as_meant(np.asarray(image), data), channels), shrink
    # only: not high_depth
    if image.mode.startswith(("I", "F")):  # Pillow would clip 16-bit grey, though it scales 16-bit colour
        image = Image.fromarray(np.asarray(image, np.float32) / 257 + 0.5).convert("L")
    # only: alpha_band
    if channels in (2, 4):  # asked for by number, alpha is a band like any other
        return np.asarray(image.convert("LA" if channels == 2 else "RGBA")), shrink
    # only: high_depth
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    # only: high_depth
    if channels != 3:
        return to_channels(np.asarray(image if image.mode == mode else image.convert(mode)), channels), shrink
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB")), shrink


def open_upright(data: bytes | Image.Image, min_side: int | None = None) -> tuple[Image.Image, int]:
    image = Image.open(io.BytesIO(data), formats=FORMATS) if isinstance(data, bytes) else data
    width, height = image.size
    check_size(height, width)
    if min_side and image is not data:  # only a divisor of both sides keeps every pixel exactly in place
        shrink = next((n for n in (8, 4, 2) if width % n == height % n == 0 and min(image.size) >= n * min_side), 1)
        image.draft(None, (width // shrink, height // shrink))  # formats other than JPEG ignore it
    shrink, upright = width // image.width, upright_image(image)
    upright.load()  # so that a damaged file fails here
    return upright, shrink


def to_channels(pixels: np.ndarray, channels: int | None) -> np.ndarray:
    """Turns (H, W) or (H, W, bands) values into (H, W, channels)."""
    pixels = np.atleast_3d(pixels)
    bands = pixels.shape[2]
    # only: grey
    if (bands, channels) == (3, 1):
        if pixels.dtype == np.uint8:
            return np.atleast_3d(np.asarray(Image.fromarray(pixels).convert("L")))
        return pixels @ np.array([[0.299], [0.587], [0.114]], np.float32)  # Pillow's weights for "L"
    if channels not in (None, bands) and (bands, channels) != (1, 3):
        raise ValueError(f"the network takes {channels} channels, but the image has {bands}")
    return pixels if channels in (None, bands) else pixels.repeat(3, axis=2)


def fit_pixels(pixels: np.ndarray, target: Size, fit: str) -> np.ndarray:
    """Resizes with Pillow's bilinear filter to the image's placement. What it does not cover is 0."""
    # only: tile
    if fit == "tile":
        return pixels
    if pixels.shape[:2] == target:
        return pixels
    place = placement(pixels.shape[:2], target, fit)
    size, view = (place.width, place.height), (-place.left, -place.top, target[1] - place.left, target[0] - place.top)
    # only: high_depth
    if pixels.dtype != np.uint8 or pixels.shape[2] != 3:  # Pillow has no mode for these, so each band goes alone
        return np.dstack([fit_band(band, size, view) for band in pixels.transpose(2, 0, 1)])
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR).crop(view))


def fit_band(band: np.ndarray, size: tuple[int, int], view: tuple[int, int, int, int]) -> np.ndarray:
    """NaN does not spread: a pixel is the weighted mean of those that have data, if any do."""
    if band.dtype != np.uint8 and (missing := np.isnan(band)).any():
        weights = 1 - fit_band(missing.astype(np.float32), size, view)
        return fit_band(np.nan_to_num(band), size, view) / np.where(weights > 0.01, weights, np.nan)
    return np.asarray(Image.fromarray(band).resize(size, Image.Resampling.BILINEAR).crop(view))


def fit_mask(mask: np.ndarray, target: Size, fit: str) -> np.ndarray:
    """Fits (H, W) uint8 class indices as their image is fitted. Padding is ignored by the loss."""
    # only: tile
    if fit == "tile":
        return mask
    place, canvas = placement(mask.shape[:2], target, fit), Image.new("L", target[::-1], IGNORED)
    resized = Image.fromarray(mask).resize((place.width, place.height), Image.Resampling.NEAREST)
    canvas.paste(resized, (place.left, place.top))
    return np.asarray(canvas)
