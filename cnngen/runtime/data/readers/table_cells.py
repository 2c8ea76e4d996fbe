"""Reads the numbers, flags and names in a table's cells. What could be read in two ways is an error."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from ...common.errors import InputError, first_few

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
PACKED = re.compile(r"\[[^\]]*\]|\[\s*[\[{'\"].*\]|\{.*\}|\(['\"].*\)", re.DOTALL)
QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
MISSING = frozenset({"", "-", "?", "n/a", "na", "nan", "null", "#n/a", "#value!", "#ref!", "#div/0!", "#name?"})


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.replace("\N{MINUS SIGN}", "-")))


def number_reader(cells: Sequence[str], delimiter: str) -> Callable[[str], float]:
    """A reader for one column. A comma is a decimal mark where some value in the column shows that it is."""
    telling = [cell for cell in cells if is_number(cell) and not THOUSANDS.fullmatch(cell)]
    shown = {mark for mark in ".," if any(mark in cell for cell in telling)}
    # Semicolons come from countries where "1.234" is a whole number.
    decimal_marks = shown or (set() if delimiter == ";" else {"."})

    def read(cell: str) -> float:
        plain = cell.replace("\N{MINUS SIGN}", "-")
        if not is_number(cell) or not math.isfinite(value := float(plain.replace(",", "."))):
            raise InputError(f'"{cell}" is not a number. Write one such as 1234.5, or remove the row')
        if THOUSANDS.fullmatch(plain) and decimal_marks != {plain[-4]}:
            raise InputError(f'"{cell}" could be {value:g} or {value * 1000:g}. Write {value:.4f} or {value * 1000:g}')
        return value

    return read


def whole(cell: str) -> str:
    """Spreadsheets and pandas turn the label 1 into "1.0", and NumPy into "1.000e+00"."""
    return re.sub(r"^(-?\d+)[.,]0+(?:[eE]\+?0+)?$|^(\d)[eE]\+?0+$", r"\1\2", cell)


def is_flag(cell: str) -> bool:
    return cell in FLAGS or whole(cell).lower() in FLAGS


def flag(cell: str) -> bool:
    if not is_flag(cell):
        raise InputError(f'"{cell}" is not 0 or 1. Correct it, or remove the row')
    return FLAGS[cell if cell in FLAGS else whole(cell).lower()]


def unpack(cell: str) -> list[str] | None:
    """The labels in a cell such as ['cat', 'dog'] or Label Studio's {"choices": ["cat"]}. None for any other cell."""
    if not PACKED.fullmatch(cell):
        return None
    try:
        return _labels_in(json.loads(cell))
    except (ValueError, RecursionError):  # not JSON, but a list as Python, NumPy or a person writes it
        if ":" in QUOTED.sub("", cell):
            raise InputError(f"{cell[:60]} is not valid JSON. Correct it, or write the labels as cat;dog") from None
    quoted = [single or double for single, double in QUOTED.findall(cell)]
    return quoted or [name for part in re.split(r"[|;,]", cell[1:-1]) if (name := part.strip())]


def _labels_in(value: object) -> list[str]:
    if isinstance(value, list):
        return [name for item in value for name in _labels_in(item)]
    if not isinstance(value, dict):
        return [] if value is None else [str(value).strip()]
    if "taxonomy" in value and isinstance(value["taxonomy"], list):  # a path for each label, from its broadest class
        return [name for path in value["taxonomy"] for name in _labels_in(path)[-1:]]
    keys = [key for key in value if key in ("choices", "labels", "rating", "number")]
    if keys and not value.keys() & {"x", "points", "rle"}:
        return _labels_in(value[keys[0]])
    raise InputError(f"the cell holds {first_few(value, 6)}, not an image's labels. Save regions as COCO")


def list_separator(cells: Collection[str], has_row_per_label: bool) -> str | None:
    """What separates the labels in a column's distinct cells: "" if nothing does, and None if it is unclear."""
    marks = [mark for mark in ("|;" if has_row_per_label else "|;,") if any(mark in cell for cell in cells)]
    if len(marks) > 1:
        return None
    if marks and marks != [","]:
        return marks[0]
    separator = "," if marks else " "
    lists = [labels_in(cell, separator) for cell in cells]
    if has_row_per_label or all(len(names) < 2 for names in lists):
        return ""
    # Labels combine freely, but the parts of a name such as "No Finding" are never seen apart or in another order.
    places: dict[str, tuple[int, ...]] = defaultdict(tuple)
    for index, names in enumerate(lists):
        for name in names:
            places[name] += (index,)
    shared = {name for name, own in places.items() if len(own) > 1}
    if marks:
        return separator if shared or not any(", " in cell for cell in cells) else None
    moves = shared & {names[0] for names in lists if names} & {names[-1] for names in lists if names}
    return separator if moves and len(set(places.values())) == len(places) else None


def labels_in(cell: str, separator: str) -> list[str]:
    if (names := unpack(cell)) is not None:
        return names
    parts = cell.split(separator.strip() or None) if separator else [cell]
    return [name for part in parts if (name := part.strip(" '\""))]


def only_value(cell: str) -> str:
    """A cell's one class or number, unpacked."""
    if (names := unpack(cell)) is not None and len(names) > 1:
        raise InputError(f'the cell has {len(names)} labels. Give it one, or use `task = "multilabel"`')
    return cell if names is None else "".join(names)
