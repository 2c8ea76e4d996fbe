"""Holds validation and test images out of the training split, the same ones on every run and machine."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

import numpy as np

from ..common.errors import InputError
from .manifest import DataOptions, Manifest, Sample

VAL_SHARE = 0.2
MAX_VAL_IMAGES = 5000
Rows = dict[str, list[int]]  # each split's indices into a manifest's samples


def training_size(manifest: Manifest, options: DataOptions) -> int:
    """How many images will train. It opens no file, so duplicates can make the real number differ."""
    samples = manifest.splits["train"]
    counts = held_out_counts(manifest.splits, options, len(samples))
    if any(sample.group for sample in samples):
        return len(hold_out(samples, [sample.name for sample in samples], counts, options.task)["train"])
    return len(samples) - sum(counts.values())


def held_out_counts(own: Container[str], options: DataOptions, available: int) -> dict[str, int]:
    """How many of the available training images each missing split should take."""
    counts = {} if "val" in own else {"val": max(1, min(round(available * VAL_SHARE), MAX_VAL_IMAGES))}
    # only: val or test
    counts = chosen_counts(own, options, available, counts)
    if counts and sum(counts.values()) >= available:
        raise InputError(f"holding out {sum(counts.values())} of {available} images leaves none to train on")
    return counts


def chosen_counts(own: Container[str], options: DataOptions, available: int, usual: dict[str, int]) -> dict[str, int]:
    counts = {}
    for split, share in (("test", options.test), ("val", options.val)):
        if isinstance(share, float):
            if split in own:
                raise InputError(f"`{split} = {share}` holds images out, but the data has a {split} split. Remove it")
            counts[split] = max(1, round(available * share))
    return counts | {split: count for split, count in usual.items() if split not in counts}


def require_boxes(samples: Iterable[Sample], split: str) -> None:
    if not any(sample.counted_boxes for sample in samples):
        raise InputError(f"the {split} split has no box, other than difficult ones or crowds. Add some")


def without_twins(splits: Rows, is_trained: np.ndarray) -> tuple[Rows, Counter[str]]:
    """The splits that are left once val and test have lost the training images, and how many each has lost."""
    kept = {name: [row for row in rows if name == "train" or not is_trained[row]] for name, rows in splits.items()}
    lost = Counter({name: len(splits[name]) - len(rows) for name, rows in kept.items() if rows != splits[name]})
    return {name: rows for name, rows in kept.items() if rows}, lost


def with_held_out(manifest: Manifest, options: DataOptions, own: Rows, keys: list, each_class: bool = False) -> Rows:
    """Takes the splits that `own` lacks out of its training split."""
    train, samples = own["train"], manifest.samples
    counts = held_out_counts(own, options, len(train))
    parts = hold_out([samples[row] for row in train], [keys[row] for row in train], counts, options.task, each_class)
    splits = own | {split: [train[index] for index in indices] for split, indices in parts.items()}
    return {split: splits[split] for split in ("train", "val", "test") if split in splits}


def without_groups(manifest: Manifest) -> Manifest:
    splits = {name: [sample._replace(group=None) for sample in samples] for name, samples in manifest.splits.items()}
    return replace(manifest, splits=splits)


def hold_out(samples: list[Sample], digests: list[str], counts: dict, task: str, each_class: bool = False) -> Rows:
    """Indices into `samples` for "train" and for each split in `counts`. Equal digests stay on one side."""
    # only: group or table
    digests = joined_by_group(samples, digests)
    copies = defaultdict(list)
    for index, digest in enumerate(digests):
        copies[digest].append(index)
    clusters = [copies[key] for key in sorted(copies, key=lambda key: hashlib.sha256(ascii(key).encode()).digest())]
    classes = [sample.label for sample in samples]
    # only: multilabel or detection
    classes = rarest_classes(samples) if task in ("multilabel", "detection") else classes
    splits = {}
    for split, count in counts.items():
        if len(clusters) < 2:
            raise InputError(f"cannot hold out a {split} split: too many images are copies or share a `group`")
        taken = take_stratified(clusters, classes, count, each_class)
        splits[split] = sorted(index for place in taken for index in clusters[place])
        clusters = [cluster for place, cluster in enumerate(clusters) if place not in taken]
    return {"train": sorted(index for cluster in clusters for index in cluster), **splits}


def rarest_classes(samples: Sequence[Sample]) -> list[int]:
    """The class that each sample counts towards, or -1 if it has none."""
    present = [sample.class_ids for sample in samples]
    frequency = Counter(label for labels in present for label in labels)
    return [min(labels, key=lambda label: (frequency[label], label), default=-1) for labels in present]


def joined_by_group(samples: Sequence[Sample], digests: Sequence[str]) -> list[str]:
    """A key for each sample, which is equal for those that identical files or a shared group link."""
    parents: dict[str, str] = {}

    def find(key: str) -> str:
        while (parent := parents.get(key, key)) != key:
            parents[key] = parents.get(parent, parent)
            key = parent
        return key

    for sample, digest in zip(samples, digests, strict=True):
        if sample.group:
            parents[find(digest)] = find(f"group {sample.group}")
    return [find(digest) for digest in digests]


def take_stratified(clusters: list[list[int]], classes: list[int], count: int, each_class: bool) -> set[int]:
    """The places of clusters that hold about `count` samples, in the proportions of their classes."""
    remaining = Counter(classes[index] for cluster in clusters for index in cluster)
    # Ranked by how far through its class each cluster lies, any prefix of the clusters is stratified.
    totals, passed, ranks, taken = remaining.copy(), Counter[int](), [], set()
    for cluster in clusters:
        label = classes[cluster[0]]
        ranks.append((passed[label] + len(cluster) / 2) / remaining[label])
        passed[label] += len(cluster)
    for place in sorted(range(len(clusters)), key=ranks.__getitem__):
        size, label = len(clusters[place]), classes[clusters[place][0]]
        # With `each_class`, a class that has only a few long clips gives one of them, though that exceeds the count.
        if size < 2 * count or (each_class and size > 3 and remaining[label] == totals[label]):
            members = Counter(classes[index] for index in clusters[place])
            if all(remaining[label] > number for label, number in members.items()):
                taken.add(place)
                remaining.subtract(members)
                count -= size
    return taken or {min(range(len(clusters)), key=lambda place: len(clusters[place]))}


def subset(manifest: Manifest, count: int) -> Manifest:
    """At most `count` random samples of each split."""
    splits = {name: random.Random(0).sample(each, min(count, len(each))) for name, each in manifest.splits.items()}
    # only: group or table
    # Nothing could be held out of a single group.
    if len(groups := {sample.group for sample in splits["train"]}) == 1:
        splits["train"] += [sample for sample in manifest.splits["train"] if sample.group not in groups][:1]
    return replace(manifest, splits=splits)
