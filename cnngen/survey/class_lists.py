"""Reads the lists of class names that annotation tools leave beside the labels."""

import csv
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from ..runtime.common.errors import InputError
from ..runtime.common.files import read_text
from ..runtime.data.readers.boxes import read_json
from ..runtime.data.readers.layout import File
from ..runtime.data.readers.table_cells import whole
from ..runtime.data.readers.yolo_config import read_yaml

HEADING = re.compile(r"(class|label|category)[ _]?(names?)?|classes|labels|categories|names?", re.IGNORECASE)
# Lines that are not a table's: CVAT's label map, and those with spaces between the values.
LINE_PATTERNS = (
    r"(.+?) *: *(\d+ *, *\d+ *, *\d+) *(?::.*)?",
    r"(\d+)\s+(\d+)\s+(\d+)\s+(.+)",
    r"([^,;]+?)\s+(\d+)\s+(\d+)\s+(\d+)",
    r"(\d+)\.? +([^\s,;:=|].*)",
)


class Entry(NamedTuple):
    """A class, with whichever of its index and its colour the list gives."""

    name: str
    number: int | None = None
    colour: str | None = None


def read_class_list(file: File) -> list[Entry]:
    """A list without numbers or colours is numbered from 0."""
    if file.name.lower().endswith((".json", ".yaml", ".yml")):
        entries = list(
            _nested_entries(read_json(file.path) if file.name.lower().endswith("json") else read_yaml(file.path))
        )
    elif file.name.lower().endswith(".pbtxt"):  # TensorFlow's label map
        items = [dict(re.findall(r"(\w+):\s*['\"]?([^'\",\n]+)", item)) for item in read_text(file.path).split("}")]
        entries = [_entry([item["name"].strip(), item.get("id", "").strip()]) for item in items if "name" in item]
    else:
        entries = _text_entries(read_text(file.path))
    entries = [entry for entry in entries if entry.name and entry.name != "__ignore__"]  # which LabelMe numbers -1
    if bad := [entry.name for entry in entries if any(unicodedata.category(c) in ("Cc", "Cs") for c in entry.name)]:
        raise InputError(f"the class {bad[0][:60]!a} holds a character that is not text")
    if all(entry.number is None and entry.colour is None for entry in entries):
        return [entry._replace(number=number) for number, entry in enumerate(entries)]
    return entries


def _text_entries(text: str) -> list[Entry]:
    """From lines such as "cat", "1, cat", "cat:128,0,0::" or "128 0 0 cat"."""
    lines = [line.strip() for line in text.split("\n") if line.strip(" \t,;") and not re.match(r"\s*#|sep=", line)]
    entries = [_entry(row) for row in _in_rgb_order(_rows(lines))]
    if any(entry[1:] != (None, None) for entry in entries):  # the other rows are titles and headings
        return [entry for entry in entries if entry[1:] != (None, None)]
    return [Entry(line) for index, line in enumerate(lines) if index or not HEADING.fullmatch(line)]


def _rows(lines: list[str]) -> list[list[str]]:
    for pattern in LINE_PATTERNS:
        if all(matches := [re.fullmatch(pattern, line) for line in lines]):
            return [list(match.groups()) for match in matches if match]
    delimiter = max("\t;,:=|", key=lambda mark: sum(mark in line for line in lines))
    try:
        rows = list(csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(str(error)) from None
    return [[whole(cell.strip(" '\n")) for cell in row] for row in rows]


def _in_rgb_order(rows: list[list[str]]) -> list[list[str]]:
    """Moves columns with the headings r, g and b to the end, in that order."""
    for index, row in enumerate(rows):
        initials = [cell[0].lower() if re.fullmatch(r"(?i)[rgb]|red|green|blue", cell) else "" for cell in row]
        if set(initials) >= set("rgb"):
            order = sorted(range(len(row)), key=lambda column: "rgb".find(initials[column] or "-"))
            return [[cells[column] for column in order if column < len(cells)] for cells in rows[index + 1 :]]
    return rows


def _entry(cells: list[str]) -> Entry:
    is_numbers = re.compile(r"[(\[]?[0-9]+([ ,]+[0-9]+)*[)\]]?").fullmatch  # one number, or a colour's three
    numbers = [int(part[:9]) for cell in cells if is_numbers(cell) for part in re.findall(r"[0-9]+", cell)]
    colours = [cell.lower() for cell in cells if re.fullmatch(r"#[0-9a-fA-F]{6}", cell)]
    if len(numbers) in (3, 4) and max(numbers[-3:]) < 256:
        colours, numbers = [f"#{bytes(numbers[-3:]).hex()}"], numbers[:-3]
    names = [cell for cell in cells if cell and not is_numbers(cell.strip("()")) and cell[0] != "#"]
    if not names and len(cells) == len(numbers) == 2:  # a class may be called by a number too
        names = cells[1:]
    return Entry(names[0] if names else "", numbers[0] if numbers else None, colours[0] if colours else None)


def _nested_entries(value: object) -> Iterable[Entry]:
    """From a list of names, a map between names and numbers, or records with a "name", under any usual key."""
    if isinstance(value, list):
        return [_entry(_cells(item)) if isinstance(item, dict) else Entry(str(item)) for item in value]
    if not isinstance(value, dict):
        return []
    for key in ("names", "categories", "classes", "class_names", "labels", "id2label"):
        if key in value:
            return _nested_entries(value[key])
    entries = [_entry([str(key), *map(str, item if isinstance(item, list) else [item])]) for key, item in value.items()]
    return entries if all(entry[1:] != (None, None) for entry in entries) else []


def _cells(record: dict[str, object]) -> list[str]:
    values = [record.get(key) for key in ("name", "title", "label", "id", "color")]
    return [
        str(part) for value in values if value is not None for part in (value if isinstance(value, list) else [value])
    ]
