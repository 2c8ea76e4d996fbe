"""Reads the "segmentation" of a COCO annotation: polygons, or run lengths, which may be packed into text."""

from ...common.errors import InputError
from ..manifest import Frame, Region
from .boxes import number
from .listing import Listing
from .regions import make_region, region_class


def read_region(listing: Listing, place: str, segmentation: object, frame: Frame, name: str) -> Region | None:
    if not segmentation or segmentation == [[]]:
        raise InputError('it has a box, but no "segmentation". Draw its outline, or use `task = "detection"`')
    if isinstance(segmentation, list):
        is_nested = all(isinstance(polygon, list) for polygon in segmentation)  # some tools leave out the outer list
        polygons = segmentation if is_nested else [segmentation]
        return make_region(
            listing, place, [[number(v, "a coordinate") for v in each] for each in polygons], frame, name
        )
    if not isinstance(segmentation, dict) or segmentation.get("size") != [frame.height, frame.width]:
        size = [frame.height, frame.width]
        raise InputError(f'"segmentation" must be a list of polygons, or have "counts" and the image\'s "size", {size}')
    counts = segmentation.get("counts")
    runs = _unpack(counts) if isinstance(counts, str) else counts
    is_whole = isinstance(runs, list) and all(isinstance(run, int) and run >= 0 for run in runs)
    if not runs or not is_whole or sum(runs) != frame.height * frame.width:
        raise InputError(
            f'"counts" must be run lengths that add up to the image\'s {frame.height * frame.width} pixels'
        )
    return Region(region_class(listing, name, place), runs=tuple(runs))


def _unpack(text: str) -> list[int]:
    """Each character holds five bits of a signed number, lowest first, and a sixth that says whether more follow."""
    runs: list[int] = []
    value = bits = 0
    for code in (ord(character) - ord("0") for character in text):
        value, bits = value | (code & 0x1F) << bits, bits + 5
        if not code & 0x20 or bits > 60:
            value -= (1 << bits) if code & 0x10 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))  # from the fourth on, differences are stored
            value = bits = 0
    return runs
