"""`[output] own`: the files that the user has taken over."""

import posixpath
from collections.abc import Collection
from pathlib import Path

from ..plan import Plan
from ..spec.problems import Problem, shown, suggest


def owned_names(plan: Plan) -> list[str]:
    return [posixpath.normpath(name) for name in plan.spec.output.own]


def check_owned_names(plan: Plan, generated: Collection[str], folder: Path) -> None:
    """A mistyped name would protect nothing, so each must be a file of the project."""
    problems = [
        Problem(("output", "own", index), f"`own` has {shown(name)}, which is not a file of this project", fix)
        for index, name in enumerate(owned_names(plan))
        if (fix := fix_for(name, generated, folder))
    ]
    if problems:
        raise plan.source.error(problems)


def fix_for(name: str, generated: Collection[str], folder: Path) -> str | None:
    """None for a file that is generated, or is in the project's folder although the spec no longer gives it."""
    if name in generated:
        return None
    if inside := [path for path in generated if path.startswith(f"{name}/")]:
        return f"It is a folder. Name each file, such as `{inside[-1]}`."
    if namesakes := [path for path in generated if posixpath.basename(path) == posixpath.basename(name).lower()]:
        return f"Did you mean `{min(namesakes, key=len)}`? Paths start inside the project's folder."
    if not Path(name).is_absolute() and not name.startswith("../") and (folder / name).is_file():
        return None
    top_level = [path for path in generated if "/" not in path]
    return suggest(name, generated if "/" in name else top_level, "Remove it, or choose from")
