"""What train.py's `load_data` returns, and how it gets there from a data set's folder."""

import glob
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..common.errors import InputError, counted
from ..data.cache import cached
from ..data.manifest import DataOptions
from ..data.prepare import Prepared, decoded
from ..data.split import joined_by_group, require_boxes, subset
from ..engine.checkpoints import read_tensors
from ..engine.device import find_device
from ..engine.preprocessing import Preprocessing
from ..images.geometry import Shape
from ..images.levels import is_single_range
from .band_ranges import band_ranges
from .config import RunConfig
from .dataset import ImageDataset


@dataclass
class Data:
    """A task, and a Dataset of ((C, H, W) image from 0 to 1, target) for "train", "val" and perhaps "test"."""

    task: Any
    splits: dict[str, Any]

    def name(self, split: str, index: int) -> str:
        dataset = self.splits[split]
        return dataset.prepared.samples[dataset.rows[index]].name if isinstance(dataset, ImageDataset) else f"#{index}"

    # only: report or class_weights or segmentation or detection
    def each_target(self, split: str) -> Iterator[np.ndarray]:
        if isinstance(dataset := self.splits[split], ImageDataset):
            return (dataset.targets[row] for row in dataset.rows)
        return (np.asarray(dataset[index][1]) for index in range(len(dataset)))

    @cached_property
    def image_keys(self) -> dict[str, Tensor]:
        """By these a checkpoint knows the images of each split, wherever they are moved."""
        decoded = {name: each for name, each in self.splits.items() if isinstance(each, ImageDataset)}
        return {name: torch.tensor([each.prepared.key(row) for row in each.rows]) for name, each in decoded.items()}

    # only: intervals or folds
    def groups(self, split: str) -> np.ndarray:
        """A value for each image, which is the same for those that a split keeps together."""
        if not isinstance(dataset := self.splits[split], ImageDataset):
            return np.arange(len(dataset))
        keys = [dataset.prepared.clusters[row] for row in dataset.rows]
        # only: group or table
        keys = joined_by_group([dataset.prepared.samples[row] for row in dataset.rows], keys)
        return np.unique(keys, return_inverse=True)[1]

    # only: image
    @cached_property
    def signatures(self) -> Tensor:
        """By these a checkpoint knows copies of its training images."""
        train = self.splits["train"]
        return torch.tensor(train.prepared.signatures[train.rows].view("u1") if "train" in self.image_keys else [])

    @property
    def overlap(self) -> dict[str, dict[str, int]]:
        return dict(train.prepared.overlap) if isinstance(train := self.splits["train"], ImageDataset) else {}

    # only: weights_file
    def count_seen(self, keys: Tensor | None) -> None:
        """Notes the held-out images that an earlier run, whose weights this one starts from, was trained on."""
        if keys is not None and "train" in self.image_keys:
            seen = {name: int(torch.isin(own, keys).sum()) for name, own in self.image_keys.items() if name != "train"}
            self.splits["train"].prepared.overlap["seen_before"] = seen

    def overlap_notes(self) -> list[str]:
        notes = {"left_out": "Left out {} of {}: the training split has the same pixels."}
        # only: image
        notes["near_copies"] = "Near copies of training images flatter the score: {} of {}."
        # only: weights_file
        notes["seen_before"] = "The starting weights were trained on {} of {}, which flatters the score."
        found = [(kind, split, count) for kind, counts in self.overlap.items() for split, count in counts.items()]
        return [notes[kind].format(counted(count, "image"), split) for kind, split, count in found if count]

    @cached_property
    def fingerprint(self) -> str:
        train = self.splits["train"]
        return train.prepared.fingerprint() if isinstance(train, ImageDataset) else f"{len(train)} images"


def read_images(
    read: Callable, options: DataOptions, shape: Shape, fit: str, config: RunConfig, trained: Any
) -> Prepared:
    """Lists, decodes and splits the data. For a `trained` task it uses that one's classes, and holds nothing out."""
    if config.data is None:
        raise InputError("say where the data set is, with --data")
    root = Path(config.data).resolve()
    # only: fast_cuda
    (meanwhile := ThreadPoolExecutor(1)).submit(find_device, config.device)  # CUDA takes seconds to start
    shape, fit = (trained.preprocessing.input, trained.preprocessing.fit) if trained else (shape, fit)
    # only: segmentation or regression
    options = in_order_of(trained.classes, options) if trained else options
    # only: images or labels or val or test
    options = for_other_data(root, options) if trained else options
    # only: group
    options = with_groups_if_any(read, root, options, trained.classes) if trained else options
    # only: signal or volume
    if trained:  # other data is scaled as the training data was
        kept = {key: value for key, value in trained.preprocessing.reading.items() if key in ("normalize", "spacing")}
        options = replace(options, **kept)
    manifest = read(root, replace(options, classes=trained.classes) if trained else options)
    # only: high_depth
    manifest = replace(manifest, as_stored=bool(trained) and is_single_range(trained.preprocessing.range))
    print(*manifest.notes, sep="\n", flush=True)
    # only: tile
    manifest = subset(manifest, 4) if config.smoke and fit == "tile" else manifest  # each is scored whole
    if config.smoke:
        manifest = subset(manifest, min(max(2**19 // int(np.prod(shape[1:])), 4), 64))
    # only: not cache
    decode: Callable[..., Prepared] = decoded
    # only: cache
    decode = decoded if config.smoke or config.no_cache else partial(cached, folder=config.cache)
    prepared = decode(manifest, shape, fit)
    # only: crop
    prepared.at_shape = cache(partial(decode, manifest, fit=fit))
    prepared.check(config.skip_bad)
    if not trained:
        is_resumed = config.resume and (last := Path(config.out or "", "last.pt")).exists()
        prepared.hold_out(options, read_tensors(last)["fingerprint"] if is_resumed else None)
    # only: detection
    for split in ("train", "val") if options.task == "detection" and not (trained or config.smoke) else ():
        require_boxes((prepared.samples[row] for row in prepared.splits[split]), split)  # or every epoch would score 0
    # only: fast_cuda
    meanwhile.shutdown()  # an error there is raised again when train.py looks for the device
    return prepared


def measure(prepared: Prepared, fit: str) -> Preprocessing:
    """The training split's mean and standard deviation. A very large one is measured on evenly spaced images."""
    images, rows = prepared.images, prepared.splits["train"]
    _, height, width, channels = images.shape
    found, sums = Preprocessing((channels, height, width), fit), torch.zeros(2, channels, dtype=torch.float64)
    # only: high_depth
    found, missing = replace(found, range=band_ranges(prepared, fit)), torch.zeros(channels, dtype=torch.int64)
    rows = rows[:: len(rows) * images[0].size // 2**29 + 1]
    for chunk in np.array_split(rows, min(len(rows) * images[0].size // 2**21 + 1, len(rows))):
        values = torch.from_numpy(images[chunk]).flatten(1).float()
        # only: high_depth
        if found.range:
            is_raw = torch.tensor(["high_depth" in prepared.index[row] for row in chunk])
            raw = values[is_raw].unflatten(1, (-1, channels))
            missing += raw.isnan().sum((0, 1))
            values[is_raw] = found.to_bytes_scale(raw).flatten(1)
        # Summing over images first keeps the long axis contiguous, which is several times faster.
        sums += torch.stack([values.sum(0), values.square_().sum(0)]).view(2, -1, channels).double().sum(1)
    mean, square = sums / (len(rows) * height * width)
    # only: high_depth
    mean, square = sums / (len(rows) * height * width - missing).clamp(min=1)  # pixels without data do not count
    std = (square - mean**2).clamp(min=0).sqrt() / 255
    return replace(found, mean=(mean / 255).tolist(), std=torch.where(std > 1e-3, std, 1).tolist())


def in_order_of(classes: list[str], options: DataOptions) -> DataOptions:
    """If the spec now lists a checkpoint's classes in another order, each mask value and column follows its name."""
    names = [] if options.classes is None or isinstance(options.classes, int) else list(options.classes)
    key = "columns" if options.task == "regression" else "mask_values"
    if sorted(names) != sorted(classes) or not (values := getattr(options, key, None)):
        return options
    changes: dict[str, Any] = {key: [values[names.index(name)] for name in classes]}
    return replace(options, **changes)


def for_other_data(root: Path, options: DataOptions) -> DataOptions:
    """Data that is only scored need not have the training data's folders or lists."""
    places = {key: getattr(options, key, None) for key in ("images", "labels", "val", "test")}
    patterns = {key: re.sub(r"{\w+}", "*", glob.escape(at)) for key, at in places.items() if isinstance(at, str)}
    absent: dict[str, Any] = {key: None for key, pattern in patterns.items() if not glob.glob(pattern, root_dir=root)}
    return replace(options, **absent)


def with_groups_if_any(read: Callable, root: Path, options: DataOptions, classes: list[str]) -> DataOptions:
    """The scores' intervals allow for groups, but other data need not have the names or the column that tell them."""
    try:
        read(root, replace(options, classes=classes))
    except InputError:  # any other fault shows again without `group`
        return replace(options, group=None)
    return options
