import json
import shutil
import struct
import subprocess
import sys
from functools import cache

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import tifffile
import torch
from PIL import Image

from cnngen.runtime.common.errors import InputError
from cnngen.runtime.inference import onnx_file
from cnngen.runtime.inference.onnx_file import largest_difference, to_onnx
from cnngen.runtime.training import quantisation
from tests.data.helpers import exif, save
from tests.support import build_model, spec_of

from .projects import LAYERS, new_project, other_sizes, render_without_data, train

ONNX_FILE = "runtime/inference/onnx_file.py"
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
    predictor, raw = project.module("predict").Predictor(project.checkpoint), tifffile.imread(files[0])
    for form in (
        raw,
        raw.astype(np.float32),
        torch.from_numpy(raw.astype(np.int32)),
        Image.open(files[0]) if bands == 1 else raw,
    ):
        assert next(predictor(form))["probabilities"] == next(predictor(files[0]))["probabilities"]
    with pytest.raises(project.module("runtime.common.errors").InputError, match="raw values"):
        next(predictor(raw / raw.max()))


def test_a_unet_keeps_an_odd_size():
    model = build_model(spec_of("unet", task="segmentation", input=[3, 35, 53], classes=4)).requires_grad_(False)
    content = to_onnx(model, (3, 35, 53), "logits", {})
    (logits,) = onnxruntime.InferenceSession(content).run(None, {"images": np.zeros((5, 3, 35, 53), np.float32)})
    assert logits.shape == (5, 4, 35, 53)
    assert largest_difference(content, model, (3, 35, 53)) < 1e-4
    assert_opencv_agrees(content, (3, 35, 53))
    model.fc.bias += 0.1
    assert largest_difference(content, model, (3, 35, 53)) > 0.01


def test_a_checkpoint_cannot_be_overwritten(halves):
    assert "should end in .onnx" in halves("export", halves.checkpoint, "-o", halves.checkpoint, status=2)[1]


def test_a_model_too_large_for_one_file_is_refused(tmp_path, monkeypatch):
    assert "MAX_BYTES" in render_without_data(tmp_path, "classification", model={"preset": "vgg16"})[ONNX_FILE]
    monkeypatch.setattr(onnx_file, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="one ONNX file holds"):
        to_onnx(build_model(spec_of(LAYERS)), (3, 32, 32), "logits", {})


def assert_opencv_agrees(content, shape):
    network, session = cv2.dnn.readNetFromONNX(np.frombuffer(content, np.uint8)), onnxruntime.InferenceSession(content)
    for count in (1, 2):
        images = np.random.default_rng(0).random((count, *shape), np.float32)
        network.setInput(images)
        np.testing.assert_allclose(network.forward(), session.run(None, {"images": images})[0], atol=1e-3, rtol=1e-4)


def test_opencv_gives_the_same_outputs(project):
    assert_opencv_agrees(exported(project).read_bytes(), (3, 32, 40))


def scores_of(project, model, out, *flags):
    project("evaluate", model, "--out", out, "--device", "cpu", *flags)
    return json.loads((out / "summary.json").read_text())


def assert_scored_alike(project, folder, *flags):
    moved = shutil.copy(exported(project), folder / "moved.onnx")  # away from its run's split.csv
    found = scores_of(project, moved, folder / "onnx", *flags)
    expected = scores_of(project, project.checkpoint, folder / "torch", *flags)
    assert found["trained_on"] == 0 and found["split"] == "val" and (folder / "onnx" / "report.html").exists()
    assert found["overlap"].pop("near_copies") == {} != expected["overlap"].pop("near_copies")  # the file cannot tell
    assert_same(found | {"checkpoint": ""}, expected | {"checkpoint": ""})


def test_an_exported_file_scores_as_its_checkpoint_does(project, tmp_path):
    assert_scored_alike(project, tmp_path)


def test_an_exported_file_knows_only_what_was_held_out(halves, tmp_path):
    assert_scored_alike(halves, tmp_path, "--data", halves.data, "--split", "val")
    everything = scores_of(halves, tmp_path / "moved.onnx", tmp_path / "all", "--split", "all")
    assert (everything["images"], everything["trained_on"]) == (80, None)


def test_evaluate_refuses_other_onnx_files(trained, halves, tmp_path):
    foreign = onnx.load(exported(halves))
    del foreign.metadata_props[:]
    onnx.save(foreign, tmp_path / "foreign.onnx")
    (tmp_path / "damaged.onnx").write_bytes(b"damaged")
    for name in ("foreign", "damaged", "missing"):
        assert "a file that export.py wrote" in halves("evaluate", tmp_path / f"{name}.onnx", status=2)[1]
    assert "was trained for classification" in trained("regression")("evaluate", exported(halves), status=2)[1]


def test_int8_says_how_to_get_it(halves):
    assert '"int8" among the `extras`' in halves("export", halves.checkpoint, "--int8", status=2)[1]


@pytest.mark.parametrize("task", ["classification", "detection"])
def test_an_int8_file_has_the_scores_that_export_prints(project, task, tmp_path):
    small, out = new_project(tmp_path, project.data, task=task, output={"extras": ["int8"]}), tmp_path / "small.onnx"
    printed, warning = small("export", project.checkpoint, "--int8", "-o", out)
    rows = {line.split()[0]: line.split()[5:] for line in printed.splitlines() if " ms " in line}
    for name, model in (("float32", project.checkpoint), ("int8", out)):
        scores = scores_of(small, model, tmp_path / name)["val"]
        assert float(rows[name][0]) == pytest.approx(next(iter(scores.values())), abs=1e-3)
    assert bool(warning) == any(float(a) - float(b) > 0.01 for a, b in zip(rows["float32"], rows["int8"], strict=True))
    weights = [tensor for tensor in onnx.load(out).graph.initializer if len(tensor.dims) > 1]
    assert max(weights, key=lambda tensor: np.prod(tensor.dims)).data_type == onnx.TensorProto.INT8
    assert "error" not in onnx_results(small, out, [min(project.data.rglob("*.png"))])[0]


@pytest.fixture
def lopsided(halves):
    """A function that quantises `halves` with one huge channel in its first map, which the next layer ignores."""
    train, evaluate, model = halves.module("train"), halves.module("evaluate"), onnx.load(exported(halves))
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    first, second = [node for node in model.graph.node if node.op_type == "Conv"][:2]
    for name, part, value in ((first.input[2], 0, 1e5), (second.input[1], np.s_[:, 0], 0)):
        values = onnx.numpy_helper.to_array(tensors[name]).copy()
        values[part] = value
        tensors[name].CopyFrom(onnx.numpy_helper.from_array(values, name))
    data = train.load_data(config := train.Config())
    evaluator = evaluate.ClassificationEvaluator(None, train.make_criterion(config, data), data)
    return lambda: quantisation.quantise(model.SerializeToString(), evaluator)


def test_sensitive_layers_stay_in_float(lopsided, capsys):
    nodes = onnx.load_from_string(lopsided()).graph.node
    printed, warning = capsys.readouterr()
    assert "With 0 layers in float, a score falls" in printed and not warning
    dequantised = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    assert [node.input[1] in dequantised for node in nodes if node.op_type == "Conv"] == [False, False, True]


def test_a_score_that_cannot_be_held_is_reported(lopsided, capsys, monkeypatch):
    monkeypatch.setattr(quantisation, "MAX_IN_FLOAT", 0)
    lopsided()
    assert "warning: a score fell by" in capsys.readouterr().err


def test_opencv_loads_a_model_with_gelu_and_layer_norm(tmp_path):
    model = {"layers": LAYERS, "activation": "gelu", "norm": "layer"}
    assert "HALF_LAST" in render_without_data(tmp_path, "segmentation", model=model)[ONNX_FILE]
    network = build_model(spec_of(model, task="segmentation"))
    assert_opencv_agrees(to_onnx(network, (3, 32, 32), "logits", {}), (3, 32, 32))
