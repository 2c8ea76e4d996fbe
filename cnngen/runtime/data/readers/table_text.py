"""Splits a table's text into named columns, however a person or a spreadsheet laid it out."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from ...common.errors import InputError, counted, first_few
from ...common.files import is_image, read_text
from .names import NameIndex

DELIMITERS = ("\t", ";", "|", ",", " ")  # a tie goes to the first, the least likely to occur inside a cell
IMAGE_HEADING = re.compile(r"image|img|file|path|name|photo|picture|\bid\b|_id", re.IGNORECASE)
PROBED_LINES = 200


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    path: str
    delimiter: str
    headings: list[str]
    rows: list[Row]  # each as wide as the headings
    image_column: int
    faults: list[str]  # of rows that are left out of `rows`

    def column(self, heading: str) -> int | None:
        """The column with this heading, or else with one that differs only in case and spacing."""
        found = [index for index, other in enumerate(self.headings) if other == heading]
        found = found or [index for index, other in enumerate(self.headings) if _plain(other) == _plain(heading)]
        if len(found) > 1:
            raise InputError(f'{self.path}: {len(found)} columns are called "{heading}". Rename one')
        return found[0] if found else None

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]


def read_table(path: str, index: NameIndex, header: Sequence[str] | None) -> Table:
    """The column of images shows which delimiter is right and where the title ends and the rows begin."""
    text = read_text(path)
    start = "\n".join(text.split("\n", PROBED_LINES)[:PROBED_LINES])
    delimiter = max(DELIMITERS, key=lambda delimiter: _fitness(start, delimiter, index))
    rows = _split(path, text, delimiter, strict=True)
    candidates = _image_columns(rows[:PROBED_LINES], index)
    if not candidates:
        raise InputError(f"{path}: no column names the images in its {counted(len(rows), 'row')}. Check `labels`")

    heading_row = None if header else _heading_row(path, rows, candidates[0], index)
    headings = list(header or ()) if heading_row is None else heading_row.cells
    if len(candidates) > 1:
        candidates = [c for c in candidates if c < len(headings) and IMAGE_HEADING.search(headings[c])]
    if len(candidates) != 1 or candidates[0] >= len(headings):
        raise InputError(
            f'{path}: cannot tell which of {first_few(headings)} names the images. Call only that one "image"'
        )

    body, faults = [], []
    for line, cells in rows:
        is_heading = (heading_row and line <= heading_row.line) or [*map(_plain, cells)] == [*map(_plain, headings)]
        if is_heading or (cells[0].startswith("#") and not any(map(index.matches, cells))):
            continue
        if len(cells) > len(headings) or (delimiter == " " and len(cells) < len(headings)):
            counts = f"{len(cells)} values for the {len(headings)} columns {first_few(headings)}"
            faults.append(f'{path}:{line}: {counts}. Put quotes around any value that contains "{delimiter}"')
        else:
            body.append(Row(line, cells + [""] * (len(headings) - len(cells))))
    return Table(path, delimiter, headings, body, candidates[0], faults)


def _split(path: str, text: str, delimiter: str, strict: bool) -> list[Row]:
    """The rows that are not blank, without padding or empty cells at the end."""
    text = text.replace("\t", " ") if delimiter == " " else re.sub(rf'" +(?={re.escape(delimiter)})', '"', text)
    lines = (line.strip(" \n") + "\n" for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    rows, line = [], 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            rows += [Row(line, cells)] if cells else []
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}:{line}: {error}. Check the quotation marks from this line on") from None
    return rows


def _fitness(text: str, delimiter: str, index: NameIndex) -> tuple[int, int]:
    """How many rows have an image among several cells, and how many have the commonest width."""
    with suppress(InputError):
        rows = [row.cells for row in _split("", text, delimiter, strict=False) if len(row.cells) > 1]
        return sum(any(map(index.matches, cells)) for cells in rows), max(Counter(map(len, rows)).values(), default=0)
    return 0, 0


def _image_columns(rows: list[Row], index: NameIndex) -> list[int]:
    """The columns that could name the images. With numbered files, a column of row numbers could too."""
    named = {(column, cell) for row in rows for column, cell in enumerate(row.cells) if index.matches(cell)}
    counts = Counter(column for column, cell in named if is_image(cell)) or Counter(column for column, _ in named)
    return [column for column, count in sorted(counts.items()) if 2 * count > max(counts.values())]


def _heading_row(path: str, rows: list[Row], column: int, index: NameIndex) -> Row:
    """The last likely row above the first image. A row whose image is missing must not be taken for it."""
    above = []
    least = min(2, max(len(row.cells) for row in rows))  # a title is usually one cell
    for row in rows:
        if any(is_image(cell) or index.matches(cell) for cell in row.cells[column : column + 1]):
            break
        if len(row.cells) >= max(column + 1, least):
            above.append(row)
    if not above:
        raise InputError(f"{path}: there is no row of headings. Add one, or name the columns with `header`")
    return max(reversed(above), key=lambda row: (not re.search(r"\d|^$", row.cells[column]), len(row.cells)))


def _plain(heading: str) -> str:
    return re.sub(r"[\s_-]+", "", heading.lstrip("#")).casefold()
