"""Turns a few lines of TOML about a convolutional network into plain PyTorch source."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .output.write import OutputError
from .spec.problems import SpecError

__all__ = ["OutputError", "SpecError", "explain", "render"]


def render(
    spec: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    package: bool = False,
    script: bool = False,
    force: bool = False,
) -> dict[str, str]:
    """The text of each generated file, by its path. With `out` they are also written.

    An `out` that ends in .py, or none, gives the model alone; any other gives a whole project in that folder.
    `script` gives the model and its training as one .py file.
    Raises SpecError for a bad spec, and OutputError rather than replace a file that was edited, unless `force`.
    """
    from .output.write import apply_changes, refuse_to_lose_work
    from .rendering import render_files, render_script

    if script and package:
        raise ValueError("`package` is for a project: a script imports nothing from beside it")
    path = None if out is None else Path(out)
    rendering = render_script(spec, path) if script else render_files(spec, path, package)
    if out is not None:
        changes = rendering.changes()
        if not force:
            refuse_to_lose_work(changes)
        apply_changes(changes)
    return rendering.files


def explain(spec: str | Path | Mapping[str, Any]) -> dict[str, Any]:
    """Every layer's shape and cost, and every decision with its reason, as `cnngen explain --json` prints them."""
    from .plan import make_plan
    from .review.explain import explanation

    return explanation(make_plan(spec, "explain"))
