"""Prints predictions as they come: a table, JSON lines or CSV."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from tqdm import tqdm

from ...common.tables import csv_text

MEASURED_ROWS = 100  # the table's columns are as wide as these need

Result = dict[str, Any]
Row = list[tuple[str, Any]]  # headings and values. Not a dict, since a class may be called "file"
Rows = Callable[[Result], list[Row]]


def print_results(results: Iterable[Result], rows: Rows, style: str | None) -> int:
    """Names each unreadable file on standard error, and returns how many there were."""
    failures = 0

    def readable() -> Iterator[Result]:
        nonlocal failures
        for result in results:
            if "error" in result:
                tqdm.write(f"error: {result['error']}", sys.stderr)
                failures += 1
            else:
                yield result

    write = tqdm.write if sys.stdout.isatty() else print  # the first keeps clear of the progress bar
    lines = map(json.dumps, readable()) if style == "json" else (csv if style == "csv" else table)(readable(), rows)
    try:
        for line in lines:
            write(line)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return failures


def table(results: Iterable[Result], rows: Rows) -> Iterator[str]:
    cells = (
        [f"{value:.5g}" if isinstance(value, float) else str(value) for value in values]
        for values in with_heading([("file", result["file"]), *row] for result in results for row in rows(result))
    )
    first = list(islice(cells, MEASURED_ROWS))
    widths = [max(map(len, column)) for column in zip(*first, strict=True)]
    return ("  ".join(map(str.ljust, texts, widths)).rstrip() for texts in chain(first, cells))


def csv(results: Iterable[Result], rows: Rows) -> Iterator[str]:
    """Unlike the table, it has room for every class's probability."""
    full = (
        [("file", result["file"]), *row, *result.get("probabilities", {}).items()]
        for result in results
        for row in rows(result)
    )
    return (csv_text([values]).removesuffix("\n") for values in with_heading(full))


def with_heading(rows: Iterable[Row]) -> Iterator[list[Any]]:
    for number, row in enumerate(rows):
        if number == 0:
            yield [heading for heading, _ in row]
        yield [value for _, value in row]
