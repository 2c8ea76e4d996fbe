"""What a released version stored still opens in a project rendered today, and gives what it gave then."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from tests.deploy.test_export import assert_same
from tests.support import Project, epoch_rows

FIXTURE = Path(__file__).with_name("fixtures") / "format_1"


@pytest.mark.parametrize("name", [".", "two_classes", "multilabel", "regression", "segmentation", "detection"])
def test_format_1_predicts_the_same(name, tmp_path, monkeypatch):
    monkeypatch.chdir(FIXTURE)
    assert torch.load(f"{name}/best.pt", weights_only=True)["format"] == 1
    predictor = Project(FIXTURE / name / "spec.toml", tmp_path).module("predict").Predictor(f"{name}/best.pt", "cpu")
    for stored in map(json.loads, Path(name, "predictions.jsonl").read_text(encoding="utf-8").splitlines()):
        (result,) = predictor(stored["file"])
        if "mask" in stored:
            assert np.mean(result["mask"] != np.asarray(Image.open(Path(name, stored["mask"])))) < 1e-3
        else:
            assert_same(result, stored)


@pytest.mark.parametrize("name", ["sgd", "muon"])
def test_a_stopped_run_is_scored_on_its_split_and_resumes(name, tmp_path, monkeypatch):
    made, run = Project(FIXTURE / "stopped" / name / "spec.toml", tmp_path), tmp_path / "run"
    shutil.copytree(FIXTURE / "stopped" / name, run)
    unbroken = json.loads((run / "unbroken.json").read_text(encoding="utf-8"))

    monkeypatch.setattr(sys, "argv", ["evaluate.py", str(run / "last.pt"), "--out", str(tmp_path / "scores")])
    made.module("evaluate").main()
    scores = json.loads((tmp_path / "scores/summary.json").read_text(encoding="utf-8"))
    assert (scores["trained_on"], scores["val"]["loss"]) == (0, pytest.approx(unbroken["val_loss"][1], rel=1e-4))

    made.train(run, "--resume", "--device", "cpu")  # each epoch is one batch, so its order does not matter
    for column, values in unbroken.items():
        assert [row[column] for row in epoch_rows(run)] == pytest.approx(values, rel=1e-3)
