"""Lists the files that matter, without opening them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .errors import InputError

# Pillow cannot decode HEIC. It is listed so that such photos are reported instead of silently passed over.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".avif", ".heic", ".heif"),
)
NIFTI_SUFFIXES = (".nii", ".nii.gz")
JUNK = frozenset({"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"})


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def scan(folder: str) -> tuple[list[str], list[str]]:
    """The sorted names of a folder's subfolders and of its files, without hidden and system ones."""
    with os.scandir(folder) as found:
        entries = [entry for entry in found if entry.name[0] != "." and entry.name not in JUNK]
    folders = sorted((entry.name for entry in entries if entry.is_dir()), key=natural_order)
    return folders, sorted(entry.name for entry in entries if not entry.is_dir())


def walk(folder: str, above: frozenset[str] = frozenset()) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Yields each folder's path below `folder`, with its files. Links are followed."""
    real = os.path.realpath(folder)
    if real in above:  # a link back to a parent
        return
    folders, files = scan(folder)
    yield (), files
    for name in folders:
        for parts, inner_files in walk(os.path.join(folder, name), above | {real}):
            yield (name, *parts), inner_files


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts "2" before "10"."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d{1,100})", name))], name


def read_text(path: Path | str) -> str:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path}: this is not UTF-8 text. Save the file as UTF-8")
    return text
