"""Checks that every file that looks like labels, a split list or a class list has been used."""

import os
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ..runtime.common.errors import InputError
from ..runtime.common.files import read_text
from ..runtime.common.messages import counted, itemised
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers.classes import named_classes
from ..runtime.data.readers.layout import File, chosen_splits, locate, split_of
from ..runtime.data.readers.masks import first_id, is_named_after, kind_of, masks_among
from ..runtime.data.readers.questions import Question, Settings
from ..runtime.data.readers.split_lists import listed_entries
from ..spec.formats import FORMATS
from .answers import Evident, try_reading, with_settings, working
from .class_lists import read_class_list
from .inventory import Document, Inventory, ends_of

# The signs of label files that no reader takes, and what to do about them.
OTHER_FORMATS = {
    r"<annotations>": "CVAT's own XML. Export the task as COCO, YOLO or Pascal VOC instead",
    r'"(completed_by|from_name|annotation_id)"': "Label Studio's JSON. Export the project as COCO, YOLO or CSV instead",
    r'"coordinates"\s*:\s*\{': "CreateML's JSON. Export the data set as COCO, YOLO or Pascal VOC instead",
    r'"dm_format_version"|"items"': "Datumaro's JSON. Export the task as COCO, YOLO or Pascal VOC instead",
}
MAX_SHOWN = 8


class UnusedFiles(Question):
    """Files that say something about the images, and that the reading has passed over."""


def account_for_files(
    inventory: Inventory, format: str, options: DataOptions, manifest: Manifest, *, allow_rivals: bool = False
) -> None:
    """Raises unless each such file was read, agrees with what was read, or is a rival that has been decided against.

    A rival gives labels to images that have some already. `labels` decides against it, and so does `allow_rivals`.
    """
    used = _used_paths(inventory.root, format, options, manifest)
    documents = [each for each in inventory.documents if os.path.abspath(each.file.path) not in used]
    unused: dict[File, str] = {}
    if format == "masks":
        unused |= dict.fromkeys(_spare_masks(inventory, manifest, used), "looks like a mask, but has no image")
    if not documents and not unused:
        return

    splits = {sample.name: split for split, samples in manifest.splits.items() for sample in samples}
    labelled = {s.name for s in manifest.samples if s.boxes or s.regions or s.mask or format != "yolo"}
    lists = []
    for document in documents:
        if document.kind == "class list":
            if not _class_list_agrees(document, options, manifest):
                unused[document.file] = describe(document)
            continue
        named = inventory.images_named_in(document)
        is_list = document.kind == "split list" or (not document.format and document.file.stem in ("train", "test"))
        if is_list:
            if not _split_list_agrees(document, named, splits, options, used):
                lists.append(document)
                unused[document.file] = describe(document)
        elif not (_is_rival(document, named, labelled) and (options.labels or allow_rivals)):
            unused[document.file] = describe(document, has_images=bool(named))
            if format == "folders" and named and not options.labels and not named & labelled:
                _try_as_labels(inventory.root, options, document)
    _try_as_splits(inventory.root, format, options, manifest, lists)
    if unused:
        lines = [f"{file.path} {why}" for file, why in unused.items()]
        lines = lines[:MAX_SHOWN] + ([f"... and {len(lines) - MAX_SHOWN:,} more"] if len(lines) > MAX_SHOWN else [])
        text = itemised(f"Reading {inventory.root} as {format} leaves {counted(len(unused), 'file')} unused:", lines)
        answers: dict[str, Settings] = {}
        for document in lists[:MAX_SHOWN]:
            for split in ("val", "test"):
                if not _split_of_list(document) and not getattr(options, split):
                    answers[f"{document.file.name} is the {split} split"] = {split: document.file.name}
        answers = working(inventory.root, format, options, answers)
        raise UnusedFiles(text, answers | {"to do without": {"skip": skip_paths(inventory, unused)}})


def _is_rival(document: Document, named: set[str], labelled: set[str]) -> bool:
    """A file that is named after an image is named after that image's masks and previews too."""
    return bool(named & labelled) and (bool(document.images) or named <= labelled)


def describe(document: Document, has_images: bool = True) -> str:
    """Why a document is of no use as it is."""
    if document.kind == "class list":
        return "looks like a list of classes, but does not fit those in the labels"
    if document.kind == "split list":
        return "looks like a split list, but the splits do not follow it"
    if document.format and not has_images:
        return "looks like labels, but names no image"
    if document.format:
        return f"looks like labels: {FORMATS[document.format].expects}"
    text = ends_of(document.file)
    known = next((f": it is {what}" for signs, what in OTHER_FORMATS.items() if re.search(signs, text)), "")
    return f"looks like labels, in a format that cnngen does not read{known}"


def skip_paths(inventory: Inventory, files: Collection[File]) -> list[str]:
    """Few paths for `skip` that cover exactly these files: a whole folder or suffix, where that takes no others."""

    def covers(file: File) -> list[str]:
        folders, suffix = file.prefix.split("/")[:-1], Path(file.name).suffix
        above = ["/".join(folders[:depth]) + "/" for depth in range(len(folders) + 1)]
        return [path for prefix in above for path in (prefix.rstrip("/"), f"{prefix.lstrip('/')}*{suffix}") if path]

    everything = (
        Counter(path for file in (*inventory.images, *inventory.others) for path in covers(file)) if files else {}
    )
    own = Counter(path for file in files for path in covers(file))
    paths = [next((path for path in covers(file) if own[path] == everything[path] > 1), file.name) for file in files]
    return list(dict.fromkeys(paths))


def _used_paths(root: Path, format: str, options: DataOptions, manifest: Manifest) -> set[str]:
    paths: list[str | Path] = [*manifest.sources, *(root / place for place in chosen_splits(options).values())]
    if format == "folders" and options.labels:
        paths += locate(root, options.labels, options)
    return {os.path.abspath(path) for path in paths}


def _spare_masks(inventory: Inventory, manifest: Manifest, used: set[str]) -> list[File]:
    """Masks that found no image. The reader has dealt with further sets for the images that it took."""
    names = {sample.name for sample in manifest.samples}
    ids = {key for image in inventory.images if image.name in names for key in (image.stem.casefold(), first_id(image))}
    is_used = {file: os.path.abspath(file.path) in used for file in inventory.images if file.name not in names}
    used_kinds = {kind_of(file) for file in is_used if is_used[file]}
    image_kinds = {kind_of(file) for file in inventory.images if file.name in names}
    spare = [file for file in is_used if not is_used[file]]
    other_sets = {file.folders[-1:] for file in spare if kind_of(file) not in used_kinds and is_named_after(file, ids)}
    other_sets -= {file.folders[-1:] for file in is_used if is_used[file] and file.folders[-1:]}
    by_name = set(masks_among(inventory.images))
    return [
        file
        for file in spare
        if kind_of(file) in used_kinds - image_kinds
        or (file in by_name and file.folders[-1:] not in other_sets and not is_named_after(file, ids))
        or (file in by_name and file.split not in (None, *manifest.splits) and file.folders[-1:] not in other_sets)
    ]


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


def _split_of_list(document: Document) -> str | None:
    """The split that a list's name gives, or "any" if its lines each give their own."""
    with suppress(InputError):
        if any(split for _, _, split in listed_entries(read_text(document.file.path))):
            return "any"
    return split_of(document.file.stem)


def _split_list_agrees(
    document: Document, named: set[str], splits: dict[str, str], options: DataOptions, used: set[str]
) -> bool:
    split, own = _split_of_list(document), {splits[name] for name in named if name in splits}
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


def _try_as_labels(root: Path, options: DataOptions, document: Document) -> None:
    settings = {"labels": document.file.name}
    if try_reading(root, "folders", with_settings(options, settings)):
        raise Evident(f"{document.file.path} gives the classes of the images outside class folders.", settings)


def _try_as_splits(root: Path, format: str, options: DataOptions, manifest: Manifest, lists: list[Document]) -> None:
    """Lists for a split that the data does not have otherwise make that split."""
    for split in ("val", "test"):
        files = [each.file for each in lists if each.kind == "split list" and _split_of_list(each) == split]
        both = [each.file for each in lists if _split_of_list(each) == "any"]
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
