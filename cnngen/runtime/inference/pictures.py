"""The pictures that prediction draws on, and the folder that it writes them to."""

import os
import re
from colorsys import hsv_to_rgb
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import numpy as np
from PIL import Image

from ..engine.preprocessing import Preprocessing
from ..images.decoding import Content, load

GOLDEN = 0.618034  # steps of this around the hue circle keep any number of colours apart


def colour(label: int) -> tuple[int, int, int]:
    red, green, blue = hsv_to_rgb((0.58 + label * GOLDEN) % 1, (0.8, 0.55)[label // 5 % 2], (255, 205)[label // 10 % 2])
    return int(red), int(green), int(blue)


def viewable(levels: np.ndarray) -> Image.Image:
    """(H, W, C) on the scale of bytes, as RGB: the first three bands, or the first in grey."""
    bands = levels[..., :3] if levels.shape[2] >= 3 else levels[..., 0]
    return Image.fromarray(bands.clip(0, 255).astype(np.uint8)).convert("RGB")


def original(file: str, content: Content, preprocessing: Preprocessing) -> Image.Image:
    """The upright image at its own size."""
    pixels = load(file, preprocessing.input[0], content)
    # only: high_depth
    pixels = pixels if pixels.dtype == np.uint8 else np.nan_to_num(preprocessing.to_bytes_scale(pixels))
    return viewable(pixels)


class OutputFolder:
    """Replaces no file. It mirrors the folders in which images differ, so `a/1.jpg` and `b/1.jpg` keep their names."""

    def __init__(self, folder: str | Path, items: object) -> None:
        files = items if isinstance(items, list) else []  # an iterator cannot be read ahead, so nothing is mirrored
        self.parents = {Path(os.path.abspath(file)).parts[:-1] for file in files if isinstance(file, str)}
        shared = takewhile(lambda names: len(set(names)) == 1, zip(*self.parents, strict=False))
        self.folder, self.shared = Path(folder), max(len(list(shared)), 1)  # a drive's letter is never kept

    def save(self, picture: Image.Image, source: str, kind: str) -> str:
        """Writes `name.kind.png`, or `name.kind-2.png` if that is taken, and returns its path."""
        parent = Path(os.path.abspath(source)).parts[:-1]
        folder = self.folder.joinpath(*parent[self.shared :]) if parent in self.parents else self.folder
        folder.mkdir(parents=True, exist_ok=True)
        stem = os.fsencode(Path(source).stem)[:160].decode(errors="ignore")  # file systems limit a name's length
        name, attempt = stem + "." + re.sub(r"[^\w-]+", "_", kind)[:28], 1
        # when: volume
        if isinstance(picture, bytes):
            name = re.sub(r"(?i)\.nii(?=\.[^.]*$)", "", name)
            while True:
                path = folder / (f"{name}-{attempt}.nii.gz" if attempt > 1 else f"{name}.nii.gz")
                with suppress(FileExistsError), path.open("xb") as file:
                    file.write(picture)
                    return str(path)
                attempt += 1
        while True:
            path = folder / (f"{name}-{attempt}.png" if attempt > 1 else f"{name}.png")
            with suppress(FileExistsError), path.open("xb") as file:
                picture.save(file, "PNG", compress_level=1)  # several times faster than the default
                return str(path)
            attempt += 1
