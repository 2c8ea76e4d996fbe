"""Checks the regions that serve as masks, the same way for every annotation format."""

from collections.abc import Sequence
from dataclasses import replace

from ...common.errors import InputError
from ...images import IGNORED
from ..manifest import Frame, Manifest, Region
from .boxes import clipped_corners
from .classes import named_classes
from .listing import BACKGROUND, Listing
from .rasterising import RegionPainter


def add_background(listing: Listing) -> None:
    """Names the class of the pixels outside every region: the spec's background, or else its first class."""
    if listing.options.task == "segmentation":
        names = named_classes(listing.options) or ["background"]
        listing.background = next(filter(BACKGROUND.fullmatch, names), names[0])
        listing.class_id(listing.background, str(listing.root))


def region_class(listing: Listing, name: str, place: str) -> int:
    if name.casefold() == listing.background.casefold() and not BACKGROUND.fullmatch(name):
        raise InputError(f'`classes` must begin with a class for the background, not with "{name}". Add "background"')
    return -1 if name == "__ignore__" else listing.class_id(name, place)  # LabelMe's name for a void


def make_region(
    listing: Listing, place: str, polygons: Sequence[Sequence[float]], frame: Frame, name: str
) -> Region | None:
    """None if the polygons have no area."""
    if any(len(polygon) % 2 for polygon in polygons):
        raise InputError("a polygon has an odd number of coordinates. Give x and y for each point")
    if not (polygons := [polygon for polygon in polygons if len(polygon) >= 6]):
        listing.repairs["Dropped polygons of under three points"].append(place)
        return None
    x, y = ([value for polygon in polygons for value in polygon[axis::2]] for axis in (0, 1))
    if max(map(abs, x + y)) > 10 * max(frame.height, frame.width):
        raise InputError(f"a point lies far outside its image of {frame.height}x{frame.width}. Correct it")
    if not clipped_corners(listing, place, (min(x), min(y), max(x), max(y)), frame):
        return None
    return Region(region_class(listing, name, place), tuple(map(tuple, polygons)))


def with_painter(manifest: Manifest, listing: Listing, *name_lists: object) -> Manifest:
    """Lets the regions be read as masks. `name_lists` are what names the classes outside the label files."""
    options = listing.options
    if options.task != "segmentation":
        return manifest
    if len(manifest.classes) > IGNORED:
        raise InputError(f"segmentation takes at most {IGNORED} classes, not {len(manifest.classes)}. `drop` some")
    if len(manifest.classes) < 2:
        raise InputError(f"no image in {listing.root} has a labelled region. Check the label files, and `drop`")
    background = manifest.classes.index(listing.background) if listing.background in manifest.classes else 0
    numbering = ascii((manifest.classes, options.rename, options.drop, name_lists))
    return replace(manifest, read_mask=RegionPainter(background, numbering))
