"""Lists a data set's image files and its label files."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from ...common.errors import InputError
from ...common.files import is_image
from .layout import File, image_places, is_skipped, list_files, locate
from .listing import Listing
from .patterns import match_files, match_labels

Keep = Callable[[str], object]  # tests a file's name


def find_files(listing: Listing, keep: Keep, places: dict[Path, str | None] | None = None) -> list[File]:
    """Those in `places`, or else anywhere under the root."""
    files = list_files(listing.root, places or {listing.root: None}, keep)
    # only: skip
    files = [file for file in files if not is_skipped(file.name, listing.options)]
    return files


def find_images(listing: Listing) -> list[File]:
    root, options = listing.root, listing.options
    # only: images
    if options.images and "{id}" in options.images:
        return match_files(root, options.images, options, is_image)
    if not (images := find_files(listing, is_image, image_places(root, options))):
        raise InputError(f"there are no images in {root / (options.images or '')}")
    return images


def find_labels(listing: Listing, keep: Keep, images: Collection[File] = ()) -> list[File]:
    root, options = listing.root, listing.options
    # only: labels
    if options.labels:
        if "{id}" in options.labels:
            return match_labels(root, options.labels, options, keep, images)
        return find_files(listing, keep, locate(root, options.labels, options))
    return find_files(listing, keep, image_places(root, replace(options, images=None)))
