"""No script replaces a file that it did not write, and none is upset by the user's surroundings."""

import io
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch

from tests.data.helpers import class_folders, save
from tests.support import epoch_rows

from .projects import new_project, train
from .test_export import exported, onnx_results

MINE = b'{"file": "a.png", "label": "cat"}\n'


@pytest.mark.parametrize(
    ("name", "command"),
    [
        *((name, ["train"]) for name in ("split.csv", "settings.json", "report.html", "metrics.csv", "summary.json")),
        ("settings.json", ["train", "--resume"]),
        ("find-lr.svg", ["train", "--find-lr"]),
        ("summary.json", ["evaluate"]),
        ("report.html", ["evaluate"]),
        ("model.onnx", ["export"]),
    ],
    ids=str,
)
def test_a_users_file_is_left_alone(name, command, halves, tmp_path):
    (tmp_path / name).write_bytes(MINE)
    out = tmp_path / name if command == ["export"] else tmp_path
    halves(*command, *[halves.checkpoint] * (command[0] != "train"), "--out", out, status=2)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: MINE}


def test_a_script_replaces_its_own_output(halves, tmp_path):
    for _ in range(2):
        halves("train", "--find-lr", "--smoke", "--out", tmp_path / "rates")
        halves("evaluate", halves.checkpoint, "--out", tmp_path / "scores")
        halves("export", halves.checkpoint, "--out", tmp_path / "model.onnx")
    assert len(list(tmp_path.rglob("*.*"))) == 4


def test_run_onnx_replaces_no_mask(trained, tmp_path):
    project, photo = trained("segmentation"), save(tmp_path / "a.png", np.zeros((9, 9, 3), np.uint8))
    (tmp_path / "a.png.mask.png").write_bytes(MINE)
    assert onnx_results(project, exported(project), [photo])[0]["mask"].endswith("a.png.mask-2.png")
    assert (tmp_path / "a.png.mask.png").read_bytes() == MINE


def test_training_goes_on_while_metrics_csv_cannot_be_replaced(halves, tmp_path, monkeypatch):
    replace, refused = Path.replace, []

    def as_on_windows(path, target):
        if target.name == "metrics.csv" and len(refused) < 2:
            raise refused.append(target) or PermissionError(13, "Access is denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    assert halves("train", "--epochs", 3, "--out", tmp_path)[0].count("warning: cannot write") == 2
    assert len(epoch_rows(tmp_path)) == 3


def test_csv_is_utf_8_whatever_the_locale(halves, tmp_path, monkeypatch):
    photo = save(tmp_path / "花.png", np.zeros((9, 9, 3), np.uint8))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252"))
    monkeypatch.setattr(sys, "argv", ["predict.py", str(halves.checkpoint), str(photo), "--csv"])
    with pytest.raises(SystemExit, match="0"):
        halves.module("predict").main()
    assert "花.png" in printed.getvalue().decode()


def test_a_predictor_takes_a_torch_device_and_any_tf32_setting(halves, monkeypatch):
    expected = halves.predictions(file := halves.data / "=1+1/0.png")
    monkeypatch.setattr(torch.backends, "fp32_precision", "tf32")
    assert list(halves.module("predict").Predictor(halves.checkpoint, torch.device("cpu"))(file)) == expected
    assert torch.backends.cudnn.conv.fp32_precision == "tf32"


@pytest.mark.parametrize("kind", ["grey.png", "colour.tif", "float.tif"])
def test_more_than_8_bits_are_never_cut_down_in_silence(kind, tmp_path):
    data, pixels = class_folders(tmp_path / "data", a=5, b=5), np.arange(192, dtype=np.uint16).reshape(8, 8, 3)
    if kind == "grey.png":
        save(data / "a" / kind, pixels[..., 0])
    else:
        tifffile.imwrite(data / "a" / kind, pixels if kind == "colour.tif" else pixels / 192, photometric="rgb")
    without_data = new_project(tmp_path, data, classes=2, data={"size": 9})
    said = without_data("train", "--data", data, status=2)[1]
    assert kind in said and "`high_depth = true`" in said
    project = train(new_project(tmp_path, data), epochs=1)
    assert "label" in project.predictions(data / "a" / kind)[0]


def test_a_project_without_torchrun_says_how_to_add_it(halves, tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "WORLD_SIZE", "2")
    assert 'Add "torchrun"' in new_project(tmp_path, halves.data, output={"extras": []})("train", status=2)[1]
