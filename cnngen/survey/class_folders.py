"""Asks about folders that could be classes or could be something else."""

import re

from ..runtime.common.errors import InputError
from ..runtime.common.messages import first_few
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers import folders
from ..runtime.data.readers.layout import SPLIT_WORD, is_skipped, prefix_of, split_of
from ..runtime.data.readers.pairs import role_of
from ..runtime.data.readers.questions import Question, Settings
from .answers import Evident, working
from .inventory import Inventory

UNSORTED = re.compile(
    r"no[-_ ]?label|un(labell?ed|sorted|classified)|to[-_ ]?(label|sort|predict)|predict(ions?)?", re.I
)


def read_class_folders(inventory: Inventory, options: DataOptions) -> Manifest:
    try:
        manifest = folders.read(inventory.root, options)
    except InputError:
        if question := _table_for_loose_images(inventory, options) or _classes_or_splits(inventory, options):
            raise question from None
        raise
    if options.classes is None:
        _check_names(inventory, options, manifest)
    return manifest


def _table_for_loose_images(inventory: Inventory, options: DataOptions) -> Question | None:
    names = [each.file.name for each in inventory.documents if each.format == "table" and not options.labels]
    answers = working(inventory.root, "folders", options, {name: {"labels": name} for name in names})
    held_out = {image.name for image in inventory.images if image.split in ("val", "test")} if names else set()
    if not answers:  # so that the table's own faults are shown
        tables = [each for each in inventory.documents if each.file.name in names and each.kind == "labels"]
        near = [each.file.name for each in tables if (named := inventory.images_named_in(each)) and named <= held_out]
        answers = {name: {"labels": name} for name in near}
    if len(answers) > 1:
        return Question("Which table gives the classes of the images outside class folders?", answers)
    for name, settings in answers.items():
        return Evident(f"{inventory.root / name} gives the classes of the images outside class folders.", settings)
    return None


def _classes_or_splits(inventory: Inventory, options: DataOptions) -> Question | None:
    """For folders such as bus, car and train that all have subfolders."""
    root = inventory.root
    found = [each for each in folders.image_folders(root) if not is_skipped(prefix_of(each.path, root), options)]
    places = {}
    for folder in folders.unwrap(found, set()):
        if folder.parts:
            places[folder.parts[0]] = "/".join(prefix_of(folder.path, root).split("/")[: -len(folder.parts)])
    others = [top for top in places if not split_of(top) and places[top] not in (options.val, options.test)]
    if not others or len(others) == len(places) or options.classes is not None:
        return None
    if all(map(UNSORTED.fullmatch, others)):
        return Evident(f"The images in {first_few(others)} have no class.", {"skip": [places[top] for top in others]})
    answers: dict[str, Settings] = {}
    if len(others) == 1:
        free = [split for split in ("val", "test") if split not in map(split_of, places)]
        answers |= {f"{others[0]} is the {split} split": {split: places[others[0]]} for split in free}
    if all(split_of(top) == "train" or not SPLIT_WORD.fullmatch(top.lower()) for top in places):
        as_classes: dict[str, Settings] = {f"{first_few(places, 5)} are the classes": {"classes": list(places)}}
        is_split_like = re.search(r"(?i)h[eo]ld|eval|check|unseen", others[0]) and len(others) == 1
        answers = answers | as_classes if is_split_like else as_classes | answers
    answers[f"to do without {first_few(others, 5)}"] = {"skip": [places[top] for top in others]}
    text = (
        f"The folders in {root} ({first_few(places, 8)}) could all be classes, or some could be splits. What are they?"
    )
    return Question(text, answers) if (answers := working(root, "folders", options, answers)) else None


def _check_names(inventory: Inventory, options: DataOptions, manifest: Manifest) -> None:
    """A folder called test or unlabelled is seldom a class, and nor is masks beside images."""
    if {"image", "label"} <= set(map(role_of, manifest.classes)) and len(manifest.classes) < 5:
        text = (
            f"The folders {first_few(manifest.classes)} look like images and their masks, but their names do not pair."
        )
        raise Question(
            f"{text} Give `images` and `labels`, unless they are classes.", {"they are": {"classes": manifest.classes}}
        )
    for name in manifest.classes:
        if UNSORTED.fullmatch(name) or (SPLIT_WORD.fullmatch(name.lower()) and split_of(name) != "train"):
            answers: dict[str, Settings] = {
                "its images have no class": {"drop": [*options.drop, name]},
                "it is a class": {"classes": manifest.classes},
            }
            raise Question(f'Is the folder "{name}" in {inventory.root} a class?', answers)
