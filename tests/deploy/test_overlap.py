"""No training image is scored as validation or test without the score saying so."""

import json
import shutil
from unittest import mock

import pytest

from tests.data.helpers import photo, save

from .projects import new_project, train
from .test_evaluate import evaluate


def photos(folder, numbers, suffix=".png"):
    for n in numbers:
        save(folder / "ab"[n % 2] / f"{n}{suffix}", photo(n, 48))
    return folder


def summary_of(project):
    return json.loads((project.run / "summary.json").read_text())


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    """Its test split has 6 images of its own, 4 of val's, 3 twins of training images and 2 near copies."""
    root = tmp_path_factory.mktemp("leaky")
    photos(root / "data/train", range(20))
    photos(root / "data/val", range(20, 26))
    photos(root / "data/test", range(22, 32))
    photos(root / "data/test", range(3), ".bmp")
    photos(root / "data/test", range(3, 5), ".jpg")
    project = new_project(root, root / "data")
    return project, project("train", "--out", project.run, "--epochs", 1, "--device", "cpu")[0]


def test_training_and_evaluate_say_the_same_about_a_users_splits(leaky, tmp_path):
    project, said = leaky
    again = project("evaluate", project.checkpoint, "--out", tmp_path, "--device", "cpu")[0]
    for folder, text in ((project.run, said), (tmp_path, again)):
        summary = json.loads((folder / "summary.json").read_text())
        assert summary["overlap"]["left_out"] == {"test": 3} and summary["overlap"]["near_copies"]["test"] == 2
        assert summary["test"] == summary_of(project)["test"]
        assert sum(each["count"] for each in summary["test"]["per_class"].values()) == 12
        for shown in (text, (folder / "report.html").read_text(encoding="utf-8")):
            assert "Left out 3 images of test" in shown and "flatter the score: 2 images of test" in shown
    assert evaluate(project, tmp_path, "--split", "val")["images"] == 6


def test_a_moved_checkpoint_knows_copies_of_its_training_images(leaky, tmp_path):
    other, alone = photos(tmp_path / "other", range(40, 46)), shutil.copy(leaky[0].checkpoint, tmp_path)
    photos(other, range(10, 14), ".jpg")
    photos(other, [15], ".bmp")
    summary = evaluate(leaky[0], tmp_path / "out", "--data", other, checkpoint=alone)
    assert (summary["images"], summary["trained_on"], summary["overlap"]["near_copies"]) == (11, 1, {"all": 4})


@pytest.mark.parametrize("output", [{}, {"extras": [], "omit": ["cache", "intervals"]}], ids=["default", "bare"])
def test_a_copy_of_the_training_split_gets_no_test_score(output, tmp_path):
    photos(tmp_path / "data/train", range(20))
    photos(tmp_path / "data/test", range(20), ".bmp")
    project = train(new_project(tmp_path, tmp_path / "data", output=output), epochs=1)
    assert "test" not in summary_of(project) and summary_of(project)["overlap"]["left_out"] == {"test": 20}
    summary = evaluate(project, tmp_path / "out")
    assert (summary["val"], summary["overlap"]) == (summary_of(project)["val"], summary_of(project)["overlap"])
    assert "is in the training split" in project("evaluate", project.checkpoint, "--split", "test", status=2)[1]


@pytest.mark.parametrize("is_old", [True, False])
def test_a_run_on_near_copies_resumes_with_the_split_that_it_began_with(is_old, tmp_path):
    data = photos(photos(tmp_path / "data", range(20)), range(20), ".jpg")
    project = new_project(tmp_path, data)
    files = property(lambda self: [entry["digest"] for entry in self.index])  # all that version 0.1 went by
    kind = project.module("runtime.data.prepare").Prepared
    with mock.patch.object(kind, "clusters", files if is_old else kind.clusters):
        train(project, epochs=1)
    before = (project.run / "split.csv").read_text()
    project("train", "--resume", "--out", project.run, "--device", "cpu")
    assert (project.run / "split.csv").read_text() == before
    assert bool(summary_of(project)["overlap"]["near_copies"]["val"]) == is_old
