"""[output] own: files that the user has taken over."""

from pathlib import Path

import pytest

import cnngen
from tests.review.on_disk import SPEC, change, render

ERRORS = "runtime/common/errors.py"


def own(names, more=""):
    Path("spec.toml").write_text(f"{SPEC}[output]\nown = {names}\n{more}")


@pytest.mark.parametrize("ours", [b"", b"import wandb  # \xe9\r\n", b"this is not Python("])
def test_an_owned_file_is_left_alone_whatever_it_holds(out, ours):
    own('["train.py"]')
    (out / "train.py").write_bytes(ours)
    render("--check")
    change("spec.toml", "classes = 3", "classes = 4")
    report = render("--check", status=1)
    assert "model.py is out of date" in report and "out/train.py" not in report
    assert "Left alone, as `own` asks: train.py" in render("--force")
    cnngen.render("spec.toml", out, force=True)
    assert (out / "train.py").read_bytes() == ours and "num_classes: int = 4" in (out / "model.py").read_text()


def test_the_other_files_are_still_checked(out):
    own('"train.py"')
    change(out / "predict.py", "import ", "import  ")
    assert "predict.py was edited by hand" in render("--check", status=1)


def test_a_missing_file_is_written_without_the_hash_line(out):
    body = (out / "train.py").read_text().partition("\n")[2]
    own('["train.py"]')
    (out / "train.py").unlink()
    assert "train.py is missing" in render("--check", status=1)
    assert "Left alone" not in render()
    assert (out / "train.py").read_text() == body


@pytest.mark.parametrize("name", [ERRORS, f"./{ERRORS}", ERRORS.replace("/", "\\")])
def test_a_runtime_module_can_be_owned(out, name):
    own(f"['{name}']")
    change(out / ERRORS, "class InputError", "# Ours.\nclass InputError")
    render("--force")
    assert "# Ours." in (out / ERRORS).read_text()


def test_an_owned_file_outlives_its_place_in_the_project(out):
    own('["export.py"]', "extras = []")
    render("--force")
    render("--check")
    assert (out / "export.py").exists()


@pytest.mark.parametrize(
    ("name", "root"), [("train.py", "runtime"), ("train.py", ".runtime"), ("runtime/common/train.py", ".")]
)
def test_the_runtime_supplies_what_an_owned_file_imports(out, name, root):
    muon, reader = out / "runtime/training/muon.py", out / "runtime/data/readers/arrays.py"
    requirements = (out / "requirements.txt").read_text()
    own(f'["{name}"]')
    imports = f"import wandb\nfrom {root}.training.muon import Muon\nfrom {root}.data.readers import arrays\n"
    (out / name).write_text(f"{imports}arrays.read\n")
    render()
    render("--check")
    assert "class Muon" in muon.read_text() and "def read(" in reader.read_text()
    assert (out / "requirements.txt").read_text() == requirements
    (out / name).write_text("import wandb\n")
    render()
    assert not muon.exists() and not reader.exists()


def test_handing_a_file_back(out):
    own('["train.py", "predict.py"]')
    (out / "predict.py").unlink()
    render()
    change(out / "train.py", "import ", "import  ")
    own("[]")
    refusal = render(status=2)
    assert "train.py was edited by hand" in refusal and "predict.py" not in refusal
    (out / "train.py").unlink()
    render()
    assert (out / "predict.py").read_text().startswith("# Generated")


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("trian.py", "Did you mean `train.py`?"),
        ("train", "Did you mean `train.py`?"),
        ("readme.md", "Did you mean `README.md`?"),
        ("out/train.py", "Did you mean `train.py`? Paths start inside"),
        ("errors.py", f"Did you mean `{ERRORS}`?"),
        ("runtime/common/", "It is a folder"),
        ("../spec.toml", "Remove it"),
        ("*.py", "Remove it"),
    ],
)
def test_a_name_that_is_not_a_file_of_the_project(out, name, fix):
    own(f'[\n  "model.py",\n  "{name}",\n]')
    error = render("--force", status=2)
    assert error.startswith("spec.toml:11: ") and "is not a file of this project" in error and fix in error


def test_a_model_alone(out):
    own('["train.py", "net.py"]')
    render(out="net.py")
    Path("net.py").write_text("ours = 1\n")
    render("--force", out="net.py")
    render(out="other.py")
    assert Path("net.py").read_text() == "ours = 1\n" and Path("other.py").read_text().startswith("# Generated")
