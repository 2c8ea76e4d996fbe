"""From untidy data to a result through the commands and scripts, with no edit to the spec."""

import io
import json
import os
import sys
import tomllib
from unittest import mock

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

from tests.data.helpers import class_folders, images, noise, write
from tests.deploy.projects import new_project, train
from tests.support import Project, cli


def initialised(data, *flags):
    spec_file = data.parent / "spec.toml"
    assert cli("init", data, "-o", spec_file, "--no-pretrained", *flags).exit_code == 0
    assert cli("audit", spec_file).exit_code == 0
    spec = tomllib.loads(spec_file.read_text(encoding="utf-8"))
    return spec | {"data": spec["data"] | {"path": str(data)}}


def evaluated(made, run):
    with mock.patch.object(sys, "argv", ["evaluate.py", str(run / "best.pt"), "--out", str(run / "again")]):
        made.module("evaluate").main()
    return json.loads((run / "again/summary.json").read_text())["val"]


def test_deep_bands_with_masks_beside_them(tmp_path):
    data, run = tmp_path / "mes données", tmp_path / "run"
    for split, offset in (("train", 100), ("Valid", 900)):
        for folder in (split, f"{split}annot"):
            write(data / "wrapper" / folder / ".DS_Store", "")
        for name in "abcde":
            bands = noise(split + name, 32, 40, 6).astype(np.uint16) * 8 + offset
            tifffile.imwrite(data / f"wrapper/{split}/{name}.tif", bands.transpose(2, 0, 1), photometric="minisblack")
            tifffile.imwrite(data / f"wrapper/{split}annot/{name}.tif", (bands[..., 0] > 1500) * 255)
    spec = initialised(data)
    assert (spec["input"], spec["classes"]) == ([6, 32, 40], {"0": 0, "255": 255})
    made = Project(spec, tmp_path)
    summary = made.train(run, "--epochs", 1)
    assert torch.load(run / "best.pt")["preprocessing"]["range"] == ([100] * 6, [2140] * 6)
    (result,) = made.module("predict").Predictor(run / "best.pt")(data / "wrapper/Valid/a.tif", tmp_path / "masks")
    assert Image.open(result["mask"]).size == (40, 32)

    reordered = Project(spec | {"classes": {"255": 255, "0": 0}}, tmp_path)
    assert evaluated(reordered, run)["miou"] == pytest.approx(summary["val"]["miou"])


def test_a_spreadsheets_table_of_measurements(tmp_path):
    data, run = images(tmp_path / "data", *(f"photos/{n}.png" for n in range(10))), tmp_path / "run"
    rows = "".join(f"PHOTOS\\{n}.PNG;{n},5;{100 * n}\r\n;;\r\n" for n in range(10))
    write(data / "labels.csv", f"\ufeffSurvey;;\r\nImage;Width;Weight\r\n{rows}")
    spec = initialised(data, "--columns", "width,weight", "--task", "regression")
    summary = Project(spec, tmp_path).train(run, "--epochs", 1)
    width, weight = torch.load(run / "best.pt")["task_state"]["mean"]
    assert weight == pytest.approx(100 * (width - 0.5))

    swapped = {"targets": ["Weight", "Width"], "data": spec["data"] | {"columns": ["Weight", "Width"]}}
    assert evaluated(Project(spec | swapped, tmp_path), run)["mae"] == pytest.approx(summary["val"]["mae"])


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
def test_names_outside_the_outputs_encoding(tmp_path, monkeypatch):
    names = [os.fsdecode(b"caf\xe9 %d.png" % number) for number in range(5)]
    data = class_folders(tmp_path / "花", a=5, b=5)
    for number, name in enumerate(names):
        (data / f"a/{number}.png").rename(data / "a" / name)
    made = train(new_project(tmp_path, data), epochs=1)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252", write_through=True))
    monkeypatch.setattr(sys, "argv", ["evaluate.py", str(made.checkpoint), "--out", str(tmp_path / "花 scores")])
    with made.module("runtime.common.errors").plain_errors():
        made.module("evaluate").main()
    assert b"u82b1" in printed.getvalue()
    assert b"2 images of val" in printed.getvalue()
