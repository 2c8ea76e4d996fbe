"""Reads a folder for each class, with or without split folders around them."""

import os
from collections.abc import Collection
from pathlib import Path

from ...common.errors import InputError
from ...common.files import is_image
from ...common.messages import counted
from ..manifest import DataOptions, Manifest, Sample
from .classes import named_classes
from .layout import Folder, chosen_splits, image_places, list_folders, split_of
from .listing import Listing


def read(root: Path, options: DataOptions) -> Manifest:
    listing = Listing(root, options)
    folders = list_folders(root, image_places(root, options), is_image)
    if not folders:
        raise InputError(f"there are no images in {root}")
    classes = {*named_classes(options), *options.rename}
    for split, members in _by_split(folders, listing, classes).items():
        members = _unwrap(members, classes)
        for folder in members:
            if not folder.parts:
                _leave_out(listing, folder, "not in a class folder")
                continue
            label = listing.class_id(folder.parts[0], folder.path)
            path, prefix = os.path.join(folder.path, ""), folder.prefix
            listing.splits[split] += [Sample(path + name, prefix + name, label) for name in folder.files]
        if first := next((folder for folder in members if folder.parts), None):
            above = "/".join(first.prefix.split("/")[: -1 - len(first.parts)])
            listing.notes.append(f"Found {split} class folders in {root / above}")
            classes |= {folder.parts[0] for folder in members if folder.parts}
    if not any(listing.splits.values()):
        raise InputError(f"the images in {root} are not in class folders. Sort them, or set `format`")
    return listing.finish()


def _by_split(folders: list[Folder], listing: Listing, classes: Collection[str]) -> dict[str, list[Folder]]:
    """Sorts the folders into splits, with their parts counted from the split's own folder."""
    splits: dict[str, list[Folder]] = {"train": [], "val": [], "test": []}
    chosen = {split: Path(os.path.abspath(listing.root / to)) for split, to in chosen_splits(listing.options).items()}
    rest = []
    for folder in folders:
        path = Path(os.path.abspath(folder.path))
        if folder.split:
            splits[folder.split].append(folder)
        elif split := next((split for split in chosen if path.is_relative_to(chosen[split])), None):
            splits[split].append(folder._replace(parts=path.relative_to(chosen[split]).parts))
        else:
            rest.append(folder)

    rest = _unwrap(rest, classes)
    tops = {folder.parts[0] for folder in rest if folder.parts}
    # Beside "bus", a folder "train" that holds only images is a class. Beside "test" alone, it is a split.
    has_splits = any(len(folder.parts) > 1 and split_of(folder.parts[0]) for folder in rest)
    has_splits |= all(map(split_of, tops)) and tops.isdisjoint(classes)
    top_splits = {top: split_of(top) for top in tops if has_splits}
    for folder in rest:
        if folder.parts and (split := top_splits.get(folder.parts[0])):
            splits[split].append(folder._replace(parts=folder.parts[1:]))
        elif "train" in top_splits.values():
            _leave_out(listing, folder, "not in a split folder")
        else:
            splits["train"].append(folder)
    return splits


def _unwrap(folders: list[Folder], classes: Collection[str]) -> list[Folder]:
    """Skips the leading folders that hold all the others, as an unpacked archive leaves them."""
    while len(tops := {folder.parts[0] for folder in folders if folder.parts}) == 1:
        if tops <= set(classes) or all(len(folder.parts) < 2 for folder in folders):
            break
        folders = [folder._replace(parts=folder.parts[1:]) for folder in folders]
    return folders


def _leave_out(listing: Listing, folder: Folder, reason: str) -> None:
    listing.repairs[f"Left out, {reason}"].append(f"{counted(len(folder.files), 'image')} in {folder.path}")
