"""Prints predictions as they come: a table, JSON lines or CSV."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from tqdm import tqdm

from ..common.writing import csv_text

Result = dict[str, Any]
Row = list[tuple[str, Any]]  # headings and values. Not a dict, since a class may be called "file"


def print_results(results: Iterable[Result], rows_of: Callable[[Result], list[Row]], style: str | None) -> int:
    """Names each unreadable file on standard error, and returns how many there were."""
    failures: list[Result] = []

    def is_readable(result: Result) -> bool:
        if "error" in result:
            failures.append(result)
            tqdm.write(f"error: {result['error']}", sys.stderr)
        return "error" not in result

    if style and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    readable, write = filter(is_readable, results), tqdm.write if sys.stdout.isatty() else print
    try:
        for line in map(json.dumps, readable) if style == "json" else table(readable, rows_of, style == "csv"):
            write(line)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return len(failures)


def table(results: Iterable[Result], rows_of: Callable[[Result], list[Row]], as_csv: bool) -> Iterator[str]:
    """CSV has room for every class's probability. Otherwise the columns are as wide as the first rows need."""
    extra = (lambda result: result.get("probabilities", {}).items()) if as_csv else (lambda result: ())
    rows = ([("file", result["file"]), *row, *extra(result)] for result in results for row in rows_of(result))
    first = list(islice(rows, 100))
    cells = chain([[name for name, _ in row] for row in first[:1]], ([v for _, v in row] for row in chain(first, rows)))
    if as_csv:
        return (csv_text([row]).removesuffix("\n") for row in cells)
    widths = [max(len(shown(each)) for cell in column for each in cell) for column in zip(*first, strict=True)]
    return ("  ".join(map(str.ljust, map(shown, row), widths)).rstrip() for row in cells)


def shown(value: object) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)
