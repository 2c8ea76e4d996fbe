"""Reads LabelMe: a JSON file of shapes for each image. They serve as boxes or masks, and its flags as classes."""

import base64
import math
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ...common.errors import InputError, first_few
from ...images.decoding import open_upright, reading
from ..manifest import Box, DataOptions, Frame, Manifest, Region, Sample
from .boxes import annotated, frame_of, make_box, number, read_json
from .classes import final_name, flags
from .finding import find_images, find_labels
from .layout import File
from .listing import Listing
from .paired_splits import choose_images, find_lists
from .pairs import loose_stem, pair
from .questions import Question
from .regions import add_background, make_region, region_class, with_painter

Record = dict[str, Any]
WITHOUT_AREA = ("point", "points", "line", "linestrip")
CIRCLE_CORNERS = 120


def read(root: Path, options: DataOptions) -> Manifest:
    listing = Listing(root, options)
    # only: segmentation
    add_background(listing)
    images = find_images(listing)
    files, documents = _documents(listing, images)
    # only: detection or segmentation
    _refuse_lines(listing, documents)
    pairs = pair(listing, images, files, "LabelMe")
    for image, split in choose_images(listing, images, pairs, find_lists(listing)):
        if image not in pairs:
            listing.repairs["Left out, images without a LabelMe file"].append(image.name)
            continue
        path = pairs[image].path
        with listing.at(path):
            # only: classification or multilabel
            if options.task in ("classification", "multilabel"):
                listing.splits[split].append(_by_flags(listing, image, path, documents[path]))
                continue
            # only: detection or segmentation
            listing.splits[split].append(_by_shapes(listing, image, path, documents[path]))
    manifest = listing.finish()
    # only: segmentation
    manifest = with_painter(manifest, listing)
    return manifest


def _by_flags(listing: Listing, image: File, path: str, document: Record) -> Sample:
    marked = document["flags"] if isinstance(document.get("flags"), dict) else {}
    ids = [listing.class_id(name, path) for name, is_set in marked.items() if is_set and name != "__ignore__"]
    # only: multilabel
    if listing.options.task == "multilabel":
        return Sample(image.path, image.name, values=flags(ids))
    if len(ids) != 1:
        raise InputError(f'{len(ids)} flags are set. Set one, or use `task = "multilabel"`')
    return Sample(image.path, image.name, label=ids[0])


def _by_shapes(listing: Listing, image: File, path: str, document: Record) -> Sample:
    frame, marks = frame_of(image.path, (document.get("imageHeight"), document.get("imageWidth"))), []
    for position, shape in enumerate(document["shapes"]):
        with listing.at(place := f"{path}: shapes[{position}]"):
            marks.append(_read_shape(listing, place, shape, frame) if frame else None)
    return annotated(listing, image, path, frame, marks)


def _documents(listing: Listing, images: list[File]) -> tuple[list[File], dict[str, Record]]:
    """The LabelMe files, and their contents by path. One that is named after no image goes by its imagePath."""
    stems = set(map(loose_stem, images))
    files, documents = [], {}
    for file in find_labels(listing, lambda name: name.lower().endswith(".json"), images):
        with listing.at():
            document = read_json(file.path)
            if isinstance(document, dict) and isinstance(shapes := document.get("shapes"), list):
                if not all(isinstance(shape, dict) for shape in shapes):
                    raise InputError(f'{file.path}: each of "shapes" must be an object')
                documents[file.path] = document | {"imageData": None}  # which is the whole image again
                stem = PureWindowsPath(str(document.get("imagePath"))).stem
                files.append(file if file.id or loose_stem(file) in stems else file._replace(id=stem))
            elif loose_stem(file) in stems:
                raise InputError(f'{file.path}: this is not a LabelMe file: it has no list of "shapes"')
    listing.check()
    return files, documents


def _refuse_lines(listing: Listing, documents: dict[str, Record]) -> None:
    shapes = [(path, shape) for path, document in documents.items() for shape in document["shapes"]]
    lines = {_label(shape): path for path, shape in shapes if shape.get("shape_type") in WITHOUT_AREA}
    names = [name for name in lines if final_name(name, listing.options)]
    if names and listing.options.task in ("detection", "segmentation"):
        text = f"{lines[names[0]]}: points and lines have no area, and so give neither a box nor a mask."
        answers = {f"do without {first_few(names)}": {"drop": [*listing.options.drop, *names]}}
        raise Question(f"{text} Draw them as polygons, or leave their classes out.", answers)


def _label(shape: Record) -> str:
    return "" if shape.get("label") is None else str(shape["label"]).strip()


def _read_shape(listing: Listing, place: str, shape: Record, frame: Frame) -> Box | Region | None:
    name, kind, points = _label(shape), shape.get("shape_type") or "polygon", shape.get("points")
    if not name or not isinstance(points, list) or not all(isinstance(p, list) and len(p) == 2 for p in points):
        raise InputError('a shape needs a "label", and "points" as a list of [x, y]')
    if kind in WITHOUT_AREA or not points:
        listing.class_id(name, place)  # for `drop` to find
        return None
    outline = _outline(kind, [number(value, "a coordinate") for point in points for value in point])
    # only: segmentation
    if listing.options.task == "segmentation":
        region = make_region(listing, place, [outline], frame, name)
        return _painted_region(listing, place, shape, outline, frame) if region and kind == "mask" else region
    if name in ("_background_", "__ignore__"):
        listing.repairs["Left out, shapes that mark background or a void"].append(place)
        return None
    corners = min(outline[::2]), min(outline[1::2]), max(outline[::2]), max(outline[1::2])
    return make_box(listing, place, corners, frame, name)


def _outline(kind: object, points: list[float]) -> list[float]:
    """The shape as a polygon. A painted mask gives its bounding box, whose last row and column count."""
    if kind in ("rectangle", "mask") and len(points) == 4:
        x, y, x2, y2 = [*points[:2], points[2] + 1, points[3] + 1] if kind == "mask" else points
        return [x, y, x2, y, x2, y2, x, y2]
    if kind == "circle" and len(points) == 4:
        x, y, radius = *points[:2], math.dist(points[:2], points[2:])
        angles = [2 * math.pi * corner / CIRCLE_CORNERS for corner in range(CIRCLE_CORNERS)]
        return [value for a in angles for value in (x + radius * math.cos(a), y + radius * math.sin(a))]
    if kind in ("polygon", "rectangle", "rotation", "oriented_rectangle"):  # some forks give a rectangle four corners
        return points
    raise InputError(f'cannot read a "{kind}" of {len(points) // 2} points. Draw it as a polygon')


def _painted_region(listing: Listing, place: str, shape: Record, outline: list[float], frame: Frame) -> Region:
    """A "mask" shape holds a small PNG image of its bounding box."""
    with reading("its mask"):
        rows, columns = np.nonzero(np.asarray(open_upright(base64.b64decode(shape["mask"]))[0].convert("L")))
    rows, columns = rows + int(outline[1]), columns + int(outline[0])
    inside = (rows >= 0) & (rows < frame.height) & (columns >= 0) & (columns < frame.width)
    pixels = (columns * frame.height + rows)[inside]
    edges = np.setxor1d(pixels, pixels + 1)  # where runs start and stop
    return Region(region_class(listing, _label(shape), place), runs=tuple(np.diff(edges, prepend=0).tolist()))
