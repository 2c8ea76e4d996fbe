"""Reads YOLO text: for each image, lines of a class and a box or polygon, in fractions of the image."""

import re
from collections.abc import Mapping
from pathlib import Path

from ...common.errors import InputError, first_few
from ...common.files import read_text
from ..manifest import Box, DataOptions, Frame, Manifest, Region
from .boxes import annotated, frame_of, make_box, number
from .finding import find_files, find_images, find_labels
from .layout import File, prefix_of
from .listing import Listing
from .names import NameIndex
from .paired_splits import Lists, choose_images, find_lists
from .pairs import loose_stem, pair, role_by_place, role_of, with_image_stems
from .regions import add_background, make_region, with_painter
from .split_lists import image_in, listed_entries
from .yolo_config import (
    NAMES_FILE,
    PATHS_NOT_FOUND,
    Names,
    config_splits,
    names_by_folder,
    read_configs,
    read_name_lists,
)

YOLO_LINE = re.compile(rb"^\W*\d+(\.0*)?([ \t]+[-+]?\d*\.?\d+([eE][-+]?\d+)?){4}", re.MULTILINE)
BACKGROUND_FOLDER = re.compile(r"background|negative|empty", re.IGNORECASE)
WRONG_LENGTH = "expected 5 values between spaces (class, x, y, width, height)"
SLACK = 0.1  # how far a fraction may lie outside 0 to 1 before it is taken for a number of pixels
MAX_FAULTS = 10  # more than this, on most of the lines, mean that the files are in another format


def read(root: Path, options: DataOptions) -> Manifest:
    listing = Listing(root, options)
    images = find_images(listing)
    pairs = pair(listing, images, _label_files(listing, images), "YOLO")
    configs = read_configs(listing)
    name_lists = read_name_lists(listing, configs)
    names = names_by_folder(listing, name_lists, dict.fromkeys(label.prefix for label in pairs.values()))
    # only: segmentation
    add_background(listing)
    for name in (name for own in names.values() for name in own.values()):
        listing.class_id(name, str(root))
    lists = (config_splits(listing, *next(iter(configs.items()))) if configs else {}) or find_lists(listing)
    has_keypoints = any("kpt_shape" in config for config in configs.values())

    chosen = choose_images(listing, images, pairs, lists, _background(listing, images, pairs, lists))
    if (lost := listing.repairs.get(PATHS_NOT_FOUND)) and (unlisted := pairs.keys() - {image for image, _ in chosen}):
        raise InputError(f"{min(unlisted).path} is in no split. Correct the YAML file's {first_few(lost)}")
    mark_count = 0
    for image, split in chosen:
        label, frame, marks = pairs.get(image), frame_of(image.path), []
        if label and frame:
            with listing.at():
                marks = _read_file(listing, label.path, frame, names[label.prefix], has_keypoints)
        mark_count += len(marks)
        listing.splits[split].append(annotated(listing, image, label.path if label else None, frame, marks))
    misshapen = sum(WRONG_LENGTH in fault for fault in listing.faults)
    if len(listing.faults) > max(MAX_FAULTS, mark_count) or (misshapen > 2 and not mark_count):
        raise InputError(
            f"the text files in {root} are not YOLO labels for {options.task}. The first fault is:\n"
            f"  {listing.faults[0]}\nConvert them to YOLO, VOC or COCO, or list them in `skip` if they are not labels"
        )
    _note_background(listing, [image for image, _ in chosen if image not in pairs])
    manifest = listing.finish(declared=bool(name_lists))
    # only: segmentation
    manifest = with_painter(manifest, listing, names)
    return manifest


def _label_files(listing: Listing, images: list[File]) -> list[File]:
    """The text files that are named after an image, and any others with YOLO's lines, whose image may be misspelt."""
    stems = set(map(loose_stem, images))
    files = with_image_stems(find_labels(listing, lambda name: name.lower().endswith(".txt"), images), images)
    named = {file for file in files if loose_stem(file) in stems and not NAMES_FILE.fullmatch(Path(file.name).name)}
    return [file for file in files if file in named or YOLO_LINE.search(Path(file.path).read_bytes()[:1000])]


def _background(listing: Listing, images: list[File], pairs: Mapping[File, File], lists: Lists) -> list[File]:
    """The images that are part of the data set even if none in their folder has a label file."""
    splits, stems = {image.split for image in pairs}, {image.stem for image in pairs}
    places = [prefix_of(path, listing.root) for paths in lists.values() for path in paths if path.is_dir()]
    for image in {image.prefix: image for image in pairs}.values():  # the innermost folder of images or of a split
        above = [name for name in image.folders if role_of(name) == "image"] or image.folders[: bool(image.split)]
        places += [image.prefix[: f"/{image.prefix}".rindex(f"/{name}/") + len(name) + 1] for name in above[-1:]]
    inside = tuple({place for place in places if any(image.name.startswith(place) for image in pairs)})

    texts = [read_text(path) for paths in lists.values() for path in paths if path.is_file()]
    index = NameIndex(image.name for image in images if texts)
    entries = (index.matches(image_in(line, index)) for text in texts for _, line, _ in listed_entries(text))
    listed = {names[0] for names in entries if len(names) == 1}

    def is_background(image: File) -> bool:
        role = role_by_place(image)
        if image.split not in splits or role in ("label", "preview"):
            return False
        if listing.options.images or image.name in listed or BACKGROUND_FOLDER.search("/".join(image.folders)):
            return True
        # Outside a folder of images, one that repeats the labelled images' names is likely to hold copies.
        return image.name.startswith(inside) and (role == "image" or image.stem not in stems)

    return list(filter(is_background, images))


def _note_background(listing: Listing, images: list[File]) -> None:
    """An image without a YOLO file shows no object, unless its labels were saved in another format."""
    if not images:
        return
    listing.repairs["Taken as background, images without a YOLO file"] = [image.name for image in images]
    others = {file.stem: file for file in find_files(listing, lambda name: name.lower().endswith((".xml", ".json")))}
    fix = "Convert it, add an empty YOLO file, or list it in `skip`"
    for image in images:
        if (other := others.get(image.stem)) and re.search(rb'<object\b|"points"', Path(other.path).read_bytes()):
            listing.faults.append(f"{other.path}: {image.name} has its labels here, but no YOLO file. {fix}")


def _read_file(listing: Listing, path: str, frame: Frame, names: Names, has_keypoints: bool) -> list[Box | Region]:
    marks: dict[Box | Region, None] = {}
    for line_number, line in enumerate(read_text(path).split("\n"), 1):
        if not (fields := line.partition("#")[0].split()):
            continue
        with listing.at(place := f"{path}:{line_number}"):
            has_track = len(fields) == 6 and fields[5].isdecimal()  # CVAT numbers a video's objects
            fractions = _fractions(fields[1:5] if has_keypoints or has_track else fields[1:])
            label = f"{number(fields[0], 'the class'):g}"
            if not label.isdecimal() or (names and label not in names):
                allowed = f"one of the {len(names)} named classes, counted from 0" if names else "a whole number from 0"
                raise InputError(f"the class is {fields[0]}. It must be {allowed}")
            if (mark := _mark(listing, place, fractions, frame, names.get(label, label))) in marks:
                listing.repairs["Dropped boxes that are given twice"].append(place)
            elif mark:
                marks[mark] = None
    return list(marks)


def _fractions(fields: list[str]) -> list[float]:
    if len(fields) < 4 or len(fields) % 2:
        raise InputError(f"{WRONG_LENGTH}, found {len(fields) + 1}")
    values = [number(field, "a coordinate") for field in fields]
    if outside := [value for value in values if not -SLACK <= value <= 1 + SLACK]:
        raise InputError(f"{outside[0]:g} is not a fraction from 0 to 1. Divide pixels by the image's width and height")
    return values


def _mark(listing: Listing, place: str, values: list[float], frame: Frame, name: str) -> Box | Region | None:
    """From a centre and size, or from the points of a polygon, which some tools mix with boxes."""
    sides = frame.width, frame.height
    # only: segmentation
    if listing.options.task == "segmentation":
        if len(values) == 4:
            raise InputError('this is a box, which gives no mask. Draw its outline, or use `task = "detection"`')
        return make_region(listing, place, [[value * sides[i % 2] for i, value in enumerate(values)]], frame, name)
    if len(values) == 4:
        x, y, width, height = values
        fractions = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    else:
        fractions = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    # Rounding removes the noise of fractions that were written with a few digits.
    corners = [round(fraction * side, 2) for fraction, side in zip(fractions, sides * 2, strict=True)]
    return make_box(listing, place, corners, frame, name)
