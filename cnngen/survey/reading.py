"""Reads a data set as training will, and stops wherever the result may be wrong without being an error."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ..runtime.common.errors import InputError, first_few
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers.classes import named_classes
from ..runtime.data.readers.layout import File
from ..runtime.data.readers.questions import Question
from ..spec.formats import FORMATS
from .accounting import account_for_files
from .answers import MAX_CHOICES, Evident, for_any_split, reader_for, working
from .class_folders import read_class_folders
from .class_lists import Entry, read_class_list
from .detect import check_one_format, require_task
from .inventory import Inventory
from .mask_values import check_kinds, check_values, names_of_values, probe_masks
from .masks import pair_masks
from .plausibility import check_plausible


def read_checked(inventory: Inventory, format: str, options: DataOptions, *, allow_rivals: bool = False) -> Manifest:
    """Where the spec gives no `classes`, they are checked for sense, and named from any list of them in the data."""
    require_task(format, options.task)
    if format in ("arrays", "series", "nifti"):
        return reader_for(format)(inventory.path, options)
    if "detection" in FORMATS[format].tasks:
        check_one_format(inventory)
    if format == "yolo" or (format == "masks" and not named_classes(options)):
        _check_one_name_a_line(inventory, options)
    if format == "masks":
        manifest = _read_masks(inventory, options)
    elif format == "folders":
        manifest = read_class_folders(inventory, options)
    else:
        manifest = _read_one_set(inventory, format, options)
    if options.classes is None and options.task != "regression" and format != "masks":
        check_plausible(inventory, format, options, manifest)
        manifest = _with_listed_names(inventory, manifest, options)
    account_for_files(inventory, format, options, manifest, allow_rivals=allow_rivals)
    return manifest


def _read_one_set(inventory: Inventory, format: str, options: DataOptions) -> Manifest:
    """Asks which labels are meant if there are several sets, each of which can be read alone."""
    try:
        return reader_for(format)(inventory.root, options)
    except InputError as error:
        if options.labels or isinstance(error, Question):
            raise
        files = [each.file for each in inventory.documents if each.format == format]
        places = (file.name if format in ("coco", "table") else file.prefix.rstrip("/") or "." for file in files)
        answers = {place: {"labels": place} for place in dict.fromkeys(map(for_any_split, places))}
        if not 1 < len(answers) <= MAX_CHOICES or working(inventory.root, format, options, answers) != answers:
            raise
        raise Question(f"{inventory.root} has several sets of labels. Which is meant?", answers) from None


def _class_lists(inventory: Inventory) -> Iterator[tuple[File, list[Entry]]]:
    for document in inventory.documents:
        if document.kind == "class list":
            with suppress(InputError):  # it then counts as unused
                if entries := read_class_list(document.file):
                    yield document.file, entries


def _check_one_name_a_line(inventory: Inventory, options: DataOptions) -> None:
    """A list whose one line is "bolt, nut" may mean two classes, or one with two names, as ImageNet's have."""
    for file, (entry, *others) in _class_lists(inventory):
        is_lines = not file.name.lower().endswith((".json", ".yaml", ".yml", ".pbtxt"))
        if is_lines and not others and re.search(r"[,;\t]\s*\w", entry.name) and named_classes(options) != [entry.name]:
            raise InputError(
                f'{file.path} has only the line "{entry.name[:60]}", which would be one class. '
                "Put each class on a line of its own, or take the separators out if it is one name"
            )


def _renamed(manifest: Manifest, names: dict[File, list[str]]) -> Manifest:
    """The manifest with the names that the class lists agree on."""
    if len(set(map(tuple, names.values()))) > 1:
        answers = {
            f"{file.name} ({first_few(own, 4)})": {"skip": [other.name for other in names if names[other] != own]}
            for file, own in names.items()
        }
        raise Question(f"Which list in {manifest.root} names the classes?", answers)
    for file, classes in names.items():
        notes = [*manifest.notes, f"Found the classes' names in {file.path}"]
        return replace(manifest, classes=classes, notes=notes, sources=manifest.sources | {each.path for each in names})
    return manifest


def _read_masks(inventory: Inventory, options: DataOptions) -> Manifest:
    paired = pair_masks(inventory, options)
    is_open = options.threshold is None and options.mask_values is None
    probes = probe_masks(paired, options) if is_open else []
    check_kinds(probes)
    lists = list(_class_lists(inventory))
    _check_numbering(lists)
    lists = lists if options.classes is None or isinstance(options.classes, int) else []
    if options.classes is None and not any(len(entries) > 2 for _, entries in lists):
        check_values(paired, probes, options, os.path.relpath(str(paired.samples[0].mask), inventory.root))
    manifest = reader_for("masks")(inventory.root, options)
    if options.classes is not None and not lists:
        return manifest
    values = manifest.mask_values or ([0, 1] if options.threshold else [])
    names = {file: names_of_values(values, probes, entries) for file, entries in lists if values}
    return _renamed(manifest, {file: own for file, own in names.items() if own})


def _check_numbering(lists: list[tuple[File, list[Entry]]]) -> None:
    """Masks cannot be read together if each folder has its own meaning for their values."""
    meanings: dict[object, tuple[str, File]] = {}
    for file, entries in lists:
        for entry in entries:
            name, other = meanings.setdefault((file.stem, entry.colour or entry.number), (entry.name, file))
            if name != entry.name and other.prefix != file.prefix:
                raise InputError(
                    f'{other.path} and {file.path} number the classes differently: "{name}" and "{entry.name}" have '
                    "one value. Make the masks again from one list of classes. LabelMe's JSON files need no converting"
                )


def _with_listed_names(inventory: Inventory, manifest: Manifest, options: DataOptions) -> Manifest:
    """Numbered classes take their names from a class list, which may count from 0 or from 1."""
    if not all(map(str.isdecimal, manifest.classes)) or options.rename:
        return manifest
    _check_one_name_a_line(inventory, options)
    numbers, names = list(map(int, manifest.classes)), {}
    for file, entries in _class_lists(inventory):
        listed = {entry.number: entry.name for entry in entries}
        if set(numbers) == set(range(1, len(entries) + 1)) and 0 in listed:
            listed = dict(enumerate(listed.values(), 1))
        if len({listed.get(number) for number in numbers} - {None}) == len(numbers):
            names[file] = [listed[number] for number in numbers]
    named = _renamed(manifest, names)
    if names and manifest.classes != list(map(str, range(len(numbers)))):  # `classes` alone would mean 0, 1, 2, ...
        rename = dict(zip(manifest.classes, named.classes, strict=True))
        raise Evident(f"{next(iter(names)).path} names the classes.", {"rename": rename})
    return named
