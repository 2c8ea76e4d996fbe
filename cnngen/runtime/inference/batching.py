"""Turns files and arrays into batches for prediction."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..common.errors import InputError
from ..common.files import walk
from ..engine.device import inference_batch_size
from ..engine.preprocessing import Preprocessing
from ..images.fitting import fitted, unstacked
from ..images.inputs import SUFFIXES, read_file
from .stream import ImageBatch

Item = str | Path | np.ndarray | Tensor
Items = Item | Iterable[Any]


def listed(items: Any) -> Iterable[Any]:
    """Puts each folder's files in its place. An iterator stays one, since it may be a sensor's and have no end."""
    is_numbers = isinstance(items, list | tuple) and items and isinstance(items[0], Number)
    found = chain.from_iterable(map(files_in, [items] if isinstance(items, Item) or is_numbers else items))
    return list(found) if isinstance(items, Item | list | tuple) else found


def files_in(item: Any) -> list:
    """A missing file is left for its reader to report."""
    if not (isinstance(item, str | Path) and Path(item).is_dir()):
        return [str(Path(item)) if isinstance(item, str | Path) else item]
    files = [str(Path(item, *parts, name)) for parts, names in walk(str(item)) for name in names]
    if not (files := [file for file in files if file.lower().endswith(SUFFIXES)]):
        raise InputError(f"{item} holds no {', '.join(SUFFIXES)} files")
    return files


def read_batches(items: Iterable[Any], preprocessing: Preprocessing, model: nn.Module) -> Iterator[ImageBatch]:
    """Batches on the model's device. A list goes in the size that suits it, and an iterator an image at a time."""
    device, size = next(model.parameters()).device, inference_batch_size(model, preprocessing.input)
    # when: tile
    if preprocessing.fit == "tile":
        device, size = torch.device("cpu"), 1  # `slide` takes a whole image, and moves its windows
    stream = read_each(items, preprocessing)
    while rows := list(islice(stream, size if isinstance(items, list) else 1)):
        values, files, errors = zip(*rows, strict=True)
        images = torch.from_numpy(np.array(values)).to(device).movedim(-1, 1)
        yield ImageBatch(
            images=images,
            files=files,
            # only: image
            contents=(),
            sizes=tuple(each.shape[:-1] for each in values),
            errors=errors,
        )


def read_each(items: Iterable[Any], preprocessing: Preprocessing) -> Iterator[tuple[np.ndarray, str, str]]:
    """The values, the name and the error of each image. One in memory is named by its position, as "#0"."""
    shape, count = preprocessing.input, 0
    blank = np.zeros((*shape[1:], shape[0]), np.float32)
    for item in items:
        if isinstance(item, str):
            try:
                named = read_file(item, shape, preprocessing.reading)
            except (InputError, OSError) as error:
                yield blank, item, f"{item}: {error.strerror}" if isinstance(error, OSError) else str(error)
                continue
        else:
            named = [(f"#{number}", values) for number, values in enumerate(arrays_in(item, preprocessing), count)]
        count += len(named)
        for name, values in named:
            try:
                yield fitted(values, shape, preprocessing.fit, preprocessing.reading), name, ""
            except ValueError as error:
                yield blank, name, f"{name}: {error}"


def arrays_in(item: Any, preprocessing: Preprocessing) -> np.ndarray:
    try:
        array = item.float().numpy(force=True) if isinstance(item, Tensor) else np.asarray(item)
        return unstacked(array, preprocessing.input)
    except ValueError as error:
        raise InputError(str(error)) from None
