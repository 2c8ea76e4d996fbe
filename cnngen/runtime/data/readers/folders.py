"""Reads a folder for each class, with or without split folders around them."""

import os
from pathlib import Path
from typing import NamedTuple

from ...common.errors import InputError, first_few
from ...common.files import is_image, natural_order, walk
from ..manifest import DataOptions, Manifest, Sample
from .classes import check_renaming, final_name, named_classes, number_classes, plain_name
from .folder_tables import classes_from_rows
from .groups import group_by_name
from .layout import chosen_splits, image_places, is_skipped, locate, prefix_of, split_of
from .names import NameIndex
from .split_lists import choose_splits


class Folder(NamedTuple):
    """A folder that holds images."""

    path: str
    prefix: str  # how its images' names begin: its path under the root
    parts: tuple[str, ...]  # the end of its path: wrappers and splits are cut off until the class comes first
    files: list[str]


def read(root: Path, options: DataOptions) -> Manifest:
    notes: list[str] = []
    folders = _class_folders(root, options, notes)
    # only: rename or drop
    folders = _renamed(folders, options)
    found = {folder.parts[0]: folder.path for _, folder in folders}
    classes, numbers = number_classes({name: found[name] for name in sorted(found, key=natural_order)}, options)
    splits: dict[str, list[Sample]] = {}
    for split, (path, prefix, parts, files) in folders:
        splits.setdefault(split, []).extend(Sample(path + os.sep + f, prefix + f, numbers[parts[0]]) for f in files)
    # only: val or test
    splits = choose_splits(root, splits, options, notes)
    # only: group
    splits = group_by_name(splits, options.group)
    if not (trained := {classes[sample.label] for sample in splits.get("train", ())}):
        raise InputError(f"{root} has no training images in class folders. Sort them into some, or set `format`")
    if not named_classes(options) and (name := min(found.keys() - trained, default=None)):
        raise InputError(f'{found[name]}: "{name}" has no training example. Add some, or `rename` or `drop` it')
    notes.append("Images: " + ", ".join(f"{len(samples):,} {split}" for split, samples in splits.items()))
    return Manifest(root, classes, splits, notes)


def _class_folders(root: Path, options: DataOptions, notes: list[str]) -> list[tuple[str, Folder]]:
    """The folders that lie in a class, each with its split. The others are added to `notes`."""
    known = {name.casefold() for name in named_classes(options)}
    # only: rename or drop
    known |= {name.casefold() for name in (*options.rename, *options.drop)}
    splits: dict[str, list[Folder]] = {"train": [], "val": [], "test": []}
    folders = image_folders(root)
    # only: images or val or test
    folders = _take_chosen(root, options, folders, splits)
    # only: skip
    folders, *chosen = (_without_skipped(options, each) for each in (folders, *splits.values()))
    # only: skip
    splits = dict(zip(splits, chosen, strict=True))
    folders = unwrap(folders, known)
    split_of_top = _split_folders(folders, known)
    for folder in folders:
        if folder.parts and folder.parts[0] in split_of_top:
            splits[split_of_top[folder.parts[0]]].append(folder._replace(parts=folder.parts[1:]))
        else:  # beside a train folder it has no class
            splits["train"].append(folder._replace(parts=()) if "train" in split_of_top.values() else folder)
    # only: labels
    splits = _labelled_by_table(root, options, splits)
    found: list[tuple[str, Folder]] = []
    for split, members in splits.items():
        members = unwrap(members, known)
        tops = {folder.parts[0].casefold() for folder in members if folder.parts}
        if found and members and len(tops) < 2 and not tops & known:  # as in test/1.jpg or test/images/1.jpg
            members = [folder._replace(parts=()) for folder in members]
        known |= tops if split == "train" else set()
        found += [(split, folder) for folder in members if folder.parts]
        notes += [f"Left out {folder.path}: not in a class folder" for folder in members if not folder.parts]
    return found


def image_folders(place: Path) -> list[Folder]:
    if not place.is_dir():
        raise InputError(f"the data folder {place} does not exist")
    return [
        Folder(os.path.join(place, *parts), "/".join([*parts, ""]), tuple(map(plain_name, parts)), files)
        for parts, names in walk(str(place))
        if (files := list(filter(is_image, names)))
    ]


def unwrap(folders: list[Folder], known: set[str]) -> list[Folder]:
    """Cuts off the leading folders that hold all the others, as an unpacked archive leaves them."""
    while len(tops := {folder.parts[0].casefold() for folder in folders if folder.parts}) == 1:
        if tops <= known or all(len(folder.parts) < 2 for folder in folders):
            break
        folders = [folder._replace(parts=folder.parts[1:]) for folder in folders]
    return folders


def _split_folders(folders: list[Folder], known: set[str]) -> dict[str, str]:
    """The top folders that are splits. Beside "bus", a folder "train" may be a class."""
    splits = {folder.parts[0]: split_of(folder.parts[0]) for folder in folders if folder.parts}
    nested = {folder.parts[0] for folder in folders if len(folder.parts) > 1}
    if not (nested and all(splits.values())) and known.intersection(map(str.casefold, splits)):
        return {top: split for top, split in splits.items() if split and top.casefold() not in known}
    are_splits = all(splits.values()) or any(map(splits.get, nested))
    return {top: split for top, split in splits.items() if split and are_splits}


def _without_skipped(options: DataOptions, folders: list[Folder]) -> list[Folder]:
    kept = []
    for folder in folders:
        if files := [file for file in folder.files if not is_skipped(folder.prefix + file, options)]:
            kept.append(folder._replace(files=files))
    return kept


def _labelled_by_table(root: Path, options: DataOptions, splits: dict[str, list[Folder]]) -> dict[str, list[Folder]]:
    """Gives the images outside class folders the classes that the rows of `labels` name, as Tiny ImageNet needs."""
    if not options.labels:
        return splits
    classes = {folder.parts[0] for folder in unwrap(splits["train"], set()) if folder.parts}
    loose = {
        folder.prefix + file: (split, folder, file)
        for split in ("val", "test")
        for folder in splits[split]
        for file in folder.files
        if not classes.intersection(folder.parts)
    }
    labels = classes_from_rows(list(locate(root, options.labels, options)), NameIndex(loose), classes)
    labelled = {loose[name][0] for name in labels}
    if missing := [name for name, (split, _, _) in loose.items() if split in labelled and name not in labels]:
        raise InputError(f"{options.labels} gives no class to {first_few(missing, 5)}. Add rows, or remove the images")
    splits = {split: [f for f in own if split not in labelled or classes & {*f.parts}] for split, own in splits.items()}
    for name, (split, folder, file) in loose.items():
        splits[split] += [folder._replace(parts=(labels[name],), files=[file])] if name in labels else []
    return splits


def _take_chosen(
    root: Path, options: DataOptions, folders: list[Folder], splits: dict[str, list[Folder]]
) -> list[Folder]:
    """Moves into `splits` the folders whose split `images`, `val` or `test` settles, and returns the rest."""
    chosen = {split: Path(os.path.abspath(root / place)) for split, place in chosen_splits(options).items()}
    rest = []
    for place, own_split in image_places(root, options).items():
        for folder in folders if place == root else image_folders(place):
            folder = folder._replace(prefix=prefix_of(folder.path, root))
            path = Path(os.path.abspath(folder.path))
            if own_split:
                splits[own_split].append(folder)
            elif split := next((split for split in chosen if path.is_relative_to(chosen[split])), None):
                parts = path.relative_to(chosen[split]).parts
                splits[split].append(folder._replace(parts=tuple(map(plain_name, parts))))
            else:
                rest.append(folder)
    return rest


def _renamed(folders: list[tuple[str, Folder]], options: DataOptions) -> list[tuple[str, Folder]]:
    check_renaming(dict.fromkeys(folder.parts[0] for _, folder in folders), options)
    finals = [(split, folder, final_name(folder.parts[0], options)) for split, folder in folders]
    return [(split, folder._replace(parts=(name,))) for split, folder, name in finals if name]
