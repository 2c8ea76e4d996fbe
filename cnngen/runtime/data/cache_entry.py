"""The files that hold one data set's decoded images and masks."""

import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..common.errors import InputError
from ..images.geometry import Shape, Size
from .decoding import Decoded
from .manifest import Manifest

ELSEWHERE = "Name another folder with --cache or CNNGEN_CACHE"


@dataclass(frozen=True)
class Cached:
    """A row for each readable sample, in order."""

    images: np.ndarray  # (N, H, W, C)
    masks: np.ndarray | None  # (N, H, W)
    deep: list[bool]
    sizes: list[list[int]]
    digests: list[str]
    mask_digests: list[str]
    faults: dict[int, str]  # what is wrong with the others, by their place in `Manifest.samples`

    def row(self, index: int) -> Decoded:
        pixels, (height, width) = self.images[index], self.sizes[index]
        mask = None if self.masks is None else self.masks[index]
        pixels = pixels if self.deep[index] else pixels.astype(np.uint8)
        return Decoded(pixels, (height, width), self.digests[index], mask, self.mask_digests[index])


def open_entry(entry: Path, shape: Shape) -> Cached:
    index = json.loads((entry / "index.json").read_text(encoding="utf-8"))
    rows = index["rows"]
    if not rows:
        return Cached(np.empty(0), None, [], [], [], [], dict(index["faults"]))
    deep, sizes, digests, mask_digests = map(list, zip(*rows, strict=True))
    channels, height, width = shape
    dtype = np.float32 if any(deep) else np.uint8
    images = np.memmap(entry / "images", dtype, "r", shape=(len(rows), height, width, channels))
    masks = np.memmap(entry / "masks", np.uint8, "r", shape=(len(rows), height, width)) if mask_digests[0] else None
    os.utime(entry)  # marks it as used
    return Cached(images, masks, deep, sizes, digests, mask_digests, dict(index["faults"]))


def write_entry(folder: Path, samples: Iterator[Decoded | str], manifest: Manifest, shape: Shape) -> None:
    pixel_count = len(manifest.samples) * shape[1] * shape[2]
    _check_space(folder, pixel_count * (shape[0] + bool(manifest.read_mask)))
    rows: list[tuple[bool, Size, str, str]] = []
    faults = []
    any_deep = False
    with open(folder / "images", "w+b") as images, open(folder / "masks", "wb") as masks:
        for place, decoded in enumerate(samples):
            if isinstance(decoded, str):
                faults.append((place, decoded))
                continue
            is_deep = decoded.pixels.dtype != np.uint8
            if is_deep and not any_deep:
                any_deep = True
                _check_space(folder, pixel_count * shape[0] * 4 - images.tell())
                _widen(images, len(rows), decoded.pixels.size)
            images.write(decoded.pixels.astype(np.float32 if any_deep else np.uint8, copy=False).tobytes())
            if decoded.mask is not None:
                masks.write(decoded.mask.tobytes())
            rows.append((is_deep, decoded.size, decoded.digest, decoded.mask_digest))
    (folder / "index.json").write_text(json.dumps({"rows": rows, "faults": faults}), encoding="utf-8")


def _widen(file: BinaryIO, row_count: int, row_size: int) -> None:
    """Rewrites rows of uint8 as float32 in place, last first, so that none is overwritten before it is read."""
    for row in reversed(range(row_count)):
        file.seek(row * row_size)
        values = np.frombuffer(file.read(row_size), np.uint8)
        file.seek(row * row_size * 4)
        file.write(values.astype(np.float32).tobytes())
    file.seek(0, os.SEEK_END)


def _check_space(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        sizes = f"need {needed / 1e6:,.0f} MB, and {folder.parent} has {free / 1e6:,.0f} MB free"
        raise InputError(f"the decoded images {sizes}. {ELSEWHERE}, or make the input smaller")
