"""Makes the files that the data tests read."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from PIL import Image

from cnngen.runtime.common.errors import InputError
from cnngen.runtime.data.manifest import Manifest


def save(path: Path, pixels: np.ndarray | Image.Image, **options: Any) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels).save(path, **options)
    return path


def noise(seed: str, *shape: int) -> np.ndarray:
    return np.random.default_rng(zlib.crc32(seed.encode())).integers(0, 256, shape, np.uint8)


def photo(seed: object, side: int = 96) -> Image.Image:
    """Smooth, as photos are, so that it survives being saved again."""
    return Image.fromarray(noise(str(seed), 6, 6, 3)).resize((side, side), Image.Resampling.BICUBIC)


def images(root: Path, *names: str, size: tuple[int, int] = (8, 12)) -> Path:
    """A different picture under each name."""
    for name in names:
        save(root / name, noise(name, *size, 3))
    return root


def class_folders(root: Path, size: tuple[int, int] = (8, 12), **counts: int) -> Path:
    return images(root, *(f"{name}/{i}.png" for name, count in counts.items() for i in range(count)), size=size)


def write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def exif(orientation: int) -> Image.Exif:
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def names(dataset: Manifest) -> dict[str, list[str]]:
    return {split: [sample.name for sample in samples] for split, samples in dataset.splits.items()}


def labels(dataset: Manifest) -> dict[str, str]:
    return {sample.name: dataset.classes[sample.label] for sample in dataset.samples}


def refusal(function: Callable[..., object], *arguments: Any, **options: Any) -> str:
    with pytest.raises(InputError) as caught:
        function(*arguments, **options)
    return str(caught.value)
