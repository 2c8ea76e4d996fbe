"""Pairs each image with the mask or annotation file of the same name, and applies files that list the splits."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from pathlib import Path

from ...common.errors import InputError
from ...common.files import is_image
from ...common.messages import counted, first_few
from .layout import SPLIT_WORD, File, chosen_splits, list_files, prefix_of, split_of, words
from .listing import Listing
from .names import NameIndex
from .split_lists import names_in

IMAGE_WORD = re.compile(r"im(age|g)s?|inputs?|photos?|frames?|rgb|sat|leftimg8bit")
LABEL_WORD = re.compile(r"masks?|labels?|ann(ots?|otations?|s)?|gt(fine)?|(ground)?truths?|seg(mentations?)?|trimaps?")
ROLE_WORD = f"{IMAGE_WORD.pattern}|{LABEL_WORD.pattern}"
AFFIX = re.compile(rf"^({ROLE_WORD})[-_. ]?|([-_. ]({ROLE_WORD}|l|labelids))+$")


def role_of(folder: str) -> str | None:
    """Reads "image" or "label" from a name such as "JPEGImages", "ground_truth" or "trainannot"."""
    plain = [match["rest"] or "" if (match := SPLIT_WORD.fullmatch(word)) else word for word in words(folder)]
    if any(map(LABEL_WORD.fullmatch, plain)):
        return "label"
    return "image" if any(map(IMAGE_WORD.fullmatch, plain)) else None


def bare_stem(file: File) -> str:
    """What "image_07", "mask_07" and "07_mask" have in common."""
    return AFFIX.sub("", file.stem.casefold())


def masks_among(files: Sequence[File]) -> list[File]:
    """Those whose nearest telling folder is one of labels, or that are named like "07_mask" beside an image "07"."""
    roles = {folders: list(filter(None, map(role_of, folders))) for folders in {file.folders for file in files}}
    in_folders = [file for file in files if roles[file.folders][-1:] == ["label"]]
    if 0 < len(in_folders) < len(files):
        return in_folders
    named = {file for file in files if role_of(file.stem) == "label"}
    stems = {bare_stem(file) for file in files if file not in named}
    return [file for file in files if file in named and bare_stem(file) in stems]


def pair(listing: Listing, images: Sequence[File], labels: Sequence[File], kind: str) -> dict[File, File]:
    """Each image's label file, where it has one. Ever looser matches are tried, and count only if unambiguous."""
    keys: list[Callable[[File], Hashable]] = [
        lambda file: (file.split, _plain_folders(file.folders, keep_splits=True), file.stem),
        lambda file: (file.split, _plain_folders(file.folders, keep_splits=False), file.stem),
        lambda file: (file.split, _plain_folders(file.folders, keep_splits=False), bare_stem(file)),
        lambda file: (file.split, bare_stem(file)),
        bare_stem,
    ]
    # Some tools name a label after the whole file name, as in "07.jpg.xml".
    named = {label: label._replace(name=label.name.rpartition(".")[0]) for label in labels if is_image(label.stem)}
    pairs: dict[File, File] = {}
    for key in keys:
        groups: dict[Hashable, tuple[list[File], list[File]]] = defaultdict(lambda: ([], []))
        for image in images:
            groups[key(image)][0].append(image)
        for label in labels:
            groups[key(named.get(label, label))][1].append(label)
        for owners, matches in groups.values():
            if len(owners) == len(matches) == 1 and len({owners[0].split, matches[0].split} - {None}) < 2:
                pairs.setdefault(owners[0], matches[0])
        if len(pairs) == len(images):
            break

    used = set(pairs.values())
    for owners, matches in groups.values():
        owners, matches = [i for i in owners if i not in pairs], [label for label in matches if label not in used]
        if owners and matches:
            files = first_few((file.name for file in owners + matches), 6)
            listing.faults.append(f"cannot tell which {kind} goes with which image: {files}. Set `images` and `labels`")
        elif matches:
            listing.repairs[f"Left out, {kind} files without an image"] += [label.name for label in matches]
    if not pairs:
        listing.check()
        raise InputError(f"no image in {listing.root} has a {kind} file of its name. Set `images` and `labels`")
    places = [
        first_few(dict.fromkeys(os.path.dirname(f.name) or "." for f in side), 4) for side in (pairs, pairs.values())
    ]
    listing.notes.append(f"Found images in {places[0]} and {kind} files in {places[1]}, under {listing.root}")
    return pairs


def choose_images(
    listing: Listing, images: Sequence[File], pairs: Mapping[File, File], lists: Mapping[str, Sequence[Path]]
) -> list[tuple[File, str]]:
    """The images to use, each with its split. `lists` give the splits where the folders' names do not."""
    labelled = {os.path.dirname(image.name) for image in pairs}
    unlabelled = defaultdict(list)
    splits = {}
    for image in images:
        if os.path.dirname(image.name) in labelled:
            splits[image] = image.split or (pairs[image].split if image in pairs else None)
        else:
            unlabelled[os.path.dirname(image.path)].append(image)
    for folder, members in unlabelled.items():
        listing.repairs["Left out, folders without labels"].append(f"{counted(len(members), 'image')} in {folder}")
    if any(splits.values()) or not lists:
        return [(image, split or "train") for image, split in splits.items()]

    listed = _listed_splits(listing, list(splits), lists)
    default = None if "train" in lists else "train"
    if default is None and (unlisted := [image.name for image in splits if image.name not in listed]):
        listing.repairs["Left out, images that no split lists"] = unlisted
    return [(image, split) for image in splits if (split := listed.get(image.name, default))]


def find_lists(listing: Listing, preferred_folder: str = "") -> dict[str, list[Path]]:
    """Files such as train.txt and val.txt, from one folder."""

    def is_list(name: str) -> bool:
        return name.lower().endswith(".txt") and bool(SPLIT_WORD.fullmatch(name[:-4].lower()))

    paths = [Path(file.path) for file in list_files(listing.root, {listing.root: None}, is_list)]
    folder = min((path.parent for path in paths), key=lambda folder: folder.name != preferred_folder, default=None)
    lists: dict[str, list[Path]] = {}
    for path in sorted(paths, key=lambda path: len(path.stem)):  # train.txt wins over trainval.txt
        if path.parent == folder and (split := split_of(path.stem)):
            lists.setdefault(split, [path])
    return lists


def _listed_splits(listing: Listing, images: list[File], lists: Mapping[str, Sequence[Path]]) -> dict[str, str]:
    index = NameIndex(image.name for image in images)
    lists = {**lists, **{split: [listing.root / place] for split, place in chosen_splits(listing.options).items()}}
    listed: dict[str, str] = {}
    for split in ("val", "test", "train"):
        for path in lists.get(split, ()):
            prefix = prefix_of(path, listing.root)
            inside = {image.name for image in images if image.name.startswith(prefix)}
            for name in sorted(names_in(path, index) if path.is_file() else inside):
                if listed.setdefault(name, split) != split and path.stem.lower() != "trainval":
                    listing.repairs[f"Listed for both {listed[name]} and {split}, kept in {listed[name]}"].append(name)
            listing.notes.append(f"Took the {split} split from {path}")
    return listed


@cache
def _plain_folders(folders: tuple[str, ...], keep_splits: bool) -> tuple[str, ...]:
    """The folders that say more than what kind of file is inside, such as a city or a patient."""
    return tuple(folder for folder in folders if not role_of(folder) and (keep_splits or not split_of(folder)))
