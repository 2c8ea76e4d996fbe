import json
import struct
import subprocess
import sys
from functools import cache

import numpy as np
import onnx
import onnxruntime
import pytest
import tifffile
import torch
from PIL import Image

from cnngen.runtime.inference.onnx_file import largest_difference, to_onnx
from tests.data.helpers import exif, save
from tests.support import build_model, spec_of

from .projects import new_project, other_sizes, train

WITHOUT_TORCH = "import sys; sys.modules['torch'] = sys.modules['cnngen'] = sys.modules['onnx'] = None\n"


@cache
def exported(project):
    assert "agrees with torch" in project("export", project.checkpoint)[0]
    assert [file.name for file in project.run.glob("*onnx*")] == ["best.onnx"]
    return project.run / "best.onnx"


def onnx_results(project, model, files):
    script = (project.folder / "run_onnx.py").read_text()
    done = subprocess.run([sys.executable, "-c", WITHOUT_TORCH + script, model, *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def assert_same(found, expected):
    if isinstance(found, dict) and "mask" in found:
        differs = np.asarray(Image.open(found["mask"])) != np.asarray(Image.open(expected["mask"]))
        assert differs.mean() < 1e-3  # where two classes tie
    elif isinstance(found, dict):
        assert found.keys() == expected.keys()
        assert_same(list(found.values()), list(expected.values()))
    elif isinstance(found, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert found == (expected if isinstance(expected, str) else pytest.approx(expected, abs=1e-4, rel=1e-4))


def test_run_onnx_gives_predicts_results(project, task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = other_sizes(project, tmp_path / "photos")
    expected = project.predictions(*files)
    assert task != "detection" or sum(len(result["boxes"]) for result in expected) > 2
    for count in (1, 2, 5):
        assert_same(onnx_results(project, exported(project), files[:count]), expected[:count])


@pytest.mark.parametrize("task", ["segmentation", "detection"])
@pytest.mark.parametrize("fit", ["crop", "pad", "stretch"])
def test_run_onnx_follows_each_fit(project, fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored, model = torch.load(project.checkpoint), onnx.load(exported(project))
    torch.save(stored | {"preprocessing": stored["preprocessing"] | {"fit": fit}}, "fitted.pt")
    next(entry for entry in model.metadata_props if entry.key == "fit").value = json.dumps(fit)
    onnx.save(model, "fitted.onnx")
    files = other_sizes(project, tmp_path / "photos")
    assert_same(onnx_results(project, "fitted.onnx", files), project.predictions(*files, checkpoint="fitted.pt"))


@pytest.mark.parametrize("task", ["detection"])
def test_run_onnx_turns_photos_as_predict_does(project, tmp_path):
    entries = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")  # a resolution as text
    blocks = {f"{orientation}.jpg": exif(orientation) for orientation in range(1, 9)} | {
        "turned.tif": exif(6),
        "odd.jpg": b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4),
        "damaged.png": b"Exif\0\0damaged!",
    }
    photo = Image.open(min(project.data.rglob("*.png"))).resize((400, 320))
    files = [save(tmp_path / name, photo, exif=block) for name, block in blocks.items()]
    expected = project.predictions(*files)
    assert sum(bool(result["boxes"]) for result in expected) > 5
    assert_same(onnx_results(project, exported(project), files), expected)


def test_two_classes_keep_their_names_and_cut_off(halves):
    metadata = onnxruntime.InferenceSession(exported(halves)).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["&lt;b", "=1+1"]
    assert json.loads(metadata["threshold"]) == torch.load(halves.checkpoint)["task_state"]["threshold"]
    assert str(halves.folder).encode() not in exported(halves).read_bytes()
    files = sorted(halves.data.glob("*/1.png"))
    assert_same(onnx_results(halves, exported(halves), files), halves.predictions(*files))


@pytest.mark.parametrize("bands", [1, 6])
def test_deep_images(bands, tmp_path):
    rng = np.random.default_rng(0)
    for index in range(20):
        (folder := tmp_path / "data" / "abc"[index % 3]).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(500, 1500 + 1000 * (index % 3), (30, 21, bands), np.uint16).squeeze()
        tifffile.imwrite(folder / f"{index}.tif", pixels, photometric="minisblack", planarconfig="contig" * (bands > 1))
    project = train(new_project(tmp_path, tmp_path / "data", input=[bands, 16, 16]), epochs=2)
    files = sorted(project.data.glob("*/?.tif"))
    assert_same(onnx_results(project, exported(project), files), project.predictions(*files))


def test_a_unet_keeps_an_odd_size():
    model = build_model(spec_of("unet", task="segmentation", input=[3, 35, 53], classes=4)).requires_grad_(False)
    content = to_onnx(model, (3, 35, 53), "logits", {})
    (logits,) = onnxruntime.InferenceSession(content).run(None, {"images": np.zeros((5, 3, 35, 53), np.float32)})
    assert logits.shape == (5, 4, 35, 53)
    assert largest_difference(content, model, (3, 35, 53)) < 1e-4
    model.fc.bias += 0.1
    assert largest_difference(content, model, (3, 35, 53)) > 0.01


def test_a_checkpoint_cannot_be_overwritten(halves):
    assert "should end in .onnx" in halves("export", halves.checkpoint, "-o", halves.checkpoint, status=2)[1]


def test_a_model_too_large_for_one_file_is_refused(halves, tmp_path, monkeypatch):
    monkeypatch.setattr(halves.module("runtime.inference.onnx_file"), "MAX_BYTES", 1000)
    assert "one ONNX file holds" in halves("export", halves.checkpoint, "-o", tmp_path / "a.onnx", status=2)[1]
