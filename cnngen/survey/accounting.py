"""Checks that every file that looks like labels, a split list or a class list has been used."""

import os
import re
from dataclasses import replace
from pathlib import Path

from ..runtime.common.errors import InputError
from ..runtime.common.messages import counted, first_few, itemised
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers.boxes import read_json
from ..runtime.data.readers.classes import named_classes
from ..runtime.data.readers.layout import File, chosen_splits, locate
from ..runtime.data.readers.questions import Question, Settings
from ..spec.formats import FORMATS
from .answers import working
from .class_lists import read_class_list
from .inventory import Document, Inventory, ends_of
from .masks import spare_masks
from .other_formats import other_format
from .split_lists import split_list_agrees, split_of_list, try_as_splits

MAX_SHOWN = 8


class UnusedFiles(Question):
    """Files that say something about the images, and that the reading has passed over."""

    def __init__(self, text: str, answers: dict[str, Settings], rivals: list[str]) -> None:
        super().__init__(text, answers)
        self.rivals = rivals  # paths for `skip`: labels in another format, of images that have labels already


def account_for_files(
    inventory: Inventory, format: str, options: DataOptions, manifest: Manifest, *, allow_rivals: bool = False
) -> None:
    """Raises unless each such file was read, agrees with what was read, or is a rival that has been decided against.

    A rival gives labels to images that have some already. `labels` decides against those of its own format.
    """
    used = _used_paths(inventory.root, format, options, manifest)
    documents = [each for each in inventory.documents if os.path.abspath(each.file.path) not in used]
    unused: dict[File, str] = {}
    if format == "masks":
        unused |= dict.fromkeys(spare_masks(inventory, manifest, used), "looks like a mask, but has no image")
    if not documents and not unused:
        return

    splits = {sample.name: split for split, samples in manifest.splits.items() for sample in samples}
    labelled = {s.name for s in manifest.samples if s.boxes or s.regions or s.mask or format != "yolo"}
    lists, rivals = [], []
    for document in documents:
        if document.kind == "class list":
            if not _class_list_agrees(document, options, manifest):
                unused[document.file] = describe(document)
            continue
        if format == "folders" and _repeats_the_folders(document.file):
            continue
        named = inventory.images_named_in(document)
        # Beside labels in another format, test.csv or a column of splits still says which images are in which.
        is_other = not document.images and document.format in {None, "table"} - {format}
        if document.kind == "split list" or (is_other and named & labelled and split_of_list(document)):
            if not split_list_agrees(document, named, splits, options, used):
                lists.append(document)
                unused[document.file] = describe(replace(document, kind="split list"))
        elif not _is_rival(document, named, labelled):
            unused[document.file] = describe(document, has_images=bool(named))
        elif not allow_rivals and not (options.labels and document.format == format):
            unused[document.file] = describe(document)
            rivals += [document.file] if document.format not in (None, format) else []
    try_as_splits(inventory.root, options, manifest, lists)
    if unused:
        lines = [f"{file.path} {why}" for file, why in unused.items()]
        lines = lines[:MAX_SHOWN] + ([f"... and {len(lines) - MAX_SHOWN:,} more"] if len(lines) > MAX_SHOWN else [])
        text = itemised(f"Reading {inventory.root} as {format} leaves {counted(len(unused), 'file')} unused:", lines)
        answers: dict[str, Settings] = {}
        for document in lists[:MAX_SHOWN]:
            for split in ("val", "test"):
                if not split_of_list(document) and not getattr(options, split):
                    answers[f"{document.file.name} is the {split} split"] = {split: document.file.name}
        answers = working(inventory.root, format, options, answers)
        raise UnusedFiles(
            text, answers | {"to do without": {"skip": inventory.skip_paths(unused)}}, inventory.skip_paths(rivals)
        )


def _repeats_the_folders(file: File) -> bool:
    """CVAT puts a labels.json beside class folders, with each image's path and labels."""
    try:
        records = read_json(file.path) if file.name.endswith("labels.json") else None
        return isinstance(records, dict) and all(
            (each["labels"] or ["no_label"]) == each["path"].split("/")[:1] for each in records.values()
        )
    except (InputError, KeyError, TypeError, AttributeError):
        return False


def _is_rival(document: Document, named: set[str], labelled: set[str]) -> bool:
    """A file that is named after an image is named after that image's masks and previews too."""
    if "split" in document.file.stem.lower():
        return False
    return bool(named & labelled) and (bool(document.images) or named <= labelled)


def describe(document: Document, has_images: bool = True) -> str:
    """Why a document is of no use as it is."""
    if document.kind == "class list":
        try:
            entries = [f"{each.name} = {each.colour or each.number}" for each in read_class_list(document.file)]
        except InputError as error:
            return f"looks like a list of classes, but cannot be read: {error}"
        return f"looks like a list of classes, but does not fit those in the labels. It gives {first_few(entries, 6)}"
    if document.kind == "split list":
        return "looks like a split list, but the splits do not follow it"
    if document.format and not has_images:
        return "looks like labels, but names no image"
    if document.format:
        return f"looks like labels: {FORMATS[document.format].expects}"
    if document.images and document.file.name.lower().endswith(".txt"):
        line = ends_of(document.file).strip().partition("\n")[0][:60]
        return f'is named after an image, but is not YOLO: it has "{line}" in place of a class and four fractions'
    what = other_format(ends_of(document.file))
    return "looks like labels, in a format that cnngen does not read" + (f": it is {what}" if what else "")


def _used_paths(root: Path, format: str, options: DataOptions, manifest: Manifest) -> set[str]:
    paths: list[str | Path] = [*manifest.sources, *(root / place for place in chosen_splits(options).values())]
    if format == "folders" and options.labels:
        paths += locate(root, options.labels, options)
    return {os.path.abspath(path) for path in paths}


def _class_list_agrees(document: Document, options: DataOptions, manifest: Manifest) -> bool:
    """Whether the list has nothing to add: the spec names the classes itself, or the list holds the data's names."""
    if options.task == "regression" or options.rename or not all(map(str.isdecimal, named_classes(options) or ["0"])):
        return True
    try:
        listed = {entry.name.casefold() for entry in read_class_list(document.file)}
    except InputError:
        return False
    classes = {name.casefold() for name in manifest.classes} - {"background"}
    words = set(re.findall(r"[^\s,;:\"']+", ends_of(document.file).casefold()))
    are_named = not all(map(str.isdecimal, classes))
    return (
        listed <= {*classes, "background", "_background_"}
        or classes <= listed
        or (are_named and classes <= words)
        or options.classes == len(listed)
    )
