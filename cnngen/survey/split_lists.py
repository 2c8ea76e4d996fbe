"""Compares the lists of splits that a reader did not take with the splits that it made."""

import os
from contextlib import suppress
from pathlib import Path

from ..runtime.common.errors import InputError
from ..runtime.common.files import read_text
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers.layout import split_of
from ..runtime.data.readers.questions import Question
from ..runtime.data.readers.split_lists import listed_entries
from ..spec.formats import FORMATS
from .answers import Evident
from .inventory import Document

TABLES = (*FORMATS["table"].suffixes, ".lst", ".list")


def split_of_list(document: Document) -> str | None:
    """The split that a list's name gives, or "any" if its lines each give their own."""
    with suppress(InputError):
        if document.file.name.lower().endswith(TABLES) and any(
            split for _, _, split in listed_entries(read_text(document.file.path))
        ):
            return "any"
    return split_of(document.file.stem)


def split_list_agrees(
    document: Document, named: set[str], splits: dict[str, str], options: DataOptions, used: set[str]
) -> bool:
    split, own = split_of_list(document), {splits[name] for name in named if name in splits}
    sets = Path(os.path.abspath(document.file.path)).parents[1]
    if sets.name == "ImageSets" and any(Path(path).is_relative_to(sets) for path in used if path.endswith(".txt")):
        return True  # VOC has lists for each of its tasks and classes
    if getattr(options, split, None) if split in ("val", "test") else options.val or options.test:
        return True  # the spec has chosen another
    if split == "any":
        return not own
    if split is None:  # such as CVAT's default.txt, which lists everything
        return all(name in named for name in splits if splits[name] in own)
    # Names without a folder may stand for images in several splits.
    allowed = {"train", "val"} if "trainval" in document.file.stem.lower() else {split}
    stems = {Path(name).stem for name in named if splits.get(name) in allowed}
    return all(Path(name).stem in stems for name in named if name in splits)


def try_as_splits(root: Path, options: DataOptions, manifest: Manifest, lists: list[Document]) -> None:
    """Lists for a split that the data does not have otherwise make that split."""
    for split in ("val", "test"):
        files = [
            each.file for each in lists if each.file.name.lower().endswith(TABLES) and split_of_list(each) == split
        ]
        both = [each.file for each in lists if split_of_list(each) == "any"]
        if split in manifest.splits or getattr(options, split) or not (files or both):
            continue
        if len(both) == 1 and not files:
            text = read_text(both[0].path)
            keys = {own: both[0].name for _, _, own in listed_entries(text) if own and own != "train"}
            if keys:
                raise Evident(f"{both[0].path} gives the splits.", keys)
        elif len(files) == 1:
            raise Evident(f"{files[0].path} lists the {split} split.", {split: files[0].name})
        else:
            answers = {file.name: {split: file.name} for file in (files or both)}
            raise Question(f"Which file in {root} lists the {split} split?", answers)
