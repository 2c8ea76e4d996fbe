"""Runs as other tools see them."""

import json
import re
import sys
from unittest import mock

import pytest
from sklearn.metrics import roc_auc_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.golden import ROOT
from tests.support import Project, epoch_rows
from tests.test_docs import blocks

from .projects import noisy_images, spec_for


def test_the_manuals_search_with_optuna(project):
    (source,) = blocks(ROOT / "docs/comparing.md", "python")
    names = {"__name__": "__main__"}
    with mock.patch.dict(sys.modules, train=project.module("train")):
        exec(re.sub(r"(epochs|n_trials)=20", r"\1=2", source), names)
    rates = [epoch_rows(run)[0]["lr"] for run in (project.folder / "runs").iterdir()]
    assert sorted(rates) == pytest.approx(sorted(trial.params["lr"] for trial in names["study"].trials))


def test_tensorboard_gets_each_epoch_of_a_resumed_run(project, tmp_path):
    logging = Project(project.spec | {"output": {"extras": ["tensorboard"]}}, tmp_path)
    with logging.interrupted_after(1):
        logging.train(tmp_path / "run")
    logging.train(tmp_path / "run", "--resume")
    events = EventAccumulator(str(tmp_path / "run")).Reload().Scalars("val/loss")
    assert [event.step for event in events] == [1, 2]
    assert [event.value for event in events] == pytest.approx([row["val_loss"] for row in epoch_rows(tmp_path / "run")])
    needs = [(each.folder / "requirements.txt").read_text().split() for each in (logging, project)]
    assert ["tensorboard" in each for each in needs] == [True, False]


def test_auc_picks_the_best_epoch_and_is_that_of_the_predictions(project, tmp_path):
    summary = project.train(tmp_path, "--monitor", "auc", "--epochs", 4, "--precision", "fp32")
    assert summary["val"]["auc"] == max(row["val_auc"] for row in epoch_rows(tmp_path))
    names = re.findall(r"(.+),val", (tmp_path / "split.csv").read_text())
    results = project.module("predict").Predictor(tmp_path / "best.pt")(
        [project.folder.parent / "data" / n for n in names]
    )
    expected = roc_auc_score(["light" in name for name in names], [each["probabilities"]["light"] for each in results])
    assert summary["val"]["auc"] == pytest.approx(expected)
    assert "ROC curve" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_evaluate_gives_the_runs_intervals_by_group(project, tmp_path):
    summary = project.train(tmp_path / "run")
    with mock.patch.object(sys, "argv", ["evaluate.py", str(tmp_path / "run/best.pt"), "--out", str(tmp_path / "out")]):
        project.module("evaluate").main()
    assert json.loads((tmp_path / "out/summary.json").read_text())["val"]["intervals"] == summary["val"]["intervals"]


def test_a_split_with_one_class_has_no_auc(tmp_path):
    noisy_images(tmp_path / "data" / "train")
    noisy_images(tmp_path / "data" / "val", ["dark"], seed=1)
    summary = Project(spec_for(tmp_path / "data", train={"monitor": "auc", "epochs": 2}), tmp_path).train(
        tmp_path / "run"
    )
    assert "auc" not in summary["val"] and summary["val"]["unscored"] == ["light"]
