"""Decodes a mask, whether it holds indices, a palette or colours."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...common.errors import InputError, first_few
from ...images import IGNORED, high_depth
from ...images.decoding import open_upright, reading
from ..manifest import Sample

Value = int | str  # an index, or a colour as "#rrggbb"
MAX_INKS = 65_536
SMOOTHED = ", or set `threshold` if smoothing or JPEG has blurred the masks"


class Ink(NamedTuple):
    """One kind of pixel. A grey or palette one can be named by its index or by its colour."""

    value: int | None
    colour: str | None
    level: float  # how bright it is: its brightest channel, from 0 to 255 unless the mask has more bits
    in_palette: bool = False


@dataclass(frozen=True)
class MaskReader:
    """Gives a sample's mask as (H, W) class indices."""

    classes: dict[Value, int]  # IGNORED for the values that are not scored
    # only: threshold or labels
    threshold: float | None = None  # makes two classes by brightness; `classes` then holds only ignored values
    # only: labels
    numbering: str = ""  # whatever decides the layers' classes, since the cache's key must change with it

    def __call__(self, sample: Sample) -> np.ndarray:
        # only: labels
        if sample.layers:
            return self.overlay(sample.layers)
        return self.read(str(sample.mask))

    def read(self, path: str) -> np.ndarray:
        inks, runs, lengths, shape = decode_mask(path)
        numbers = [self.number(ink) for ink in inks]
        if unknown := [ink for ink, number in zip(inks, numbers, strict=True) if number is None]:
            values = first_few((ink.colour if ink.value is None else ink.value for ink in unknown), 8)
            raise InputError(f"{path}: no class has the value {values}. Add it to `classes` or `ignore`{SMOOTHED}")
        return np.array(numbers, np.uint8)[runs].repeat(lengths).reshape(shape)

    def number(self, ink: Ink) -> int | None:
        # only: threshold or labels
        if self.threshold is not None:
            is_ignored = ink.colour in self.classes or ink.value in self.classes
            return IGNORED if is_ignored else int(ink.level >= self.threshold)
        white = (255, 0xFFFF) if ink.colour == "#ffffff" else ()  # whatever the depth
        return next((self.classes[key] for key in (ink.colour, ink.value, *white) if key in self.classes), None)

    # only: labels
    def overlay(self, layers: Sequence[tuple[str, int]]) -> np.ndarray:
        """Lays an image's masks over one another. Where a later one has the first class, it lets the earlier show."""
        masks = [self.read(path) for path, _ in layers]
        if len({mask.shape for mask in masks}) > 1:
            raise InputError(f"the masks {first_few(path for path, _ in layers)} differ in size")
        result = np.zeros_like(masks[0])
        for mask, (_, label) in zip(masks, layers, strict=True):
            result = np.where(mask == 0, result, mask if label < 0 else np.where(mask == IGNORED, mask, label))
        return result.astype(np.uint8)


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
        image = _without_alpha(_open(Path(path).read_bytes()))
        if image.mode == "RGB":
            pixels = np.asarray(image).astype(np.int32)
            codes = pixels[..., 0] << 16 | pixels[..., 1] << 8 | pixels[..., 2]
        else:
            codes = np.asarray(image)
        flat = codes.ravel()
        starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
        distinct, runs = np.unique(flat[starts], return_inverse=True)
        if len(distinct) > MAX_INKS or not np.isfinite(distinct).all():
            raise ValueError("this is not a mask: it has NaN, or as many values as a photograph")
    palette = bytes(image.getpalette() or ()).ljust(3 * 256, b"\0")
    inks = [_ink(code, image.mode, palette) for code in distinct.tolist()]
    if (
        image.mode == "P" and len(inks) > 1 and sum(ink.level == 0 for ink in inks) != 1
    ):  # the colours are only for show
        inks = [ink._replace(level=ink.value or 0) for ink in inks]
    return inks, runs, np.diff(starts, append=flat.size), codes.shape


def _open(data: bytes) -> Image.Image:
    """Pillow cannot open every TIFF of indices: not those of 64 bits, which are what NumPy writes unless told."""
    bands = high_depth.decode_deep(data, keep_alpha=True)
    if bands is not None and (bands == bands[..., :1]).all():
        return Image.fromarray(bands[..., 0].astype(np.float32))
    return open_upright(data)[0]


def _without_alpha(image: Image.Image) -> Image.Image:
    """A grey, palette or RGB image. What is transparent is black, unless the alpha band alone holds the mask."""
    if image.mode in ("1", "L", "P", "F") or image.mode.startswith("I"):
        return image
    if image.mode == "PA" or not image.has_transparency_data:
        return image.convert("P" if image.mode == "PA" else "RGB")
    pixels = np.asarray(image.convert("RGBA"))
    colours, alpha = pixels[..., :3], pixels[..., 3]
    visible = colours[alpha > 0]
    if alpha.min() < 255 and (not visible.any() or visible.min() == 255):
        return Image.fromarray(alpha)
    return Image.fromarray(colours * (alpha[..., None] > 0))


def _ink(code: float, mode: str, palette: bytes) -> Ink:
    if mode in ("RGB", "P"):
        rgb = int(code).to_bytes(3) if mode == "RGB" else palette[3 * int(code) :][:3]
        value = int(code) if mode == "P" else rgb[0] if min(rgb) == max(rgb) else None
        return Ink(value, f"#{rgb.hex()}", max(rgb), mode == "P")
    level = 255 if (mode, code) == ("1", 1) or code == 0xFFFF else code  # white, as 8 bits have it
    colour = f"#{int(level) * 0x010101:06x}" if 0 <= level <= 255 and not level % 1 else None
    return Ink(None if code % 1 else int(code), colour, level if mode == "1" else code)
