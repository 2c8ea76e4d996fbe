"""Wording shared by the notes and errors about data."""

from collections.abc import Iterable, Sequence

MAX_LINES = 50


def counted(count: int, noun: str) -> str:
    """As in "1 image" and "1,200 boxes"."""
    ending = "" if count == 1 else "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}{ending}"


def first_few(items: Iterable[object], limit: int = 20) -> str:
    """The first few items on one line, and how many are not shown."""
    names = [str(item) for item in items]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def itemised(heading: str, lines: Sequence[str]) -> str:
    """A heading above one indented line for each of the first few faults."""
    rest = [f"... and {len(lines) - MAX_LINES:,} more"] if len(lines) > MAX_LINES else []
    return "\n  ".join([heading, *lines[:MAX_LINES], *rest])
