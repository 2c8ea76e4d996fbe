"""Stops at labels that can be read, but are unlikely to mean what they were read as."""

import re
from collections import defaultdict

from ..runtime.common.errors import counted, first_few
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers.layout import File
from ..runtime.data.readers.pairs import role_by_place
from ..runtime.data.readers.questions import Question, Settings
from .answers import Evident, try_reading, with_settings
from .class_folders import UNSORTED
from .inventory import Inventory

MIN_SUSPECT_CLASSES = 20
MIN_SUSPECT_BOXES = 4


def check_plausible(inventory: Inventory, format: str, options: DataOptions, manifest: Manifest) -> None:
    """A spec that gives `classes` has answered all of these questions."""
    if format == "yolo":
        _check_indices_in_names(manifest)
        _check_folders_without_labels(inventory, options, manifest)
    confirm = {"classes": len(manifest.classes)}
    if format == "table":
        _check_table_classes(manifest, confirm)
    if options.task in ("detection", "segmentation"):
        _check_overhang(manifest, confirm)
        _check_numbered_objects(manifest, confirm)


def _check_table_classes(manifest: Manifest, confirm: Settings) -> None:
    classes, answers = manifest.classes, {"they are the classes": confirm}
    if fragments := [name for name in classes if _is_fragment(name)]:
        text = f"Some labels look like fragments: {first_few(fragments, 5)}. Write a cell's labels as cat;dog."
        raise Question(f"{text} Or are they meant?", answers)
    if len(classes) >= MIN_SUSPECT_CLASSES and len(classes) > 0.8 * len(manifest.samples):
        text = f"The {len(manifest.samples):,} images have {len(classes):,} classes: {first_few(classes, 5)}."
        advice = "They look like ids or captions; choose others with `columns`. Or are they meant?"
        raise Question(f"{text} {advice}", answers)


def _is_fragment(name: str) -> bool:
    is_unbalanced = any(name.count(opening) != name.count(closing) for opening, closing in ("()", "[]", "{}"))
    return is_unbalanced or bool(re.search(r'":|^["\']|[,;:]$', name))


def _check_overhang(manifest: Manifest, confirm: Settings) -> None:
    """Two corners that are read as a centre or a corner and a size give boxes that are far too large."""
    places, total = manifest.overhanging, sum(len(sample.boxes) for sample in manifest.samples)
    if total and len(places) >= max(MIN_SUSPECT_BOXES, total / 3):
        raise Question(
            f"{len(places):,} of the {total:,} boxes reach well outside their image, as at {places[0]}. They may be "
            "in another convention: YOLO gives a centre and a size, COCO a corner and a size, and VOC two corners. "
            "If so, convert them.",
            {"if they are right, and are to be clipped": confirm},
        )


def _check_numbered_objects(manifest: Manifest, confirm: Settings) -> None:
    """LabelMe's users tell an image's objects apart as person-1, person-2 and so on."""
    families: dict[str, dict[int, int]] = defaultdict(dict)  # for "person", the number in each class's name
    for label, name in enumerate(manifest.classes):
        if match := re.fullmatch(r"(.*[^\W\d_])[-_ ]?([0-9]{1,3})", name):
            families[match[1]][label] = int(match[2])
    rename: dict[str, str] = {}
    for family, numbers in families.items():
        first = min(numbers.values())
        per_image = [sorted(numbers[c] for c in sample.class_ids if c in numbers) for sample in manifest.samples]
        count_up = all(own == list(range(first, first + len(own))) for own in per_image)
        if count_up and first < 2 and len(set(map(len, per_image)) - {0}) > 1:
            rename |= {manifest.classes[label]: family for label in numbers}
    if rename:
        answers = {"they number the objects": {"rename": rename}, "each is a class": confirm}
        raise Question(f"The labels {first_few(rename, 5)} count up in each image. What do they mean?", answers)


def _check_indices_in_names(manifest: Manifest) -> None:
    """For a classes.txt with lines such as "0 cat"."""
    names = [name for name in manifest.classes if name != "background"]
    matches = [re.fullmatch(rf"{index}[\s:,.=]+(\D.*)", name) for index, name in enumerate(names)]
    if names and all(matches):
        raise Evident("The list of classes numbers them.", {"rename": {each[0]: each[1] for each in matches if each}})


def _check_folders_without_labels(inventory: Inventory, options: DataOptions, manifest: Manifest) -> None:
    """Their images may show no object, or may not have been labelled yet."""
    used = {sample.name.rpartition("/")[0] for sample in manifest.samples}
    by_folder: dict[str, list[File]] = defaultdict(list)
    for image in inventory.images:
        is_aside = any(UNSORTED.fullmatch(name) or name == "runs" for name in image.folders)
        if image.folders and image.split != "test" and not is_aside and role_by_place(image) in (None, "image"):
            by_folder[image.prefix.rstrip("/")].append(image)
    left_out = {folder: images for folder, images in by_folder.items() if folder not in used and len(images) > 1}
    if not left_out or options.images:
        return
    images = [image for own in left_out.values() for image in own]
    answers: dict[str, Settings] = {}
    wider = try_reading(inventory.root, "yolo", with_settings(options, {"images": "."}))
    added = {sample.name for sample in wider.samples} - {sample.name for sample in manifest.samples} if wider else set()
    if added >= (names := {image.name for image in images}):
        strays = inventory.skip_paths([image for image in inventory.images if image.name in added - names])
        answers["they show no object, and train as background"] = {"images": "."} | ({"skip": strays} if strays else {})
    answers["to do without them"] = {"skip": inventory.skip_paths(images)}
    raise Question(f"No label file goes with the {counted(len(images), 'image')} in {first_few(left_out, 4)}.", answers)
