"""Reads a table that gives the classes of a split whose images are not in class folders."""

import re
from collections.abc import Mapping
from pathlib import Path

from ...common.errors import InputError, counted, first_few, itemised
from ...common.files import is_image, read_text
from .classes import plain_name
from .names import NameIndex
from .split_lists import image_in, listed_entries

CLASS_HEADING = re.compile(r"class|categor|label", re.IGNORECASE)


def classes_from_rows(paths: list[Path], index: NameIndex, classes: set[str]) -> dict[str, str]:
    """The class of each image that a row names."""
    labels: dict[str, str] = {}
    known, faults = {spell(name): name for spell in (_loosely, str) for name in classes}, []
    for path in paths:
        text = read_text(path)
        entries = [(number, line, image_in(line, index)) for number, line, _ in listed_entries(text)]
        rows = [_classes_in(line, image, known) for _, line, image in entries]
        column = _class_column(path, text, rows)
        for position, ((number, _, image), row) in enumerate(zip(entries, rows, strict=True)):
            if column in row and len(index.matches(image)) == 1:
                if labels.setdefault(index.find(image), row[column]) != row[column]:
                    faults.append(f"{path}:{number}: an earlier row gives {image} another class")
            elif position or is_image(image):  # the first row may be one of headings
                expected = f"one unsorted image, and a class ({first_few(sorted(classes), 5)})"
                faults.append(f"{path}:{number}: expected {expected}")
    if faults:
        raise InputError(
            itemised(
                f"{counted(len(faults), 'fault')} in the table of classes; correct it, or list it in `skip`:", faults
            )
        )
    return labels


def _loosely(name: str) -> str:
    """The folder "00007" is the class 7."""
    return name.casefold().lstrip("0") or name[:1]


def _cells(line: str) -> list[str]:
    return [
        plain_name(cell.strip(' "')) for cell in re.split(r"[\t,;|]" if re.search(r"[\t,;|]", line) else " +", line)
    ]


def _classes_in(line: str, image: str, known: Mapping[str, str]) -> dict[int, str]:
    """The cells that could be a class, by their column."""
    names = [None if cell == image else known.get(cell, known.get(_loosely(cell))) for cell in _cells(line)]
    return {column: name for column, name in enumerate(names) if name}


def _class_column(path: Path, text: str, rows: list[dict[int, str]]) -> int:
    """Where the classes are numbers, a column of widths or corners can pass for theirs."""
    columns = {column: [row.get(column) for row in rows] for column in sorted({key for row in rows for key in row})}
    for line in text.split("\n", 5)[:5]:
        headings = [] if any(map(is_image, _cells(line))) else _cells(line)
        if headed := [c for c, heading in enumerate(headings) if c in columns and CLASS_HEADING.search(heading)]:
            return headed[0]
    likely = [column for column, names in columns.items() if 2 * names.count(None) < len(names)]
    if len({tuple(columns[column]) for column in likely}) > 1:
        raise InputError(f'{path}: several columns could hold the classes. Add headings, and call that one "label"')
    return next(iter(likely or columns), -1)
