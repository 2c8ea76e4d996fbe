"""Decodes an image and fits it to the network's input, the same way for training and prediction."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from ..common.errors import InputError
from ..data.manifest import IGNORED
from . import high_depth
from .geometry import Shape, Size, placement
from .orientation import upright_image

FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
DRAFT_MARGIN = 2  # a JPEG file may be decoded at a reduced size that is still this many times the input's


def read_fitted(path: Path | str, shape: Shape, fit: str) -> tuple[np.ndarray, Size]:
    """The (H, W, C) pixels that the network is given, and the upright original's height and width."""
    with reading(path):
        return decode_fitted(contents(path), shape, fit)


def decode_fitted(data: bytes, shape: Shape, fit: str) -> tuple[np.ndarray, Size]:
    """`read_fitted`, from a file's bytes."""
    pixels, shrink = decode(data, shape[0], least_side=DRAFT_MARGIN * max(shape[1:]))
    return fit_pixels(pixels, shape[1:], fit), (pixels.shape[0] * shrink, pixels.shape[1] * shrink)


def load(path: Path | str, channels: int | None) -> np.ndarray:
    """Upright (H, W, C) pixels: uint8 for an 8-bit image, else its raw values as float32. None keeps its channels."""
    with reading(path):
        return decode(contents(path), channels)[0]


def contents(path: Path | str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # pathlib would add a tenth for small images
        return file.readall()


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turns any failure to read or decode into an InputError that names the file."""
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError:  # Pillow's own limit, which is a little higher
        raise InputError(f"{path}: the image {high_depth.too_large()}") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not an image in a format that can be read") from None
    except Exception as error:  # decoders raise all sorts on a damaged file
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def decode(data: bytes, channels: int | None, least_side: int | None = None) -> tuple[np.ndarray, int]:
    """What `load` gives, and by how much its sides were divided to save time. They stay at least `least_side`."""
    if not data:
        raise ValueError("the file is empty")
    if (bands := high_depth.decode(data, keep_alpha=channels in (2, 4))) is not None:
        return to_channels(bands, channels), 1
    image, shrink = open_upright(data, least_side)
    return pixels_of(image, channels), shrink


def pixels_of(image: Image.Image, channels: int | None) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        return to_channels(np.asarray(image), channels)
    if channels in (2, 4):  # asked for by number, alpha is a band like any other
        return np.asarray(image.convert("LA" if channels == 2 else "RGBA"))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return to_channels(np.asarray(image if image.mode == mode else image.convert(mode)), channels)


def open_upright(data: bytes, least_side: int | None = None) -> tuple[Image.Image, int]:
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    high_depth.check_size(image.height, image.width)
    width, height = image.size
    if least_side:  # only a divisor of both sides keeps masks and boxes exactly in place
        shrink = next((n for n in (8, 4, 2) if width % n == height % n == 0 and min(image.size) >= n * least_side), 1)
        image.draft(None, (width // shrink, height // shrink))  # formats other than JPEG ignore it
    shrink, upright = width // image.width, upright_image(image)
    upright.load()  # so that a damaged file fails here
    return upright, shrink


def to_channels(pixels: np.ndarray, channels: int | None) -> np.ndarray:
    """Turns (H, W) or (H, W, bands) values of any type into (H, W, channels) of uint8 or float32."""
    pixels = np.atleast_3d(pixels)
    if pixels.dtype != np.uint8:
        pixels = pixels.astype(np.float32)
        if not (finite := np.isfinite(pixels)).all():  # NaN marks missing data, and would spread through the network
            pixels[~finite] = pixels[finite].min() if finite.any() else 0
    bands = pixels.shape[2]
    if channels in (None, bands):
        return pixels
    if (bands, channels) == (1, 3):
        return pixels.repeat(3, axis=2)
    if (bands, channels) != (3, 1):
        raise ValueError(f"the network takes {channels} channels, but the image has {bands}")
    if pixels.dtype == np.uint8:
        return np.atleast_3d(np.asarray(Image.fromarray(pixels).convert("L")))
    return pixels @ np.array([[0.299], [0.587], [0.114]], np.float32)  # Pillow's weights for "L"


def fit_pixels(pixels: np.ndarray, target: Size, fit: str) -> np.ndarray:
    """Resizes with Pillow's bilinear filter to the image's placement, and pastes that on zeros."""
    if pixels.shape[:2] == target:
        return pixels
    place = placement(pixels.shape[:2], target, fit)
    is_rgb = pixels.dtype == np.uint8 and pixels.shape[2] == 3
    planes = [pixels] if is_rgb else list(pixels.transpose(2, 0, 1))  # Pillow has no mode for other sets of bands
    resized = [
        Image.fromarray(plane).resize((place.width, place.height), Image.Resampling.BILINEAR) for plane in planes
    ]
    return place.paste(np.dstack([np.asarray(plane) for plane in resized]), target, fill=0)


def fit_mask(mask: np.ndarray, target: Size, fit: str) -> np.ndarray:
    """Fits (H, W) uint8 class indices as their image is fitted. Padding is ignored by the loss."""
    place = placement(mask.shape[:2], target, fit)
    resized = Image.fromarray(mask).resize((place.width, place.height), Image.Resampling.NEAREST)
    return place.paste(np.asarray(resized), target, fill=IGNORED)
