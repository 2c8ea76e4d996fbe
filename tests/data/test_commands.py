import json
import shutil
import tomllib
from pathlib import Path

import pytest

import cnngen
from cnngen.sample import WRITERS
from tests.data.helpers import class_folders, images, write


@pytest.mark.parametrize("task", WRITERS)
def test_init_writes_a_spec_that_builds_and_passes_its_audit(run, task):
    run("sample", "data", "--task", task)
    result = run("init", "data", "-o", "specs/net.toml", "--no-pretrained")
    assert result.exit_code == 0 and "Next: cnngen render specs/net.toml -o project" in result.stdout
    assert cnngen.explain("specs/net.toml")["input"] == [3, 64, 64]
    assert run("audit", "specs/net.toml").exit_code == 0


def test_init_overwrites_nothing(run):
    class_folders(Path("data"), a=2, b=2)
    write(Path("spec.toml"), "mine")
    result = run("init", "data")
    assert (result.exit_code, Path("spec.toml").read_text()) == (2, "mine") and "exists" in result.stderr


@pytest.mark.parametrize(("flags", "has_weights"), [((), True), (("--no-pretrained",), False)])
def test_init_options(run, flags, has_weights):
    class_folders(Path("data"), (100, 100), a=2, b=2)
    assert run("init", "data", "--input", "1x32x48", *flags).exit_code == 0
    spec = tomllib.loads(Path("spec.toml").read_text())
    assert (spec["input"], "weights" in spec["model"]) == ([1, 32, 48], has_weights)


@pytest.mark.parametrize(
    "flags",
    [
        ("--input", "64,64,3"),
        ("--input", "3,64"),
        ("--input", "3,0,8"),
        ("--ignore", "sky"),
        ("--ignore", "3"),
        ("--columns", "x"),
    ],
)
def test_bad_options_write_nothing(run, flags):
    class_folders(Path("data"), a=2, b=2)
    result = run("init", "data", *flags)
    assert (result.exit_code, result.stdout, Path("spec.toml").exists()) == (2, "", False)


def test_init_names_its_own_options(run):
    write(images(Path("data"), "a.png", "b.png") / "list.txt", "a.png 0.5 x\nb.png 1.5 y\n")
    assert "--header" in run("init", "data").stderr
    assert "--columns" in run("init", "data", "--header", "image,weight,kind").stderr
    assert run("init", "data", "--header", "image,weight,kind", "--columns", "weight").exit_code == 0
    assert run("audit", "spec.toml").exit_code == 0


def test_audit_exits_1_on_a_finding_and_2_on_a_bad_spec(run):
    class_folders(Path("data/train"), a=3, b=3)
    shutil.copytree("data/train/a", "data/test/a")
    write(Path("spec.toml"), 'input = [3, 8, 8]\n[data]\npath = "data"\n')
    result = run("audit", "spec.toml", "--json")
    assert (result.exit_code, [error["kind"] for error in json.loads(result.stdout)["errors"]]) == (
        1,
        ["across_splits"],
    )
    for text in ("input = [3, 8, 8]\n", 'input = [3, 8, 8]\n[data]\npath = "gone"\n', "input = 3\n"):
        write(Path("spec.toml"), text)
        result = run("audit", "spec.toml")
        assert (result.exit_code, result.stdout) == (2, "") and result.stderr.startswith("spec.toml")
