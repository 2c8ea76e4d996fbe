"""Reads COCO JSON: one file of images, categories and annotations for the data set or for each split."""

import json
from pathlib import Path
from typing import Any

from ...common.errors import InputError, first_few
from ...common.files import natural_order
from ..manifest import Box, DataOptions, Frame, Manifest, Region
from .boxes import annotated, around_turned, frame_of, make_box, number, read_json
from .coco_masks import read_region
from .finding import find_images, find_labels
from .layout import File, split_of
from .listing import Listing
from .names import NameIndex
from .regions import add_background, with_painter

Record = dict[str, Any]
SECTIONS = ("images", "annotations", "categories")


def read(root: Path, options: DataOptions) -> Manifest:
    listing = Listing(root, options)
    # only: segmentation
    add_background(listing)
    images = {image.name: image for image in find_images(listing)}
    index = NameIndex(images)
    listed: dict[str, str] = {}
    for file, split, document in _documents(listing):
        listing.notes.append(f"Found COCO annotations in {file.path}")
        listing.sources.add(file.path)
        found: dict[str, tuple[File, Frame | None] | None] = {}
        for place, record in _records(listing, file, document, "images"):
            with listing.at(place):
                if (key := _id(record, "id")) in found:
                    raise InputError(f"the id {key} is used twice. Give each image its own")
                found[key] = None  # its boxes are passed over if what follows fails
                image = images[index.find(str(record.get("file_name", "")), file.prefix, split)]
                if listed.setdefault(image.name, place) != place:
                    raise InputError(f"{image.name} is also {listed[image.name]}. Remove one, or set `labels`")
                found[key] = image, frame_of(image.path, (record.get("height"), record.get("width")))
        marks = _marks(listing, file, document, {key: entry and entry[1] for key, entry in found.items()})
        for key, entry in found.items():
            if entry:
                image, frame = entry
                sample = annotated(listing, image, file.path, frame, marks[key])
                listing.splits[split or image.split or "train"].append(sample)
    if unlisted := [name for name in images if name not in listed]:
        listing.repairs["Left out, images that no COCO file lists"] = unlisted
    manifest = listing.finish(declared=True)
    # only: segmentation
    manifest = with_painter(manifest, listing)
    return manifest


def _documents(listing: Listing) -> list[tuple[File, str | None, Record]]:
    """The COCO files with their splits, the training one first, since it sets the order of the classes."""
    files = find_labels(listing, lambda name: name.lower().endswith(".json"))
    files = [file for file in files if file.stem.startswith("instances")] or files  # COCO itself has captions too
    documents = []
    for file in files:
        with listing.at():
            document = read_json(file.path)
            if isinstance(document, dict) and all(isinstance(document.get(key), list) for key in SECTIONS):
                documents.append((file, file.split or split_of(file.stem), document))
            else:
                listing.repairs[f"Left out, JSON files without all of {first_few(SECTIONS)}"].append(file.name)
    if not documents:
        listing.check()
        among = f" among {first_few(file.name for file in files)}" if files else ""
        raise InputError(f"{listing.root} has no JSON file with the lists {first_few(SECTIONS)}{among}. Set `labels`")
    if any(split == "train" for _, split, _ in documents):  # the whole set is often kept beside its splits
        documents = [(file, split, document) for file, split, document in documents if split]
    return sorted(documents, key=lambda entry: entry[1] not in ("train", None))


def _marks(
    listing: Listing, file: File, document: Record, frames: dict[str, Frame | None]
) -> dict[str, list[Box | Region | None]]:
    """The boxes or regions of each image id."""
    annotations = _records(listing, file, document, "annotations")
    names = _categories(listing, file, document, {str(record.get("category_id")) for _, record in annotations})
    marks: dict[str, list[Box | Region | None]] = {key: [] for key in frames}
    for place, record in annotations:
        with listing.at(place):
            image, category = _id(record, "image_id"), _id(record, "category_id")
            if image not in frames:
                raise InputError(f"image_id {image} is not among the images. Add the image or remove the annotation")
            if category not in names:
                raise InputError(f"category_id {category} is not among the categories ({first_few(names)}). Add it")
            if frame := frames[image]:
                marks[image].append(_mark(listing, place, record, frame, names[category]))
    return marks


def _mark(listing: Listing, place: str, record: Record, frame: Frame, name: str) -> Box | Region | None:
    # only: segmentation
    if listing.options.task == "segmentation":
        return read_region(listing, place, record.get("segmentation"), frame, name)
    if not isinstance(bbox := record.get("bbox"), list) or len(bbox) != 4:
        raise InputError(f"bbox is {json.dumps(bbox)}. Write [x, y, width, height]")
    x, y, width, height = (number(value, "a value of bbox") for value in bbox)
    attributes = record["attributes"] if isinstance(record.get("attributes"), dict) else {}
    box = make_box(
        listing, place, around_turned((x, y, x + width, y + height), attributes.get("rotation")), frame, name
    )
    is_crowd = str(record.get("iscrowd")).lower() in ("1", "1.0", "true")
    if is_crowd and "occluded" in attributes and isinstance(record.get("segmentation"), dict):
        listing.repairs["Taken as single objects, the brushed masks that CVAT marks as crowds"].append(place)
        return box
    return box and box._replace(crowd=is_crowd)


def _categories(listing: Listing, file: File, document: Record, used: set[str]) -> dict[str, str]:
    """Each category's name by its id. Roboflow's root category and LabelMe's background are not classes."""
    names: dict[str, str] = {}
    parents = set()
    for place, record in _records(listing, file, document, "categories"):
        with listing.at(place):
            if (name := _id(record, "name")) != names.setdefault(key := _id(record, "id"), name):
                raise InputError(f"the id {key} is used twice. Give each category its own")
            parents.add((str(record.get("supercategory")), key))
    for key in sorted(names, key=natural_order):
        is_root = any(parent == names[key] and child != key for parent, child in parents)
        if key in used or not (is_root or names[key] in ("_background_", "__background__", "__ignore__")):
            listing.class_id(names[key], file.path)
    return names


def _records(listing: Listing, file: File, document: Record, section: str) -> list[tuple[str, Record]]:
    """A section's objects with their places. A COCO file is often one line, so a place is a position in its list."""
    entries = [(f"{file.path}: {section}[{position}]", record) for position, record in enumerate(document[section])]
    listing.faults += [f"{place}: this is not an object" for place, record in entries if not isinstance(record, dict)]
    return [(place, record) for place, record in entries if isinstance(record, dict)]


def _id(record: Record, key: str) -> str:
    """As text, since tools write 7, 7.0 and "7" alike."""
    value = record.get(key)
    if not isinstance(value, int | float | str) or not str(value).strip():
        raise InputError(f'"{key}" is missing, or is not a number or text')
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()
