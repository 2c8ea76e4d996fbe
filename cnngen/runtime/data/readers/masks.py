"""Reads images with a mask each, and works out which mask value is which class."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ...common import workers
from ...common.errors import InputError
from ...common.files import is_image
from ...common.messages import first_few
from ..manifest import IGNORED, DataOptions, Manifest, Sample
from .classes import final_name, named_classes
from .finding import find_images, find_labels
from .layout import File
from .listing import Listing
from .mask_files import Ink, MaskReader, Value, as_value, count_inks, decode_mask
from .pairs import choose_images, find_lists, masks_among, pair


def read(root: Path, options: DataOptions) -> Manifest:
    listing = Listing(root, options)
    images, masks = _images_and_masks(listing)
    pairs = pair(listing, images, masks, "mask")
    for image, split in choose_images(listing, images, pairs, find_lists(listing, "Segmentation")):
        if image in pairs:
            listing.splits[split].append(Sample(image.path, image.name, mask=pairs[image].path))
        else:
            listing.faults.append(f"{image.path}: this image has no mask. Add one of its name, or remove the image")

    if options.mask_values is None:
        classes, numbers = _discover(listing, [str(s.mask) for samples in listing.splits.values() for s in samples])
    else:
        classes, numbers = _tie(options)
    if len(classes) > IGNORED:
        raise InputError(f"segmentation takes at most {IGNORED} classes, not {len(classes)}. Merge some with `rename`")
    own_values = {number: value for value, number in reversed(numbers.items())}
    is_complete = all(number in own_values for number in range(len(classes)))
    return replace(
        listing.finish(classes),
        read_mask=MaskReader(numbers | {as_value(value): IGNORED for value in options.ignore}),
        mask_values=[own_values[number] for number in range(len(classes))] if is_complete else None,
    )


def _images_and_masks(listing: Listing) -> tuple[list[File], list[File]]:
    images, masks = find_images(listing), find_labels(listing, is_image)
    if not listing.options.labels:
        masks = masks_among(masks)
    if not masks:
        raise InputError(f"found no masks in {listing.root}. Put them in a folder called masks, or set `labels`")
    taken = {mask.name for mask in masks}
    if listing.options.labels and not listing.options.images:  # other masks, such as VOC's of objects, are not images
        taken |= {mask.name for mask in masks_among(images)}
    return [image for image in images if image.name not in taken], masks


def _tie(options: DataOptions) -> tuple[list[str], dict[Value, int]]:
    """The classes whose values the spec gives. `rename` and `drop` may name further values."""
    values = [as_value(value) for value in options.mask_values or ()]
    classes = named_classes(options) or [str(value) for value in values]
    names = dict(zip(values, classes, strict=True))
    names |= {as_value(key): key for key in (*options.rename, *options.drop) if key not in classes}
    finals = {value: final_name(name, options) for value, name in names.items()}
    if unknown := {name for name in finals.values() if name and name not in classes}:
        raise InputError(f"`rename` gives {first_few(sorted(unknown))}, which is not in `classes`")
    return classes, {value: classes.index(name) if name else IGNORED for value, name in finals.items()}


def _discover(listing: Listing, paths: list[str]) -> tuple[list[str], dict[Value, int]]:
    """The classes that the masks' own values give."""
    options = listing.options
    files = _files_by_value(paths, options)
    finals = {value: final_name(str(value), options) for value in files}
    found = list(dict.fromkeys(filter(None, finals.values())))
    if len(found) < 2:
        for path in paths:  # the cause may be that they cannot be read
            with listing.at():
                decode_mask(path)
        listing.check()
        left = f"{len(found)} ({first_few(found)})" + (" after `ignore`" if options.ignore else "")
        raise InputError(f"segmentation needs two classes or more, background included; the masks have {left}")
    names = named_classes(options)
    count = len(names) or (options.classes if isinstance(options.classes, int) else len(found))
    indices = [str(index) for index in range(count)]
    if names and set(found) <= set(names):
        order = names
    elif len(found) == count and not set(found) <= set(indices):
        order = found
        if names and any(name.startswith("#") for name in found):
            tied = f'{{ {names[0]} = "{found[0]}", ... }}'
            listing.faults.append(
                f"the masks have the colours {first_few(found)}. Say which is which: `classes = {tied}`"
            )
        listing.notes.append(f"The mask values {first_few(found)} are the classes, in that order")
    else:
        order = indices

    numbers: dict[Value, int] = {index: index for index in range(count)} if order is indices else {}
    for value, name in finals.items():
        if name is None or name in order:
            numbers[value] = order.index(name) if name else IGNORED
        else:
            fault = f"{value} is not one of the {count} classes; the masks have {first_few(found)}"
            listing.faults.append(
                f"{first_few(files[value], 3)}: {fault}. Change `classes`, or add the value to `ignore`"
            )
    return names or order, numbers


def _files_by_value(paths: list[str], options: DataOptions) -> dict[Value, list[str]]:
    """The masks that hold each value that is not ignored, in the order of the values."""
    ignoring = MaskReader({as_value(value): IGNORED for value in options.ignore})
    inks: dict[Ink, list[str]] = defaultdict(list)
    for path, counts in zip(paths, workers.each(count_inks, paths, "Reading masks"), strict=True):
        if len(counts) > 16 and path.lower().endswith((".jpg", ".jpeg")):
            raise InputError(f"{path}: JPEG has blurred this mask into {len(counts)} values. Save the masks as PNG")
        for ink in counts:
            if ignoring.number(ink) is None:
                inks[ink].append(path)
    values, colours = {ink.value for ink in inks}, {ink.colour for ink in inks}
    # An optimiser gives each file its own palette, which leaves only the colours with a meaning.
    by_colour = None in values or len(values) < len(inks) > len(colours)
    files: dict[Value, list[str]] = defaultdict(list)
    for ink, holders in inks.items():
        files[str(ink.colour) if by_colour or ink.value is None else ink.value] += holders
    return dict(sorted(files.items()))
