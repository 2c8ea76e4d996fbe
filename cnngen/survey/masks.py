"""Works out where a data set's masks are, or asks."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ..runtime.common.errors import InputError
from ..runtime.common.messages import counted, first_few
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers import masks
from ..runtime.data.readers.layout import File
from ..runtime.data.readers.masks import first_id, is_named_after, kind_of, masks_among
from ..runtime.data.readers.pairs import role_by_place
from ..runtime.data.readers.patterns import PLACEHOLDER
from ..runtime.data.readers.questions import Question, Settings
from .answers import MAX_CHOICES, Evident, for_any_split, try_reading, with_settings, working
from .inventory import Inventory
from .mask_sets import find_mask_sets, look_of, merged_patterns
from .pictures import spread

BY_CLASS = ("SegmentationClass/", "_labelIds.")  # in VOC's and Cityscapes' layouts, whose other masks repeat these


def pair_masks(inventory: Inventory, options: DataOptions) -> Manifest:
    """The images with their masks, whose values are not yet looked at."""
    unread = options if "{class}" in (options.labels or "") else replace(options, classes=None, threshold=1)
    try:
        manifest = masks.read(inventory.root, unread)
    except InputError:
        if question := _where_masks_are(inventory, unread):
            raise question from None
        raise
    if not options.labels and (question := _which_folder(inventory, unread, manifest)):
        raise question
    return manifest


def _where_masks_are(inventory: Inventory, options: DataOptions) -> Question | None:
    root, images, labels = inventory.root, options.images or "", options.labels or ""
    if ("{id}" in images and "{id}" in labels) or not (sets := find_mask_sets(inventory.images)):
        return None
    if not _lies_in(sets.images, images):
        return None
    patterns = [labels] if "{id}" in labels else [pattern for pattern in sets.masks if _lies_in(pattern, labels)]
    for mark in BY_CLASS:
        if len(by_class := [pattern for pattern in patterns if mark in pattern]) == 1:
            return _pairing(sets.images, by_class[0])
    if len(patterns) == 1:
        pairing = _pairing(sets.images, patterns[0])
        paired = try_reading(root, "masks", with_settings(options, {"images": sets.images, "labels": patterns[0]}))
        return (paired and not labels and _which_folder(inventory, options, paired)) or pairing
    choices = {pattern: pattern for pattern in patterns[:MAX_CHOICES]}
    merged = merged_patterns(patterns) if patterns else {}
    answers = {text: {"images": sets.images, "labels": pattern} for text, pattern in (choices | merged).items()}
    found = working(root, "masks", options, answers)
    if len(set(found) - set(merged)) < len(choices):  # some images lack some of the masks, so they are parts of one
        found = dict(sorted(found.items(), key=lambda item: item[0] not in merged))
    text = f"{root} has {counted(len(patterns), 'set')} of masks: {first_few(patterns, MAX_CHOICES)}."
    return Question(f"{text} Which are the labels?", found) if found else None


def _pairing(images: str, labels: str) -> Question:
    settings = {"images": images, "labels": labels}
    names = {Path(pattern).stem for pattern in settings.values()}
    if len({re.sub(r"\d+", "0", name) for name in names}) < len(names):  # such as video1_{id} and video2_{id}
        text = f'Do the masks "{labels}" go with the images "{images}"? If not, some are missing.'
        return Question(text, {"if they do": settings})
    return Evident(f'The masks "{labels}" go with the images "{images}".', settings)


def _which_folder(inventory: Inventory, options: DataOptions, manifest: Manifest) -> Question | None:
    """Asks if a folder that was passed over is full of masks too, whatever their names."""
    paths = {path for sample in manifest.samples for path in sample.files}
    used = [file for file in inventory.images if file.path in paths]
    prefixes, splits = {file.prefix for file in used}, {None, *(file.split for file in used)}
    others: dict[str, list[File]] = defaultdict(list)
    for file in inventory.images:
        is_passed_over = file.folders and file.prefix not in prefixes and file.split in splits
        if is_passed_over and role_by_place(file) not in ("image", "preview"):
            others[for_any_split(file.prefix.rstrip("/"))].append(file)
    others = {
        folder: own for folder, own in others.items() if 2 * len(own) >= len(manifest.samples) and _are_masks(own)
    }
    photos = {sample.path for sample in manifest.samples}
    if not others or _are_masks([file for file in used if file.path in photos]):
        return None
    taken = [file for file in used if file.path not in photos]
    answers: dict[str, Settings] = {}
    for folder in list(others)[:MAX_CHOICES]:
        rest = [*taken, *(file for other, own in others.items() if other != folder for file in own)]
        if _can_pair(inventory, options, settings := {"labels": folder, "skip": inventory.skip_paths(rest)}):
            answers[folder] = settings
    own_folder = for_any_split(taken[0].prefix.rstrip("/") or ".")
    answers[own_folder] = {"skip": inventory.skip_paths([file for own in others.values() for file in own])}
    text = f"{inventory.root} has masks in {first_few(others, MAX_CHOICES)} as well as in {own_folder}."
    return Question(f"{text} Which are the labels? They must be named after their images.", answers)


def _are_masks(files: list[File]) -> bool:
    return all(look_of(file).is_mask for file in spread(files, 3))


def _can_pair(inventory: Inventory, options: DataOptions, settings: Settings) -> bool:
    options = with_settings(options, settings)
    try:
        pair_masks(Inventory(inventory.path, options), options)
    except InputError as error:
        return isinstance(error, Question)
    return True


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
