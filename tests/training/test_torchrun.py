"""Two CPU processes on loopback."""

import json
import shutil
import socket
import subprocess
import sys

import pytest
import torch

import cnngen
from tests.support import epoch_rows, run_script
from tests.training.conftest import SMALL_NET

CPU = ("--device", "cpu", "--precision", "fp32")
OUTPUT = {"extras": ["report", "torchrun"]}


def torchrun(script, *flags, status=0):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    result = subprocess.run(
        [*launcher, f"--master-port={port}", script, *map(str, flags)], capture_output=True, text=True
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stderr if status else result.stdout


def summary_of(run):
    return json.loads((run / "summary.json").read_text())


def test_two_processes_score_and_resume_as_one_does(sample, tmp_path):
    model = {"layers": ["max_pool", "max_pool", *SMALL_NET["layers"]]}
    spec = {"task": "detection", "input": [3, 128, 128], "model": model, "data": {"path": sample("detection")}}
    cnngen.render(spec | {"train": {"recipe": "fast"}, "output": OUTPUT}, tmp_path / "project")
    script = tmp_path / "project/train.py"
    said = torchrun(script, "--epochs", 2, *CPU)
    assert said.count("best.pt") == 1
    (run,) = (tmp_path / "project/runs").iterdir()

    alone = shutil.copytree(run, tmp_path / "alone")
    run_script(script, "--resume", "--out", alone, *CPU)  # no epoch is left, so this only scores the same weights
    assert summary_of(alone)["val"] == summary_of(run)["val"]
    assert summary_of(run)["val"]["map50"] > 0

    settings = json.loads((run / "settings.json").read_text())
    (run / "settings.json").write_text(json.dumps(settings | {"epochs": 3}))
    assert "after epoch 2" in torchrun(script, "--resume", *CPU)
    assert [row["epoch"] for row in epoch_rows(run)] == [1, 2, 3]


def test_two_processes_take_the_steps_of_one(sample, tmp_path):
    spec = {"input": [3, 16, 16], "model": SMALL_NET | {"norm": "none"}, "data": {"path": sample("classification")}}
    cnngen.render(spec | {"augment": {"enabled": False}, "output": OUTPUT}, tmp_path / "project")
    torchrun(tmp_path / "project/train.py", "--epochs", 1, "--out", tmp_path / "two", *CPU)
    run_script(tmp_path / "project/train.py", "--epochs", 1, "--out", tmp_path / "one", *CPU)
    torch.testing.assert_close(*(torch.load(tmp_path / run / "last.pt")["model"] for run in ("one", "two")))
    assert summary_of(tmp_path / "two")["val"]["loss"] == pytest.approx(summary_of(tmp_path / "one")["val"]["loss"])


def test_a_failure_in_one_process_ends_the_other_without_a_traceback(sample, tmp_path):
    spec = {"input": [3, 16, 16], "model": SMALL_NET, "data": {"path": sample("classification")}}
    cnngen.render(spec | {"output": OUTPUT}, tmp_path / "project")
    (tmp_path / "file").touch()
    said = torchrun(tmp_path / "project/train.py", "--out", tmp_path / "file/run", *CPU, status=1)
    assert str(tmp_path / "file/run") in said
    assert 'train.py", line' not in said


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("recipe", ["rules", "fast"])
def test_no_thread_of_the_group_is_left_to_abort_the_exit(recipe, sample, tmp_path):
    spec = {"input": [3, 16, 16], "model": SMALL_NET, "data": {"path": sample("classification")}}
    cnngen.render(spec | {"train": {"recipe": recipe}, "output": OUTPUT}, tmp_path / "project")
    (tmp_path / "project/threads.py").write_text(
        "import pathlib, train\n"
        "train.main()\n"
        "print('threads:', [path.read_text() for path in pathlib.Path('/proc/self/task').glob('*/comm')])\n"
    )
    said = torchrun(tmp_path / "project/threads.py", "--epochs", 1, *CPU)
    assert said.count("threads:") == 2 and "gloo" not in said
