"""Reads Pascal VOC: an XML file of boxes for each image. Corners are taken as written."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ...common.errors import InputError
from ..manifest import Box, DataOptions, Manifest, Sample
from .boxes import around_turned, frame_of, make_box, number
from .finding import find_images, find_labels
from .listing import Listing
from .paired_splits import choose_images, find_lists
from .pairs import loose_stem, pair

VOC_START = re.compile(rb"<(\w+:)?annotation[\s>]", re.IGNORECASE)
CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(root: Path, options: DataOptions) -> Manifest:
    listing = Listing(root, options)
    images = find_images(listing)
    stems, files = set(map(loose_stem, images)), find_labels(
        listing, lambda name: name.lower().endswith(".xml"), images
    )
    labels = [file for file in files if loose_stem(file) in stems or VOC_START.search(Path(file.path).read_bytes())]
    pairs = pair(listing, images, labels, "VOC")
    for image, split in choose_images(listing, images, pairs, find_lists(listing, "Main")):
        if image not in pairs:
            listing.repairs["Left out, images without a VOC file"].append(image.name)
            continue
        with listing.at():
            boxes = _read_boxes(listing, pairs[image].path, image.path)
            listing.splits[split].append(Sample(image.path, image.name, boxes=boxes))
    return listing.finish()


def _read_boxes(listing: Listing, path: str, image: str) -> tuple[Box, ...]:
    annotation = _parse(path)
    if annotation.tag != "annotation":
        raise InputError(f"{path}: a VOC file starts with <annotation>, not <{annotation.tag}>")
    frame = None
    with listing.at(f"{path}:{(annotation.findall('size') or [annotation])[0].get('line')}"):
        frame = frame_of(image, (_text(annotation, "size/height"), _text(annotation, "size/width")))
    if frame is None:
        return ()
    boxes = []
    for item in annotation.iter("object"):
        place = f"{path}:{item.get('line')}"
        with listing.at(place):
            if not (name := _text(item, "name")) or len(item.findall("bndbox")) != 1:
                raise InputError("an <object> needs a <name> and one <bndbox>")
            corners = [number(_text(item, f"bndbox/{corner}"), f"<{corner}>") for corner in CORNERS]
            attributes = {_text(each, "name"): _text(each, "value") for each in item.findall("attributes/attribute")}
            box = make_box(listing, place, around_turned(corners, attributes.get("rotation")), frame, name)
            if box and _text(item, "difficult").lower() in ("1", "true"):  # VOC's own scores leave these out
                listing.repairs["Neither trained on nor scored, boxes marked difficult"].append(place)
                box = box._replace(crowd=True)
            boxes.append(box)
    return tuple(filter(None, boxes))


def _text(element: Element, path: str) -> str:
    return " ".join(element.findtext(path, "").split())


def _parse(path: str) -> Element:
    """The file's tree, with plain lower-case tags, and each element's line as its attribute "line"."""
    parser, builder = expat.ParserCreate(), TreeBuilder()

    def plain(tag: str) -> str:
        return tag.rpartition(":")[2].lower()

    parser.StartElementHandler = lambda tag, _: builder.start(plain(tag), {"line": str(parser.CurrentLineNumber)})
    parser.EndElementHandler = lambda tag: builder.end(plain(tag))
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(Path(path).read_bytes(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:  # the last two for an encoding that expat lacks
        raise InputError(f"{path}:{parser.CurrentLineNumber}: not valid XML in UTF-8: {error}") from None
    finally:
        parser.StartElementHandler = None  # its reference to the parser would keep both until a collection
    return builder.close()
