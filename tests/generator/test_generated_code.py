"""The generated code as a reviewer's tools see it."""

import os
import subprocess
import sys
import tomllib

import pytest

import cnngen
from cnngen.rendering import render_files
from tests.golden import EXAMPLES, GENERATED, ROOT, outputs
from tests.random_specs import random_spec
from tests.support import cli, spec_of

AWKWARD_NAMES = ['a"""b', "=1+1", "<b>", "back\\slash", "new\nline", "caf\u00e9"]
VARIED = {
    "two_classes": spec_of(classes=2, train={"accumulate": 2, "schedule": "cosine", "clip": False}),
    "awkward": spec_of(classes=AWKWARD_NAMES, augment={"enabled": False}, train={"class_weights": [1, 2, 3, 4, 5, 6]}),
    "from_file": spec_of({"preset": "convnext_tiny", "weights": "w.pth"}, task="detection", input=[4, 64, 64]),
}


def tool(*command, cwd):
    result = subprocess.run([sys.executable, "-m", *map(str, command)], capture_output=True, text=True, cwd=cwd)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_generated_is_what_the_specs_give():
    """`make generated` updates it; read the diff as a user's reviewer would."""
    assert [str(change) for out, spec in outputs().items() for change in render_files(spec, out).changes()] == []
    assert set(GENERATED.glob("*/*/model.py")) <= outputs().keys()


def test_the_bytes_do_not_depend_on_the_process(tmp_path):
    for seed in ("1", "2"):
        command = [sys.executable, "-m", "cnngen", "render", ROOT / "examples/transfer.toml", "-o", tmp_path / seed]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONHASHSEED": seed})
    first, second = ({f.relative_to(tmp_path / s): f.read_bytes() for f in (tmp_path / s).rglob("*.*")} for s in "12")
    assert first == second


def test_projects_and_models_pass_black_ruff_and_mypy(tmp_path):
    specs = {path.stem: tomllib.loads(path.read_text(encoding="utf-8")) for path in EXAMPLES} | VARIED
    for name, spec in specs.items():
        cnngen.render({"data": {"size": 500}} | spec, tmp_path / f"project_{name}", package=True)
    for out, spec in outputs().items():
        if out.suffix:
            cnngen.render(spec, tmp_path / f"model_{out.parent.name}.py")
    for seed in range(int(os.environ.get("CNNGEN_RANDOM_SPECS", 150))):
        try:
            cnngen.render(random_spec(seed), tmp_path / f"random_{seed}.py")
        except cnngen.SpecError:
            continue
    scripts = [*tmp_path.glob("*.py"), *tmp_path.glob("*/*.py")]  # runtime/ is checked where it is written
    tool("black", "--check", "--line-length", 120, *scripts, cwd=tmp_path)
    tool("ruff", "check", "--no-cache", "--config", ROOT / "pyproject.toml", ".", cwd=tmp_path)
    tool("mypy", "--config-file", ROOT / "pyproject.toml", "--cache-dir", ROOT / ".mypy_cache", *scripts, cwd=tmp_path)


@pytest.mark.parametrize(
    "name", ["classification", "multilabel", "regression", "segmentation", "detection", "two_classes"]
)
def test_a_projects_own_tests_pass(name, tmp_path):
    spec = VARIED[name] | {"data": {"size": 500}} if name in VARIED else ROOT / "examples" / f"{name}.toml"
    cnngen.render(spec, tmp_path)
    (tmp_path / "conftest.py").write_text("import sys\nsys.modules['cnngen'] = sys.modules['torchvision'] = None\n")
    assert " passed" in tool("pytest", "-q", "-p", "no:cacheprovider", "test_model.py", cwd=tmp_path)


def test_class_names_stay_text(tmp_path):
    source = cnngen.render(VARIED["awkward"] | {"data": {"size": 9}}, tmp_path)["constants.py"]
    exec(source, names := {})
    assert names["CLASSES"] == AWKWARD_NAMES


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_a_project_has_only_the_modules_that_it_needs(example, tmp_path):
    spec = {"data": {"size": 500}} | tomllib.loads(example.read_text(encoding="utf-8"))
    files, decisions = cnngen.render(spec, tmp_path), cnngen.explain(spec)["decisions"]

    def among(folder, names):
        return [name for name in names if f"runtime/{folder}{name}.py" in files]

    tasks = ["classification", "multilabel", "regression", "segmentation", "detection"]
    assert among("tasks/", tasks) == [spec.get("task", "classification")]
    assert among("data/readers/", ["folders", "table", "arrays", "masks", "voc", "coco", "yolo"]) == [
        decisions["format"]["value"]
    ]
    assert bool(among("training/", ["muon"])) == (decisions["optimizer"]["value"] == "muon")
    assert (
        bool(among("training/", ["pretrained"]))
        == ("huggingface_hub" in files["requirements.txt"])
        == ("weights" in decisions)
    )
    assert len(files["train.py"].splitlines()) < 200


def test_rendering_and_explaining_load_no_torch(tmp_path):
    script = (
        "import sys, cnngen; cnngen.render(sys.argv[1], sys.argv[2]); cnngen.explain(sys.argv[1]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, ROOT / "examples/transfer.toml", tmp_path]
    loaded = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert "black" in loaded
    assert not {"torch", "numpy"} & set(loaded)


def test_what_is_read_from_the_data_can_be_pinned(tmp_path):
    cli("sample", tmp_path / "data")
    spec = tmp_path / "spec.toml"
    spec.write_text('input = [3, 32, 32]\n[data]\npath = "data"\n')
    said = cli("render", spec, "-o", tmp_path / "project").stderr
    pins = said[said.index("classes =") : said.index("Wrote")]
    assert tomllib.loads(pins) == {
        "classes": ["circle", "square", "triangle"],
        "data": {"format": "folders", "size": 288},
    }
    spec.write_text(f'input = [3, 32, 32]\n{pins}path = "data"\n')
    (tmp_path / "data").rename(tmp_path / "elsewhere")
    assert cli("render", spec, "-o", tmp_path / "project", "--check").exit_code == 0
