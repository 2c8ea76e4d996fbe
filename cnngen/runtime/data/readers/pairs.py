"""Pairs each image with the mask or annotation file of the same name."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from urllib.parse import unquote

from ...common.errors import InputError, counted, first_few
from ...common.files import is_image
from .layout import SPLIT_WORD, File, split_of, words
from .listing import Listing
from .names import UPLOAD_PREFIX

IMAGE_WORD = re.compile(r"im(age|g)s?|inputs?|photos?|frames?|rgb|sat|leftimg8bit")
LABEL_WORD = re.compile(r"masks?|labels?|ann(ots?|otations?|s)?|gt(fine)?|(ground)?truths?|seg(mentations?)?|trimaps?")
PREVIEW_WORD = re.compile(r"visuali[sz](ations?|ed)|viz|previews?|overlays?|thumb(nail)?s")
ROLE_WORD = f"{IMAGE_WORD.pattern}|{LABEL_WORD.pattern}"
AFFIX = re.compile(rf"^({ROLE_WORD})[-_. ]?|([-_. ]({ROLE_WORD}|l|labelids))+$")


@cache
def role_of(folder: str) -> str | None:
    """Reads "image", "label" or "preview" from a name such as "JPEGImages", "trainannot" or "Visualization"."""
    plain = [match["rest"] or "" if (match := SPLIT_WORD.fullmatch(word)) else word for word in words(folder)]
    roles = {"preview": PREVIEW_WORD, "label": LABEL_WORD, "image": IMAGE_WORD}
    return next((role for role, word in roles.items() if any(map(word.fullmatch, plain))), None)


def role_by_place(file: File) -> str | None:
    """That of the nearest folder above a file that has one."""
    return next(filter(None, map(role_of, reversed(file.folders))), None)


def bare_stem(file: File) -> str:
    """What "image_07", "mask_07" and "07_mask" have in common."""
    return AFFIX.sub("", file.stem.casefold())


def loose_stem(file: File) -> str:
    """What is left of a name without its case, spacing, leading zeros and percent-escapes."""
    stem = unicodedata.normalize("NFKC", unquote(bare_stem(file))).casefold()
    pieces = (re.sub(r"^0+(?=.)|[\s_.()-]+", "", piece) for piece in re.findall(r"\d+|\D+", stem))
    return " ".join(filter(None, pieces))


def with_image_stems(labels: Sequence[File], images: Sequence[File]) -> list[File]:
    """Undoes what tools add to a label file's name: the image's suffix, as in "07.jpg.xml", or an upload's prefix."""
    stems = {loose_stem(image) for image in images}
    renamed = []
    for label in labels:
        label = label._replace(id=label.stem.rpartition(".")[0]) if is_image(label.stem) else label
        shorter = label._replace(id=UPLOAD_PREFIX.sub("", label.stem))
        renamed.append(shorter if loose_stem(label) not in stems and loose_stem(shorter) in stems else label)
    return renamed


def pair(listing: Listing, images: Sequence[File], labels: Sequence[File], kind: str) -> dict[File, File]:
    """Each image's label file, where it has one. Ever looser matches are tried, and count only if unambiguous."""
    keys: list[Callable[[File], Hashable]] = [
        lambda file: (file.split, _plain_folders(file.folders, keep_splits=True), file.stem),
        lambda file: (file.split, _plain_folders(file.folders, keep_splits=False), file.stem),
        lambda file: (file.split, _plain_folders(file.folders, keep_splits=False), bare_stem(file)),
        lambda file: (file.split, _plain_folders(file.folders, keep_splits=False), loose_stem(file)),
        lambda file: (file.split, bare_stem(file)),
        bare_stem,
        lambda file: (file.split, loose_stem(file)),
        loose_stem,
    ]
    images = _originals(images)
    labels = with_image_stems(labels, images)
    pairs: dict[File, File] = {}
    for key in keys:
        groups: dict[Hashable, tuple[list[File], list[File]]] = defaultdict(lambda: ([], []))
        for side, files in enumerate((images, labels)):
            for file in files:
                groups[key(file)][side].append(file)
        used = set(pairs.values())
        for owners, matches in groups.values():
            is_clear = len(owners) == len(matches) == 1 and len({owners[0].split, matches[0].split} - {None}) < 2
            if is_clear and matches[0] not in used:
                pairs.setdefault(owners[0], matches[0])
        if len(pairs) in (len(images), len(labels)):
            break

    used = set(pairs.values())
    _check_leftovers(listing, [i for i in images if i not in pairs], [f for f in labels if f not in used], kind)
    if not pairs:
        raise InputError(f"no image in {listing.root} has a {kind} file of its name. Set `images` and `labels`")
    listing.sources.update(label.path for label in used)
    sides = [
        first_few(dict.fromkeys(os.path.dirname(f.name) or "." for f in side), 4) for side in (pairs, pairs.values())
    ]
    listing.notes.append(f"Found images in {sides[0]} and {kind} files in {sides[1]}, under {listing.root}")
    return pairs


def _originals(images: Sequence[File]) -> list[File]:
    """Without the masks and previews that a tool keeps under their images' names."""
    derived = {image for image in images if role_by_place(image) in ("label", "preview")}
    stems = {image.stem for image in images if image not in derived}
    return [image for image in images if image not in derived or image.stem not in stems]


def _check_leftovers(listing: Listing, images: list[File], labels: list[File], kind: str) -> None:
    """Label files without an image, beside images without labels, mean that the pairing has failed."""
    if labels and not images:
        listing.repairs[f"Left out, {kind} files without an image"] += [label.name for label in labels]
    if not labels or not images:
        return
    if shared := {*map(loose_stem, images)} & {*map(loose_stem, labels)}:
        files = first_few((file.name for file in images + labels if loose_stem(file) == min(shared)), 6)
        raise InputError(f"cannot tell which {kind} file goes with which image: {files}. Set `images` and `labels`")
    raise InputError(
        f"the names of the images and the {kind} files in {listing.root} do not match.\n"
        f"  {counted(len(images), 'image')} without labels: {first_few((file.name for file in images), 5)}\n"
        f"  {counted(len(labels), f'{kind} file')} without an image: {first_few((file.name for file in labels), 5)}\n"
        'Rename them, give `images` and `labels` as patterns such as "masks/{id}_manual.png", or list some in `skip`'
    )


@cache
def _plain_folders(folders: tuple[str, ...], keep_splits: bool) -> tuple[str, ...]:
    """The folders that say more than what kind of file is inside, such as a city or a patient."""
    return tuple(folder for folder in folders if not role_of(folder) and (keep_splits or not split_of(folder)))
