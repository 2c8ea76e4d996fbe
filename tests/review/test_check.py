"""What `render` does to files that are there already, with each of its options."""

import os
import py_compile
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import cnngen
from cnngen.output.changes import PROJECT_MODULES
from cnngen.output.stamps import stamped
from tests.review.on_disk import SPEC, change, render, snapshot
from tests.support import cli, spec_of

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs links and file modes")


def test_a_fresh_rendering_is_up_to_date_and_is_not_written_again(out):
    inode = (out / "model.py").stat().st_ino
    assert "up to date" in render("--check")
    assert "up to date" in render()
    assert (out / "model.py").stat().st_ino == inode


def test_a_changed_spec(out):
    change("spec.toml", "40", "50")
    report = render("--check", status=1)
    assert "out/train.py is out of date" in report and "edited" not in report and "model.py" not in report
    assert "--- out/train.py" in report and "\n-    epochs: int = 40" in report and "\n+    epochs: int = 50" in report
    render()
    render("--check")


@pytest.mark.parametrize(
    ("old", "new"), [("    epochs: int = 40", "    epochs: int = 7"), ("# Generated", "# Ours\n# Generated")]
)
def test_an_edit(out, old, new):
    change(out / "train.py", old, new)
    report = render("--check", status=1)
    assert "out/train.py was edited by hand\n" in report and f"\n-{new.splitlines()[0]}" in report


def test_an_edit_survives_a_changed_spec_until_it_is_forced_out(out):
    change(out / "train.py", "epochs: int = 40", "epochs: int = 7")
    change("spec.toml", "classes = 3", "classes = 4")
    change("spec.toml", "40", "50")
    refusal = render(status=2)
    assert "out/train.py was edited by hand, and the spec" in refusal
    assert "--keep-edited" in refusal and "--force" in refusal

    assert "+    epochs: int = 50" in render("--keep-edited")
    assert (
        "epochs: int = 7" in (out / "train.py").read_text() and "num_classes: int = 4" in (out / "model.py").read_text()
    )

    render("--force")
    assert "epochs: int = 50" in (out / "train.py").read_text()


def test_a_missing_file(out):
    (out / "predict.py").unlink()
    assert "out/predict.py is missing" in render("--check", status=1)
    render()
    assert (out / "predict.py").exists()


def test_a_file_that_is_no_longer_generated(out):
    change("spec.toml", "folders", "arrays")
    assert "out/runtime/data/readers/folders.py is no longer generated" in render("--check", status=1)
    render()
    assert not (out / "runtime/data/readers/folders.py").exists()


def test_an_edited_file_that_is_no_longer_generated_is_kept_until_it_is_made_the_users_own(out):
    reader = out / "runtime/data/readers/folders.py"
    change(reader, "def read(", "def ours(")
    change("spec.toml", "folders", "arrays")
    assert "edited by hand, and is no longer generated" in render(status=2)
    render("--keep-edited")
    reader.write_text(reader.read_text().partition("\n")[2])
    render("--force")
    assert "def ours(" in reader.read_text()


def test_nothing_is_left_of_an_older_layout(out):
    fresh = sorted(out.rglob("*"))
    for name in ("runtime/run.py", "runtime/readers/__init__.py", "runtime/readers/a.py", "runtime/x/y/z.py"):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(stamped(name, "x = 1\n"))
        py_compile.compile(str(out / name))
    render()
    assert sorted(out.rglob("*")) == fresh


def test_every_module_that_a_project_can_have_is_cleaned_up(tmp_path):
    files = cnngen.render(spec_of(data={"size": 100}), tmp_path, package=True)
    assert {name for name in files if name.endswith(".py") and "/" not in name} <= {"model.py", *PROJECT_MODULES}
    files = cnngen.render(spec_of(data={"size": 100}, output={"extras": []}), tmp_path)
    assert snapshot(tmp_path).keys() == files.keys()


def test_a_model_alone_replaces_only_the_model_of_a_project(out):
    for name in ("train.py", "runtime/common/errors.py"):
        assert f"{name} is part of a project" in render(out=f"out/{name}", status=2)
    change("spec.toml", "classes = 3", "classes = 4")
    render(out="out/model.py")
    assert "num_classes: int = 4" in (out / "model.py").read_text()


def test_crlf_and_a_byte_order_mark_are_no_edits(out):
    for path, content in snapshot().items():
        Path(path).write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    render("--check")
    change("spec.toml", "40", "50")
    render()


def test_other_files_in_the_folder_are_left_alone(out):
    cnngen.render(spec_of(), out / "other_model.py")
    (out / "runtime/ours.py").write_text("x = 1\n")
    (out / "__init__.py").touch()
    before = snapshot()
    render("--force")
    assert snapshot() == before


def test_a_model_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spec.toml").write_text(SPEC)
    assert "net.py is missing" in render("--check", out="net.py", status=1)
    Path("net.py").write_bytes(b"ours = '\xff'")
    assert "net.py was not written by cnngen" in render(out="net.py", status=2)
    assert "No newline at end of file" in render("--check", out="net.py", status=1)
    with pytest.raises(cnngen.OutputError):
        cnngen.render("spec.toml", "net.py")
    render("--force", out="net.py")

    Path("net.py").write_text(Path("net.py").read_text().partition("\n")[2])
    assert "but for the hash" in render("--check", out="net.py", status=1)
    render(out="net.py")
    assert "is for a project" in render("--package", out="net.py", status=2)
    assert "only one of" in render("--check", "--force", out="net.py", status=2)


@needs_posix
def test_links_and_modes_are_kept(out):
    (out / "model.py").rename("linked.py")
    (out / "model.py").symlink_to("../linked.py")
    (out / "train.py").chmod(0o755)
    (out / "runtime").rename("linked_runtime")
    (out / "runtime").symlink_to("../linked_runtime")
    change("spec.toml", "classes = 3", "classes = 4")
    change("spec.toml", "folders", "arrays")
    render()
    assert (out / "model.py").is_symlink() and "num_classes: int = 4" in Path("linked.py").read_text()
    assert (out / "train.py").stat().st_mode & 0o777 == 0o755
    assert Path("linked_runtime/data/readers/folders.py").exists()


@pytest.mark.parametrize(("method", "failing_call"), [("replace", 1), ("replace", 4), ("replace", 7), ("chmod", 2)])
def test_a_failure_part_way_changes_nothing(out, monkeypatch, method, failing_call):
    change("spec.toml", "classes = 3", "classes = 4")
    change("spec.toml", "folders", "arrays")
    original, calls = getattr(Path, method), []

    def failing(path, *arguments):
        calls.append(path)
        if len(calls) == failing_call:
            raise OSError(28, "No space left on device")
        return original(path, *arguments)

    monkeypatch.setattr(Path, method, failing)
    assert "No space left on device\n  Nothing was written" in render(status=2)


def test_a_file_in_the_place_of_the_folder(out):
    assert "spec.toml/model.py cannot be written" in render(out="spec.toml", status=2)


def test_the_pre_commit_hook_is_a_check(out):
    (hook,) = yaml.safe_load((Path(cnngen.__file__).parents[1] / ".pre-commit-hooks.yaml").read_text())
    (out / "model.py").unlink()
    assert not hook["pass_filenames"]
    assert cli(*shlex.split(hook["entry"])[1:], "spec.toml", "-o", "out").exit_code == 1


TWO_PROJECTS = """
import sys
import torch
sys.modules["cnngen"] = None
from app.vision.cats import evaluate, export, predict, train as cats
from app.vision.roads import evaluate, export, predict, train as roads

image = torch.zeros(2, 3, 16, 16)
assert cats.Net()(image).shape == (2, 10) and roads.Net()(image).shape == (2, 4, 16, 16)
assert cats.Run is not roads.Run
assert not {"model", "runtime", "train", "predict"} & set(sys.modules)
"""


def test_two_packaged_projects_in_one_process(tmp_path):
    (tmp_path / "app/vision/cats").mkdir(parents=True)
    (tmp_path / "app/vision/cats/__init__.py").touch()
    common = {"data": {"size": 100}, "input": [3, 16, 16]}
    cnngen.render(spec_of(**common), tmp_path / "app/vision/cats", package=True)
    cnngen.render(spec_of(task="segmentation", classes=4, **common), tmp_path / "app/vision/roads", package=True)
    subprocess.run([sys.executable, "-c", TWO_PROJECTS], cwd=tmp_path, check=True)
