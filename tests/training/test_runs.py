"""Generated trainers, run on the CPU."""

import csv
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from filelock import FileLock
from PIL import Image

import cnngen
from tests.support import Project, epoch_rows, run_script, script_command
from tests.training.conftest import SMALL_NET

CPU = ("--device", "cpu", "--precision", "fp32")


def weights(path):
    return torch.load(path, weights_only=True)["model"]


def assert_same_run(first, second):
    for name in ("last.pt", "best.pt"):
        torch.testing.assert_close(weights(first / name), weights(second / name), rtol=0, atol=0)
    timeless = [
        [{k: v for k, v in row.items() if "second" not in k} for row in epoch_rows(run)] for run in (first, second)
    ]
    assert timeless[0] == timeless[1]


@pytest.fixture
def own_data(sample, tmp_path):
    """A copy that the test may change."""
    return shutil.copytree(sample("classification"), tmp_path / "données à moi")


@pytest.mark.parametrize(
    ("task", "metric", "least"),
    [
        ("classification", "accuracy", 0.9),
        ("multilabel", "mean_ap", 0.85),
        ("regression", "r2", 0.6),
        ("segmentation", "miou", 0.8),
        ("detection", "map50", 0.7),
    ],
)
def test_each_task_learns(task, metric, least, project, tmp_path):
    summary = project(task, train={"recipe": "fast"}, data={"test": 0.1}).train(tmp_path / "run", "--epochs", 8, *CPU)
    assert min(summary["val"][metric], summary["test"][metric]) > least
    assert (summary["epochs"], summary["train_images"]) == (8, 252)
    assert summary["images_per_second"] > 0
    assert summary["seconds"] > 0


def test_a_project_runs_alone_from_any_folder(own_data, tmp_path):
    spec = tmp_path / "spec.toml"
    spec.write_text(
        f'input = [3, 16, 16]\n[model]\npreset = "shallow"\n[data]\npath = "{own_data.name}"\n', encoding="utf-8"
    )
    cnngen.render(spec, tmp_path / "my project")
    moved = tmp_path / "moved"
    moved.mkdir()
    for folder in (own_data, tmp_path / "my project"):
        shutil.move(folder, moved)
    spec.unlink()
    before = sorted((moved / own_data.name).rglob("*"))
    said = run_script(moved / "my project" / "train.py", "--epochs", 2, cwd=tmp_path).stdout
    (run,) = (moved / "my project" / "runs").iterdir()
    assert {"best.pt", "last.pt", "metrics.csv", "split.csv", "summary.json"} <= {path.name for path in run.iterdir()}
    assert [row["epoch"] for row in epoch_rows(run)] == [1, 2]
    assert "val_accuracy" in said
    assert sorted((moved / own_data.name).rglob("*")) == before


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "muon"])
def test_a_resumed_run_ends_bit_for_bit_as_an_unbroken_one(optimizer, project, tmp_path):
    model = {"layers": [*SMALL_NET["layers"], {"fc": 16, "dropout": 0.3}]}
    made = project(train={"optimizer": optimizer}, model=model)
    made.train(tmp_path / "unbroken", "--epochs", 4, *CPU)
    with made.interrupted_after(2):
        made.train(tmp_path / "broken", "--epochs", 4, *CPU)
    assert made.train(tmp_path / "broken", "--resume", "--device", "cpu")["epochs"] == 4
    assert_same_run(tmp_path / "unbroken", tmp_path / "broken")


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_killed_runs_end_as_an_unbroken_one():
    command = [sys.executable, Path(__file__).parents[2] / "benchmarks/kills.py"]
    done = subprocess.run([*command, "--kills=3", "--tasks=regression"], capture_output=True, text=True)
    assert "All 3 runs ended with the weights of an unbroken one" in done.stdout, done.stderr


def test_runs_that_start_together_share_no_folder(project, tmp_path, monkeypatch):
    made = project()
    monkeypatch.setattr(time, "strftime", lambda *_: "now")
    new_run = made.module("runtime.common.writing").new_folder
    assert new_run(tmp_path, "") != new_run(tmp_path, "")
    (tmp_path / "run").mkdir()
    with FileLock(tmp_path / "run/.lock"):
        assert "another process is training" in made.refusal(tmp_path / "run")
    assert not (tmp_path / "run/settings.json").exists()


def test_early_stopping_survives_a_resume(project, tmp_path):
    made = project(train={"lr": 1e-12, "patience": 2, "step_size": 3}, model=SMALL_NET | {"norm": "none"})
    assert made.train(tmp_path / "unbroken", *CPU)["epochs"] == 5
    with made.interrupted_after(4):
        made.train(tmp_path / "broken", *CPU)
    made.train(tmp_path / "broken", "--resume", *CPU)
    made.train(tmp_path / "broken", "--resume", *CPU)
    assert_same_run(tmp_path / "unbroken", tmp_path / "broken")


def test_resume_names_what_changed(project, own_data, tmp_path):
    made, run = project(data={"path": str(own_data)}, classes=3), tmp_path / "run"
    with made.interrupted_after(1):
        made.train(run, "--epochs", 3)
    saved = (run / "last.pt").read_bytes()
    assert "--epochs was 3" in made.refusal(run, "--resume", "--epochs", 9)
    assert "--precision was auto" in made.refusal(run, "--resume", "--precision", "bf16")
    assert "--resume" in made.refusal(run)

    def refusal_with(**keys):
        return Project(made.spec | keys, tmp_path).refusal(run, "--resume")

    assert "GELU" in refusal_with(model=SMALL_NET | {"activation": "gelu"})
    assert "now has (3, 32, 32) by pad, SGD" in refusal_with(data=made.spec["data"] | {"fit": "pad"})
    assert "--momentum was 0.9" in refusal_with(train={"momentum": 0.5})
    Image.new("RGB", (64, 64)).save(next((own_data / "circle").iterdir()))
    assert "images, labels or split" in made.refusal(run, "--resume")
    (own_data / "circle").rename(own_data / "disc")
    assert "classes" in made.refusal(run, "--resume")
    assert (run / "last.pt").read_bytes() == saved


def test_the_seed_changes_the_weights_but_not_the_split(project, tmp_path):
    made = project()
    for seed in (1, 2):
        made.train(tmp_path / str(seed), "--epochs", 1, "--seed", seed)
    assert (tmp_path / "1/split.csv").read_text() == (tmp_path / "2/split.csv").read_text()
    assert not torch.equal(*(weights(tmp_path / seed / "last.pt")["features.0.weight"] for seed in "12"))


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(project, tmp_path, monkeypatch):
    made = project()
    monkeypatch.setattr(
        torch.optim.lr_scheduler.StepLR, "get_lr", lambda it: [0.01 if it.last_epoch < 36 else math.nan]
    )
    assert "NaN or infinite in epoch 3" in made.refusal(tmp_path / "run", "--epochs", 5)
    last = torch.load(tmp_path / "run/last.pt", weights_only=True)
    assert last["epoch"] == 2
    assert all(tensor.isfinite().all() for tensor in last["model"].values())


def test_a_full_disk_keeps_the_last_good_checkpoint(project, tmp_path, monkeypatch):
    made, run = project(), tmp_path / "run"
    with made.interrupted_after(1):
        made.train(run, "--epochs", 3)
    saved, sync = (run / "last.pt").read_bytes(), os.fsync

    def full(descriptor):
        if os.fstat(descriptor).st_size > len(saved) / 2:
            raise OSError(28, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in made.refusal(run, "--resume")
    assert (run / "last.pt").read_bytes() == saved
    assert not list(run.glob(".*.partial"))


def test_seventeen_images_with_batch_norm_on_a_single_cell(own_data, tmp_path):
    for folder in own_data.iterdir():
        for file in sorted(folder.iterdir())[7:]:
            file.unlink()
    layers = [{"conv": 4, "kernel": 8, "padding": "valid"}]
    made = Project({"input": [3, 8, 8], "model": {"layers": layers}, "data": {"path": str(own_data)}}, tmp_path)
    summary = made.train(tmp_path / "run", "--epochs", 1)
    assert summary["train_images"] == 17
    assert sum(figures["count"] for figures in summary["val"]["per_class"].values()) == 4
    assert made.train(tmp_path / "large", "--epochs", 1, "--batch-size", 500)["epochs"] == 1
    assert "at least 2" in made.refusal(tmp_path / "single", "--batch-size", 1)


def test_two_classes_train_one_output(project, tmp_path):
    made = project(data={"drop": ["triangle"]}, train={"recipe": "fast"})
    assert made.train(tmp_path / "run", "--epochs", 3)["val"]["accuracy"] > 0.9
    assert weights(tmp_path / "run/best.pt")["classifier.1.weight"].shape == (1, 16)


def test_images_are_normalised_by_the_training_split(project, sample, tmp_path):
    project(input=[3, 64, 64]).train(tmp_path / "run", "--epochs", 1)
    with (tmp_path / "run/split.csv").open() as file:
        names = [row["file"] for row in csv.DictReader(file) if row["split"] == "train"]
    images = [Image.open(sample("classification") / name).convert("RGB").tobytes() for name in names]
    pixels = torch.frombuffer(bytearray(b"".join(images)), dtype=torch.uint8).view(-1, 3).double() / 255
    stored = torch.load(tmp_path / "run/best.pt", weights_only=True)["preprocessing"]
    assert stored["mean"] == pytest.approx(pixels.mean(0).tolist(), abs=1e-5)
    assert stored["std"] == pytest.approx(pixels.std(0).tolist(), abs=1e-5)


def test_twelve_bit_images_train_as_their_bytes_would(own_data, tmp_path):
    deep = tmp_path / "deep"
    for number, file in enumerate(sorted(own_data.glob("*/*"))):
        grey = np.array(Image.open(file).convert("L"))
        grey[0, :2] = 0, 255
        file.unlink()
        Image.fromarray(grey).save(file.with_suffix(".png"))
        (deep / file.parent.name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(grey.astype(np.uint16) * 16 + 10).save(deep / file.parent.name / f"{number}.png")
    stored = []
    for folder in (own_data, deep):
        made = Project({"input": [1, 64, 64], "model": SMALL_NET, "data": {"path": str(folder)}}, tmp_path)
        made.train(tmp_path / f"run-{folder.name}", "--epochs", 1)
        stored.append(torch.load(tmp_path / f"run-{folder.name}/best.pt", weights_only=True)["preprocessing"])
    assert (stored[0]["range"], stored[1]["range"]) == (None, ([10], [4090]))
    assert stored[1]["mean"] == pytest.approx(stored[0]["mean"], abs=0.02)


@pytest.mark.parametrize(("keys", "flags"), [({"train": {"accumulate": 3}}, ()), ({}, ("--tier", "resident"))], ids=str)
def test_accumulating_and_the_resident_tier_change_no_result(keys, flags, project, tmp_path):
    plain = {"model": SMALL_NET | {"norm": "none"}, "augment": {"enabled": False}}
    project(**plain).train(tmp_path / "plain", "--epochs", 1, *CPU)
    project(**plain, **keys).train(tmp_path / "other", "--epochs", 1, *CPU, *flags)
    torch.testing.assert_close(weights(tmp_path / "plain/last.pt"), weights(tmp_path / "other/last.pt"))


def test_smoke_is_a_few_steps_and_is_never_resumed(project, tmp_path, monkeypatch):
    made = project()
    monkeypatch.setattr(sys, "argv", ["train.py", "--smoke"])
    made.module("train").main()
    (run,) = (made.folder / "runs").iterdir()
    assert json.loads((run / "summary.json").read_text())["train_images"] <= 64
    monkeypatch.setattr(sys, "argv", ["train.py", "--resume"])
    with pytest.raises(Exception, match="no run to resume"):
        made.module("train").main()


def test_bad_images_and_devices_are_named(project, own_data, tmp_path):
    (own_data / "circle" / "empty.png").touch()
    made = project(data={"path": str(own_data)})
    assert "empty.png" in made.refusal(tmp_path / "run")
    assert "--device" in made.refusal(tmp_path / "run", "--skip-bad", "--device", "cuda:99")
    assert not (tmp_path / "run").exists()
    assert made.train(tmp_path / "run", "--skip-bad", "--epochs", 1)["train_images"] == 288


@pytest.mark.skipif(sys.platform == "win32", reason="SIGTERM cannot be caught on Windows")
def test_sigterm_ends_with_a_message_and_a_checkpoint(sample, tmp_path):
    cnngen.render(
        {"input": [3, 16, 16], "model": SMALL_NET, "data": {"path": sample("classification")}}, tmp_path / "project"
    )
    command = script_command(tmp_path / "project/train.py", "--out", tmp_path / "run", "--epochs", 100_000)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "run/last.pt").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
        said = process.stderr.read()
    assert "--resume" in said
    assert "Traceback" not in said
    assert weights(tmp_path / "run/last.pt")


def test_pooling_before_the_relu_changes_no_weight(project, tmp_path, monkeypatch):
    made = project()
    made.train(tmp_path / "reordered", "--epochs", 1, *CPU)
    monkeypatch.setattr(made.module("train"), "pool_before_relu", lambda layers: None)
    made.train(tmp_path / "as_written", "--epochs", 1, *CPU)
    assert_same_run(tmp_path / "reordered", tmp_path / "as_written")
