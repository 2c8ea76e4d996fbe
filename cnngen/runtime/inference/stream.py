"""Decodes files, and images that are in memory, into batches for prediction."""

import io
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from ..common.errors import InputError
from ..common.files import is_image, walk
from ..common.workers import each
from ..engine.device import inference_batch_size
from ..engine.preprocessing import Preprocessing
from ..images.decoding import Content, read_as_stored, read_fitted
from ..images.geometry import Size, upright_image
from ..images.levels import is_single_range

Item = str | Path | bytes | Image.Image | np.ndarray | Tensor
Items = Item | Iterable[Item]
RULE = "An array or a tensor is (H, W), (H, W, C) or (C, H, W), and holds uint8, uint16 or floats from 0 to 1"
WHITES = {"uint8": 255, "uint16": 65535, "float16": 1, "float32": 1, "float64": 1}


class ImageBatch(NamedTuple):
    """A few images. One that could not be read is black, and has an error."""

    images: Tensor  # (N, C, H, W), from 0 to 1
    files: tuple[str, ...]  # an image in memory is named by its position, as "#0"
    # only: image
    contents: tuple[Content, ...]  # of those in memory
    sizes: tuple[Size, ...]  # of the originals
    errors: tuple[str, ...]

    def results(self, predictions: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        for file, error, prediction in zip(self.files, self.errors, predictions, strict=True):
            yield {"file": file, "error": error} if error else {"file": file, **prediction}


def listed(items: Any) -> Iterable[Item]:
    """Puts each folder's images in its place. An iterator stays one, since it may be a camera's and have no end."""
    is_one = getattr(items, "ndim", 2) in (2, 3) if isinstance(items, Item) else not isinstance(items, Iterable)
    found = chain.from_iterable(map(images_in, [items] if is_one else items))
    return list(found) if isinstance(items, Item | list | tuple) else found


def images_in(item: Item) -> list:
    """A missing file is left for its reader to report."""
    if not (isinstance(item, str | Path) and Path(item).is_dir()):
        return [str(Path(item)) if isinstance(item, str | Path) else item]
    files = [str(Path(item, *parts, name)) for parts, names in walk(str(item)) for name in names if is_image(name)]
    if not files:
        raise InputError(f"{item} holds no images")
    return files


def read_batches(items: Iterable[Item], preprocessing: Preprocessing, model: nn.Module) -> Iterator[ImageBatch]:
    """Batches on the model's device. A list goes in the size that suits it, and an iterator an image at a time."""
    device, shape, read = next(model.parameters()).device, preprocessing.input, partial(read_one, preprocessing)
    stream: Iterator = map(read, enumerate(items))
    group, size = 2**24 // (shape[1] * shape[2]) + 1, inference_batch_size(model, shape) if type(items) is list else 1
    # only: tile
    group, size = (1, 1) if preprocessing.fit == "tile" else (group, size)
    if isinstance(items, list) and len(items) > 1 and all(isinstance(item, str) for item in items):
        # On a CPU the decoders and the model take turns, since a busy core would stall all of the model's threads.
        stream = each(read, list(enumerate(items)), "Predicting", group, ahead=device.type != "cpu")
    while rows := list(islice(stream, size)):
        pixels, *about = zip(*rows, strict=True)
        # only: tile
        if preprocessing.fit == "tile":  # a whole image stays on the CPU, on the scale of bytes, for `slide`
            yield ImageBatch(torch.from_numpy(np.array(pixels)).movedim(-1, 1), *about)
            continue
        yield ImageBatch(torch.from_numpy(np.array(pixels)).to(device).permute(0, 3, 1, 2) / 255, *about)


def read_one(preprocessing: Preprocessing, numbered: tuple[int, Any]) -> tuple[np.ndarray, str, Content, Size, str]:
    (number, item), (channels, height, width) = numbered, preprocessing.input
    file = item if isinstance(item, str) else f"#{number}"
    # only: not tensors
    # only: not high_depth
    content = None if isinstance(item, str) else item
    # only: tensors or high_depth
    content = None if isinstance(item, str) else content_of(item, preprocessing)
    # only: not tensors
    if not isinstance(content, bytes | Image.Image | None):
        raise InputError(f"give a PIL image, not {type(item).__name__}; or set `omit = []` under [output] in the spec")
    try:
        pixels, size, _ = read_fitted(file, preprocessing.input, preprocessing.fit, content)
    except InputError as error:
        return np.zeros((height, width, channels), np.uint8), file, content, (height, width), str(error)
    # only: high_depth
    if pixels.dtype != np.uint8 and is_single_range(preprocessing.range):
        pixels = read_as_stored(file, preprocessing.input, preprocessing.fit, content)
    # only: high_depth
    pixels = pixels if pixels.dtype == np.uint8 else preprocessing.to_bytes_scale(pixels)
    return pixels, file, content, size, ""


def content_of(item: Any, preprocessing: Preprocessing) -> Content:
    """Turns an array or a tensor into an image, unless its layout or its range is in doubt."""
    # only: high_depth
    if isinstance(item, Image.Image) and item.mode.startswith(("I", "F")):
        return as_tiff(np.atleast_3d(np.asarray(upright_image(item))))
    if isinstance(item, bytes | Image.Image):
        return item
    pixels = np.atleast_3d(item.numpy(force=True) if isinstance(item, Tensor) else item)
    axes = [axis for axis in (0, -1) if pixels.shape[axis] in (1, 2, 3, 4, preprocessing.input[0])]
    if pixels.ndim > 3 or len(axes) != 1:
        raise InputError(f"{type(item).__name__} of shape {tuple(np.shape(item))} is no image, or ambiguous. {RULE}")
    pixels, white = np.moveaxis(pixels, axes[0], 2), WHITES.get(pixels.dtype.name)
    # only: high_depth
    if pixels.dtype != np.uint8 and (white == 65535 or has_raw_values(pixels, preprocessing.range)):
        return as_tiff(pixels)
    if not white or not 0 <= pixels.min() <= pixels.max() <= white:
        raise InputError(f"the range of {pixels.dtype} from {pixels.min():g} to {pixels.max():g} is ambiguous. {RULE}")
    pixels = pixels if white == 255 else (pixels * (255 / white)).round().astype(np.uint8)
    # only: high_depth
    if pixels.shape[2] > 4:
        return as_tiff(pixels)
    return Image.fromarray(pixels.squeeze())


def has_raw_values(pixels: np.ndarray, limits: Any) -> bool:
    """A model that was trained on images of over 8 bits takes values in the units of its files."""
    if limits and pixels.dtype.kind == "f" and 0 <= pixels.min() < pixels.max() <= 1 and np.min(limits[1]) >= 255:
        raise InputError(f"this model takes its files' raw values, up to {np.max(limits[1]):g}, and not 0 to 1")
    return bool(limits)


def as_tiff(pixels: np.ndarray) -> bytes:
    """Pillow cannot hold deep colour or many bands, so they go the way of a file."""
    import tifffile  # slow to import

    with io.BytesIO() as file:
        layout = "contig" if pixels.shape[2] > 1 else None
        tifffile.imwrite(file, pixels.squeeze(), photometric="minisblack", planarconfig=layout)
        return file.getvalue()
