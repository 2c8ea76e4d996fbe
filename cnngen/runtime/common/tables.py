"""CSV in which text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence


def cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = value.encode(errors="backslashreplace").decode()  # a file's name need not be valid text
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()
