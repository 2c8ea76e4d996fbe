"""Works out where a data set's masks are, or asks."""

import os
import re
from dataclasses import replace
from pathlib import Path

from ..runtime.common.errors import InputError
from ..runtime.common.messages import counted, first_few
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers import masks
from ..runtime.data.readers.layout import File
from ..runtime.data.readers.masks import first_id, is_named_after, kind_of, masks_among
from ..runtime.data.readers.patterns import PLACEHOLDER
from ..runtime.data.readers.questions import Question
from .answers import MAX_CHOICES, Evident, working
from .inventory import Inventory
from .mask_sets import find_mask_sets, look_of, merged_patterns


def pair_masks(inventory: Inventory, options: DataOptions) -> Manifest:
    """The images with their masks, whose values are not yet looked at."""
    unread = options if "{class}" in (options.labels or "") else replace(options, classes=None, threshold=1)
    try:
        return masks.read(inventory.root, unread)
    except InputError:
        if question := _where_masks_are(inventory, unread):
            raise question from None
        raise


def _where_masks_are(inventory: Inventory, options: DataOptions) -> Question | None:
    root, images, labels = inventory.root, options.images or "", options.labels or ""
    if ("{id}" in images and "{id}" in labels) or not (sets := find_mask_sets(inventory.images)):
        return None
    if not _lies_in(sets.images, images):
        return None
    patterns = [labels] if "{id}" in labels else [pattern for pattern in sets.masks if _lies_in(pattern, labels)]
    if len(by_class := [pattern for pattern in patterns if "SegmentationClass/" in pattern]) == 1:
        patterns = by_class  # VOC's layout, whose other masks number the objects
    if len(patterns) == 1:
        text = f'The masks "{patterns[0]}" go with the images "{sets.images}".'
        settings = {"images": sets.images, "labels": patterns[0]}
        names = {Path(pattern).stem for pattern in settings.values()}
        if len({re.sub(r"\d+", "0", name) for name in names}) < len(names):  # such as video1_{id} and video2_{id}
            text = f'Do the masks "{patterns[0]}" go with the images "{sets.images}"? If not, some are missing.'
            return Question(text, {"if they do": settings})
        return Evident(text, settings)
    choices = {pattern: pattern for pattern in patterns[:MAX_CHOICES]}
    merged = merged_patterns(patterns) if patterns else {}
    answers = {text: {"images": sets.images, "labels": pattern} for text, pattern in (choices | merged).items()}
    found = working(root, "masks", options, answers)
    if len(set(found) - set(merged)) < len(choices):  # some images lack some of the masks, so they are parts of one
        found = dict(sorted(found.items(), key=lambda item: item[0] not in merged))
    text = f"{root} has {counted(len(patterns), 'set')} of masks: {first_few(patterns, MAX_CHOICES)}."
    return Question(f"{text} Which are the labels?", found or answers) if patterns else None


def _lies_in(pattern: str, place: str) -> bool:
    """Whether a pattern's files lie in a folder that the user named, if they named one."""
    parts = [part for part in place.replace("\\", "/").split("/") if part not in ("", ".")]
    pairs = zip(pattern.split("/"), parts, strict=False)
    return all(own == part or PLACEHOLDER.search(own) or PLACEHOLDER.search(part) for own, part in pairs)


def spare_masks(inventory: Inventory, manifest: Manifest, used: set[str]) -> list[File]:
    """Masks that found no image. The reader has dealt with further sets for the images that it took."""
    names = {sample.name for sample in manifest.samples}
    ids = {key for image in inventory.images if image.name in names for key in (image.stem.casefold(), first_id(image))}
    is_used = {file: os.path.abspath(file.path) in used for file in inventory.images if file.name not in names}
    used_kinds = {kind_of(file) for file in is_used if is_used[file]}
    image_kinds = {kind_of(file) for file in inventory.images if file.name in names}
    spare = [file for file in is_used if not is_used[file]]
    other_sets = {file.folders[-1:] for file in spare if kind_of(file) not in used_kinds and is_named_after(file, ids)}
    other_sets -= {file.folders[-1:] for file in is_used if is_used[file] and file.folders[-1:]}
    mask_folders = {prefix for prefix, _ in used_kinds}
    by_name = set(masks_among(inventory.images))
    return [
        file
        for file in spare
        if kind_of(file) in used_kinds - image_kinds
        or (file.prefix in mask_folders and not is_named_after(file, ids) and look_of(file).is_mask)
        or (file in by_name and file.folders[-1:] not in other_sets and not is_named_after(file, ids))
        or (file in by_name and file.split not in (None, *manifest.splits) and file.folders[-1:] not in other_sets)
    ]
