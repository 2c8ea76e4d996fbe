"""Lists a data set's image files and its label files."""

from collections.abc import Callable
from dataclasses import replace

from ...common.errors import InputError
from ...common.files import is_image
from .layout import File, image_places, list_files, locate
from .listing import Listing


def find_images(listing: Listing) -> list[File]:
    images = list_files(listing.root, image_places(listing.root, listing.options), is_image)
    if not images:
        raise InputError(f"there are no images in {listing.root / (listing.options.images or '')}")
    return images


def find_labels(listing: Listing, keep: Callable[[str], object]) -> list[File]:
    root, options = listing.root, listing.options
    if options.labels:
        return list_files(root, locate(root, options.labels, options), keep)
    return list_files(root, image_places(root, replace(options, images=None)), keep)
