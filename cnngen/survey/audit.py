"""Decodes a whole data set and reports what would stop or spoil training. It writes nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..rules.data import usual_fit
from ..runtime.common.errors import InputError, counted, first_few
from ..runtime.common.workers import each
from ..runtime.data.manifest import DataOptions, Manifest, Sample
from ..runtime.data.prepare import decode_all
from ..runtime.data.readers.finding import find_images
from ..runtime.data.readers.listing import Listing
from ..runtime.data.sameness import SIGNATURE, same_pictures, without_lumps
from ..runtime.data.split import require_boxes, with_held_out, without_twins
from ..runtime.images import IGNORED
from ..runtime.images.decoding import load
from ..runtime.images.geometry import Shape, Size, placement
from ..spec.formats import FORMATS
from ..spec.inputs import kind_of
from .accounting import UnusedFiles
from .audit_report import Audit, Boxes, Finding
from .inventory import Inventory
from .kinds import notes_for
from .reading import read_checked

IMBALANCE = 10  # the largest class over the smallest
FEW_EXAMPLES = 5
UNREADABLE = "Images or masks that cannot be used; train.py's --skip-bad leaves them out"
NEAR = "Near copies, or frames of one clip, in a split; they are held out together or not at all"
NEAR_ACROSS = "Near copies, or frames of one clip, in different splits; they flatter the scores"


class Seen(NamedTuple):
    """What is kept of a decoded image."""

    split: str
    sample: Sample
    size: Size
    is_deep: bool
    digest: str
    signature: str
    label: Hashable
    classes: list[int]

    @property
    def content(self) -> str:
        """Equal where the network would be given the same pixels."""
        return self.signature[:16]


def audit(dataset_root: Path, format: str, options: DataOptions, shape: Any, fit: str | None = None) -> Audit:
    if not dataset_root.exists():
        raise InputError(f"the data folder {dataset_root} does not exist")
    try:
        manifest = read_checked(Inventory(dataset_root, options), format, options)
    except InputError as error:
        heading, *faults = (line.strip() for line in str(error).split("\n"))
        bad_labels = Finding("bad_labels", f"The data cannot be read: {heading.rstrip(':')}", faults)
        if isinstance(error, UnusedFiles):
            bad_labels = Finding("unused_files", heading.rstrip(":"), faults)
        damaged = Finding(
            "unreadable", UNREADABLE, _undecodable(dataset_root, options) if FORMATS[format].kinds == ("image",) else []
        )
        return Audit(errors=[bad_labels, damaged] if damaged.items else [bad_labels])

    kind = kind_of(shape)
    fit = fit or usual_fit(options.task, kind)[0]
    seen, unreadable = _decode(manifest, shape, fit)
    signatures = np.frombuffer(bytes.fromhex("".join(image.signature for image in seen)), SIGNATURE)
    pictures = same_pictures(signatures, [image.sample.name for image in seen]) if seen else np.empty(0, int)
    shared = np.flatnonzero(np.bincount(pictures)[pictures] > 1)
    picture_of = {seen[row].sample.name: pictures[row] for row in shared}
    alike = _grouped((seen[row] for row in shared), lambda image: picture_of[image.sample.name])
    copies = [same for group in alike for same in _grouped(group, lambda image: image.content) if len(same) > 1]
    near = [group for group in alike if len({image.content for image in group}) > 1]
    counts = {
        split: Counter(c for image in seen if image.split == split for c in image.classes) for split in manifest.splits
    }
    by_class = {} if options.task == "regression" else dict(enumerate(manifest.classes))
    errors = [
        Finding("unreadable", UNREADABLE, unreadable),
        Finding(
            "conflicting_labels", "One image under different labels", _differing(copies, lambda image: image.label)
        ),
        Finding("across_splits", "The same image in different splits", _differing(copies, lambda image: image.split)),
        Finding("groups_across_splits", "Groups with images in different splits", _leaking_groups(seen)),
        Finding(
            "cannot_train", "Training cannot start", list(_obstacles(manifest, options, seen, signatures, pictures))
        ),
    ]
    repeated = [same for group in copies for same in _grouped(group, lambda image: image.split) if len(same) > 1]
    warnings = [
        Finding("duplicates", "The same image more than once in a split", [_names(group) for group in repeated]),
        Finding("near_across_splits", NEAR_ACROSS, _differing(near, lambda image: image.split)),
        Finding("near_duplicates", NEAR, [_names(group) for group in near if len({each.split for each in group}) == 1]),
        *_balance({name: counts["train"][number] for number, name in by_class.items()}),
        Finding("depths", "8-bit images among deeper ones", _shallow_among_deep(seen)),
    ]
    return Audit(
        images={split: len(samples) for split, samples in manifest.splits.items()},
        classes={name: {split: counts[split][number] for split in counts} for number, name in by_class.items()},
        targets=_targets(manifest) if options.task == "regression" else {},
        sizes=_extremes([image.size for image in seen]),
        boxes=_boxes(manifest, seen, shape, fit) if options.task == "detection" else {},
        notes=notes_for(kind, manifest),
        errors=[replace(finding, message=kind.worded(finding.message)) for finding in errors if finding.items],
        warnings=[replace(finding, message=kind.worded(finding.message)) for finding in warnings if finding.items],
    )


def _decode(manifest: Manifest, shape: Shape, fit: str) -> tuple[list[Seen], list[str]]:
    seen, unreadable = [], []
    members = [(split, sample) for split, samples in manifest.splits.items() for sample in samples]
    for (split, sample), decoded in zip(members, decode_all(manifest, manifest.samples, shape, fit), strict=True):
        if isinstance(decoded, str):
            unreadable.append(decoded)
            continue
        classes = sorted({box.label for box in sample.counted_boxes} if sample.boxes else {*sample.class_ids})
        if decoded.mask is not None:
            classes = np.flatnonzero(np.bincount(decoded.mask.ravel())[:IGNORED]).tolist()
        label = sample.label, sample.values, frozenset(sample.boxes), decoded.mask_digest
        is_deep = decoded.pixels.itemsize > 1
        seen.append(Seen(split, sample, decoded.size, is_deep, decoded.digest, decoded.signature, label, classes))
    return seen, unreadable


def _undecodable(root: Path, options: DataOptions) -> list[str]:
    """The faults that can be found without labels."""
    try:
        files = find_images(Listing(root, options))
    except InputError:  # which the reader has reported
        return []
    return list(filter(None, each(_fault_of, [file.path for file in files], "Decoding")))


def _fault_of(path: str) -> str | None:
    try:
        load(path, None)
    except InputError as error:
        return str(error)
    return None


def _grouped(images: Iterable[Seen], key: Callable[[Seen], Hashable]) -> list[list[Seen]]:
    groups = defaultdict(list)
    for image in images:
        groups[key(image)].append(image)
    return list(groups.values())


def _differing(groups: list[list[Seen]], key: Callable[[Seen], Hashable]) -> list[str]:
    return [_names(group) for group in groups if len(set(map(key, group))) > 1]


def _names(group: list[Seen]) -> str:
    return first_few((f"{image.sample.name} ({image.split})" for image in group), 6)


def _leaking_groups(seen: list[Seen]) -> list[str]:
    groups = _grouped((image for image in seen if image.sample.group), lambda image: image.sample.group)
    splits = {group[0].sample.group: dict.fromkeys(image.split for image in group) for group in groups}
    return [f"{group}: {first_few(names)}" for group, names in splits.items() if len(names) > 1]


def _obstacles(
    manifest: Manifest, options: DataOptions, seen: list[Seen], signatures: np.ndarray, pictures: np.ndarray
) -> Iterator[str]:
    """Splits the data as training would."""
    own = {split: [row for row, image in enumerate(seen) if image.split == split] for split in manifest.splits}
    readable = replace(manifest, splits={split: [seen[row].sample for row in rows] for split, rows in own.items()})
    train, digests = [seen[row] for row in own["train"]], [image.digest for image in seen]
    clusters = [digests[row] for row in without_lumps(pictures, signatures, readable.samples)]
    unseen, _ = without_twins(own, np.isin(signatures["pixels"], signatures["pixels"][own["train"]]))
    try:
        splits = with_held_out(readable, options, {"train": []} | unseen, clusters, clusters != digests)
        if options.task == "detection":
            require_boxes((seen[row].sample for row in splits["val"]), "val")
    except InputError as error:
        yield str(error)
    trained = {number for image in train for number in image.classes}
    needed = {"classification": 2, "segmentation": 2, "regression": 0}.get(options.task, 1)
    if len(trained) < needed:
        yield f"the training images show {counted(len(trained), 'class')}, and {options.task} needs {needed}"


def _balance(counts: dict[str, int]) -> Iterator[Finding]:
    rare = [f"{name}: {count}" for name, count in counts.items() if count < FEW_EXAMPLES]
    yield Finding("rare_classes", f"Classes in fewer than {FEW_EXAMPLES} training images", rare)
    present = sorted((count, name) for name, count in counts.items() if count)
    if present and present[-1][0] >= IMBALANCE * present[0][0]:
        extremes = [f"{name}: {counted(count, 'image')}" for count, name in (present[-1], present[0])]
        yield Finding("imbalance", 'The classes are imbalanced; `class_weights = "balanced"` may help', extremes)


def _shallow_among_deep(seen: list[Seen]) -> list[str]:
    return [image.sample.name for image in seen if not image.is_deep] if any(image.is_deep for image in seen) else []


def _targets(manifest: Manifest) -> dict[str, dict[str, float]]:
    columns = np.array([sample.values for sample in manifest.splits["train"]]).T
    return {
        name: {"min": column.min().item(), "mean": column.mean().item(), "max": column.max().item()}
        for name, column in zip(manifest.classes, columns, strict=True)
    }


def _boxes(manifest: Manifest, seen: list[Seen], shape: Shape, fit: str) -> dict[str, Boxes]:
    counts, sizes = Counter[tuple[int, str]](), defaultdict(list)
    for image in seen:
        place = placement(image.size, shape[1:], fit)
        for box in image.sample.counted_boxes:
            left, top, right, bottom = place.to_input(np.array(box[:4])).tolist()
            counts[box.label, image.split] += 1
            sizes[box.label].append((max(round(bottom - top), 1), max(round(right - left), 1)))
    return {
        name: Boxes({split: counts[label, split] for split in manifest.splits}, _extremes(sizes[label]))
        for label, name in enumerate(manifest.classes)
    }


def _extremes(sizes: list[Size]) -> dict[str, Size]:
    sizes = sorted(sizes, key=lambda size: np.prod(size))
    return {"smallest": sizes[0], "median": sizes[len(sizes) // 2], "largest": sizes[-1]} if sizes else {}
