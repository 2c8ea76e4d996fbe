"""Reads YOLO text: for each image, lines of class, centre, width and height, as fractions of the image."""

import os
import posixpath
import re
from pathlib import Path
from typing import Any

import yaml

from ...common.errors import InputError
from ...common.files import natural_order, read_text
from ..manifest import Box, DataOptions, Manifest, Sample
from .boxes import Frame, frame_of, make_box, number
from .finding import find_images, find_labels
from .layout import SPLIT_WORD, list_files
from .listing import Listing
from .pairs import choose_images, find_lists, pair

NAMES_FILE = re.compile(r"(classes|labels|names)\.txt|.*\.(names|labels)", re.IGNORECASE)
NOT_LABELS = re.compile(rf"{NAMES_FILE.pattern}|(readme|licen[cs]e).*|{SPLIT_WORD.pattern}\.txt", re.IGNORECASE)
SPLIT_KEYS = {"train": ["train"], "val": ["val", "valid", "validation"], "test": ["test"]}
SLACK = 0.1  # how far a fraction may lie outside 0 to 1 before it is taken for a number of pixels


def read(root: Path, options: DataOptions) -> Manifest:
    listing = Listing(root, options)
    images = find_images(listing)
    labels = find_labels(listing, lambda name: name.lower().endswith(".txt") and not NOT_LABELS.fullmatch(name))
    pairs = pair(listing, images, labels, "YOLO")
    config_path, config = _config(listing)
    names = _names(listing, config_path, config)
    lists = _config_splits(listing, config_path, config) or find_lists(listing)
    for image, split in choose_images(listing, images, pairs, lists):
        boxes: tuple[Box, ...] = ()
        if image not in pairs:
            listing.repairs["Taken as background, images without a YOLO file"].append(image.name)
        elif frame := frame_of(image.path):
            with listing.at():
                boxes = _read_boxes(listing, pairs[image].path, frame, names, "kpt_shape" in config)
        listing.splits[split].append(Sample(image.path, image.name, boxes=boxes))
    return listing.finish(declared=bool(names))


def _read_boxes(
    listing: Listing, path: str, frame: Frame, names: dict[str, str], has_keypoints: bool
) -> tuple[Box, ...]:
    boxes: dict[Box, None] = {}
    for line_number, line in enumerate(read_text(path).split("\n"), 1):
        if not (fields := line.partition("#")[0].split()):
            continue
        place = f"{path}:{line_number}"
        with listing.at(place):
            fractions = _corners(fields[1:5] if has_keypoints else fields[1:])
            label = f"{number(fields[0], 'the class'):g}"
            if not label.isdecimal() or (names and label not in names):
                allowed = f"one of the {len(names)} named classes, counted from 0" if names else "a whole number from 0"
                raise InputError(f"the class is {fields[0]}. It must be {allowed}")
            # Rounding removes the noise of fractions that were written with a few digits.
            corners = [round(f * side, 2) for f, side in zip(fractions, (frame.width, frame.height) * 2, strict=True)]
            if (box := make_box(listing, place, corners, frame, names.get(label, label))) in boxes:
                listing.repairs["Dropped boxes that are given twice"].append(place)
            elif box:
                boxes[box] = None
    return tuple(boxes)


def _corners(fields: list[str]) -> tuple[float, float, float, float]:
    """From a centre and size, or from the points of a polygon, which some tools mix with boxes."""
    if len(fields) < 4 or len(fields) % 2:
        raise InputError(f"expected 5 values between spaces (class, x, y, width, height), found {len(fields) + 1}")
    values = [number(field, "a coordinate") for field in fields]
    if outside := [value for value in values if not -SLACK <= value <= 1 + SLACK]:
        raise InputError(f"{outside[0]:g} is not a fraction from 0 to 1. Divide pixels by the image's width and height")
    if len(values) > 4:
        return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    x, y, width, height = values
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _config(listing: Listing) -> tuple[Path, dict[str, Any]]:
    """The data.yaml, or whichever YAML file names the classes."""
    files = list_files(listing.root, {listing.root: None}, lambda name: name.lower().endswith((".yaml", ".yml")))
    for file in sorted(files, key=lambda file: (file.stem != "data", len(file.folders))):
        try:
            config = yaml.load(read_text(file.path), yaml.BaseLoader)  # all text, so a class called "no" stays one
        except yaml.YAMLError as error:
            line = f":{mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
            raise InputError(f"{file.path}{line}: not valid YAML: {getattr(error, 'problem', error)}") from None
        except RecursionError:
            raise InputError(f"{file.path}: not valid YAML: it is nested too deeply") from None
        if isinstance(config, dict) and "names" in config:
            return Path(file.path), config
    return listing.root, {}


def _names(listing: Listing, source: Path, config: dict[str, Any]) -> dict[str, str]:
    """Each class's name, by its index as text. Without any, the indices are the names."""
    names = config.get("names", [])
    if not isinstance(names, list | dict) or not config:  # Darknet's `names` is the path of such a file
        files = list_files(listing.root, {listing.root: None}, NAMES_FILE.fullmatch)
        if config and not files:
            raise InputError(f"{source}: `names` must be a list of the classes' names")
        source = Path(files[0].path) if files else source
        names = list(filter(None, map(str.strip, read_text(source).split("\n")))) if files else []
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not all(key.isdecimal() and name and isinstance(name, str) for key, name in names.items()):
        raise InputError(f"{source}: `names` must be a list of the classes' names, or map each index to one")
    for key in sorted(names, key=natural_order):
        listing.class_id(names[key], str(source))
    listing.notes += [f"Found the classes' names in {source}"] if names else []
    return names


def _config_splits(listing: Listing, source: Path, config: dict[str, Any]) -> dict[str, list[Path]]:
    """The folders or lists that the YAML file gives."""
    splits: dict[str, list[Path]] = {}
    base = config["path"] if isinstance(config.get("path"), str) else ""
    for split, keys in SPLIT_KEYS.items():
        entries: object = next(filter(None, map(config.get, keys)), [])
        for entry in entries if isinstance(entries, list) else [entries]:
            if not isinstance(entry, str):
                raise InputError(f"{source}: `{split}` must be a path or a list of paths")
            if not (path := _find_path(f"{base}/{entry}", source, listing.root)):
                listing.repairs[f"Passed over, paths in {source.name} that were not found"].append(f"{split}: {entry}")
            # People with no validation images name the training ones again.
            elif not any(other.is_relative_to(path) for others in splits.values() for other in others):
                splits.setdefault(split, []).append(path)
    return splits


def _find_path(text: str, source: Path, root: Path) -> Path | None:
    """The path is often another machine's, so its longest end that exists, beside the YAML file or above it."""
    text = text.replace("\\", "/")
    # Like Ultralytics, this also tries without "..", which Roboflow writes for folders beside the file.
    spellings = [[p for p in each.split("/") if p not in ("", ".", "..")] for each in (posixpath.normpath(text), text)]
    ends = sorted((parts[start:] for parts in spellings for start in range(len(parts))), key=len, reverse=True)
    folders = [root / folder for folder in source.relative_to(root).parents]
    return next(filter(os.path.exists, (folder.joinpath(*end) for end in ends for folder in folders)), None)
