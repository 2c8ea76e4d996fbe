"""Reads images and labels that are stored as arrays: .npz and .npy without pickle, and MNIST's IDX files."""

import gzip
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...common.errors import InputError, first_few
from ...images.fitting import channels_last, is_ct
from ..manifest import DataOptions, Manifest, Sample
from .classes import flags, target_names
from .layout import File, list_files, locate, split_of, words
from .listing import Listing

ARRAY_FILE = re.compile(r".*(\.np[yz]|[-.]ubyte(\.gz)?|\.idx\d?(\.gz)?)", re.IGNORECASE)
IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
LABEL_WORDS = {"y", "label", "labels", "target", "targets"}


class Stored(NamedTuple):
    file: File
    key: str
    values: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.file.name}:{self.key}" if self.key else self.file.name


@dataclass
class ArrayImages:
    """Gives a sample's pixels. It holds one array at a time, which suits reading the samples in order."""

    # only: signal or volume
    input: Sequence[int] = ()
    _loaded: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    def __call__(self, sample: Sample) -> np.ndarray:
        array = sample.name.rpartition(":")[0]
        if array not in self._loaded:
            key = array.rpartition(":")[2] if sample.path.lower().endswith(".npz") else ""
            # when: signal or volume
            if self.input:
                self._loaded = {array: channels_last(_load(sample.path, key)[key], len(self.input) - 1, self.input[0])}
            else:
                self._loaded = {array: _as_images(_load(sample.path, key)[key])}
        return self._loaded[array][sample.position]


def read(root: Path, options: DataOptions) -> Manifest:
    """`root` is a folder, or one .npz file."""
    folder = root.parent if root.is_file() else root
    listing = Listing(folder, options)
    arrays = _find_arrays(folder, root, options)
    names: list[str] = next((a.values.astype(str).tolist() for a in arrays if _is_class_names(a)), [])
    for name in names:
        listing.class_id(name, str(root))
    targets = None
    for split, (images, labels) in _by_split(root, [a for a in arrays if not _is_class_names(a)], options).items():
        listing.notes.append(f"Found {split} images in {images.name} and labels in {labels.name}")
        with listing.at(str(folder / labels.name)):
            samples = [Sample(images.file.path, f"{images.name}:{i}", position=i) for i in range(len(images.values))]
            listing.splits[split] = _labelled(listing, samples, labels, names)
            if options.task == "regression":
                targets = target_names([f"target_{i}" for i in range(labels.values[0].size)], options)
    manifest = listing.finish(targets, declared=bool(names) or options.task == "multilabel")
    # when: signal or volume
    if options.input:
        read_values, normalize = ArrayImages(options.input), options.normalize
        # only: volume
        if not normalize and len(options.input) == 4:  # bytes and CT's units mean the same in every volume
            first = read_values(manifest.samples[0])
            normalize = "dataset" if first.itemsize == 1 or is_ct(first) else "each"
        return replace(manifest, root=root, read_values=read_values, reading={"normalize": normalize or "dataset"})
    return replace(manifest, root=root, read_pixels=ArrayImages())


def array_shapes(root: Path, options: DataOptions) -> list[tuple[int, ...]]:
    arrays = _find_arrays(root.parent if root.is_file() else root, root, options)
    return [each.values.shape for each in arrays if not LABEL_WORDS & {*words(each.key or each.file.stem)}]


def _find_arrays(folder: Path, root: Path, options: DataOptions) -> list[Stored]:
    places = locate(folder, options.images, options) if options.images else {root: None}
    places |= locate(folder, options.labels, options) if options.labels else {}
    files = {file.name: file for file in list_files(folder, places, ARRAY_FILE.fullmatch)}
    unique = [file for name, file in files.items() if not (name.endswith(".gz") and name[:-3] in files)]
    return [Stored(file, key, values) for file in unique for key, values in _load(file.path).items()]


def _is_class_names(array: Stored) -> bool:
    return (
        array.values.ndim == 1 and array.values.dtype.kind in "SU" and bool({"classes", "names"} & {*words(array.key)})
    )


def _holds_inputs(array: Stored, rank: int) -> bool:
    """A table of labels may have as many axes, and is then known by its name or by its one column."""
    is_labels = LABEL_WORDS & {*words(array.key or array.file.stem)} or array.values.shape[1:] == (1,)
    return array.values.ndim in (rank, rank + 1) and array.values.dtype.kind in "biuf" and not is_labels


def _by_split(root: Path, arrays: list[Stored], options: DataOptions) -> dict[str, tuple[Stored, Stored]]:
    """Each split's images and labels."""
    members: dict[str, list[Stored]] = {}
    for array in arrays:
        file_name = Path(array.file.name).name.replace("t10k", "test")
        members.setdefault(split_of(array.key) or array.file.split or split_of(file_name) or "train", []).append(array)
    splits = {}
    for split, group in members.items():
        # when: signal or volume
        if options.input:
            images = [array for array in group if _holds_inputs(array, len(options.input))]
            group = [array for array in group if not _holds_inputs(array, len(options.input))]
        else:
            images = [array for array in group if array.values.ndim in (3, 4) and array.values.dtype.kind in "biuf"]
        labels = [array for array in group if array.values.ndim in (1, 2) and array.values.size]
        labels = [array for array in labels if LABEL_WORDS & {*words(array.key or array.file.stem)}] or labels
        if len(images) == len(labels) == 1 and len(images[0].values) == len(labels[0].values) and images[0].values.size:
            splits[split] = images[0], labels[0]
        elif images and (labels or split != "test"):
            break
    else:
        if splits:
            return splits
    found = first_few(f"{array.name} {array.values.shape}" for array in arrays) or "no .npz, .npy or IDX file"
    needed = "one array of N images, (N, H, W) or with channels, and one of N labels, such as x_train and y_train"
    raise InputError(f"{root}: each split needs {needed}. Found {found}")


def _labelled(listing: Listing, samples: list[Sample], labels: Stored, names: list[str]) -> list[Sample]:
    values, place, task = labels.values.reshape(len(samples), -1), labels.file.path, listing.options.task
    is_numeric = values.dtype.kind in "biuf"
    if is_numeric and (bad := np.flatnonzero(~np.isfinite(values).all(axis=1))).size:
        raise InputError(f"the labels of the rows {first_few(bad)} are not finite. Correct or remove them")
    if task == "regression":
        if not is_numeric:
            raise InputError("regression needs numbers as labels")
        return [s._replace(values=tuple(row)) for s, row in zip(samples, values.astype(float).tolist(), strict=True)]
    if task == "multilabel" or values.shape[1] > 1:
        if not is_numeric or not np.isin(values, (0, 1)).all() or len(names) not in (0, values.shape[1]):
            raise InputError("expected a 0 or 1 for each class")
        ids = [listing.class_id(name, place) for name in names or map(str, range(values.shape[1]))]
        if task == "multilabel":
            rows = [{ids[column] for column in np.flatnonzero(row)} for row in values]
            return [sample._replace(values=flags(row)) for sample, row in zip(samples, rows, strict=True)]
        if (bad := np.flatnonzero(values.sum(axis=1) != 1)).size:
            raise InputError(f'the rows {first_few(bad)} do not have exactly one class. Use `task = "multilabel"`')
        values = values.argmax(axis=1)
    if is_numeric and (values % 1).any():
        raise InputError('classes must be whole numbers or names. For measurements use `task = "regression"`')
    if is_numeric and names and not 0 <= values.min() <= values.max() < len(names):
        raise InputError(f"the labels run from {values.min()} to {values.max()}, but {len(names)} classes are named")
    if is_numeric:
        values = np.array(names)[values.astype(int)] if names else values.astype(int)
    texts = values.astype(str).ravel().tolist()
    return [sample._replace(label=listing.class_id(text, place)) for sample, text in zip(samples, texts, strict=True)]


def _as_images(values: np.ndarray) -> np.ndarray:
    """(N, H, W) or (N, H, W, C). Whole numbers that fit a byte are 8-bit images, whatever type holds them."""
    if values.ndim == 4 and values.shape[1] < min(values.shape[2:]) and values.shape[3] > 4:
        values = np.moveaxis(values, 1, 3)
    if values.dtype == bool:
        return values.astype(np.uint8) * 255
    is_8_bit = values.dtype.kind in "iu" and values.min() >= 0 and values.max() <= 255
    return values.astype(np.uint8, copy=False) if is_8_bit else values


def _load(path: str, only: str | None = None) -> dict[str, np.ndarray]:
    """A file's arrays by key. The key of a file that holds just one is empty."""
    try:
        if path.lower().endswith(".npy"):
            return {"": np.load(path, mmap_mode="r", allow_pickle=False)}
        if path.lower().endswith(".npz"):
            with np.load(path, allow_pickle=False) as archive:
                return {key: np.asarray(archive[key]) for key in archive.files if only in (None, key)}
        data = Path(path).read_bytes()
        data = gzip.decompress(data) if path.lower().endswith(".gz") else data
        shape = struct.unpack_from(f">{data[3]}I", data, 4)
        return {"": np.frombuffer(data, IDX_TYPES[data[2]], offset=4 + 4 * len(shape)).reshape(shape)}
    except Exception as error:  # NumPy, zipfile, gzip and struct each have their own
        cause = "it holds pickled objects, which could run code" if "pickle" in str(error) else "it is damaged"
        raise InputError(f"{path}: cannot be read: {cause}. Save plain arrays with numpy.savez") from None
