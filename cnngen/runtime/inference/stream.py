"""Decodes image files into batches for prediction, ahead of the model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ..common.errors import InputError
from ..common.workers import each
from ..engine.device import inference_batch
from ..engine.preprocessing import Preprocessing
from ..images.decoding import read_fitted
from ..images.geometry import Size

CHUNK_PIXELS = 2**18  # that a worker decodes at a time
TURN_PIXELS = 2**24  # that are decoded before a model on the CPU takes its turn

Item = TypeVar("Item")


@dataclass(frozen=True)
class ImageBatch:
    files: list[str]  # the readable ones
    images: Tensor  # (N, H, W, C), on the scale of bytes
    sizes: list[Size]  # of the originals
    failures: dict[int, dict[str, Any]]  # the other files' results, by their place among all

    def results(self, predictions: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """A result for every file, in order."""
        made = ({"file": file, **prediction} for file, prediction in zip(self.files, predictions, strict=True))
        return (self.failures.get(place) or next(made) for place in range(len(self.files) + len(self.failures)))


def read_batches(files: Sequence[Path], preprocessing: Preprocessing, model: nn.Module) -> Iterator[ImageBatch]:
    """Batches on the model's device, of the size that suits it."""
    device = next(model.parameters()).device
    pixels = preprocessing.input[1] * preprocessing.input[2]
    count = inference_batch(model, preprocessing.input)
    names = [str(file) for file in files]
    decoded = each(partial(read_one, preprocessing), names, "Predicting", chunk=max(1, CHUNK_PIXELS // pixels))
    stream: Iterable[tuple[str, tuple[np.ndarray, Size] | str]] = zip(names, decoded, strict=True)
    if device.type == "cpu":  # a decoder that takes a core from the model stalls all its threads
        stream = chain.from_iterable(in_groups(stream, max(1, TURN_PIXELS // pixels)))
    for items in in_groups(stream, count):
        good: list[tuple[str, np.ndarray, Size]] = [(name, *item) for name, item in items if not isinstance(item, str)]
        failures = {n: {"file": name, "error": item} for n, (name, item) in enumerate(items) if isinstance(item, str)}
        images = torch.from_numpy(np.array([levels for _, levels, _ in good])).to(device)
        yield ImageBatch([name for name, _, _ in good], images, [size for _, _, size in good], failures)


def in_groups(items: Iterable[Item], count: int) -> Iterator[list[Item]]:
    stream = iter(items)
    while group := list(islice(stream, count)):
        yield group


def read_one(preprocessing: Preprocessing, file: str) -> tuple[np.ndarray, Size] | str:
    try:
        pixels, size = read_fitted(file, preprocessing.input, preprocessing.fit)
    except InputError as error:
        return str(error)
    return preprocessing.levels(pixels), size
