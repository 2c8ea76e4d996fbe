"""Decodes image files into batches for prediction."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..common.errors import InputError
from ..common.files import is_image, walk
from ..common.workers import each
from ..engine.device import inference_batch_size
from ..engine.preprocessing import Preprocessing
from ..images.decoding import read_as_stored, read_fitted
from ..images.geometry import Size
from ..images.levels import is_single_range

Paths = str | Path | Iterable[str | Path]


class ImageBatch(NamedTuple):
    """A few files' images. One that could not be read is black, and has an error."""

    files: tuple[str, ...]
    images: Tensor  # (N, C, H, W), from 0 to 1
    sizes: tuple[Size, ...]  # of the originals
    errors: tuple[str, ...]

    def results(self, predictions: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        for file, error, prediction in zip(self.files, self.errors, predictions, strict=True):
            yield {"file": file, "error": error} if error else {"file": file, **prediction}


def image_files(paths: Paths) -> Iterator[str]:
    """The named files, and every image under the named folders. A missing file is left for its reader to report."""
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        tree = walk(str(path)) if path.is_dir() else []
        files = [str(path.joinpath(*parts, name)) for parts, names in tree for name in names if is_image(name)]
        if path.is_dir() and not files:
            raise InputError(f"{path} holds no images")
        yield from files or [str(path)]


def read_batches(files: list[str], preprocessing: Preprocessing, model: nn.Module) -> Iterator[ImageBatch]:
    """Batches on the model's device, of the size that suits it."""
    device, shape = next(model.parameters()).device, preprocessing.input
    # On a CPU the decoders and the model take turns, since a busy core would stall all of the model's threads.
    group, size = 2**24 // (shape[1] * shape[2]) + 1, inference_batch_size(model, shape)
    # only: tile
    group, size = (1, 1) if preprocessing.fit == "tile" else (group, size)
    stream = each(partial(read_one, preprocessing), files, "Predicting", group, ahead=device.type != "cpu")
    while items := list(islice(stream, size)):
        names, pixels, sizes, errors = zip(*items, strict=True)
        # only: tile
        if preprocessing.fit == "tile":  # a whole image stays on the CPU, on the scale of bytes, for `slide`
            yield ImageBatch(names, torch.from_numpy(np.array(pixels)).movedim(-1, 1), sizes, errors)
            continue
        yield ImageBatch(names, torch.from_numpy(np.array(pixels)).to(device).permute(0, 3, 1, 2) / 255, sizes, errors)


def read_one(preprocessing: Preprocessing, file: str) -> tuple[str, np.ndarray, Size, str]:
    channels, height, width = preprocessing.input
    try:
        pixels, size, _ = read_fitted(file, preprocessing.input, preprocessing.fit)
    except InputError as error:
        return file, np.zeros((height, width, channels), np.uint8), (height, width), str(error)
    # only: high_depth
    if pixels.dtype != np.uint8 and is_single_range(preprocessing.range):
        pixels = read_as_stored(file, preprocessing.input, preprocessing.fit)
    # only: high_depth
    pixels = pixels if pixels.dtype == np.uint8 else preprocessing.to_bytes_scale(pixels)
    return file, pixels, size, ""
