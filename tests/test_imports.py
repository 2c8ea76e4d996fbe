"""Imports run one way, from the command line down."""

import ast
from importlib.util import resolve_name

import pytest

from tests.golden import ROOT

# A part may import only itself and the parts on later lines.
LEVELS = [
    "__main__",
    "cli",
    "commands",
    "__init__",
    "comparing",
    "rendering importing reference review",
    "output",
    "emit",
    "plan",
    "budget pinning",
    "choose survey sample",
    "sample_kinds",
    "rules",
    "network presets",
    "spec",
    "runtime",
]
RUNTIME_LEVELS = ["report", "training", "inference", "tasks", "data engine", "images", "common", "__init__"]


def imported_names(path):
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom | ast.Import):
            prefix = f"{'.' * node.level}{node.module or ''}" if isinstance(node, ast.ImportFrom) else ""
            base = [resolve_name(prefix, package)] if prefix else []
            yield from (".".join([*base, alias.name]) for alias in node.names)


@pytest.mark.parametrize(("package", "levels"), [("cnngen", LEVELS), ("cnngen.runtime", RUNTIME_LEVELS)])
def test_imports_run_one_way(package, levels):
    heights = {part: -depth for depth, parts in enumerate(levels) for part in parts.split()}
    folder, upward = ROOT.joinpath(*package.split(".")), set()
    for path in folder.rglob("*.py"):
        part = path.relative_to(folder).parts[0].removesuffix(".py")
        inner = [name.removeprefix(package) for name in imported_names(path) if f"{name}.".startswith(f"{package}.")]
        others = {first if (first := f"{name}.".split(".")[1]) in heights else "__init__" for name in inner}
        upward |= {(part, other) for other in others if other != part and heights[other] >= heights[part]}
    assert upward == set()


def test_the_generator_can_read_data_without_torch():
    paths = [path for part in ("common", "images", "data") for path in (ROOT / "cnngen/runtime" / part).rglob("*.py")]
    assert paths and not [path for path in paths if any(name.startswith("torch") for name in imported_names(path))]
