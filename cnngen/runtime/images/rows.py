"""Splits a table's text into rows of cells."""

import csv
import re
from typing import NamedTuple

from ..common.errors import InputError
from ..common.files import read_text

LABEL_HEADINGS = {"label", "labels", "class", "target", "y"}


class Row(NamedTuple):
    """A line of a table that is neither blank nor a comment."""

    line: int
    cells: list[str]


def read_rows(path: str) -> list[Row]:
    """The delimiter is the first of tab, semicolon, comma and space that the first row has."""
    lines = [(number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip(" \t,;")]
    lines = [(number, line) for number, line in lines if not line.startswith(("#", "sep="))]  # the latter is Excel's
    if not lines:
        raise InputError(f"{path}: the file is empty")
    delimiter, rows = next((sign for sign in "\t;," if sign in lines[0][1]), " "), []
    for number, line in lines:
        if delimiter in "\t;" and "," in line:  # spreadsheets in many languages write a decimal comma
            line = re.sub(r"(?<=\d),(?=\d)", ".", line)
        try:
            (cells,) = csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True, strict=True)
        except csv.Error as error:
            raise InputError(f"{path}:{number}: {error}. Check the quotation marks") from None
        rows.append(Row(number, cells))
    return rows


def is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True
