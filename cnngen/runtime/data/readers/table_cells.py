"""Reads the numbers, flags and names in a table's cells. What could be read in two ways is an error."""

import math
import re
from collections.abc import Callable, Sequence

from ...common.errors import InputError

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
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


def list_reader(cells: Sequence[str]) -> Callable[[str], list[str]]:
    """A reader for a column of lists, such as "cat;dog", "cat dog" or "['cat', 'dog']"."""
    marks = "|;," if any(re.search(r"[|;,]", cell) for cell in cells) else r"\s"
    return lambda cell: [name for part in re.split(f"[{marks}]", cell) if (name := part.strip(" []'\""))]
