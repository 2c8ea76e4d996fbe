"""What tests of the generator and of generated projects share."""

import csv
import importlib
import json
import subprocess
import sys
import tomllib
import types
import uuid
from contextlib import contextmanager
from unittest import mock

import pytest
from click.testing import CliRunner

import cnngen
from cnngen.cli import main

BLOCK_CNNGEN = """
import runpy, sys
sys.modules["cnngen"] = sys.modules["torchvision"] = None
sys.argv = sys.argv[1:]
sys.path.insert(0, __import__("os").path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def spec_of(model=None, **top):
    """A spec as a dict. `model` is a preset's name, a list of layers or the [model] table."""
    model = {"preset": model} if isinstance(model, str) else {"layers": model} if isinstance(model, list) else model
    labels = {} if top.get("task") == "regression" else {"classes": 10}
    return {"input": [3, 32, 32], **labels, **top, "model": model or {}}


def import_source(source):
    module = types.ModuleType("model")
    exec(compile(source, "model.py", "exec"), module.__dict__)
    return module


def build_model(spec, **arguments):
    """Renders a spec, given as a dict or as TOML, and instantiates its model."""
    spec = tomllib.loads(spec) if isinstance(spec, str) else spec
    return getattr(import_source(cnngen.render(spec)["model.py"]), spec.get("name", "Net"))(**arguments)


def error_of(spec):
    with pytest.raises(cnngen.SpecError) as caught:
        cnngen.explain(spec)
    return str(caught.value)


def cli(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def script_command(script, *arguments):
    """Runs a generated script where neither cnngen nor torchvision can be imported."""
    return [sys.executable, "-c", BLOCK_CNNGEN, str(script), *map(str, arguments)]


def run_script(script, *arguments, status=0, cwd=None):
    result = subprocess.run(script_command(script, *arguments), capture_output=True, text=True, cwd=cwd)
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


class Project:
    """A generated project, imported as a package so that its scripts run in this process."""

    def __init__(self, spec, parent):
        self.name = f"project_{uuid.uuid4().hex}"
        self.spec, self.folder = spec, parent / self.name
        cnngen.render(spec, self.folder, package=True)
        package = types.ModuleType(self.name)
        package.__path__ = [str(self.folder)]
        sys.modules[self.name] = package

    def module(self, name):
        return importlib.import_module(f"{self.name}.{name}")

    def train(self, out, *flags):
        """Returns the run's summary."""
        with mock.patch.object(sys, "argv", ["train.py", "--out", str(out), *map(str, flags)]):
            self.module("train").main()
        return json.loads((out / "summary.json").read_text(encoding="utf-8"))

    @contextmanager
    def interrupted_after(self, epochs):
        """Stops a run as Ctrl-C would, once that many epochs are saved."""
        run_class = self.module("runtime.training.run").Run
        end_epoch = run_class.end_epoch

        def end_then_stop(run, *arguments):
            row = end_epoch(run, *arguments)
            if row["epoch"] == epochs:
                raise KeyboardInterrupt
            return row

        with mock.patch.object(run_class, "end_epoch", end_then_stop), pytest.raises(KeyboardInterrupt):
            yield

    def refusal(self, out, *flags):
        with pytest.raises(self.module("runtime.common.errors").InputError) as caught:
            self.train(out, *flags)
        return str(caught.value)


def epoch_rows(run):
    with (run / "metrics.csv").open(encoding="utf-8") as file:
        return [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]
