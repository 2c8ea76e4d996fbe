"""Renders scripts and runs them."""

import json
import runpy
import sys
import types
from unittest import mock

import cnngen

LAYERS = [{"conv": 8}, {"max_pool": 2}, {"conv": 16}]
TASKS = ("classification", "multilabel", "regression", "segmentation")


def small_spec(task="classification", labels=3, **tables):
    usual = {"task": task, "input": [3, 16, 16], "targets" if task == "regression" else "classes": labels}
    return usual | {"model": {"layers": LAYERS}} | tables | {"data": {"size": 40} | tables.get("data", {})}


def text_of(spec):
    return cnngen.render(spec, script=True)["train.py"]


def lines_beyond_model(spec):
    return text_of(spec).count("\n") - cnngen.render(spec)["model.py"].count("\n")


def imported(spec):
    module = types.ModuleType("train")
    module.__file__ = "train.py"
    exec(compile(text_of(spec), "train.py", "exec"), module.__dict__)
    return module


def run(spec, folder, *flags, datasets=None):
    """Writes the script into `folder`, runs it in this process, and returns summary.json's object."""
    path = folder / "train.py"
    cnngen.render(spec, path, script=True, force=True)
    if datasets:
        lines = path.read_text(encoding="utf-8").splitlines()
        filled = ["    return DATASETS" if "Fill in load_data" in line else line for line in lines]
        path.write_text("\n".join(filled), encoding="utf-8")
    with mock.patch.object(sys, "argv", [*map(str, [path, "--out", folder / "run", "--device", "cpu", *flags])]):
        runpy.run_path(str(path), {"DATASETS": datasets}, "__main__")
    return json.loads((folder / "run" / "summary.json").read_text(encoding="utf-8"))
