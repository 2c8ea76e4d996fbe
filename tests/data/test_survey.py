import json
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest
import tifffile

from cnngen.runtime.data.manifest import DataOptions
from cnngen.runtime.data.readers import voc
from cnngen.runtime.data.split import require_boxes
from cnngen.sample import WRITERS, draw_sample
from cnngen.survey import detect
from cnngen.survey.audit import audit
from cnngen.survey.init import propose_spec
from cnngen.survey.inventory import Inventory
from tests.data.helpers import class_folders, images, noise, refusal, save, write
from tests.data.test_boxes import BOXES, as_coco, as_voc, as_yolo

SHAPES = ["circle", "square", "triangle"]


def spec_for(data, **options):
    return tomllib.loads(propose_spec(data, data.parent / "spec.toml", **options).text)


def detect_format(root, task):
    return detect.detect_format(Inventory(root, DataOptions()), task)


def audited(root, format="folders", **options):
    result = audit(root, format, DataOptions(**options), (3, 8, 12))
    assert json.loads(result.as_json())["failed"] == result.failed
    return result, {finding.kind: finding.items for finding in result.errors + result.warnings}


def table_of(root, headings, cells):
    images(root, *(f"images/n{index}.png" for index in range(len(cells))))
    write(root / "labels.csv", "\n".join([f"image,{headings}", *(f"n{i}.png,{cell}" for i, cell in enumerate(cells))]))
    return root


@pytest.mark.parametrize(
    ("task", "format", "labels"),
    [
        ("classification", "folders", SHAPES),
        ("multilabel", "table", SHAPES),
        ("regression", "table", ["diameter"]),
        ("segmentation", "masks", {"0": 0, "1": 1, "2": 2, "3": 3}),
        ("detection", "voc", SHAPES),
    ],
)
def test_each_sample_is_recognised_and_sound(tmp_path, task, format, labels):
    data = tmp_path / "data"
    assert "360 images" in draw_sample(data, task)
    spec = spec_for(data, pretrained=False)
    assert (spec["task"], spec["input"], spec.get("classes") or spec["targets"]) == (task, [3, 64, 64], labels)
    assert (spec["data"]["path"], spec["data"]["format"], spec["data"]["size"]) == ("data", format, 288)
    assert spec["train"] == {"recipe": "fast"} and "weights" not in spec["model"]
    result, findings = audited(data, format, task=task)
    assert findings == {} and result.images == {"train": 360}


def with_difficult(root, **marked):
    """A cat and a dog in each split's image, with the named ones marked difficult."""
    for split in ("train", "val"):
        path = as_voc(root / split, BOXES, name=split) / f"annotations/{split}.xml"
        for name in marked.get(split, ()):
            write(path, path.read_text().replace(f"{name}</name>", f"{name}</name><difficult>1</difficult>"))
    return root


def test_difficult_boxes_are_not_counted_as_examples(tmp_path):
    result, findings = audited(with_difficult(tmp_path, train=["dog"]), "voc", task="detection")
    assert result.classes == {"cat": {"train": 1, "val": 1}, "dog": {"train": 0, "val": 1}}
    assert "Every training box is marked difficult or crowd for: dog" in result.notes
    assert "dog: 0" in findings["rare_classes"] and not result.failed


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_split_of_difficult_boxes_cannot_train(tmp_path, split):
    root, options = with_difficult(tmp_path / "data", **{split: ["cat", "dog"]}), DataOptions("detection")
    assert [split in item for item in audited(root, "voc", task="detection")[1]["cannot_train"]] == [True]
    dataset = voc.read(root, options)
    assert f"the {split} split has no box" in refusal(require_boxes, dataset.splits[split], split)


def test_samples_repeat_and_overwrite_nothing(tmp_path):
    for name in "ab":
        draw_sample(tmp_path / name, "regression")
    for file in ("labels.csv", "images/359.png"):
        assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()
    assert "not an empty folder" in refusal(draw_sample, tmp_path, "regression")
    assert all(task in refusal(draw_sample, tmp_path / "c", "colouring") for task in WRITERS)


@pytest.mark.parametrize(("format", "make"), [("voc", as_voc), ("coco", as_coco), ("yolo", as_yolo)])
def test_box_formats_are_told_apart(tmp_path, format, make):
    write(make(tmp_path / "wrapper", BOXES) / "README.txt", "")
    assert detect_format(tmp_path, None) == detect_format(tmp_path, "detection") == format
    assert "cannot tell the layout" in refusal(detect_format, tmp_path, "regression")


def test_classes_called_mask_are_not_masks(tmp_path):
    images(tmp_path, "mask/1.jpg", "mask/2.jpg", "face/1.jpg", "face/2.jpg")
    write(tmp_path / "credits.csv", "")
    assert detect_format(tmp_path, None) == "folders"


def test_boxes_beside_masks_need_the_task(tmp_path):
    save(as_voc(tmp_path, BOXES) / "masks/a.png", np.zeros((60, 90), np.uint8))
    assert '`task = "segmentation"`' in refusal(detect_format, tmp_path, None)
    assert detect_format(tmp_path, "segmentation") == "masks"


def test_folders_beside_a_table_of_their_images_need_the_format(tmp_path):
    write(images(tmp_path, "p1/a b.png", "p2/c.png") / "scans.csv", "image,score\np1/a b.png,0.5\n")
    assert '`format = "table"`' in refusal(detect_format, tmp_path, None)
    assert detect_format(tmp_path, "regression") == "table"


def test_nothing_to_recognise(tmp_path):
    assert "cannot tell" in refusal(detect_format, images(tmp_path, "1.png"), None)
    assert "not a folder" in refusal(spec_for, tmp_path / "missing")


def test_few_photographs_get_weights(tmp_path):
    data = class_folders(tmp_path / "data", (240, 320), a=3, b=3)
    spec = spec_for(data)
    assert (spec["model"]["weights"], spec["input"]) == ("imagenet", [3, 160, 224])
    assert "--no-pretrained" in propose_spec(data, tmp_path / "spec.toml").findings[-1]
    assert spec_for(data, pretrained=False)["model"] == {"preset": "auto"}
    assert spec_for(data, preset="Deep", input=(1, 50, 60))["model"] == {"preset": "deep"}
    assert "resnet50" in refusal(spec_for, data, preset="resnet5")
    assert spec_for(images(data, "a/tall.png", size=(320, 200)))["input"] == [3, 224, 224]


def test_channels_follow_the_images(tmp_path):
    for name in ("a/1", "a/2", "b/1"):
        save(tmp_path / f"grey/{name}.png", noise(name, 9, 9))
        (tmp_path / "bands" / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(tmp_path / f"bands/{name}.tif", noise(name, 9, 9, 5), planarconfig="contig", photometric=1)
    assert spec_for(tmp_path / "grey")["input"] == [1, 9, 9]
    assert spec_for(tmp_path / "bands")["input"] == [5, 9, 9]


def test_odd_class_names_stay_text(tmp_path):
    names = ['a"""b', "é\\n", *(f"class number {n}" for n in range(10))]
    cells = ['"{}"'.format(name.replace('"', '""')) for name in names]
    assert set(spec_for(table_of(tmp_path / "data", "kind", cells), task="classification")["classes"]) == set(names)


@pytest.mark.parametrize(
    ("headings", "cells", "task"),
    [
        ("x", ["0.5", "1", "2"], "regression"),
        ("x", [str(n) for n in range(30)], "regression"),
        ("x", ["0", "1", "1"], "classification"),
        ("label", ["0", "1", "2"], "classification"),
        ("x", ["big dog", "big cat", "fox"], "classification"),
        ("x", ["a;b", "a", "c"], "multilabel"),
        ("x,y", ["1,0", "0,1", "1,0"], "classification"),
        ("x,y", ["1,1", "0,1", "1,0"], "multilabel"),
    ],
)
def test_a_table_shows_its_task(tmp_path, headings, cells, task):
    assert spec_for(table_of(tmp_path / "data", headings, cells))["task"] == task


@pytest.mark.parametrize("cells", [["0", "1", "2"], ["haze road", "road", "haze"]])
def test_an_ambiguous_column_names_the_option(tmp_path, cells):
    data = table_of(tmp_path / "data", "x", cells)
    assert '`task = "classification"`' in refusal(spec_for, data)
    assert len(spec_for(data, task="classification")["classes"]) == 3


def test_several_columns_are_listed(tmp_path):
    data = table_of(tmp_path / "data", "defect,kind", ["0.5,mono", "1,poly", "0,poly"])
    message = refusal(spec_for, data)
    assert '`columns = ["kind"]`' in message and "defect: 3 numbers" in message and "kind: 2 names" in message
    assert spec_for(data, columns=["Defect"])["targets"] == ["defect"]
    assert spec_for(data, columns=["kind"])["classes"] == ["mono", "poly"]


def test_masks_of_scenes_ask_about_unlabelled_pixels(tmp_path):
    data = images(tmp_path / "data", "images/1.png", "images/2.png")
    for name in "12":
        save(data / f"masks/{name}.png", np.arange(96, dtype=np.uint8).reshape(8, 12) // 24)
    message = refusal(spec_for, data)
    assert "`ignore = [3]`" in message and message.count("25.0%") == 4
    spec = spec_for(data, ignore=[3])
    assert (spec["classes"], spec["data"]["ignore"]) == ({"0": 0, "1": 1, "2": 2}, [3])
    assert len(spec_for(data, ignore=[])["classes"]) == 4


def test_arrays(tmp_path):
    np.savez(tmp_path / "set.npz", x=noise("x", 10, 7, 7), y=np.arange(10) / 3)
    spec = spec_for(tmp_path / "set.npz")
    assert (spec["task"], spec["input"], spec["data"]["format"]) == ("regression", [1, 7, 7], "arrays")


def test_init_loads_no_heavy_library(tmp_path):
    class_folders(tmp_path, a=2, b=2)
    code = "import sys; from cnngen.survey.init import *; propose_spec(Path(sys.argv[1]), Path()); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "pydantic", "black"} & set(loaded.split())


def test_audit_finds_what_spoils_training(tmp_path):
    class_folders(tmp_path / "train", a=30, b=2)
    images(tmp_path, "test/a/own.png", size=(20, 30))
    for original, copy in (("a/0", "test/a/leak"), ("a/1", "train/b/mislabelled"), ("a/2", "train/a/again")):
        shutil.copy(tmp_path / f"train/{original}.png", tmp_path / f"{copy}.png")
    write(tmp_path / "train/a/empty.png", "")
    result, findings = audited(tmp_path)
    assert result.failed and result.classes == {"a": {"train": 31, "test": 2}, "b": {"train": 3, "test": 0}}
    assert findings == {
        "unreadable": [f"{tmp_path / 'train/a/empty.png'}: the file is empty"],
        "conflicting_labels": ["train/a/1.png (train), train/b/mislabelled.png (train)"],
        "across_splits": ["train/a/0.png (train), test/a/leak.png (test)"],
        "duplicates": [
            "train/a/1.png (train), train/b/mislabelled.png (train)",
            "train/a/2.png (train), train/a/again.png (train)",
        ],
        "rare_classes": ["b: 3"],
        "imbalance": ["a: 31 images", "b: 3 images"],
    }
    assert result.sizes == {"smallest": (8, 12), "median": (8, 12), "largest": (20, 30)}
    assert "test/a/leak.png" in result.as_text() and result.as_text().endswith("3 errors, 3 warnings")


def test_warnings_alone_do_not_fail(tmp_path):
    result, findings = audited(class_folders(tmp_path, a=2, b=2))
    assert not result.failed and findings.keys() == {"rare_classes"}


def test_audit_reports_bad_labels_leaking_groups_and_one_class(tmp_path):
    result, findings = audited(as_yolo(tmp_path / "boxes", [], "0 45 30 20 10"), "yolo", task="detection")
    assert result.failed and "a.txt:1" in findings["bad_labels"][0]
    _, findings = audited(images(tmp_path / "people", "train/a/p1_x.png", "val/a/p1_y.png"), group=r"p\d")
    assert findings["groups_across_splits"] == ["p1: train, val"] and "1 class" in findings["cannot_train"][0]


def test_audit_names_damaged_images_beside_bad_labels(tmp_path):
    damaged = write(as_yolo(tmp_path, [], "0 45 30 20 10") / "images/empty.png", "")
    _, findings = audited(tmp_path, "yolo", task="detection")
    assert "a.txt:1" in findings["bad_labels"][0]
    assert findings["unreadable"] == [f"{damaged}: the file is empty"]


@pytest.mark.parametrize(
    ("size", "target", "preset", "freeze", "side"),
    [
        ((300, 300), "cpu", "convnext_tiny", "all", 224),
        ((32, 32), "cpu", "convnext_tiny", "partial", 160),
        ((32, 32), "gpu", "convnext_tiny", "none", 224),
        ((300, 300), "gpu", "convnext_tiny", "none", 224),
        ((300, 300), "phone", "mobilenet_v3_large", "none", 224),
        ((16, 16), "gpu", "auto", None, 16),
    ],
)
def test_the_start_suits_the_images_and_the_machine(tmp_path, size, target, preset, freeze, side):
    spec = spec_for(class_folders(tmp_path / "data", size, a=3, b=3), target=target)
    assert (spec["model"]["preset"], spec["model"].get("freeze"), spec["input"]) == (preset, freeze, [3, side, side])
    assert ("views" in spec["train"]) == (target == "cpu")


@pytest.mark.parametrize(("printed", "target"), [("GPU 0: Tesla T4", "gpu"), ("No devices found.", "cpu")])
@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for nvidia-smi is a shell script")
def test_the_default_is_this_machine(tmp_path, monkeypatch, printed, target):
    write(tmp_path / "nvidia-smi", f"#!/bin/sh\necho '{printed}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    data = class_folders(tmp_path / "data", a=3, b=3)
    assert f"--for {target}" in propose_spec(data, tmp_path / "spec.toml").text


@pytest.mark.parametrize(("step", "has_weights"), [(1, False), (60, True)])
def test_a_cpu_learns_boxes_from_scratch_where_the_images_look_alike(tmp_path, step, has_weights):
    for number in range(4):
        save(tmp_path / f"data/images/{number}.png", np.full((128, 128, 3), 20 + step * number, np.uint8))
        write(tmp_path / f"data/labels/{number}.txt", "0 0.5 0.5 0.4 0.4")
    assert ("weights" in spec_for(tmp_path / "data", target="cpu")["model"]) == has_weights
