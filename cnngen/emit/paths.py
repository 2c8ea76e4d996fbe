"""Paths from a spec, as a generated script finds them."""

import os
from pathlib import Path

from ..plan import Plan


def path_source(path: str, plan: Plan, out: Path, here: str = "HERE") -> str:
    """A path that the spec gives relative to itself, as train.py finds it from its own folder, `here`."""
    if path.startswith("~"):
        return f"Path({path!r}).expanduser()"
    if Path(path).is_absolute():
        return f"Path({path!r})"
    target = plan.source.folder.resolve() / path
    try:
        return f"{here} / {Path(os.path.relpath(target, out.resolve())).as_posix()!r}"
    except ValueError:  # on another drive
        return f"Path({target.as_posix()!r})"
