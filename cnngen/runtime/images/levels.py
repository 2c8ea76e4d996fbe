"""What the values of an image of over 8 bits mean: which are missing, which way is bright, and on what scale."""

import io
from typing import Any

import numpy as np

from .high_depth import TIFF_SIGNATURES

LOW_SENTINELS = (-999, -9999, -32767, -32768, -99999, -999999)
HIGH_SENTINELS = (9999, 32767, 99999)  # only among floats: the highest integer may be a saturated pixel
HUGE = 1e30  # the ends of float32, and netCDF's fill value, lie beyond it


def as_meant(values: np.ndarray, data: bytes = b"") -> np.ndarray:
    """Raw values with NaN where there is no data, and with bright as high. `data` is their file, for its tags."""
    if values.dtype == np.uint8:
        return values
    no_data, white = None, None
    if data.startswith(TIFF_SIGNATURES):
        no_data, white = tiff_levels(data)
    with np.errstate(over="ignore"):  # the ends of float64 become infinite
        pixels, tagged = np.atleast_3d(values.astype(np.float32)), np.float32(no_data)
    pixels[(pixels == tagged) | (np.abs(pixels) > HUGE)] = np.nan
    for band in pixels.transpose(2, 0, 1):
        for sentinel in LOW_SENTINELS + (HIGH_SENTINELS if values.dtype.kind == "f" else ()):
            # A measurement would have others near it, as -999 has in a CT scan.
            if (found := band == sentinel).any() and not (band[~found] / sentinel > 0.5).any():
                band[found] = np.nan
    return pixels if white is None else white - pixels


def tiff_levels(data: bytes) -> tuple[float | None, int | None]:
    """The value that a TIFF file's GDAL_NODATA tag names, and its highest value if it stores white as 0."""
    import tifffile

    with io.BytesIO(data) as stream, tifffile.TiffFile(stream) as file:
        page = file.pages.first
        no_data, photometric = (page.tags.valueof(name) for name in ("GDAL_NODATA", "PhotometricInterpretation"))
        highest = {1: 2**page.bitspersample - 1, 2: -1}.get(page.sampleformat, 1)  # unsigned, signed, or float
    return float(no_data.replace(",", ".")) if no_data else None, highest if photometric == 0 else None


def to_bytes_scale(raw: np.ndarray, limits: Any) -> np.ndarray:
    """Brings (..., C) raw values to the scale of 0 to 255, given the values that stand for the two ends."""
    low, high = np.array(limits or (0, 65535), np.float32)
    scaled = (raw - low) * (255 / np.where(high > low, high - low, 1))
    return scaled if is_single_range(limits) else np.nan_to_num(scaled.clip(0, 255), copy=False)


def is_single_range(limits: Any) -> bool:
    """Checkpoints of version 0.1 have one range for all bands. Their images are read as stored, and not clipped."""
    return np.ndim(limits) == 1


def as_stored(values: np.ndarray) -> np.ndarray:
    """Version 0.1's reading: no tag counts, and NaN becomes the image's least value."""
    if values.dtype == np.uint8:
        return values
    finite = np.isfinite(values := values.astype(np.float32))
    return np.where(finite, values, values[finite].min() if finite.any() else 0)
