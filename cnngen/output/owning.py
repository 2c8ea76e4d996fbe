"""`[output] own`: the files that the user has taken over."""

import ast
import posixpath
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from ..plan import Plan
from ..spec.problems import Problem, shown, suggest


def owned_names(plan: Plan) -> list[str]:
    return [posixpath.normpath(name) for name in plan.spec.output.own]


def runtime_uses(plan: Plan, folder: Path) -> list[str]:
    """For each owned module, a script that uses what it uses of runtime/, which the project must then keep."""
    scripts = []
    for name in (name for name in owned_names(plan) if name.endswith(".py")):
        with suppress(OSError, SyntaxError, ValueError):  # it is not written yet, or cannot run anyway
            tree = ast.parse((folder / name).read_bytes())
            scripts.append("\n".join(runtime_references(tree, name.split("/")[:-1])))
    return scripts


def runtime_references(tree: ast.Module, package: list[str]) -> Iterator[str]:
    """The module's imports from runtime/, made absolute; and each `a.b`, where `a` may be such a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            module = [*base, *filter(None, (node.module or "").split("."))]
            if module[:1] == ["runtime"]:
                yield ast.unparse(ast.ImportFrom(".".join(module), node.names, 0))
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            yield ast.unparse(node)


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
    """How to correct a name in `own`. None if the spec gives that file, or the project's folder has it already."""
    if name in generated:
        return None
    if inside := [path for path in generated if path.startswith(f"{name}/")]:
        return f"It is a folder. Name each file, such as `{inside[-1]}`."
    # Some file systems would find Train.py where only train.py exists, though `own` would not protect it.
    if same_but_for_case := [path for path in generated if path.lower() == name.lower()]:
        return f"Did you mean `{same_but_for_case[0]}`?"
    if not Path(name).is_absolute() and not name.startswith("../") and (folder / name).is_file():
        return None
    if namesakes := [path for path in generated if posixpath.basename(path) == posixpath.basename(name)]:
        return f"Did you mean `{min(namesakes, key=len)}`? Paths start inside the project's folder."
    top_level = [path for path in generated if "/" not in path]
    return suggest(name, generated if "/" in name else top_level, "Remove it, or choose from")
