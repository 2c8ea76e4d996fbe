"""Pairs NIfTI files with their masks."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from nibabel import orientations

from ...common.errors import InputError, first_few
from ...common.files import read_text
from ...images import IGNORED
from ...images.nifti import opened, upright, upright_grid
from ..manifest import Manifest, Sample
from .classes import named_classes
from .layout import File
from .listing import Listing

# Words in a path that tell what a file is. What is left without them is the same for a scan and its mask.
MASK_WORD = re.compile(r"(?i)(?<![a-z])(labels?|masks?|seg(mentations?)?|gt|annotations?)(t[rs])?(?![a-z])")
SCAN_WORD = re.compile(r"(?i)(?<![a-z])(im(ages?|aging|gs?)|vol(umes?)?|scans?)(t[rs])?(?![a-z])|_0000$")


@dataclass(frozen=True)
class MaskReader:
    """Gives a sample's upright class indices, on its scan's own grid."""

    values: list[Any]  # of each class in the files
    ignore: list[Any]

    def __call__(self, sample: Sample) -> np.ndarray:
        scan, mask = opened(sample.path), opened(str(sample.mask))
        size, spacing = upright_grid(scan)
        if (size != upright_grid(mask)[0]).any() or abs(upright_affine(scan) - upright_affine(mask)).max() > min(
            spacing
        ) / 10:
            raise InputError(f"{sample.mask}: its shape or its affine is not that of {sample.path}. Resample it")
        found, places = np.unique(stored := mask_values(mask), return_inverse=True)
        numbers = dict.fromkeys(self.ignore, IGNORED) | {value: number for number, value in enumerate(self.values)}
        if unknown := [value for value in found.tolist() if value not in numbers]:
            raise InputError(
                f"{sample.mask}: no class has the value {first_few(unknown)}. Add it to `classes` or `ignore`"
            )
        return np.array([numbers[value] for value in found.tolist()], np.uint8)[places].reshape(stored.shape)


def upright_affine(scan: Any) -> np.ndarray:
    return scan.affine @ orientations.inv_ornt_aff(orientations.io_orientation(scan.affine), scan.shape)


def mask_values(mask: Any) -> np.ndarray:
    values = upright(mask)
    if values.shape[-1] > 1 or not np.allclose(values, values.round(), atol=0.01):
        raise InputError(f"{mask.get_filename()}: a mask needs one whole number for each voxel")
    return values[..., 0].round().astype(int)


def read_pairs(listing: Listing, scans: list[File], masks: list[File]) -> Manifest:
    """Unless `labels` says where they are, masks are known by a word such as "labels" or "seg" in their paths."""
    options = listing.options
    if not options.labels:
        marks = {file: len(MASK_WORD.findall(file.name)) for file in masks}
        fewest = min(marks.values(), default=0)  # a word that every path has tells nothing
        masks = [file for file in masks if marks[file] > fewest]
    if not masks:
        raise InputError(f"{listing.root} has no NIfTI masks. Put them in labels/, or say where they are with `labels`")
    by_key, unpaired = defaultdict(list), set(masks)
    for mask in masks:
        by_key[key_of(mask.stem)].append(mask)
    for scan in sorted(set(scans) - unpaired):
        matches = by_key[key_of(scan.stem)]
        matches = [mask for mask in matches if len(matches) == 1 or key_of(mask.prefix) == key_of(scan.prefix)]
        split = "test" if re.search(r"(?i)imagests/", scan.name) else scan.split or "train"
        if not matches and split == "test":
            listing.repairs["Left out, since they are for testing and have no masks"].append(scan.name)
        elif len(matches) != 1 or matches[0] not in unpaired:
            fix = "Name each mask after its scan, and stack a case's channels in one file"
            listing.faults.append(f"{scan.path}: it needs exactly one mask of its own. {fix}")
        else:
            unpaired.remove(matches[0])
            listing.splits[split].append(Sample(scan.path, scan.name, mask=matches[0].path))
    listing.faults += [f"{mask.path}: no scan has its name" for mask in sorted(unpaired)]
    listing.check()
    count = options.classes if isinstance(options.classes, int) else len(named_classes(options))
    values = list(options.mask_values or range(count)) or sorted(values_in(masks) - set(options.ignore))
    if not 2 <= len(values) <= IGNORED:
        raise InputError(f"the masks in {listing.root} have {len(values):,} values, and need from 2 to {IGNORED}")
    manifest = listing.finish(named_classes(options) or names_of(values, listing))
    return replace(manifest, read_mask=MaskReader(values, list(options.ignore)), mask_values=values)


def key_of(name: str) -> str:
    return re.sub(r"[\W_]+", " ", MASK_WORD.sub("", SCAN_WORD.sub("", name))).strip().lower()


def values_in(masks: list[File]) -> set[Any]:
    return {value for mask in masks for value in np.unique(mask_values(opened(mask.path))).tolist()}


def names_of(values: list[Any], listing: Listing) -> list[str]:
    """From dataset.json, as the Medical Segmentation Decathlon or nnU-Net writes it; or else the values."""
    names = {}
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        labels = json.loads(read_text(listing.root / "dataset.json"))["labels"]
        names = {str(b): a for a, b in labels.items()} | {a: str(b) for a, b in labels.items()}
    return [names.get(str(value), str(value)) for value in values]
