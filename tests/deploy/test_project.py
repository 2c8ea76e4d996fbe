"""The generated scripts as text, and as a user runs them."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import cnngen
from cnngen.emit.runtime_files import top_level_names
from cnngen.spec.schema import DefaultExtra
from tests.support import run_script

from .projects import LAYERS, TASKS, render_without_data

CONFIG = Path(cnngen.__file__).parent.parent / "pyproject.toml"
TRACES = {
    "report": r"report\.html|Report\b",
    "find_lr": r"(?i)find.lr|range.test|rate.finder",
    "heatmap": r"(?i)heatmap|grad-cam",
    "export": r"(?i)onnx|export",
    "embed": r"\bembed\b",
    "tests": r"pytest|test_model",
    "cache": r"--(no-)?cache|no_cache|CNNGEN_CACHE",
    "fast_cuda": r"graphed|CUDAGraph|--tier|config\.tier|pin_memory",
    "evaluate": r"choose_split|evaluate\.py runs",
}

# Each prunes the runtime in another way.
VARIANTS = [
    ("classification", {"data": {"size": 99, "format": "table", "group": "patient", "val": 0.1}, "input": [1, 32, 32]}),
    ("classification", {"data": {"size": 99, "rename": {"a": "b"}, "labels": "rows.csv", "skip": ["old"]}}),
    ("classification", {"data": {"size": 99, "format": "arrays"}, "train": {"recipe": "fast"}}),
    ("classification", {"data": {"size": 99, "test": 0.1}}),
    ("classification", {"data": {"size": 99, "group": "^[a-z]+"}}),
    ("segmentation", {"data": {"size": 99, "format": "coco"}, "input": [4, 32, 32]}),
    ("segmentation", {"data": {"size": 99, "fit": "tile"}, "input": [1, 32, 32]}),
    ("detection", {"data": {"size": 99, "fit": "tile"}}),
    ("detection", {"data": {"size": 99, "format": "labelme", "drop": ["a"]}}),
    ("classification", {"model": {"preset": "convnext_atto"}, "augment": {"crop": 0.8}}),
    ("regression", {"output": {"extras": ["int8", "folds", "tensorboard", "torchrun"], "omit": ["evaluate"]}}),
]


def tool(*arguments, cwd):
    done = subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("extra", TRACES)
def test_a_part_that_is_left_out_leaves_no_trace(extra, task, tmp_path):
    extras = [name for name in get_args(DefaultExtra) if name != extra]
    files = render_without_data(tmp_path, task, output={"extras": extras, "omit": [extra] * (len(extras) == 4)})
    found = {name for name, pattern in TRACES.items() if re.search(pattern, "\n".join([*files, *files.values()]))}
    assert found == TRACES.keys() - {extra} - ({"heatmap"} if task in ("segmentation", "detection") else set())


def test_a_project_has_only_its_own_tasks_code(task, tmp_path):
    files = render_without_data(tmp_path, task)
    assert {Path(path).stem for path in files} & set(TASKS) == {task}
    assert len(files["train.py"].splitlines()) < 200
    assert ("--threshold" in files["predict.py"]) == (task in ("classification", "multilabel", "detection"))
    assert ("--iou" in files["predict.py"]) == (task == "detection")


def test_three_classes_have_no_threshold(tmp_path):
    assert "threshold" not in render_without_data(tmp_path, "classification", classes=3)["predict.py"]


def test_projects_pass_black_ruff_and_mypy(tmp_path):
    for task in TASKS:
        render_without_data(tmp_path / "plain" / task, task)
        render_without_data(tmp_path / "packages" / f"full_{task}", task, package=True)
        render_without_data(tmp_path / "packages" / f"bare_{task}", task, package=True, output={"extras": []})
    for number, (task, keys) in enumerate(VARIANTS):
        render_without_data(tmp_path / "packages" / f"variant_{number}", task, package=True, **keys)
    scripts = [tmp_path / "plain", tmp_path / "packages"]
    own = "lint.isort.known-first-party = ['model', 'constants', 'runtime', 'train', 'predict']"
    tool("black", "--check", "--config", CONFIG, *scripts, cwd=tmp_path)
    tool("ruff", "check", "--no-cache", "--config", CONFIG, "--config", own, *scripts, cwd=tmp_path)
    packages = sorted(tmp_path.glob("packages/*"))
    tool("mypy", "--config-file", CONFIG, "--cache-dir", CONFIG.with_name(".mypy_cache"), *packages, cwd=tmp_path)


@pytest.mark.parametrize("name", ["Predictor", "Preprocessing", "ClassificationReport", "INPUT", "Path", "Tensor"])
def test_the_model_cannot_take_a_name_that_a_script_uses(name, tmp_path):
    with pytest.raises(cnngen.SpecError, match="already uses it"):
        render_without_data(tmp_path, "classification", name=name)
    assert not list(tmp_path.iterdir())


def test_every_class_that_a_model_may_hold_is_a_taken_name(tmp_path):
    from cnngen.emit.model import LAYER_CLASSES
    from cnngen.spec.names import TAKEN_CLASS_NAMES

    names = {name for name in top_level_names(LAYER_CLASSES.read_text()) if name[0].isupper()}
    assert names | {"Decode"} <= TAKEN_CLASS_NAMES


@pytest.mark.parametrize("extras", [[], ["export"]])
def test_scripts_run_from_anywhere_without_cnngen(halves, tmp_path, extras):
    spec = {"input": [3, 32, 40], "model": {"layers": LAYERS}, "data": {"path": str(halves.data)}}
    cnngen.render(spec | {"output": {"extras": extras, "omit": ["cache", "tests"]}}, tmp_path / "project")
    if extras:
        run_script(tmp_path / "project/export.py", halves.checkpoint, "-o", "new/model.onnx", cwd=tmp_path)
        assert [file.name for file in (tmp_path / "new").iterdir()] == ["model.onnx"]
        return
    printed = run_script(tmp_path / "project/predict.py", halves.checkpoint, halves.data, "--json", cwd=tmp_path).stdout
    assert [json.loads(line)["label"] for line in printed.splitlines()] == ["&lt;b"] * 40 + ["=1+1"] * 40
    run_script(tmp_path / "project/evaluate.py", halves.checkpoint, "--out", "scores", cwd=tmp_path)
    assert [file.name for file in (tmp_path / "scores").iterdir()] == ["summary.json"]


def test_the_readme_lists_every_file_with_its_job(tmp_path):
    files = cnngen.render({"input": [3, 8, 8], "classes": 3, "data": {"size": 9}}, tmp_path, package=True)
    jobs = dict(re.findall(r"^\| `?([^|`]+)`? \| (.+) \|$", files["README.md"].partition("## Files")[2], re.MULTILINE))
    assert jobs.keys() - {"File"} == files.keys()
