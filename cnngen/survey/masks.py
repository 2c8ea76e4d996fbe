"""Works out where a data set's masks are, or asks."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ..runtime.common.errors import InputError, counted, first_few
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


def spare_masks(inventory: Inventory, options: DataOptions, manifest: Manifest, used: set[str]) -> list[File]:
    """Masks that found no image. The reader has dealt with further sets for the images that it took."""
    names = {sample.name for sample in manifest.samples}
    images = [file for file in inventory.images if file.name in names]
    taken = {file for file in inventory.images if file.name not in names and os.path.abspath(file.path) in used}
    spare = [file for file in inventory.images if file.name not in names and file not in taken]
    if "{id}" in (options.labels or ""):  # which has decided against vessels_07.png beside mask_07.png
        forms, numbers = {_form(file) for file in (*taken, *images)}, set(map(_numbers, images))
        spare = [file for file in spare if _form(file) in forms or _numbers(file) not in numbers - {()}]
    ids = {key for image in images for key in (image.stem.casefold(), first_id(image))}
    mask_kinds, mask_folders = set(map(kind_of, taken)), {file.prefix for file in taken}
    only_masks = mask_kinds - set(map(kind_of, images))
    called_masks = set(masks_among(inventory.images))
    # The folders of the sets that were decided against.
    rejected = {file.folders[-1:] for file in spare if kind_of(file) not in mask_kinds and is_named_after(file, ids)}
    rejected -= {file.folders[-1:] for file in taken if file.folders}

    # A split that was left out may have had masks after all, in a folder whose name does not say so.
    left_out: dict[str, list[File]] = defaultdict(list)
    for file in spare:
        if file.split not in (None, *manifest.splits) and len(file.folders) > 1 and file.folders[-1:] not in rejected:
            left_out[file.prefix] += [] if role_by_place(file) else [file]
    unpaired = {prefix for prefix, own in left_out.items() if own and _are_masks(own) and not _are_masks(images)}

    def lacks_its_image(file: File) -> bool:
        if kind_of(file) in only_masks or file.prefix in unpaired:
            return True
        if file in called_masks and file.folders[-1:] not in rejected:
            return not is_named_after(file, ids) or file.split not in (None, *manifest.splits)
        return file.prefix in mask_folders and not is_named_after(file, ids) and look_of(file).is_mask

    return list(filter(lacks_its_image, spare))


def _form(file: File) -> str:
    return re.sub(r"\d+", "0", file.name)


def _numbers(file: File) -> tuple[str, ...]:
    return tuple(re.findall(r"\d+", file.stem))
