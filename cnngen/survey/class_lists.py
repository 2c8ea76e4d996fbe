"""Reads the lists of class names that annotation tools leave beside the labels."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..runtime.common.files import read_text
from ..runtime.data.readers.boxes import read_json
from ..runtime.data.readers.layout import File
from ..runtime.data.readers.table_cells import whole
from ..runtime.data.readers.yolo_config import read_yaml

HEADING = re.compile(r"(class|label|category)[ _]?(names?)?|classes|labels|categories|names?", re.IGNORECASE)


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
    if all(entry.number is None and entry.colour is None for entry in entries):
        return [entry._replace(number=number) for number, entry in enumerate(entries)]
    return entries


def _text_entries(text: str) -> list[Entry]:
    """From lines such as "cat", "1, cat", "cat:128,0,0::" or "128 0 0 cat"."""
    lines = [line.strip() for line in text.split("\n") if line.strip(" \t,;") and not re.match(r"\s*#|sep=", line)]
    rows = [[whole(cell.strip(" '\"()[]")) for cell in re.split(r"[\t,;:=|]", line)] for line in lines]
    for pattern in (r"(\d+)\s+(\d+)\s+(\d+)\s+(.+)", r"(.+?)\s+(\d+)\s+(\d+)\s+(\d+)", r"(\d+)\.?\s+(.+)"):
        matches = [re.fullmatch(pattern, line) for line in lines]
        if all(matches) and not any(re.search(r"[,;:]", line) for line in lines):
            rows = [list(match.groups()) for match in matches if match]
            break
    entries = [_entry(row) for row in rows]
    if any(entry[1:] != (None, None) for entry in entries):  # the other rows are titles and headings
        return [entry for entry in entries if entry[1:] != (None, None)]
    return [Entry(line) for index, line in enumerate(lines) if index or not HEADING.fullmatch(line)]


def _entry(cells: list[str]) -> Entry:
    cells = [part for cell in cells for part in (cell.split() if re.fullmatch(r"[\d ]+", cell) else [cell])]
    numbers = [int(cell) for cell in cells if re.fullmatch(r"[0-9]{1,9}", cell)]
    colours = [cell.lower() for cell in cells if re.fullmatch(r"#[0-9a-fA-F]{6}", cell)]
    if len(numbers) in (3, 4) and max(numbers[-3:]) < 256:
        colours, numbers = [f"#{bytes(numbers[-3:]).hex()}"], numbers[:-3]
    names = [cell for cell in cells if cell and not cell.isdecimal() and cell[0] != "#"]
    return Entry(names[0] if names else "", numbers[0] if numbers else None, colours[0] if colours else None)


def _nested_entries(value: object) -> Iterable[Entry]:
    """From a list of names, a map between names and numbers, or records with a "name", under any usual key."""
    if isinstance(value, list):
        return [_entry(_cells(item)) if isinstance(item, dict) else Entry(str(item)) for item in value]
    if not isinstance(value, dict):
        return []
    for key in ("names", "categories", "classes", "labels", "id2label"):
        if key in value:
            return _nested_entries(value[key])
    entries = [_entry([str(key), *map(str, item if isinstance(item, list) else [item])]) for key, item in value.items()]
    return entries if all(entry[1:] != (None, None) for entry in entries) else []


def _cells(record: dict[str, object]) -> list[str]:
    values = [record.get(key) for key in ("name", "title", "label", "id", "color")]
    return [
        str(part) for value in values if value is not None for part in (value if isinstance(value, list) else [value])
    ]
