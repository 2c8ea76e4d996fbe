"""Tells a data set's layout from the names of its files."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from ..runtime.common.errors import InputError
from ..runtime.common.files import is_image
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers.arrays import ARRAY_FILE
from ..runtime.data.readers.layout import Folder, list_files, list_folders, split_of
from ..runtime.data.readers.pairs import bare_stem, masks_among, role_of
from ..runtime.data.readers.table import NOT_LABELS, TABLE_SUFFIXES
from ..spec.formats import FORMATS, formats_for


def reader_for(format: str) -> Callable[[Path, DataOptions], Manifest]:
    return import_module(f"..runtime.data.readers.{format}", __package__).read


def require_task(format: str, task: str) -> None:
    if task not in FORMATS[format].tasks:
        raise InputError(f'`format = "{format}"` serves {", ".join(FORMATS[format].tasks)}, not {task}')


def detect_format(root: Path, task: str | None) -> str:
    """The layout that serves `task`, or any task."""
    if root.is_file() and ARRAY_FILE.fullmatch(root.name):
        return "arrays"
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name the folder that holds the data" + _unpack_hint(root))
    formats = [name for name in _formats_present(root) if task in (None, *FORMATS[name].tasks)]
    if not formats:
        expected = ", or ".join(each.expects for each in formats_for(task))
        raise InputError(f"cannot tell the layout of {root}: expected {expected}. Set `format` under [data]")
    if task is None and "masks" in formats and formats[0] != "masks":
        raise InputError(f"{root} has both boxes and masks. Choose with --task detection or --task segmentation")
    if formats[:2] == ["folders", "table"]:
        raise InputError(f"{root} has both folders of images and a table of them. Set `format` to folders or table")
    return formats[0]


def _unpack_hint(path: Path) -> str:
    return ", after unpacking it" if path.suffix.lower() in (".zip", ".tar", ".gz", ".tgz", ".7z") else ""


def _formats_present(root: Path) -> list[str]:
    """Every layout that there are signs of, the most telling first."""
    folders = list_folders(root, {root: None}, bool)
    image_folders = [folder for folder in folders if any(map(is_image, folder.files))]
    others = [(folder, name) for folder in folders for name in folder.files if not is_image(name)]

    def with_suffix(*suffixes: str) -> list[Path]:
        return [Path(folder.path, name) for folder, name in others if name.lower().endswith(suffixes)]

    has_arrays = any(ARRAY_FILE.fullmatch(name) for _, name in others)
    if not image_folders:
        return ["arrays"] if has_arrays else []
    texts = [path for path in with_suffix(*TABLE_SUFFIXES) if not NOT_LABELS.search(path.stem)]
    has_classes = _has_class_folders(image_folders)
    signs = {
        "voc": _named_after_images(with_suffix(*FORMATS["voc"].suffixes), image_folders),
        "coco": any(map(_is_coco, with_suffix(*FORMATS["coco"].suffixes)[:20])),
        "yolo": _named_after_images([path for path in texts if path.suffix.lower() == ".txt"], image_folders),
        "masks": _has_masks(root, image_folders),
        "folders": has_classes,
        "table": _name_images(texts, image_folders) if has_classes else bool(texts),
        "arrays": has_arrays,
    }
    return [name for name, is_present in signs.items() if is_present]


def _has_class_folders(folders: list[Folder]) -> bool:
    """Whether images are in several folders whose names are more than "images", "train" or "images_part_2"."""
    leaves = {folder.parts[-1] for folder in folders if folder.parts}
    if len(leaves) == 1:  # as in "cat/images" and "dog/images"
        leaves = {folder.parts[-2] for folder in folders if len(folder.parts) > 1}
    return len(leaves) > 1 and any(role_of(name) != "image" and not split_of(name) for name in leaves)


def _named_after_images(paths: list[Path], folders: list[Folder]) -> bool:
    """Whether these are mostly files like "07.xml" or "07.jpg.xml" for an image "07.jpg"."""
    paths = [path for path in paths if not split_of(path.stem) or not path.stem.isalpha()]
    if not paths:
        return False
    names = _names_and_stems(folders)
    return 2 * sum(path.stem in names for path in paths) >= len(paths)


def _name_images(paths: list[Path], folders: list[Folder]) -> bool:
    """Whether a table among these speaks of the images. Short stems such as "1" could be anything."""
    tables = [path for path in paths if path.suffix.lower() in (".csv", ".tsv") or "label" in path.stem.lower()]
    if not tables:
        return False
    names = {name.casefold() for name in _names_and_stems(folders) if len(name) > 3}
    for path in tables[:20]:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            start = file.read(1 << 16).casefold()
        if any(names.intersection(re.split(rf'[{gaps},;|"/\\]', start)) for gaps in (r"\s", r"\t\n")):
            return True
    return False


def _names_and_stems(folders: list[Folder]) -> set[str]:
    names = {name for folder in folders for name in folder.files if is_image(name)}
    return names | {name.rpartition(".")[0] for name in names}


def _is_coco(path: Path) -> bool:
    """Looks at the ends only: the file may be huge, and its sections come in any order."""
    with open(path, "rb") as file:
        start = file.read(1 << 16)
        file.seek(max(0, path.stat().st_size - (1 << 16)))
        return bool(re.search(FORMATS["coco"].contents, start + file.read()))


def _has_masks(root: Path, folders: list[Folder]) -> bool:
    """Classes such as "mask" and "no_mask" are not masks: those are not photographs, and are named after images."""
    if not any(
        role_of(name) == "label" for folder in folders for name in (*folder.parts, *folder.files[:2], folder.files[-1])
    ):
        return False
    files = list_files(root, {root: None}, is_image)
    masks = set(masks_among(files))
    stems = {bare_stem(file) for file in files if file not in masks}
    is_photo = all(mask.name.lower().endswith((".jpg", ".jpeg")) for mask in masks)
    has_image_folder = any(role_of(part) == "image" for folder in folders for part in folder.parts)
    return 2 * sum(bare_stem(mask) in stems for mask in masks) > len(masks) and (has_image_folder or not is_photo)
