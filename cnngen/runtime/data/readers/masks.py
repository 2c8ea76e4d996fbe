"""Reads images with a mask each, or with several that a pattern in `labels` gathers."""

import re
from dataclasses import replace
from pathlib import Path

from ...common.errors import InputError, first_few
from ...common.files import is_image
from ...images import IGNORED
from ..manifest import DataOptions, Manifest, Sample
from .classes import named_classes
from .finding import find_files, find_images, find_labels
from .layout import File
from .listing import Listing
from .mask_files import MaskReader, as_value, count_inks
from .mask_layers import add_layers, by_layer, gather_layers
from .mask_values import discover_values, tied_values
from .paired_splits import choose_images, find_lists
from .pairs import bare_stem, pair, role_by_place, role_of

MAX_MASK_VALUES = 32  # a picture with more is taken for a photograph


def read(root: Path, options: DataOptions) -> Manifest:
    listing = Listing(root, options)
    images, masks = _images_and_masks(listing)
    # only: labels
    masks, layers = gather_layers(masks)
    pairs = pair(listing, images, masks, "mask")
    images = _check_other_masks(listing, images, masks, pairs)
    for image, split in choose_images(listing, images, pairs, find_lists(listing, "Segmentation")):
        if image in pairs:
            listing.splits[split].append(Sample(image.path, image.name, mask=pairs[image].path))
        else:
            listing.faults.append(f"{image.path}: this image has no mask. Add one of its name, or remove the image")

    # only: labels
    if "{class}" in (options.labels or ""):
        return by_layer(listing, layers)
    # only: labels
    add_layers(listing, layers, {"": -1})
    # only: threshold
    if options.threshold is not None:
        return _by_threshold(listing, options.threshold)
    return _by_value(listing)


def masks_among(files: list[File]) -> list[File]:
    """Those whose nearest telling folder is one of labels, or that are named like "07_mask" beside an image "07"."""
    in_folders = [file for file in files if role_by_place(file) == "label"]
    if 0 < len(in_folders) < len(files):
        return in_folders
    named = {file for file in files if role_of(file.stem) == "label"}
    stems = {bare_stem(file) for file in files if file not in named}
    return [file for file in files if file in named and bare_stem(file) in stems]


def _images_and_masks(listing: Listing) -> tuple[list[File], list[File]]:
    images = find_images(listing)
    masks = find_labels(listing, is_image, images)
    if not listing.options.labels:
        masks = masks_among(masks)
    if not masks:
        raise InputError(f"found no masks in {listing.root}. Put them in a folder called masks, or set `labels`")
    taken = {mask.name for mask in masks}
    if listing.options.labels and not listing.options.images:  # other masks, such as VOC's of objects, are not images
        taken |= {mask.name for mask in masks_among(images)}
    return [image for image in images if image.name not in taken], masks


def _check_other_masks(listing: Listing, images: list[File], masks: list[File], pairs: dict[File, File]) -> list[File]:
    """Refuses a second set of masks unless `labels` has chosen between the two. Returns the images without it."""
    taken = {file.name for file in (*pairs, *pairs.values())}
    ids = {key for image in pairs for key in (image.stem.casefold(), first_id(image))}
    spare = [file for file in find_files(listing, is_image) if file.name not in taken and is_named_after(file, ids)]
    examples = {kind_of(file): file for file in spare}
    other_kinds = {kind for kind, file in examples.items() if 0 < len(count_inks(file.path)) <= MAX_MASK_VALUES}
    others = {file.name for file in spare if kind_of(file) in other_kinds}
    if labels := listing.options.labels:  # a folder does not choose between "07.png" and "07_2.png" inside it
        open_names = set() if "{id}" in labels else others & {mask.name for mask in masks}
    else:
        open_names = others
    splits = {image.split for image in pairs}
    if rivals := [file.name for file in spare if file.name in open_names and file.split in {None, *splits}]:
        raise InputError(
            f"{listing.root} has masks such as {first_few(rivals, 3)} beside {next(iter(pairs.values())).name}. "
            'Say which are the labels with `labels`, as a folder or as a pattern such as "masks/{id}_*.png"'
        )
    return [image for image in images if image.name not in others]


def first_id(file: File) -> str:
    """A name as far as its first number, which an image and its masks share."""
    return re.sub(r"(?<=\d)\D.*", "", bare_stem(file))


def is_named_after(file: File, ids: set[str]) -> bool:
    stem = file.stem.casefold()
    return first_id(file) in ids or any(stem[: gap.start()] in ids for gap in re.finditer(r"[-_. ]|$", stem))


def kind_of(file: File) -> tuple[str, str]:
    """What the files of one set share: their folder, and how their names end."""
    return file.prefix, re.sub(r"^.*?\d(?=[-_. ])|^[^-_. ]+", "", file.name.removeprefix(file.prefix)).lower()


def _by_threshold(listing: Listing, threshold: float) -> Manifest:
    classes = named_classes(listing.options) or ["background", "object"]
    if len(classes) != 2 or (isinstance(listing.options.classes, int) and listing.options.classes != 2):
        raise InputError("`threshold` makes two classes. Give `classes` two names, the background first")
    ignored = {as_value(value): IGNORED for value in listing.options.ignore}
    return replace(listing.finish(classes), read_mask=MaskReader(ignored, threshold))


def _by_value(listing: Listing) -> Manifest:
    options = listing.options
    if options.mask_values is None:
        paths = {path: None for samples in listing.splits.values() for sample in samples for path in sample.files[1:]}
        classes, numbers = discover_values(listing, list(paths))
    else:
        classes, numbers = tied_values(options)
    if len(classes) > IGNORED:
        raise InputError(f"segmentation takes at most {IGNORED} classes, not {len(classes)}. Merge some with `rename`")
    own_values = {number: value for value, number in reversed(numbers.items())}
    is_complete = all(number in own_values for number in range(len(classes)))
    return replace(
        listing.finish(classes),
        read_mask=MaskReader(numbers | {as_value(value): IGNORED for value in options.ignore}),
        mask_values=[own_values[number] for number in range(len(classes))] if is_complete else None,
    )
