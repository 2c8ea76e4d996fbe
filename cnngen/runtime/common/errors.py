"""Faults that the user can fix, shown without a traceback."""

import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Bad data, options or files. The message names the place and the fix."""


def print_any_name() -> None:
    """A file's or a class's name may lie outside the output's encoding."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def plain_errors(interrupted: str = "Interrupted.") -> Iterator[None]:
    """Ends the process with a message and status 2 on bad input, or status 130 on Ctrl-C."""
    print_any_name()
    gc.freeze()  # or each collection, and the exit, would walk all that torch has imported
    try:
        yield
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print(f"\n{interrupted}", file=sys.stderr)
        sys.exit(130)
