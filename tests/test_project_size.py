"""A project stays small enough to review, and prediction stays apart from training."""

import ast
import tomllib
from importlib.util import resolve_name

import pytest

import cnngen
from tests.deploy.projects import TASKS, render_without_data
from tests.golden import ROOT

SPEC = tomllib.loads((ROOT / "examples/classification.toml").read_text(encoding="utf-8"))


def reached(files, script):
    """The project's modules that importing a script runs."""
    found, pending = set(), [script]
    while pending:
        found.add(path := pending.pop())
        for node in ast.walk(ast.parse(files[path])):
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), ".".join(path.split("/")[:-1]))
                for parts in (f"{base}.{alias.name}".split(".") for alias in node.names):
                    stems = ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]
                    paths = {stem + ending for stem in stems for ending in (".py", "/__init__.py")}
                    pending += paths & files.keys() - found
    return found


def lines(files, paths):
    return sum(files[path].count("\n") for path in paths if path.endswith(".py"))


def test_the_lines_of_a_project_for_class_folders(tmp_path):
    full = cnngen.render(SPEC, tmp_path / "full")
    bare = cnngen.render(SPEC | {"output": {"extras": []}}, tmp_path / "bare")
    assert lines(full, full) <= 3500
    assert lines(bare, bare) <= 2200
    assert lines(full, reached(full, "predict.py")) <= 1300


@pytest.mark.parametrize("task", TASKS)
def test_prediction_and_export_import_no_training_code(task, tmp_path):
    files = render_without_data(tmp_path, task)
    folders = {
        path.split("/")[1] for script in ("predict.py", "export.py") for path in reached(files, script) if "/" in path
    }
    assert folders == {"__init__.py", "common", "images", "engine", "tasks", "inference"}
    assert "train.py" not in reached(files, "predict.py") | reached(files, "export.py")
