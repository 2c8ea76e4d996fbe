"""Decodes every image and mask of a data set, and takes their digests on the way."""

import hashlib
from collections.abc import Callable, Generator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..common import workers
from ..common.errors import InputError
from ..images import decoding as images
from ..images.geometry import Shape, Size
from .manifest import Manifest, Sample

Hook = Callable[[Sample], np.ndarray] | None


class Decoded(NamedTuple):
    pixels: np.ndarray  # (H, W, C), as `images.read_fitted` gives them
    size: Size  # of the upright original
    digest: str  # equal for identical images
    mask: np.ndarray | None = None
    mask_digest: str = ""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def decode_all(manifest: Manifest, shape: Shape, fit: str) -> Generator[Decoded | str, None, None]:
    """For each of `dataset.samples`, its fitted pixels or else what is wrong with it."""
    decode = partial(_decode, shape, fit, manifest.read_pixels, manifest.read_mask)
    # A hook's images are in memory already, and each worker would load them all again.
    return workers.each(decode, manifest.samples, "Decoding", pool=manifest.read_pixels is None)


def _decode(shape: Shape, fit: str, read_pixels: Hook, read_mask: Hook, sample: Sample) -> Decoded | str:
    try:
        with images.reading(sample.path):
            if read_pixels:
                pixels = images.to_channels(read_pixels(sample), shape[0])
                data, (height, width) = pixels.tobytes(), pixels.shape[:2]
                pixels = images.fit_pixels(pixels, shape[1:], fit)
            else:
                data = images.contents(sample.path)
                pixels, (height, width) = images.decode_fitted(data, shape, fit)
            decoded = Decoded(pixels, (height, width), digest(data))
        if read_mask is None:
            return decoded
        mask = read_mask(sample)
    except InputError as error:
        return str(error)
    if mask.shape != decoded.size:
        return f"{sample.mask}: the mask is {mask.shape[0]}x{mask.shape[1]}, but its image is {height}x{width}"
    return decoded._replace(mask=images.fit_mask(mask, shape[1:], fit), mask_digest=digest(mask.tobytes()))
