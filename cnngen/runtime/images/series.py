"""Parses files that have a signal on each row: the UCR archive's tables, CSV files and .ts files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..common.errors import InputError, first_few
from ..common.files import read_text
from .rows import LABEL_HEADINGS, Row, is_number, read_rows

SERIES_SUFFIXES = (".tsv", ".csv", ".ts", ".txt")
MISSING = {"", "?", "na", "n/a", "#n/a", "null", "none"}  # besides NaN
STEP = re.compile(r"\d+(\.\d+)?(?=\D*$)")  # the last number in a heading
MIN_STEPS = 4  # fewer numbered columns are no signal


class Series(NamedTuple):
    """One row of a file."""

    line: int
    values: np.ndarray  # (L, C), with NaN where a value is missing
    cells: dict[str, str]  # the row's other columns, by their headings or else their numbers


class SeriesFile(NamedTuple):
    """A file's rows."""

    rows: list[Series]
    widths: frozenset[int] = frozenset()  # the numbers of cells in the rows, where only position tells the labels


def read_series(path: str, columns: Sequence[str] | None, trained_width: int | None = None) -> SeriesFile:
    """`columns` are not part of the signal. For prediction, `trained_width` tells whether the rows lack them."""
    if path.lower().endswith(".ts"):
        return SeriesFile(read_ts(path))
    rows = read_rows(path)
    headings = [cell.strip() for cell in rows.pop(0).cells] if has_headings(rows) else []
    if not rows:
        raise InputError(f"{path}: there are headings, but no rows")
    if headings[:1] == [""]:  # the index that pandas writes
        headings, rows = headings[1:], [Row(line, cells[1:]) for line, cells in rows]
    if headings and headings != [str(number) for number in range(len(headings))]:  # as it does for unnamed columns
        return SeriesFile(by_headings(path, headings, rows, columns or ()))
    columns, widths = columns or ["1"], {len(row.cells) for row in rows}
    if trained_width and widths == {trained_width - len(columns)}:
        columns = []
    elif trained_width and widths != {trained_width}:
        raise InputError(
            f"{path}: rows of {first_few(sorted(widths), 3)} values may or may not hold labels; the training rows had "
            f"{trained_width} with them. Add headings such as t1, t2, ... above the signal, or give an array"
        )
    return SeriesFile([by_position(path, row, columns) for row in rows], frozenset(widths))


def has_headings(rows: list[Row]) -> bool:
    """Headings are mostly text, or name the label, or count evenly upwards as the next row does not."""
    first = [cell.strip().lower() for cell in rows[0].cells]
    texts = [cell for cell in first if cell not in MISSING and not is_number(cell)]
    if 2 * len(texts) > len(first) or (LABEL_HEADINGS - {"y"}).intersection(texts):
        return True
    steps = [np.diff([float(cell) for cell in row.cells if is_number(cell)]) for row in rows[:2]]
    counts = [len(each) >= MIN_STEPS - 1 and each[0] > 0 and np.allclose(each, each[0], 0.01) for each in steps]
    return counts == [True, False]


def by_position(path: str, row: Row, columns: Sequence[str]) -> Series:
    """Without headings, columns are numbered from 1, or from -1 at the end."""
    if not all(re.fullmatch(r"-?[1-9]\d*", name) and abs(int(name)) <= len(row.cells) for name in columns):
        fix = 'Give `columns` as numbers: "1" is the first, and "-1" the last'
        raise InputError(f"{path}:{row.line}: there are no headings, and no column {first_few(columns)}. {fix}")
    places = {name: int(name) - 1 if int(name) > 0 else len(row.cells) + int(name) for name in columns}
    steps = list(row.cells)
    for place in sorted(set(places.values()), reverse=True):
        del steps[place]
    cells = {name: row.cells[place].strip() for name, place in places.items()}
    return Series(row.line, numbers(f"{path}:{row.line}", steps)[:, None], cells)


def by_headings(path: str, headings: list[str], rows: list[Row], columns: Sequence[str]) -> list[Series]:
    """A channel is a run of headings that differ only in a number, such as t1, t2, ... or x_0, x_1, ..."""
    families, found = defaultdict(list), []
    for place, heading in enumerate(headings):
        if heading not in columns and (step := STEP.search(heading)):
            family, number = ("", heading) if is_number(heading) else (STEP.sub("#", heading), step[0])
            families[family].append((float(number), place))
    if (length := max(map(len, families.values()), default=0)) < MIN_STEPS:
        fix = "Put one on each row, under headings such as t1, t2, ..., or `skip` the file"
        raise InputError(f"{path}: no columns hold a signal. {fix}")
    channels = [[place for _, place in sorted(steps)] for steps in families.values() if len(steps) == length]
    others = sorted({place for place, heading in enumerate(headings) if heading}.difference(*channels))
    for line, cells in rows:
        if len(cells) > len(headings):
            raise InputError(f"{path}:{line}: {len(cells)} values for {len(headings)} columns")
        cells = cells + [""] * (len(headings) - len(cells))
        values = np.column_stack([numbers(f"{path}:{line}", [cells[place] for place in each]) for each in channels])
        found.append(Series(line, values, {headings[place]: cells[place].strip() for place in others}))
    return found


def read_ts(path: str) -> list[Series]:
    """The format of sktime and aeon: colons separate the channels, and the label comes last."""
    tags, found = dict[str, str](), []
    for line, text in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        if not text or text[0] in "#%":
            continue
        if "@data" not in tags:
            tag, value, *_ = *text.lower().split(), ""
            tags[tag] = value
            continue
        if tags.get("@timestamps") == "true":
            raise InputError(f"{path}: values with time stamps cannot be read. Resample them to even steps")
        parts = text.split(":")
        is_labelled = "true" in (tags.get("@classlabel"), tags.get("@targetlabel"))
        cells = (
            {"target" if tags.get("@targetlabel") == "true" else "label": parts.pop().strip()} if is_labelled else {}
        )
        channels = [numbers(f"{path}:{line}", part.split(",")) for part in parts]
        values = np.full((max(map(len, channels), default=0), len(channels)), np.nan)
        for column, channel in zip(values.T, channels, strict=True):
            column[: len(channel)] = channel
        found.append(Series(line, values, cells))
    if not found:
        raise InputError(f"{path}: there are no rows below a line that says @data")
    return found


def numbers(place: str, cells: list[str]) -> np.ndarray:
    with suppress(ValueError):
        return np.array(cells, float)
    cells = ["nan" if cell.strip().lower() in MISSING else cell for cell in cells]
    if texts := [cell for cell in cells if not is_number(cell)]:
        raise InputError(f'{place}: "{texts[0][:40]}" is not a number. Correct it, or name its column in `columns`')
    return np.array(cells, float)
