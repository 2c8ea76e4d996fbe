"""Decodes a mask, whether it holds indices, a palette or colours."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...common.errors import InputError
from ...common.messages import first_few
from ...images import high_depth
from ...images.decoding import open_upright, reading
from ..manifest import IGNORED, Sample

Value = int | str  # an index, or a colour as "#rrggbb"


class Ink(NamedTuple):
    """One kind of pixel. A grey or palette one can be named by its index or by its colour."""

    value: int | None
    colour: str | None


@dataclass(frozen=True)
class MaskReader:
    """Gives a sample's mask as (H, W) class indices."""

    classes: dict[Value, int]  # IGNORED for the values that are not scored

    def __call__(self, sample: Sample) -> np.ndarray:
        inks, runs, lengths, shape = decode_mask(str(sample.mask))
        numbers = [self.number(ink) for ink in inks]
        if unknown := [ink for ink, number in zip(inks, numbers, strict=True) if number is None]:
            values = first_few((ink.colour if ink.value is None else ink.value for ink in unknown), 8)
            raise InputError(f"{sample.mask}: no class has the value {values}. Add it to `classes` or `ignore`")
        return np.array(numbers, np.uint8)[runs].repeat(lengths).reshape(shape)

    def number(self, ink: Ink) -> int | None:
        return next((self.classes[key] for key in (ink.colour, ink.value) if key in self.classes), None)


def count_inks(path: str) -> Counter[Ink]:
    """How many pixels of each kind a mask has. An unreadable one has none, and is reported with its image."""
    try:
        inks, runs, lengths, _ = decode_mask(path)
    except InputError:
        return Counter()
    return Counter(dict(zip(inks, np.bincount(runs, lengths).astype(int).tolist(), strict=True)))


def as_value(text: Value) -> Value:
    """A value as the masks' reader spells it: 3 for "3", "#ff0000" for "#FF0000"."""
    return int(text) if str(text).removeprefix("-").isdecimal() else str(text).lower()


def decode_mask(path: str) -> tuple[list[Ink], np.ndarray, np.ndarray, tuple[int, ...]]:
    """The mask's inks, and the ink and length of each run of pixels: there are far fewer runs to sort than pixels."""
    with reading(path):
        image = _open(Path(path).read_bytes())
        is_colour = image.getbands()[0] not in ("1", "L", "P", "I", "F") or image.mode == "LAB"
        if is_colour:
            pixels = np.asarray(image.convert("RGB")).astype(np.int32)
            codes = pixels[..., 0] << 16 | pixels[..., 1] << 8 | pixels[..., 2]
        else:
            codes = np.atleast_3d(np.asarray(image))[..., 0]
        flat = codes.ravel()
        starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
        distinct, runs = np.unique(flat[starts], return_inverse=True)
        if len(distinct) > IGNORED + 1 or (distinct % 1).any():
            raise ValueError("a mask needs one exact whole value for each class. Save it as PNG, without smoothing")
    palette = bytes(image.getpalette() or ()) if image.mode in ("P", "PA") else None
    inks = [_ink(int(code), is_colour, palette) for code in distinct]
    return inks, runs, np.diff(starts, append=flat.size), codes.shape


def _open(data: bytes) -> Image.Image:
    """Pillow cannot open every TIFF of indices: not those of 64 bits, which are what NumPy writes unless told."""
    bands = high_depth.decode(data, keep_alpha=True)
    if bands is not None and bands.shape[2] == 1:
        return Image.fromarray(bands[..., 0].astype(np.float32))
    return open_upright(data)[0]


def _ink(code: int, is_colour: bool, palette: bytes | None) -> Ink:
    if is_colour:
        return Ink(code & 0xFF if code % 0x010101 == 0 else None, f"#{code:06x}")
    if palette is not None:
        return Ink(code, "#" + palette[3 * code : 3 * code + 3].hex().ljust(6, "0"))
    return Ink(code, f"#{code * 0x010101:06x}" if 0 <= code <= 0xFF else None)
