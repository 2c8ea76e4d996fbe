"""Gives paired images their splits, from their folders and from lists such as val.txt."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ...common.errors import InputError, counted
from .finding import find_files
from .layout import SPLIT_WORD, File, chosen_splits, prefix_of, split_of
from .listing import Listing
from .names import NameIndex
from .split_lists import names_in

Lists = Mapping[str, Sequence[Path]]  # for each split, files of names or folders


def choose_images(
    listing: Listing,
    images: Sequence[File],
    pairs: Mapping[File, File],
    lists: Lists,
    background: Collection[File] = (),
) -> list[tuple[File, str]]:
    """The images to use, each with its split. A folder without labels is left out, unless it has `background`."""
    labelled = {image.prefix for image in (*pairs, *background)}
    unlabelled = defaultdict(list)
    splits = {}
    for image in images:
        if image.prefix in labelled:
            splits[image] = image.split or (pairs[image].split if image in pairs else None)
        else:
            unlabelled[os.path.dirname(image.path)].append(image)
    if "train" not in splits.values() and all(splits.values()) and any(image.split == "train" for image in images):
        raise InputError(f"no training image in {listing.root} has labels. Check `labels`")
    for folder, members in unlabelled.items():
        listing.repairs["Left out, folders without labels"].append(f"{counted(len(members), 'image')} in {folder}")
    if not lists or (all(splits.values()) and len(set(splits.values())) > 1):  # the folders' names say it all
        return [(image, split or "train") for image, split in splits.items()]

    listed = _listed_splits(listing, list(splits), lists)
    default = None if "train" in lists else "train"
    splits = {image: listed.get(image.name) or split or default for image, split in splits.items()}
    if unlisted := [image.name for image, split in splits.items() if not split]:
        listing.repairs["Left out, images that no split lists"] = unlisted
    return [(image, split) for image, split in splits.items() if split]


def find_lists(listing: Listing, preferred_folder: str = "") -> dict[str, list[Path]]:
    """Files such as train.txt and val.txt, from one folder."""

    def is_list(name: str) -> bool:
        return name.lower().endswith(".txt") and bool(SPLIT_WORD.fullmatch(name[:-4].lower()))

    paths = [Path(file.path) for file in find_files(listing, is_list) if file.path not in listing.sources]
    folder = min((path.parent for path in paths), key=lambda folder: folder.name != preferred_folder, default=None)
    lists: dict[str, list[Path]] = {}
    for path in sorted(paths, key=lambda path: len(path.stem)):  # train.txt wins over trainval.txt
        if path.parent == folder and (split := split_of(path.stem)):
            lists.setdefault(split, [path])
    return lists


def _listed_splits(listing: Listing, images: list[File], lists: Lists) -> dict[str, str]:
    index = NameIndex(image.name for image in images)
    lists = {**lists, **{split: [listing.root / place] for split, place in chosen_splits(listing.options).items()}}
    listed: dict[str, str] = {}
    for split in ("val", "test", "train"):
        for path in lists.get(split, ()):
            prefix = prefix_of(path, listing.root)
            inside = {image.name for image in images if image.name.startswith(prefix)}
            for name in sorted(names_in(path, index, split) if path.is_file() else inside):
                if listed.setdefault(name, split) != split and path.stem.lower() != "trainval":
                    listing.repairs[f"Listed for both {listed[name]} and {split}, kept in {listed[name]}"].append(name)
            listing.notes.append(f"Took the {split} split from {path}")
            listing.sources.add(str(path))
    return listed
