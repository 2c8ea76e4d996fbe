"""Checks that every file that looks like labels, a split list or a class list has been used."""

import os
import re
from pathlib import Path

from ..runtime.common.errors import InputError, counted, first_few, itemised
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
        unused |= dict.fromkeys(spare_masks(inventory, options, manifest, used), "looks like a mask, but has no image")
    if not documents and not unused:
        return

    splits = {sample.name: split for split, samples in manifest.splits.items() for sample in samples}
    # YOLO takes an image without a file as background, so labels in another format are news about it.
    labelled = {s.name for s in manifest.samples if format != "yolo" or s.boxes or s.regions or s.mask}
    split_lists, rivals = [], []
    for document in documents:
        if document.kind == "class list":
            if not _class_list_agrees(document, options, manifest):
                unused[document.file] = describe(document)
            continue
        if format == "folders" and _repeats_the_folders(document.file):
            continue
        named = inventory.images_named_in(document)
        if document.kind == "split list" or (named & labelled and _also_gives_splits(document, format)):
            if not split_list_agrees(document, named, splits, options, used):
                split_lists.append(document)
                unused[document.file] = "looks like a split list, but the splits do not follow it"
        elif not _is_rival(document, named, labelled):
            unused[document.file] = describe(document, has_images=bool(named))
        elif not allow_rivals and not (options.labels and document.format == format):
            unused[document.file] = describe(document)
            rivals += [document.file] if document.format not in (None, format) else []
    try_as_splits(inventory.root, options, manifest, split_lists)
    if unused:
        answers = working(inventory.root, format, options, _as_splits(split_lists, options))
        answers["to do without"] = {"skip": inventory.skip_paths(unused)}
        raise UnusedFiles(
            _list_of(unused, f"Reading {inventory.root} as {format}"), answers, inventory.skip_paths(rivals)
        )


def _list_of(unused: dict[File, str], reading: str) -> str:
    lines = [f"{file.path} {why}" for file, why in unused.items()][:MAX_SHOWN]
    lines += [f"... and {len(unused) - MAX_SHOWN:,} more"] if len(unused) > MAX_SHOWN else []
    return itemised(f"{reading} leaves {counted(len(unused), 'file')} unused:", lines)


def _as_splits(split_lists: list[Document], options: DataOptions) -> dict[str, Settings]:
    """The answers that give a split to a list which does not say its own."""
    names = [each.file.name for each in split_lists[:MAX_SHOWN] if not split_of_list(each)]
    free = [split for split in ("val", "test") if not getattr(options, split)]
    return {f"{name} is the {split} split": {split: name} for name in names for split in free}


def _also_gives_splits(document: Document, format: str) -> bool:
    """Beside labels in another format, test.csv or a column of splits still says which images are in which."""
    return not document.images and document.format in {None, "table"} - {format} and bool(split_of_list(document))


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
    """Whether it speaks only of labelled images. One that is named after an image also fits that image's masks."""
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
        or (are_named and classes <= words)  # as in a list of synsets with their meanings
        or options.classes == len(listed)
    )
