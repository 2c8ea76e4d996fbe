"""Signals and volumes, from `sample` and `init` to ONNX."""

import json
import runpy
import sys
import tomllib
from unittest import mock

import nibabel
import numpy as np
import pytest
import torch

from tests.support import Project, cli

TINY = {
    "signal": [{"conv": 16, "kernel": 9, "stride": 2}, {"conv": 16, "kernel": 9, "stride": 2}],
    "volume": [{"conv": 8}, {"conv": 8, "stride": 2}],
}
WHOLE = ("classification", "multilabel", "regression")


class Journey:
    """A sample, the spec that `init` writes for it with a tiny network, and a short run."""

    def __init__(self, folder, kind, task, epochs, **output):
        self.data, self.run, path = folder / "data", folder / "run", folder / "spec.toml"
        assert cli("sample", self.data, "--kind", kind, "--task", task).exit_code == 0
        assert cli("init", self.data, "-o", path, "--for", "cpu").exit_code == 0
        assert cli("audit", path).exit_code == 0
        spec = tomllib.loads(path.read_text())
        assert spec["task"] == task
        spec["data"]["path"], spec["model"] = self.data, {"layers": TINY[kind], "head": "global_avg_pool"}
        spec["train"] |= {"epochs": epochs, "min_steps": 1, "lr": 0.01}
        if task == "segmentation":
            del spec["model"]["head"]
        self.project = Project(spec | {"output": output}, folder)
        patches = ["--patches", 48] * (task == "segmentation")
        self.summary = self.project.train(self.run, "--precision", "fp32", *patches)
        self.predictor = self.project.module("predict").Predictor(self.run / "best.pt")

    def main(self, script, *flags):
        with mock.patch.object(sys, "argv", [script, *map(str, flags)]):
            self.project.module(script).main()

    def run_onnx(self, capsys, *files):
        self.main("export", self.run / "best.pt")
        capsys.readouterr()
        with mock.patch.object(sys, "argv", ["run_onnx.py", *map(str, [self.run / "best.onnx", *files])]):
            runpy.run_path(str(self.project.folder / "run_onnx.py"), run_name="__main__")
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    def evaluated(self, name):
        self.main("evaluate", self.run / name, "--out", self.run / f"scores-{name}")
        return json.loads((self.run / f"scores-{name}" / "summary.json").read_text())["val"]


@pytest.fixture(scope="module")
def signals(tmp_path_factory):
    return Journey(tmp_path_factory.mktemp("signals"), "signal", "classification", 8)


@pytest.fixture(scope="module")
def masks(tmp_path_factory):
    return Journey(tmp_path_factory.mktemp("masks"), "volume", "segmentation", 2)


def test_signals_are_learnt_and_drawn(signals):
    assert signals.summary["val"]["accuracy"] > 0.8
    assert signals.evaluated("best.pt")["accuracy"] == signals.summary["val"]["accuracy"]
    assert (signals.run / "report.html").read_text().count("<img") >= 16


def test_a_signal_gives_one_result_however_it_is_given(signals, tmp_path):
    values = np.loadtxt(signals.data / "signals.csv", delimiter=",", skiprows=1, usecols=range(1, 129))[:3]
    expected = [each["probabilities"] for each in signals.predictor(signals.data)][:3]
    np.savetxt(tmp_path / "bare.csv", values, delimiter=",")
    np.save(tmp_path / "batch.npy", values)
    padded = np.pad(values, ((0, 0), (0, 5)), constant_values=np.nan)
    ways = [values, values[:, None], values[..., None], torch.tensor(values), values.tolist(), iter(values), padded]
    for given in (*ways, tmp_path / "bare.csv", tmp_path / "batch.npy"):
        assert [each["probabilities"] for each in signals.predictor(given)] == [
            pytest.approx(p, abs=1e-5) for p in expected
        ]
    assert signals.predictor.embed(values).shape == (3, 16)


def test_a_bad_signal_spoils_no_other(signals, tmp_path):
    results = list(signals.predictor([np.full(128, np.nan), tmp_path / "absent.csv", np.arange(90.0)]))
    assert "no values" in results[0]["error"] and "absent.csv" in results[1]["error"] and "label" in results[2]


def test_onnx_gives_the_same_for_signals(signals, capsys):
    found, expected = signals.run_onnx(capsys, signals.data / "signals.csv"), list(signals.predictor(signals.data))
    assert [(each["file"], each["label"]) for each in found] == [(each["file"], each["label"]) for each in expected]
    assert signals.evaluated("best.onnx")["accuracy"] == signals.summary["val"]["accuracy"]


@pytest.mark.parametrize(("kind", "task"), [*(("signal", t) for t in WHOLE[1:]), *(("volume", t) for t in WHOLE)])
def test_the_other_tasks_run(tmp_path, kind, task):
    journey = Journey(tmp_path, kind, task, 1)
    results = list(journey.predictor(journey.data))
    assert len(results) == (360 if kind == "signal" else 60) and not any("error" in each for each in results)
    assert journey.evaluated("best.pt")["loss"] == pytest.approx(journey.summary["val"]["loss"])


def test_a_mask_lies_on_its_scan_in_any_orientation_and_scale(masks, tmp_path):
    assert masks.summary["val"]["per_class"]["2"]["dice"] > 0.6
    scan = nibabel.load(masks.data / "images/000.nii.gz")
    turned = scan.as_reoriented([[2, -1], [0, 1], [1, -1]])
    nibabel.Nifti1Image(turned.get_fdata() * 7 + 50, turned.affine).to_filename(tmp_path / "turned.nii")
    plain, other = (
        nibabel.load(each["mask"])
        for each in masks.predictor([scan.get_filename(), tmp_path / "turned.nii"], tmp_path / "out")
    )
    assert other.get_filename().endswith("turned.mask.nii.gz")
    assert other.shape == turned.shape and np.array_equal(other.affine, turned.affine)
    assert (
        plain.get_fdata().any() and np.mean(nibabel.as_closest_canonical(other).get_fdata() != plain.get_fdata()) < 1e-3
    )


def test_a_finer_scan_is_resampled_and_its_mask_is_not(masks, tmp_path):
    scan = nibabel.load(masks.data / "images/000.nii.gz")
    nibabel.Nifti1Image(scan.get_fdata().repeat(2, 0), np.diag([0.5, 1, 1.5, 1])).to_filename(tmp_path / "fine.nii.gz")
    plain, fine = (each["mask"] for each in masks.predictor([scan.get_filename(), tmp_path / "fine.nii.gz"]))
    assert fine.shape == (48, 24, 16) and np.mean(fine[::2] == plain) > 0.98


def test_onnx_gives_the_same_mask(masks, capsys, tmp_path):
    values = nibabel.load(masks.data / "images/001.nii.gz").get_fdata()
    large = nibabel.Nifti1Image(np.tile(values, (2, 1, 1))[:, :20], np.diag([-1, 1, 1.5, 1]))  # three windows
    large.to_filename(path := tmp_path / "large.nii.gz")
    (found,), (expected,) = masks.run_onnx(capsys, path), masks.predictor(path)
    assert np.mean(nibabel.load(found["mask"]).get_fdata() != expected["mask"]) < 1e-3
