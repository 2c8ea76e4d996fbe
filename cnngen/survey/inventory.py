"""Lists a data folder once, and tells which of its files look like labels, a split list or a class list."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal

from ..runtime.common.files import is_image
from ..runtime.data.manifest import DataOptions
from ..runtime.data.readers import table
from ..runtime.data.readers.layout import File, Folder, files_in, is_skipped, list_folders, split_of
from ..runtime.data.readers.names import NameIndex
from ..runtime.data.readers.pairs import loose_stem, with_image_stems
from ..runtime.data.readers.split_lists import image_in, listed_entries
from ..spec.formats import FORMATS
from .other_formats import other_format

TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".lst", ".list", ".names", ".labels", ".pbtxt", ".yaml", ".yml")
NESTED_SUFFIXES = (".json", ".jsonl", ".ndjson", ".geojson", ".xml")
BINARY_SUFFIXES = (".xlsx", ".xls", ".ods", ".mat", ".parquet", ".npy", ".npz", ".roi", ".tfrecord")
NOT_LABELS = re.compile(rf"{table.NOT_LABELS.pattern}|checksum|md5|sha\d+", re.IGNORECASE)
LABELS_NAME = re.compile(r"label|annot|truth|(\b|_)gt(\b|_)", re.IGNORECASE)
CLASS_LIST_NAME = re.compile(
    r"class|label|names|categor|synset|wnids|colou?r|palette|legend|mapping|^objects\.|^(notes|data|dataset)\.[jy]",
    re.I,
)
CLASS_LIST_KEY = re.compile(r'"(classes|class_names|id2label)"\s*:\s*[\[{]')
PROBED_BYTES = 1 << 16
PROBED_LINES = 200
PROBED_FILES = 20


@dataclass(frozen=True)
class Document:
    """A file beside the images that says something about them."""

    file: File
    kind: Literal["labels", "split list", "class list"]
    format: str | None = None  # the one that would read its labels
    images: tuple[str, ...] = ()  # those that it is named after


class Inventory:
    """A data folder's files, except those in `skip`. Nothing is opened until `documents` is asked for."""

    def __init__(self, path: Path, options: DataOptions) -> None:
        self.path = path  # the folder, or one file of arrays
        self.root = path.parent if path.is_file() else path
        self.image_folders: list[Folder] = []
        self._other_folders: list[Folder] = []
        for folder in list_folders(self.root, {path: None}, bool):
            names = (
                [n for n in folder.files if not is_skipped(folder.prefix + n, options)]
                if options.skip
                else folder.files
            )
            if images := list(filter(is_image, names)):
                self.image_folders.append(folder._replace(files=images))
            if len(images) < len(names):
                self._other_folders.append(folder._replace(files=[name for name in names if not is_image(name)]))

    @cached_property
    def images(self) -> list[File]:
        return files_in(self.root, self.image_folders)

    @cached_property
    def others(self) -> list[File]:
        return files_in(self.root, self._other_folders)

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(image.name for image in self.images)

    @cached_property
    def documents(self) -> list[Document]:
        files = [
            f for f in self.others if f.name.lower().endswith((*TEXT_SUFFIXES, *NESTED_SUFFIXES, *BINARY_SUFFIXES))
        ]
        if all(NOT_LABELS.search(file.stem) for file in files) and len(files) < 3:  # no need to index the images
            return []
        by_stem = defaultdict(list)
        for image in self.images:
            by_stem[loose_stem(image)].append(image)
        found, named = [], defaultdict(list)
        for file in with_image_stems(files, self.images):
            # A plot called labels.jpg does not make labels.csv its label file.
            if (stem := loose_stem(file)) in by_stem and not re.fullmatch(r"labels?|classes|names", file.stem, re.I):
                owners = [image for image in by_stem[stem] if image.split == file.split] or by_stem[stem]
                named[file.prefix, Path(file.name).suffix].append((file, tuple(image.name for image in owners)))
            elif not NOT_LABELS.search(file.stem) or format_of(file):
                found.append(self._document(file))
        for members in named.values():
            found += _documents_named_after_images(members)
        return [document for document in found if document]

    def images_named_in(self, document: Document) -> set[str]:
        """The images that a document speaks of."""
        if document.images or document.file.name.lower().endswith(BINARY_SUFFIXES):
            return set(document.images)
        text = Path(document.file.path).read_text(encoding="utf-8-sig", errors="replace")
        return {name for names in self._mentions(document.file, text) for name in names}

    def skip_paths(self, files: Collection[File]) -> list[str]:
        """Few paths for `skip` that cover exactly these files: a whole folder or suffix, where that takes no others."""
        if not files:
            return []
        everything = Counter(path for file in (*self.images, *self.others) for path in _paths_around(file))
        own = Counter(path for file in files for path in _paths_around(file))
        exact = {path for path in own if own[path] == everything[path] > 1}
        return list(dict.fromkeys(next(filter(exact.__contains__, _paths_around(f)), f.name) for f in files))

    def _document(self, file: File) -> Document | None:
        """What a file is that is not named after an image."""
        name = Path(file.name).name
        if name.lower().endswith(BINARY_SUFFIXES):
            is_sheet = name.lower().endswith((".xlsx", ".xls", ".ods"))
            return (
                Document(file, "labels", "table" if is_sheet else None)
                if is_sheet or LABELS_NAME.search(name)
                else None
            )
        if format := format_of(file):
            return Document(file, "labels", format)
        if other_format(text := ends_of(file)):
            return Document(file, "labels")
        is_table = name.lower().endswith(FORMATS["table"].suffixes)
        entries = [] if name.lower().endswith(NESTED_SUFFIXES) else listed_entries(text)[:PROBED_LINES]
        mentions = self._mentions(file, "\n".join(line for _, line, _ in entries) or text)
        has_file_names = any(map(is_image, re.findall(r"[^\s,;|\"'<>?]+", text[: PROBED_BYTES // 8])))
        # Where the images are numbered, a class's index looks like an image's name.
        has_only_numbers = all(Path(name).stem.isdecimal() for names in mentions for name in names)
        if not has_file_names and (CLASS_LIST_NAME.search(name) or CLASS_LIST_KEY.search(text)):
            words = [word for _, line, _ in entries if (word := re.sub(r"[\W\d]+", "", line))]
            is_each_once = len(set(words)) == len(words) > 1  # in a table of labels, they repeat
            if not mentions or (has_only_numbers and (not is_table or is_each_once)):
                return Document(file, "class list")
        if entries and 2 * len(mentions) > len(entries) and (split_list := self._as_split_list(file, entries)):
            return split_list
        is_about_images = (mentions and (has_file_names or not has_only_numbers)) or (
            is_table and (mentions or has_file_names)
        )
        if is_about_images or LABELS_NAME.search(name):
            return Document(file, "labels", "table" if is_table else None)
        return None

    def _as_split_list(self, file: File, entries: list[tuple[int, str, str | None]]) -> Document | None:
        """For a file whose lines name images: a split list has nothing else on them but a split."""
        has_only_names = all(split or self._is_only_a_name(line) for _, line, split in entries[1:] or entries)
        has_two_cells = all(len(re.findall(r"[^\s,;]+", line)) <= 2 for _, line, _ in entries)
        if has_only_names and (has_two_cells or not any(split for _, _, split in entries)):
            return Document(file, "split list")
        if file.name.lower().endswith(".txt") and (split_of(file.stem) or file.stem == "default") and has_two_cells:
            return Document(file, "split list", "table")  # lines such as "cat/1.jpg 0" may also serve as labels
        return None

    def _is_only_a_name(self, line: str) -> bool:
        """Not "cat,images/1.png", which ends like a path."""
        name = line.strip('",;')
        return bool(self.index.matches(name)) and not re.search(r"[\t,;|]", name.replace("\\", "/").rpartition("/")[0])

    def _mentions(self, file: File, text: str) -> list[list[str]]:
        """For each line or value that names an image, the images that it may mean."""
        if file.name.lower().endswith(NESTED_SUFFIXES):
            values = set(re.findall(r'(?<=[">])[^"<>]{3,1000}(?=["<])', text.replace("\\/", "/")))
            return [names for value in values if not value.isdecimal() and (names := self.index.matches(value))]
        mentions: list[list[str]] = []
        for line in text.splitlines():
            cells = [image_in(line.strip(), self.index), *(cell.strip(' "') for cell in re.split(r"[\t,;|]", line))]
            cells = list(filter(is_image, cells)) or sorted(cells, key=str.isdecimal)
            mentions += islice(filter(None, map(self.index.matches, cells)), 1)
        return mentions


def _paths_around(file: File) -> list[str]:
    """Each folder above a file, and the files with its suffix in that folder, from the root down."""
    folders, suffix = file.prefix.split("/")[:-1], Path(file.name).suffix
    above = ["/".join(folders[:depth]) for depth in range(len(folders) + 1)]
    return [path for folder in above for path in (folder, f"{folder}/*{suffix}".lstrip("/")) if path]


def _documents_named_after_images(members: list[tuple[File, tuple[str, ...]]]) -> list[Document]:
    """For the files of one folder and suffix, each with its images. A few of them speak for all."""
    filled = list(islice((file for file, _ in members if ends_of(file).strip()), PROBED_FILES))
    format = next(filter(None, map(format_of, filled)), None)
    suffix = Path(members[0][0].name).suffix.lower()
    if format == "voc" and not any(re.search(r"(?i)object\b", ends_of(file)) for file, _ in members):
        return []  # CVAT writes these even for a task of masks
    if not format and not any(other_format(ends_of(file)) for file in filled):  # the reader says what is wrong
        format = "voc" if suffix == ".xml" else "yolo" if suffix == ".txt" and not filled else None
    return [Document(file, "labels", format, images) for file, images in members]


def ends_of(file: File) -> str:
    """A file's start, and a JSON file's end too: it may be huge, and its sections come in any order."""
    with open(file.path, "rb") as opened:
        data = opened.read(PROBED_BYTES)
        if len(data) == PROBED_BYTES and file.name.lower().endswith(".json"):
            opened.seek(-PROBED_BYTES, 2)
            data += opened.read()
    return data.decode("utf-8-sig", errors="replace").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def format_of(file: File) -> str | None:
    """The format whose signs a file has."""
    formats = [each for each in FORMATS.values() if each.contents and file.name.lower().endswith(each.suffixes)]
    text = ends_of(file) if formats else ""
    return next((each.name for each in formats if re.search(each.contents, text)), None)
