"""Finds a data set's files and tells from their folders which split they are in."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...common.errors import InputError
from ...common.files import is_image, scan, walk
from ..manifest import DataOptions

SPLIT_WORD = re.compile(
    r"(?:(?P<train>train(?:ing|val)?)|(?P<val>val(?:id|idation)?|dev)|(?P<test>test(?:ing)?))"
    r"(?P<rest>set|data|im(?:age|g)s?|labels?|masks?|annot(?:ations?)?)?"
)
RUN_FILES = frozenset({"best.pt", "last.pt", "metrics.csv", "results.npz", "settings.json", "summary.json"})
Entry = tuple[tuple[str, ...], list[str]]  # a folder's path, and its files


class Folder(NamedTuple):
    path: str
    prefix: str  # its path under the root, ready to have a file's name added
    parts: tuple[str, ...]  # its path under the place where the search began
    split: str | None  # where the spec settles it
    files: list[str]


class File(NamedTuple):
    path: str
    name: str  # its path under the root
    folders: tuple[str, ...]  # the folders above it, without any that only wrap the data
    split: str | None
    id: str = ""  # what pairs it with other files, where that is not its own stem
    layer: str = ""  # the class that its path names, for a mask of one class

    @property
    def stem(self) -> str:
        return self.id or self.name.rpartition("/")[2].rpartition(".")[0]

    @property
    def prefix(self) -> str:
        return self.name[: self.name.rfind("/") + 1]


def words(name: str) -> list[str]:
    """The lower-case words of a name such as "seg_Train2017" or "TrainImages"."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def split_of(name: str) -> str | None:
    """Reads "train", "val" or "test" from a name such as "Validation", "train2017" or "testannot"."""
    matches = [match for word in words(name) if (match := SPLIT_WORD.fullmatch(word))]
    splits = [split for split in ("train", "val", "test") if any(match[split] for match in matches)]
    return splits[0] if len(splits) == 1 else None


def chosen_splits(options: DataOptions) -> dict[str, str]:
    """The folder or file of names that the spec gives for "val" and "test", where it gives one."""
    chosen = {"val": options.val, "test": options.test}
    return {split: place.replace("\\", "/").rstrip("/") for split, place in chosen.items() if isinstance(place, str)}


def locate(root: Path, pattern: str, options: DataOptions) -> dict[Path, str | None]:
    """What `pattern` matches under the root, each with the split that "{split}" stood for."""
    pattern = pattern.replace("\\", "/").rstrip("/")
    found: dict[Path, str | None] = {}
    if "{split}" in pattern:
        pieces = pattern.removeprefix("./").split("{split}")
        aliases = {place: split for split, place in chosen_splits(options).items()}
        for name in sorted(glob.glob("*".join(map(glob.escape, pieces)), root_dir=root)):
            match = re.fullmatch("([^/]+)".join(map(re.escape, pieces)), name.replace(os.sep, "/"))
            if match and (split := aliases.get(match[1]) or split_of(match[1])):
                found[root / name] = split
    elif (root / pattern).exists():
        found[root / pattern] = None
    else:
        found = {
            root / name: None for name in sorted(glob.glob(glob.escape(pattern).replace("[*]", "*"), root_dir=root))
        }
    if not found:
        raise InputError(f'nothing matches "{pattern}" in {root}. Correct `images` or `labels` under [data]')
    return found


def image_places(root: Path, options: DataOptions) -> dict[Path, str | None]:
    """Where to look for images: the root or `images`, and any `val` or `test` folder that lies outside those."""
    places = locate(root, options.images or ".", options)
    for split, place in chosen_splits(options).items():
        folder = (root / place).resolve()
        searched = [other.resolve() for other in places]
        if folder.is_dir() and not any(folder.is_relative_to(s) or s.is_relative_to(folder) for s in searched):
            places[root / place] = split
    return places


def is_skipped(name: str, options: DataOptions) -> bool:
    """Whether `skip` names a path under the root, or a folder above it."""
    return bool(options.skip and _skip_pattern(tuple(options.skip)).match(name))


@cache
def _skip_pattern(paths: tuple[str, ...]) -> re.Pattern[str]:
    plain = (path.replace("\\", "/").removeprefix("./").rstrip("/") for path in paths)
    return re.compile("(" + "|".join(re.escape(path).replace(r"\*", ".*") for path in plain) + ")(/|$)")


def prefix_of(folder: Path | str, root: Path) -> str:
    """How the names of the files in a folder begin."""
    return (os.path.relpath(folder, root).replace(os.sep, "/") + "/").removeprefix("./")


def list_folders(root: Path, places: dict[Path, str | None], keep: Callable[[str], object]) -> list[Folder]:
    """Every folder in `places` that has files whose names pass `keep`."""
    folders = []
    for place, split in places.items():
        tree: Iterable[Entry] = walk(str(place)) if place.is_dir() else [((), [place.name])]
        base = place if place.is_dir() else place.parent
        for parts, names in _without_outputs(base, tree):
            if files := list(filter(keep, names)):
                path = os.path.join(base, *parts)
                folders.append(Folder(path, prefix_of(path, root), parts, split, files))
    return folders


def _without_outputs(base: Path, tree: Iterable[Entry]) -> Iterator[Entry]:
    """Passes over a generated project that lies in the data folder, and over the tables that a run has written."""
    projects: list[tuple[str, ...]] = []
    for parts, names in tree:
        if parts and "predict.py" in names and base.joinpath(*parts, "runtime").is_dir():
            projects.append(parts)
        if len(RUN_FILES.intersection(names)) > 1 or {"settings.json", "split.csv"} <= set(names):
            names = [name for name in names if name not in RUN_FILES and name != "split.csv"]
        if not any(parts[: len(project)] == project for project in projects):
            yield parts, names


def list_files(root: Path, places: dict[Path, str | None], keep: Callable[[str], object]) -> list[File]:
    return files_in(root, list_folders(root, places, keep))


def files_in(root: Path, folders: list[Folder]) -> list[File]:
    """Each file is in the split that the first folder above it with a split's name gives."""
    files = []
    wrapped = wrapper(root)
    for folder in folders:
        parts = folder.parts if folder.split else tuple(folder.prefix.removeprefix(wrapped).split("/")[:-1])
        split = folder.split or first_split(parts)
        files += [File(os.path.join(folder.path, name), folder.prefix + name, parts, split) for name in folder.files]
    return files


def first_split(names: Iterable[str]) -> str | None:
    return next(filter(None, map(split_of, names)), None)


def wrapper(root: Path) -> str:
    """The prefix of the folders that only wrap the data. A name such as "my_test" says nothing there."""
    inner, files = scan(str(root))
    is_wrapper = len(inner) == 1 and sum(map(is_image, files)) < 2 and not (root / inner[0]).is_symlink()
    return f"{inner[0]}/{wrapper(root / inner[0])}" if is_wrapper else ""
