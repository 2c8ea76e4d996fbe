"""Decodes every image of a data set, and takes its digest on the way."""

import hashlib
import re
from collections.abc import Callable, Generator
from functools import partial
from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..common import workers
from ..common.errors import InputError
from ..images.decoding import fit_mask, fit_pixels, read_as_stored, read_fitted, to_channels
from ..images.geometry import Shape, Size
from ..images.levels import as_meant, as_stored
from .manifest import Manifest, Sample
from .sameness import full_signature

OVER_8_BITS = re.compile(r";(16|32|64)[BLNSF]|'[IF][;']")  # in Pillow's raw modes


class Decoded(NamedTuple):
    """One image, fitted to the network's input."""

    pixels: np.ndarray  # (H, W, C)
    size: Size  # of the upright original
    digest: str  # equal for identical files
    signature: str  # its first 16 digits are equal for the same pixels
    # only: segmentation
    mask: np.ndarray | None = None
    # only: segmentation
    mask_digest: str = ""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def described(pixels: np.ndarray, size: Size, data: bytes, name: str) -> Decoded:
    signature = digest(pixels.tobytes())[:16]
    signature = full_signature(signature, pixels, name)
    return Decoded(pixels, size, digest(data), signature)


def decode_all(manifest: Manifest, samples: list[Sample], shape: Shape, fit: str) -> Generator:
    """For each sample, its image or else what is wrong with it."""
    decode = partial(decode_one, shape, fit)
    # only: arrays
    if manifest.read_pixels:  # the images are in memory already, and each worker would load them all again
        read = as_stored if manifest.as_stored else as_meant
        return (from_array(read(manifest.read_pixels(sample)), shape, fit, sample) for sample in samples)
    # only: segmentation
    if manifest.read_mask:
        decode = partial(with_mask, manifest.read_mask, shape, fit)
    # only: high_depth
    if manifest.as_stored:
        decode = partial(with_stored_values, decode, shape, fit)
    # only: tile
    if fit == "tile":  # whole images are large, so few are held at a time
        return workers.each(decode, samples, "Decoding", group=workers.WORKERS, ahead=False)
    return workers.each(decode, samples, "Decoding", group=2**22 // (shape[1] * shape[2]) + 4 * workers.WORKERS)


def decode_one(shape: Shape, fit: str, sample: Sample) -> Decoded | str:
    try:
        pixels, size, data = read_fitted(sample.path, shape, fit)
    except InputError as error:
        return str(error)
    # only: not high_depth
    # Cut down to 8 bits, faint images would lose their signal. Only the raw mode of the tiles shows the depth.
    if pixels.dtype == np.uint8 and data[:2] != b"\xff\xd8" and OVER_8_BITS.search(str(Image.open(BytesIO(data)).tile)):
        return f"{sample.path}: it has more than 8 bits a value. Set `high_depth = true` under [data] in the spec"
    return described(pixels, size, data, sample.name)


def with_stored_values(decode: Callable, shape: Shape, fit: str, sample: Sample) -> Decoded | str:
    if isinstance(image := decode(sample), str) or image.pixels.dtype == np.uint8:
        return image
    return image._replace(pixels=read_as_stored(sample.path, shape, fit))


def from_array(values: np.ndarray, shape: Shape, fit: str, sample: Sample) -> Decoded | str:
    try:
        pixels = to_channels(values, shape[0])
    except ValueError as error:
        return f"{sample.path}: {error}"
    return described(fit_pixels(pixels, shape[1:], fit), (len(pixels), pixels.shape[1]), pixels.tobytes(), sample.name)


def with_mask(read_mask: Callable[[Sample], np.ndarray], shape: Shape, fit: str, sample: Sample) -> Decoded | str:
    if isinstance(image := decode_one(shape, fit, sample), str):
        return image
    try:
        mask = read_mask(sample)
    except InputError as error:
        return str(error)
    if mask.shape != image.size:
        return "{}: the mask is {}x{}, but its image is {}x{}".format(sample.mask, *mask.shape, *image.size)
    return image._replace(mask=fit_mask(mask, shape[1:], fit), mask_digest=digest(mask.tobytes()))
