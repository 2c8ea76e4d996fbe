"""Reads COCO JSON: one file of images, categories and boxes for the data set or for each split."""

import json
from pathlib import Path
from typing import Any

from ...common.errors import InputError
from ...common.files import natural_order, read_text
from ...common.messages import first_few
from ..manifest import Box, DataOptions, Manifest, Sample
from .boxes import Frame, frame_of, make_box, number
from .finding import find_images, find_labels
from .layout import File, split_of
from .listing import Listing
from .names import NameIndex

Record = dict[str, Any]
SECTIONS = ("images", "annotations", "categories")


def read(root: Path, options: DataOptions) -> Manifest:
    listing = Listing(root, options)
    images = {image.name: image for image in find_images(listing)}
    index = NameIndex(images)
    listed: dict[str, str] = {}
    for file, split, document in _documents(listing):
        listing.notes.append(f"Found COCO annotations in {file.path}")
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
        boxes = _boxes(listing, file, document, {key: entry and entry[1] for key, entry in found.items()})
        for key, entry in found.items():
            if entry:
                image = entry[0]
                listing.splits[split or image.split or "train"].append(Sample(image.path, image.name, boxes=boxes[key]))
    if unlisted := [name for name in images if name not in listed]:
        listing.repairs["Left out, images that no COCO file lists"] = unlisted
    return listing.finish(declared=True)


def _documents(listing: Listing) -> list[tuple[File, str | None, Record]]:
    """The COCO files with their splits, the training one first, since it sets the order of the classes."""
    files = find_labels(listing, lambda name: name.lower().endswith(".json"))
    files = [file for file in files if file.stem.startswith("instances")] or files  # COCO itself has captions too
    documents = []
    for file in files:
        with listing.at():
            document = _parse(file.path)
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


def _parse(path: str) -> object:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg} at column {error.colno}") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None


def _boxes(
    listing: Listing, file: File, document: Record, frames: dict[str, Frame | None]
) -> dict[str, tuple[Box, ...]]:
    """The boxes of each image id."""
    names = _categories(listing, file, document)
    boxes: dict[str, list[Box]] = {key: [] for key in frames}
    for place, record in _records(listing, file, document, "annotations"):
        with listing.at(place):
            image, category, bbox = _id(record, "image_id"), _id(record, "category_id"), record.get("bbox")
            if image not in frames:
                raise InputError(f"image_id {image} is not among the images. Add the image or remove the annotation")
            if category not in names:
                raise InputError(f"category_id {category} is not among the categories ({first_few(names)}). Add it")
            if not isinstance(bbox, list) or len(bbox) != 4:
                raise InputError(f"bbox is {json.dumps(bbox)}. Write [x, y, width, height]")
            x, y, width, height = (number(value, "a value of bbox") for value in bbox)
            is_crowd = str(record.get("iscrowd")).lower() in ("1", "1.0", "true")
            frame = frames[image]
            if frame and (box := make_box(listing, place, (x, y, x + width, y + height), frame, names[category])):
                boxes[image].append(box._replace(crowd=is_crowd))
    return {key: tuple(members) for key, members in boxes.items()}


def _categories(listing: Listing, file: File, document: Record) -> dict[str, str]:
    names: dict[str, str] = {}
    for place, record in _records(listing, file, document, "categories"):
        with listing.at(place):
            if (name := _id(record, "name")) != names.setdefault(key := _id(record, "id"), name):
                raise InputError(f"the id {key} is used twice. Give each category its own")
    for key in sorted(names, key=natural_order):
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
