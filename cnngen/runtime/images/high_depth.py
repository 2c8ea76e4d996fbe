"""Decodes the files that Pillow would refuse or cut down to 8 bits: many-band and deep TIFF, 16-bit colour PNG."""

import io

import numpy as np
from PIL import Image

from .geometry import check_size, orientation_of, upright_pixels

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def decode_deep(data: bytes, keep_alpha: bool) -> np.ndarray | None:
    """Upright (H, W, bands) raw values, or None for a file that Pillow reads in full."""
    if data.startswith(TIFF_SIGNATURES):
        return _decode_tiff(data, keep_alpha)
    if data.startswith(b"\x89PNG") and data[24:26] in (b"\x10\x02", b"\x10\x04", b"\x10\x06"):  # 16-bit RGB, LA, RGBA
        return _decode_png(data, keep_alpha)
    return None


def _decode_tiff(data: bytes, keep_alpha: bool) -> np.ndarray | None:
    import tifffile  # slow to import, and most data sets have no TIFF

    with io.BytesIO(data) as stream, tifffile.TiffFile(stream) as file:  # its cycles would hold an open stream's bytes
        if not file.series:
            raise ValueError("the TIFF file is truncated")
        series = file.series[0]
        page = series.keyframe
        check_size(page.imagelength, page.imagewidth)
        has_alpha = page.extrasamples in ((1,), (2,)) and page.samplesperpixel in (2, 4)
        is_picture = page.bitspersample <= 8 and page.sampleformat == 1 and (has_alpha or not page.extrasamples)
        if keep_alpha and page.extrasamples == (1,) and page.compression in tifffile.TIFF.DECOMPRESSORS:
            is_picture = False  # Pillow would divide the other bands by this one
        is_plane = series.ndim == 2
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE or (is_picture and (is_plane or "S" in series.axes)):
            return None
        if page.compression not in tifffile.TIFF.DECOMPRESSORS or page.predictor not in tifffile.TIFF.UNPREDICTORS:
            if is_plane:  # Pillow has these codecs, for one band
                return None
            raise ValueError("this TIFF file's compression needs another library. Run `pip install imagecodecs`")
        pixels, axes = series.asarray(), series.axes
        orientation = page.tags.valueof("Orientation", 1)
    if pixels.ndim > 3:
        raise ValueError(f"a TIFF file with the axes {axes} holds more than one image")
    if pixels.ndim == 3:
        named = [axes.index(axis) for axis in "SC" if axis in axes]
        pixels = np.moveaxis(pixels, named[0] if named else int(np.argmin(pixels.shape)), 2)
    pixels = upright_pixels(np.atleast_3d(pixels), orientation)
    return _on_white(pixels) if has_alpha and not keep_alpha else pixels


def _decode_png(data: bytes, keep_alpha: bool) -> np.ndarray:
    image = Image.open(io.BytesIO(data))
    check_size(image.height, image.width)

    def unpack(raw_mode: str) -> np.ndarray:
        again = Image.open(io.BytesIO(data))
        again.tile = [tile._replace(args=raw_mode) for tile in again.tile]
        return np.asarray(again).astype(np.uint16)

    # Pillow keeps each value's high byte. Told that the byte order is the other one, it keeps the low byte.
    if image.tile[0].args == "LA;16B":
        interleaved = unpack("RGBA")
        high, low = interleaved[..., ::2], interleaved[..., 1::2]
    else:
        high, low = unpack(f"{image.mode};16B"), unpack(f"{image.mode};16L")
    pixels = upright_pixels(high << 8 | low, orientation_of(image))
    return _on_white(pixels) if image.mode == "RGBA" and not keep_alpha else pixels


def _on_white(pixels: np.ndarray) -> np.ndarray:
    white = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1
    opacity = pixels[..., -1:].astype(np.float32) / white
    return pixels[..., :-1] * opacity + white * (1 - opacity)
