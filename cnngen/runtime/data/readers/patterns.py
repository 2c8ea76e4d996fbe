"""Finds files by a pattern such as "{split}/masks/{id}_manual.gif", where equal ids make a pair."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path

from ...common.errors import InputError
from ..manifest import DataOptions
from .layout import File, chosen_splits, is_skipped, list_files, split_of

PLACEHOLDER = re.compile(r"(\{id\}|\{split\}|\{class\}|\*)")


def match_files(
    root: Path, pattern: str, options: DataOptions, keep: Callable[[str], object], ids: Collection[str] = ()
) -> list[File]:
    """The files that fit `pattern`. Where a name fits in several ways, as "{id}_*.png" may, one of `ids` is chosen."""
    relative = os.path.relpath(root / pattern.replace("\\", "/"), root).replace(os.sep, "/")
    start = root / PLACEHOLDER.split(relative)[0].rpartition("/")[0]
    files = list_files(root, {start: None}, keep) if start.is_dir() else []
    # only: skip
    files = [file for file in files if not is_skipped(file.name, options)]
    aliases = {place: split for split, place in chosen_splits(options).items()}
    by_length = [_compile(relative, f"[^/]{{{length}}}") for length in sorted(set(map(len, ids)), reverse=True)]
    for any_id in (_compile(relative, "[^/]+"), _compile(relative, ".+")):  # an id spans folders only if it must
        found = []
        for file in files:
            if match := any_id.fullmatch(file.name):
                matches = filter(None, (expression.fullmatch(file.name) for expression in by_length))
                parts = next((other for other in matches if other["id"] in ids), match).groupdict()
                split = aliases.get(parts["split"]) or split_of(parts["split"]) if "split" in parts else file.split
                if split or "split" not in parts:
                    found.append(file._replace(split=split, id=parts["id"], layer=parts.get("class", "")))
        if found:
            return found
    raise InputError(f'nothing matches "{pattern}" in {root}. Correct `images` or `labels` under [data]')


def match_labels(
    root: Path, pattern: str, options: DataOptions, keep: Callable[[str], object], images: Collection[File]
) -> list[File]:
    """Masks and images may fit each other's patterns, as "scan_1.png" and "scan_1_a.png" do "{id}_*.png"."""
    ids = {image.stem for image in images}
    found = match_files(root, pattern, options, keep, ids)
    masks = {label.name for label in found if label.id in ids and label.id != Path(label.name).stem}
    if (true_ids := {image.stem for image in images if image.name not in masks}) != ids:
        found = match_files(root, pattern, options, keep, true_ids)
    owners = {label.id for label in found}
    return [label for label in found if (stem := Path(label.name).stem) == label.id or stem not in owners]


def _compile(pattern: str, id_expression: str) -> re.Pattern[str]:
    pieces = PLACEHOLDER.split(pattern)

    def expression(index: int, piece: str) -> str:
        if index % 2 == 0:
            return re.escape(piece)
        if piece == "*":
            return "[^/]*"
        name = piece.strip("{}")
        if piece in pieces[:index]:  # it must stand for the same text again
            return f"(?P={name})"
        return f"(?P<{name}>{id_expression if name == 'id' else '[^/]+'})"

    return re.compile("".join(expression(index, piece) for index, piece in enumerate(pieces)), re.IGNORECASE)
