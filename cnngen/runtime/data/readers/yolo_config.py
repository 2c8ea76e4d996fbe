"""Reads what lies beside YOLO's label files: the lists of class names, and the splits in data.yaml."""

import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from ...common.errors import InputError, first_few
from ...common.files import natural_order, read_text
from .finding import find_files
from .layout import File
from .listing import Listing
from .questions import Question

NAMES_FILE = re.compile(r"(classes|labels|names)\.txt|.*\.(names|labels)", re.IGNORECASE)
SPLIT_KEYS = {"train": ["train"], "val": ["val", "valid", "validation"], "test": ["test"]}
PATHS_NOT_FOUND = "Passed over, paths in the YAML file that were not found"
Config = dict[str, Any]
Names = dict[str, str]  # each class's name, by its index as text


def read_configs(listing: Listing) -> dict[File, Config]:
    """The YAML files that name classes, with the outermost data.yaml first."""
    files = find_files(listing, lambda name: name.lower().endswith((".yaml", ".yml")))
    configs: dict[File, Config] = {}
    for file in sorted(files, key=lambda file: (file.stem != "data", len(file.folders))):
        try:
            config = read_yaml(file.path)
        except InputError:
            if not configs:  # it may be the one that was meant
                raise
            continue
        if isinstance(config, dict) and "names" in config:
            configs[file] = config
            listing.sources.add(file.path)
    return configs


def read_yaml(path: str) -> object:
    try:
        return yaml.load(read_text(path), yaml.BaseLoader)  # all text, so a class called "no" stays one
    except yaml.YAMLError as error:
        line = f":{mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise InputError(f"{path}{line}: not valid YAML: {getattr(error, 'problem', error)}") from None
    except RecursionError:
        raise InputError(f"{path}: not valid YAML: it is nested too deeply") from None


def read_name_lists(listing: Listing, configs: dict[File, Config]) -> dict[File, Names]:
    """Every list of class names, from YAML files and from files such as classes.txt."""
    found = {file: config["names"] for file, config in configs.items()}
    texts = [file for file in find_files(listing, NAMES_FILE.fullmatch) if file.path not in listing.sources]
    if texts:  # Darknet's `names` is the path of such a file
        found = {file: names for file, names in found.items() if not isinstance(names, str)}
    found |= {file: list(filter(None, map(str.strip, read_text(file.path).split("\n")))) for file in texts}
    lists = {}
    for file, names in found.items():
        names = {str(index): name for index, name in enumerate(names)} if isinstance(names, list) else names
        if not isinstance(names, dict) or not all(k.isdecimal() and n and isinstance(n, str) for k, n in names.items()):
            raise InputError(f"{file.path}: `names` must be a list of the classes' names, or map each index to one")
        if names:
            lists[file] = {key: names[key] for key in sorted(names, key=natural_order)}
    return lists


def names_by_folder(listing: Listing, lists: dict[File, Names], prefixes: Iterable[str]) -> dict[str, Names]:
    """For each folder of labels, the names in the lists in or above it, or else in the nearest. These must agree."""
    by_folder: dict[str, Names] = {}
    used = set()
    for prefix in prefixes:
        shared = {file: len(posixpath.commonpath([prefix, file.prefix])) for file in lists}
        own = [file for file in lists if prefix.startswith(file.prefix)]
        own = own or [file for file in lists if shared[file] == max(shared.values())]
        by_folder[prefix] = names = {key: name for file in own for key, name in lists[file].items()}
        if not all(lists[file].items() <= names.items() for file in own):
            raise _disagreement(listing, prefix, {file: lists[file] for file in own})
        used.update(own)
    sources = [file for file in lists if file in used]
    listing.sources.update(file.path for file in sources)
    listing.notes += [f"Found the classes' names in {first_few((f.path for f in sources), 4)}"] if sources else []
    return by_folder


def _disagreement(listing: Listing, prefix: str, lists: dict[File, Names]) -> Question:
    answers = {}
    for file, names in lists.items():
        others = [other.name for other in lists if lists[other] != names]
        answers[f"{file.name} ({first_few(names.values(), 4)})"] = {"skip": others}
    return Question(f"which list names the classes of the labels in {listing.root / prefix}?", answers)


def config_splits(listing: Listing, file: File, config: Config) -> dict[str, list[Path]]:
    """The folders or lists that a YAML file gives."""
    source, splits = Path(file.path), dict[str, list[Path]]()
    base = config["path"] if isinstance(config.get("path"), str) else ""
    for split, keys in SPLIT_KEYS.items():
        entries: object = next(filter(None, map(config.get, keys)), [])
        for entry in entries if isinstance(entries, list) else [entries]:
            if not isinstance(entry, str):
                raise InputError(f"{source}: `{split}` must be a path or a list of paths")
            if not (path := _find_path(f"{base}/{entry}", source, listing.root)):
                listing.repairs[PATHS_NOT_FOUND].append(f"{split}: {entry}")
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
