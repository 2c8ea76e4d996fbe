"""Faults that the user can fix, shown without a traceback."""

import gc
import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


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
