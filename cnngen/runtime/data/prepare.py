"""Turns a data set's listing into arrays that are ready to train on."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Literal

import numpy as np

from ..common.errors import InputError
from ..common.messages import counted, itemised
from ..images.geometry import Shape
from . import split
from .cache import cached, in_memory
from .decoding import digest
from .manifest import DataOptions, Manifest, Sample


@dataclass(frozen=True)
class Prepared:
    """Every array has a row for each sample."""

    classes: list[str]
    samples: list[Sample]
    images: np.ndarray  # (N, H, W, C), not to be written: uint8, or raw values as float32 if any image is deep
    deep: np.ndarray  # (N,): whether the image has more than 8 bits a value
    sizes: np.ndarray  # (N, 2): the height and width of the upright original
    masks: np.ndarray | None  # (N, H, W): class indices or IGNORED
    read_mask: Callable[[Sample], np.ndarray] | None  # the same at the original's size
    splits: dict[str, np.ndarray]  # the rows of "train", "val" and, if there is one, "test"
    fingerprint: str  # changes with the images, labels or split, but not with where or when the files were written
    notes: list[str]


def prepare(
    manifest: Manifest,
    options: DataOptions,
    shape: Shape,
    fit: str,
    *,
    cache: Path | Literal[False] | None = None,
    skip_bad: bool = False,
    hold_out: bool = True,
) -> Prepared:
    """Decodes the images unless they are cached and, with `hold_out`, takes missing splits out of "train"."""
    shape = (shape[0], shape[1], shape[2])
    stored = in_memory(manifest, shape, fit) if cache is False else cached(manifest, shape, fit, cache)
    notes = list(manifest.notes)
    if faults := list(stored.faults.values()):
        bad = counted(len(faults), "image")
        if not skip_bad:
            raise InputError(itemised(f"{bad} cannot be used. Fix or remove them, or pass --skip-bad:", faults))
        notes.append(itemised(f"Skipped {bad}:", faults))

    samples: list[Sample] = []
    rows: dict[str, list[int]] = {name: [] for name in manifest.splits}
    for place, (name, sample) in enumerate((name, s) for name, members in manifest.splits.items() for s in members):
        if place not in stored.faults:
            rows[name].append(len(samples))
            samples.append(sample)
    if empty := [name for name in rows if not rows[name]]:
        raise InputError(itemised(f"no image of the {empty[0]} split can be used:", faults))

    train = rows["train"]
    if hold_out and (counts := split.held_out_counts(manifest, options, len(train))):
        parts = split.hold_out([samples[r] for r in train], [stored.digests[r] for r in train], counts, options.task)
        rows |= {name: [train[index] for index in indices] for name, indices in parts.items()}
        notes += [f"Held out {len(rows[name]):,} of {len(train):,} training images as {name}" for name in counts]
    rows = {name: rows[name] for name in ("train", "val", "test") if name in rows}
    if hold_out and options.task == "detection" and not manifest.is_subset:
        for name in ("train", "val"):  # every epoch would score 0, and the first be kept as the best
            split.require_boxes((samples[row] for row in rows[name]), name)

    labels = [(sample.label, sample.values, sample.boxes) for sample in samples]
    return Prepared(
        classes=manifest.classes,
        samples=samples,
        images=stored.images,
        deep=np.array(stored.deep),
        sizes=np.array(stored.sizes),
        masks=stored.masks,
        read_mask=manifest.read_mask,
        splits={name: np.array(members) for name, members in rows.items()},
        fingerprint=digest(ascii((manifest.classes, stored.digests, stored.mask_digests, labels, rows)).encode()),
        notes=notes,
    )


def limit(manifest: Manifest, count: int) -> Manifest:
    """At most `count` samples of each split, taken from each class in turn."""
    splits = {}
    for name, samples in manifest.splits.items():
        by_class = defaultdict(list)
        for sample in samples:
            by_class[min(sample.class_ids, default=-1)].append(sample)
        in_turn = [sample for sample in chain.from_iterable(zip_longest(*by_class.values())) if sample]
        # So few images may all share a group, which would leave nothing to hold out.
        splits[name] = [sample._replace(group=None) for sample in in_turn[:count]]
    return replace(manifest, splits=splits, is_subset=True)
