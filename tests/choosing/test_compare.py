import json
import os
import pickle
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from scipy import stats

from cnngen.comparing.checkpoints import outline
from cnngen.comparing.pairing import paired
from cnngen.runtime.training.results import results_of
from tests.golden import ROOT
from tests.support import cli

from . import simulated
from .projects import noisy_images


@pytest.fixture(scope="module")
def runs(project, tmp_path_factory):
    """The second has the same images under other names, each a group of its own."""
    root = tmp_path_factory.mktemp("compared")
    for number, path in enumerate(sorted((project.folder.parent / "data").glob("*/*.png"))):
        split = "train" if number % 30 < 15 else "val"
        for data, name in (("data", path.name), ("renamed", f"p{100 - number}_.png")):
            (folder := root / data / split / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / name)
    project.train(root / "runs" / "first", "--data", root / "data")
    project.train(root / "runs" / "<b>second", "--data", root / "renamed", "--lr", 1e-6)
    return root / "runs"


def compared(*paths):
    result = cli("compare", *paths, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def edited(run, folder, **changes):
    shutil.copytree(run, folder)
    (folder / "summary.json").write_text(json.dumps(json.loads((run / "summary.json").read_text()) | changes))
    return folder


def test_two_runs_are_paired_by_their_images_contents(project, runs):
    found = compared(runs)
    summaries = {run["name"]: json.loads((runs / run["name"] / "summary.json").read_text()) for run in found["runs"]}
    assert found["settings"].keys() == {"data", "lr"} and found["settings"]["lr"] == [1e-6, 0.05]
    for run in found["runs"]:
        assert run["val"]["intervals"]["auc"] == summaries[run["name"]]["val"]["intervals"]["auc"]
        assert run["parameters"] == sum(each.numel() for each in project.module("model").Net().parameters())
    (test,) = found["differences"]
    ours, theirs = (summaries[test[key]]["val"]["accuracy"] for key in ("run", "against"))
    assert (test["images"], test["groups"], test["difference"]) == (30, 5, pytest.approx(ours - theirs))
    assert ours < theirs and found["notes"] == []


def test_it_imports_no_torch(runs, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from cnngen.cli import main; main()"
    command = [sys.executable, "-c", code, "compare", runs, "-o", tmp_path / "runs.html"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT).stdout
    assert "Against first" in printed and "first has the best validation accuracy" in printed
    page = (tmp_path / "runs.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 3 and "&lt;b&gt;second" in page and "<b>second" not in page


def test_the_page_replaces_only_its_own_kind(runs, tmp_path):
    for paths in ([runs], [runs / "first"]):
        assert cli("compare", *paths, "-o", tmp_path / "runs.html").exit_code == 0
    (tmp_path / "runs.html").write_text((tmp_path / "runs.html").read_text("utf-8") + "My notes", "utf-8")
    for path in (tmp_path / "runs.html", runs / "first" / "report.html", runs / "first" / "summary.json"):
        before = path.read_bytes()
        assert cli("compare", runs, "-o", path).exit_code == 2 and path.read_bytes() == before


def test_other_tasks_and_other_data(project, runs, tmp_path):
    refused = cli("compare", runs / "first", edited(runs / "first", tmp_path / "masks", val={"miou": 0.5}))
    assert refused.exit_code == 2 and "different tasks" in refused.stderr and "masks: segmentation" in refused.stderr
    project.train(tmp_path / "other", "--data", noisy_images(tmp_path / "data", seed=1))
    found = compared(runs / "first", tmp_path / "other")
    assert found["differences"] == [] and "their data or their splits are different" in found["notes"][0]
    best = torch.load(tmp_path / "other" / "best.pt")
    torch.save(best | {"classes": ["cat", "dog"]}, tmp_path / "other" / "best.pt")
    assert "different classes" in compared(runs / "first", tmp_path / "other")["notes"][0]


def test_changed_labels_are_noticed(runs, tmp_path):
    arrays = dict(np.load(edited(runs / "first", tmp_path / "relabelled") / "results.npz"))
    arrays["val/truth"][:2] = 1
    np.savez(tmp_path / "relabelled" / "results.npz", **arrays)
    assert "different labels" in compared(runs / "first", tmp_path / "relabelled")["notes"][0]


def test_runs_of_the_released_version(tmp_path):
    for name, accuracy in (("sgd", 0.9), ("muon", 1.0)):
        shutil.copytree(ROOT / "tests/fixtures/format_1/stopped" / name, tmp_path / name)
        val = {"accuracy": accuracy, "loss": 0.1, "per_class": {"circle": {"count": 30}}}
        (tmp_path / name / "summary.json").write_text(json.dumps({"epochs": 5, "val": val}))
    found = compared(tmp_path)
    assert found["settings"]["optimizer"] == ["muon", "sgd"] and found["runs"][0]["parameters"] > 0
    assert found["runs"][0]["val"]["intervals"]["accuracy"] == pytest.approx(stats.binomtest(30, 30).proportion_ci())
    assert found["differences"] == [] and "kept no result for each image" in found["notes"][0]
    assert cli("compare", tmp_path, "-o", tmp_path / "runs.html").exit_code == 0


def test_what_is_no_finished_run(runs, tmp_path):
    (edited(runs / "first", tmp_path / "begun") / "summary.json").unlink()
    assert "begun has not finished" in compared(runs / "first" / "best.pt", tmp_path / "begun")["notes"][0]
    assert "does not exist" in cli("compare", runs, tmp_path / "typo").stderr
    for name in ("summary.json", "results.npz"):
        (edited(runs / "first", tmp_path / name[:3]) / name).write_bytes(b"PK\3\4{")
        refused = cli("compare", tmp_path / name[:3])
        assert refused.exit_code == 2 and f"{name} is damaged" in refused.stderr


def test_reading_a_checkpoint_calls_nothing_that_it_names(tmp_path):
    class Folder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with zipfile.ZipFile(tmp_path / "best.pt", "w") as archive:
        archive.writestr("best/data.pkl", pickle.dumps({"model": Folder()}))
    assert outline(tmp_path / "best.pt") == {"model": None} and not (tmp_path / "made").exists()


def results(metric, table, size=1):
    keys = np.arange(len(table["truth"]))
    return [results_of(metric, keys, keys, **table)._replace(size=size)]


@pytest.mark.parametrize(("lost", "won"), [(0, 0), (4, 0), (7, 0), (8, 3), (16, 3)])
def test_a_difference_in_accuracy_is_judged_as_by_mcnemars_test(lost, won):
    images, truth = np.arange(100), np.zeros(100, int)
    ours, theirs = (images < lost) | (images > 80), (images > 80 - won)
    found = paired(
        *(results("classification", {"truth": truth, "guess": g * 1}, 10**4) for g in (ours, theirs)), "accuracy"
    )
    assert found.difference == pytest.approx((won - lost) / 100)
    assert found.significant == bool(lost and stats.binomtest(lost, lost + won).pvalue < 0.05)


def test_equal_models_seldom_differ_and_a_better_one_does():
    def is_significant(rng, factor):
        table = simulated.draw("regression", rng, 50, 0.5, 1)
        errors = table["predicted"] - table["truth"] + rng.normal(0, 0.1, (2, 50, 1))
        pair = [table | {"predicted": table["truth"] + each} for each in (errors[0], errors[1] * factor)]
        return paired(*(results("regression", each, 10**6) for each in pair), "mae").significant

    rng = np.random.default_rng(0)
    assert np.mean([is_significant(rng, 1) for _ in range(100)]) <= 0.1
    assert all(is_significant(rng, 0.75) for _ in range(10))
