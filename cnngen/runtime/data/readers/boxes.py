"""Checks and repairs boxes, the same way for every annotation format."""

import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

from PIL import Image

from ...common.errors import InputError
from ...common.files import read_text
from ...images.decoding import FORMATS, load
from ...images.geometry import SWAPS_SIDES, THEN_FLIPS, THEN_MIRRORS, Size, orientation_of
from ..manifest import Box, Frame, Region, Sample
from .layout import File
from .listing import Listing


def read_json(path: str) -> object:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg} at column {error.colno}") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None


def number(value: object, what: str) -> float:
    try:
        parsed = float(str(value))
    except ValueError:
        parsed = math.nan
    if not math.isfinite(parsed):
        found = "missing" if value in (None, "") else f'"{value}"'
        raise InputError(f"{what} is {found}. Write a number such as 45.7")
    return parsed


def frame_of(path: str, stated: tuple[object, object] = (0, 0)) -> Frame | None:
    """Boxes are on the upright image, unless the `stated` height and width show that they were drawn before turning.

    None for an unreadable image, which is reported when it is decoded.
    """
    try:
        stored, orientation = _header(path)
    except InputError:
        return None
    upright = stored[::-1] if orientation in SWAPS_SIDES else stored
    size = tuple(number(side or 0, "the image's size") for side in stated)
    if size == upright or 0 in size:
        return Frame(*upright)
    if size == stored:
        return Frame(*stored, orientation)
    sizes = f"{size[0]:g}x{size[1]:g}, but {path} is {upright[0]}x{upright[1]} (height x width)"
    raise InputError(f"the size is given as {sizes}. Correct it, and the boxes too if the image was resized")


def annotated(
    listing: Listing, image: File, source: str | None, frame: Frame | None, marks: Iterable[Box | Region | None]
) -> Sample:
    """An image's sample, with the boxes or the regions that the file `source` gives it."""
    sample = Sample(image.path, image.name)
    # only: segmentation
    if listing.options.task == "segmentation":
        return sample._replace(mask=source, frame=frame, regions=tuple(m for m in marks if isinstance(m, Region)))
    # only: detection
    sample = sample._replace(boxes=tuple(mark for mark in marks if isinstance(mark, Box)))
    return sample


def make_box(listing: Listing, place: str, corners: Sequence[float], frame: Frame, name: str) -> Box | None:
    """The box clipped to its image and turned upright, or None if it has no area."""
    if not (clipped := clipped_corners(listing, place, corners, frame)):
        return None
    left, top, right, bottom = map(float, _upright(clipped, frame))
    return Box(left, top, right, bottom, listing.class_id(name, place))


def around_turned(corners: Sequence[float], degrees: object) -> Sequence[float]:
    """The upright box around one that is turned about its centre, as CVAT's attribute "rotation" says."""
    if not (angle := math.radians(number(degrees or 0, "the rotation"))):
        return corners
    left, top, right, bottom = corners
    cos, sin, x, y = abs(math.cos(angle)), abs(math.sin(angle)), (left + right) / 2, (top + bottom) / 2
    across, down = (x - left) * cos + (y - top) * sin, (x - left) * sin + (y - top) * cos
    return x - across, y - down, x + across, y + down


def clipped_corners(listing: Listing, place: str, corners: Sequence[float], frame: Frame) -> Sequence[float] | None:
    """Checks a box, or the one around a polygon. None if it has no area."""
    left, top, right, bottom = corners
    shown = f"the box from ({left:g}, {top:g}) to ({right:g}, {bottom:g})"
    if right < left or bottom < top:
        raise InputError(f"{shown} has a negative width or height. Correct its corners")
    if right == left or bottom == top:
        listing.repairs["Dropped boxes without area"].append(place)
        return None
    if left >= frame.width or top >= frame.height or right <= 0 or bottom <= 0:
        raise InputError(f"{shown} is outside its image of {frame.height}x{frame.width}. Correct or remove it")
    if right <= 1 and bottom <= 1 and (right % 1 or bottom % 1):
        raise InputError(f"{shown} is less than a pixel. Give pixels, not fractions of the image")
    clipped = max(left, 0.0), max(top, 0.0), min(right, frame.width), min(bottom, frame.height)
    if clipped != tuple(corners):
        listing.repairs["Clipped boxes to their image"].append(place)
    if max(-left / frame.width, -top / frame.height, right / frame.width - 1, bottom / frame.height - 1) > 0.03:
        listing.overhanging.append(place)
    if frame.orientation != 1:
        listing.repairs["Turned boxes upright with their photo"].append(place)
    return clipped


def _upright(corners: Sequence[float], frame: Frame) -> tuple[float, float, float, float]:
    left, top, right, bottom = corners
    height, width, orientation = frame
    if orientation in SWAPS_SIDES:
        left, top, right, bottom, height, width = top, left, bottom, right, width, height
    if orientation in THEN_MIRRORS:
        left, right = width - right, width - left
    if orientation in THEN_FLIPS:
        top, bottom = height - bottom, height - top
    return left, top, right, bottom


def _header(path: str) -> tuple[Size, int]:
    """The stored height and width and the EXIF orientation, without decoding where that is possible."""
    with suppress(Exception), Image.open(path, formats=FORMATS) as image:
        if image.format != "TIFF":  # whose pages may be bands
            return (image.height, image.width), orientation_of(image)
    height, width, _ = load(path, None).shape
    return (height, width), 1
