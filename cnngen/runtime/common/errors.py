"""Faults that the user can fix, shown without a traceback, and the wording that their messages share."""

import gc
import io
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

MAX_LINES = 50


class InputError(Exception):
    """Bad data, options or files. The message names the place and the fix."""


def print_any_name() -> None:
    """Escapes the characters of a file's or a class's name that the output's encoding lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def plain_errors(interrupted: str = "") -> Iterator[None]:
    """Ends the process with a message and status 2 on bad input, or status 130 on Ctrl-C or SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print_any_name()
    gc.freeze()  # spares each garbage collection, and the exit, a walk over all that torch has imported
    try:
        yield
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print(f"\nInterrupted. {interrupted}", file=sys.stderr)
        sys.exit(130)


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
