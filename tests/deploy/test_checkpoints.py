"""A checkpoint knows its model and its training images. A bare state dict must be told its preprocessing."""

import json
import shutil

import onnxruntime
import pytest
import torch
from PIL import Image

from tests.data.helpers import class_folders

from .projects import LAYERS, new_project, other_sizes, train
from .test_evaluate import evaluate
from .test_export import assert_same, onnx_results


def bare_flags(project, path):
    stored = torch.load(project.checkpoint)
    torch.save(stored["model"], path)
    return ["--mean", *stored["preprocessing"]["mean"], "--std", *stored["preprocessing"]["std"]]


def test_a_bare_state_dict_predicts_and_exports_once_it_is_told_the_preprocessing(trained, tmp_path):
    project, bare = trained("classification"), tmp_path / "bare.pt"
    flags, files = bare_flags(project, bare), other_sizes(project, tmp_path / "photos")
    expected = project.predictions(*files)
    assert project.predictions(*flags, *files, checkpoint=bare) == expected
    project("export", bare, *flags)
    assert_same(onnx_results(project, tmp_path / "bare.onnx", files), expected)
    for script in (["predict", bare, files[0]], ["export", bare]):
        assert "Give the --mean and --std" in project(*script, status=2)[1]
    assert "Leave out --mean" in project("predict", project.checkpoint, files[0], *flags, status=2)[1]


def test_every_task_exports_a_bare_state_dict(project, tmp_path):
    project("export", tmp_path / "bare.pt", *bare_flags(project, tmp_path / "bare.pt"))
    metadata = onnxruntime.InferenceSession(tmp_path / "bare.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == torch.load(project.checkpoint)["classes"]


@pytest.mark.parametrize(
    ("model", "named"),
    [
        ({"layers": LAYERS, "activation": "gelu"}, "had ReLU(inplace=True) where it now has GELU"),
        ({"layers": [LAYERS[0], {"avg_pool": 2}, *LAYERS[2:]]}, "where it now has AvgPool2d"),
        ({"layers": [*LAYERS[:2], {"conv": 24}, LAYERS[3]]}, "stride=(2, 2)"),
        ({"layers": [*LAYERS[:3], {"conv": 8}]}, "size mismatch"),
    ],
    ids=["activation", "pool", "stride", "width"],
)
@pytest.mark.parametrize("script", ["predict", "evaluate", "export"])
def test_a_model_that_computes_something_else_is_refused(script, model, named, trained, tmp_path):
    project = trained("classification")
    changed = new_project(tmp_path, project.data, model=model)
    assert named in changed(script, project.checkpoint, *[project.data][: script == "predict"], status=2)[1]


def test_a_model_that_computes_the_same_is_not(trained, tmp_path):
    project = trained("classification")
    changed = new_project(tmp_path, project.data, model={"layers": [*LAYERS, {"dropout": 0.2}]})
    file = min(project.data.glob("*/*"))
    assert changed.predictions(file, checkpoint=project.checkpoint) == project.predictions(file)


@pytest.mark.parametrize("script", ["predict", "evaluate"])
def test_a_detector_with_another_input_is_refused(script, trained, tmp_path):
    project = trained("detection")
    changed = new_project(tmp_path, project.data, task="detection", input=[3, 48, 48])
    said = changed(script, project.checkpoint, *[project.data][: script == "predict"], status=2)[1]
    assert "(3, 32, 40)" in said and "(3, 48, 48)" in said


def test_a_moved_checkpoint_is_never_scored_on_its_training_images_unawares(halves, tmp_path):
    data, alone = shutil.copytree(halves.data, tmp_path / "data"), shutil.copy(halves.checkpoint, tmp_path)
    Image.new("RGB", (40, 32), "red").save(data / "=1+1/new.png")
    (data / "=1+1/3.png").rename(data / "=1+1/renamed.png")
    project, expected = new_project(tmp_path, data), json.loads((halves.run / "summary.json").read_text())["val"]
    summary = evaluate(project, tmp_path / "a", checkpoint=alone)
    held = sum(each["count"] for each in expected["per_class"].values())
    assert (summary["images"], summary["trained_on"]) == (held, 0)
    assert summary["val"]["loss"] == pytest.approx(expected["loss"])
    assert f"81 images of all, of which {80 - held} were trained on" in project("evaluate", alone, "--data", data)[0]

    shutil.copytree(halves.data, tmp_path / "split/train")
    shutil.copytree(halves.data, tmp_path / "split/test")
    assert f"Left out {80 - held} images of test" in project("evaluate", alone, "--data", tmp_path / "split")[0]

    torch.save({key: value for key, value in torch.load(alone).items() if key != "splits"}, alone)
    assert "some may have been trained on" in project("evaluate", alone)[0]


def test_classes_without_a_validation_image_are_named_beside_the_score(tmp_path):
    project = new_project(tmp_path, class_folders(tmp_path / "data", common=60, rare=1))
    said, _ = project("train", "--out", project.run, "--epochs", 1)
    assert "no score, for rare" in said
    assert json.loads((project.run / "summary.json").read_text())["val"]["unscored"] == ["rare"]
    assert "val has no example of rare" in (project.run / "report.html").read_text(encoding="utf-8")


def test_a_smoke_run_keeps_groups_apart(tmp_path):
    data = class_folders(tmp_path / "data", a=90, b=90)
    project = train(new_project(tmp_path, data, data={"path": str(data), "group": r"(\d)\.png"}), "--smoke")
    rows = [line.split(",") for line in (project.run / "split.csv").read_text().splitlines()[1:]]
    groups = [{name[-5] for name, own in rows if own == split} for split in ("train", "val")]
    assert all(groups) and not groups[0] & groups[1]
