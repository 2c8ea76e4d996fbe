"""Tells from a sample of file headers whether a data set has images of over 8 bits. It does not load NumPy."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".jp2")  # of the formats that can be so deep
LISTED_IN_FOLDER, LISTED_IN_ALL, OPENED = 2_000, 50_000, 300
MASK_WORDS = re.compile(r"mask|label|annot|(?<![a-z])(gt|seg)(?![a-z])", re.IGNORECASE)
BITS_PER_SAMPLE = 258


def has_deep_images(root: Path, has_masks: bool) -> bool:
    """Each kind of file gets its share of the sample, so that a few TIFF files among many PNG files are seen."""
    kinds: dict[str, list[str]] = {}
    for path in islice(some_files(root), LISTED_IN_ALL):
        suffix = os.path.splitext(path)[1].lower()
        if suffix in SUFFIXES and not (has_masks and MASK_WORDS.search(path, len(str(root)))):
            kinds.setdefault(suffix, []).append(path)
    return any(is_deep(path) for paths in kinds.values() for path in sorted(paths)[:: len(paths) // OPENED + 1])


def some_files(root: Path) -> Iterator[str]:
    """The first entries of each folder, from the top down. Folders are given too, so that they count to a limit."""
    folders = deque([str(root)])
    while folders:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in islice(entries, LISTED_IN_FOLDER):
                if not entry.name.startswith("."):
                    folders += [entry.path] if entry.is_dir() else []
                    yield entry.path


def is_deep(path: str) -> bool:
    with suppress(Exception):  # `audit` and training report damaged files
        if not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            if (header := file.read(25)).startswith(b"\x89PNG"):
                return header[24] > 8
            from PIL import Image, TiffImagePlugin

            if not header.startswith((b"II", b"MM")):
                return Image.open(file).mode.startswith(("I", "F"))
            # Pillow cannot open every TIFF file, but it can read any one's tags.
            tags = TiffImagePlugin.ImageFileDirectory_v2(header[: 16 if b"+" in header[2:4] else 8])
            file.seek(tags.next or 0)
            tags.load(file)
            return max(tags[BITS_PER_SAMPLE]) > 8
    return False
