"""Small generated projects. Each is a package with a name of its own, so that all can run in one process."""

import contextlib
import importlib
import io
import json
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

import cnngen
from tests.support import cli

TASKS = ("classification", "multilabel", "regression", "segmentation", "detection")
LAYERS = [{"conv": 16}, {"max_pool": 2}, {"conv": 24, "stride": 2}, {"conv": 24}]
SIZES = [(64, 64), (200, 360), (131, 77), (20, 26), (64, 200)]


@dataclass(frozen=True)
class Project:
    folder: Path
    data: Path

    @property
    def run(self):
        return self.folder / "runs" / "first"

    @property
    def checkpoint(self):
        return self.run / "best.pt"

    def module(self, name):
        with mock.patch.object(sys, "path", [str(self.folder.parent), *sys.path]):
            return importlib.import_module(f"{self.folder.name}.{name}")

    def __call__(self, script, *arguments, status=0):
        """Runs a script's `main`, and returns what it printed on standard output and on standard error."""
        out, err, found = io.StringIO(), io.StringIO(), 0
        with (
            mock.patch.object(sys, "argv", [script, *map(str, arguments)]),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            try:
                with self.module("runtime.common.errors").plain_errors():
                    self.module(script).main()
            except SystemExit as stop:
                found = stop.code
        assert found == status, out.getvalue() + err.getvalue()
        return out.getvalue(), err.getvalue()

    def predictions(self, *arguments, checkpoint=None):
        printed, _ = self("predict", checkpoint or self.checkpoint, *arguments, "--json")
        return [json.loads(line) for line in printed.splitlines()]


def new_project(root, data, /, **spec):
    project = Project(root / f"project_{uuid.uuid4().hex}", data)
    usual = {"input": [3, 32, 40], "model": {"layers": LAYERS}, "train": {"optimizer": "adam", "lr": 0.01}}
    cnngen.render(usual | {"data": {"path": str(data)}} | spec, project.folder, package=True)
    return project


def train(project, *flags, epochs=4):
    project("train", "--out", project.run, "--epochs", epochs, "--device", "cpu", "--precision", "fp32", *flags)
    return project


def sample_project(root, task, **spec):
    assert cli("sample", root / task, "--task", task).exit_code == 0
    return new_project(root, root / task, task=task, **spec)


def other_sizes(project, folder):
    """Five of the project's images, as files of other sizes and kinds."""
    sources = sorted(path for path in project.data.rglob("*.png") if "masks" not in path.parts)[::70]
    folder.mkdir(parents=True, exist_ok=True)
    images = [Image.open(path).resize(size[::-1]) for path, size in zip(sources, SIZES, strict=False)]
    images[2].putalpha(Image.linear_gradient("L").resize(images[2].size))
    turned = Image.Exif()
    turned[0x0112] = 6
    images[0].convert("P").save(folder / "0.png")
    images[1].transpose(Image.Transpose.ROTATE_90).save(folder / "1.jpg", exif=turned)
    images[2].save(folder / "2.png")
    images[3].save(folder / "3.webp")
    Image.fromarray(np.asarray(images[4].convert("L")).astype(np.uint16) * 257).save(folder / "4.png")
    return sorted(folder.iterdir())


def render_without_data(folder, task, package=False, **spec):
    labels = {"targets": 2} if task == "regression" else {"classes": 2}
    usual = {"task": task, "input": [3, 64, 64], **labels, "data": {"size": 100}}
    return cnngen.render(usual | spec, folder, package=package)
