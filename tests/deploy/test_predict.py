import csv
import io
import itertools
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torch import nn
from torchvision.transforms.functional import pil_to_tensor, to_tensor

from cnngen.emit.deployment import last_map_reader
from cnngen.plan import make_plan
from cnngen.runtime.common import workers
from tests.golden import ROOT
from tests.support import Project, run_script, spec_of
from tests.test_docs import blocks

from .projects import SIZES, new_project, other_sizes, render_without_data

KEYS = {
    "classification": ["label", "probabilities"],
    "multilabel": ["labels", "probabilities"],
    "regression": ["values"],
    "segmentation": ["mask", "shares"],
    "detection": ["boxes"],
}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_style_has_each_readable_file(project, task, tmp_path):
    files = other_sizes(project, tmp_path / "photos")
    (tmp_path / "photos" / "1_empty.jpg").touch()
    assert [list(result) for result in project.predictions(*files)] == [["file", *KEYS[task]]] * 5
    table, errors = project("predict", project.checkpoint, "photos", "gone.png", status=1)
    assert "1_empty.jpg: the file is empty" in errors and "gone.png" in errors
    expected = ["file", *(f"photos/{file.name}" for file in files)]
    assert list(dict.fromkeys(line.split()[0] for line in table.splitlines())) == expected
    rows = list(csv.reader(io.StringIO(project("predict", project.checkpoint, "--csv", "photos", status=1)[0])))
    assert list(dict.fromkeys(row[0] for row in rows)) == expected
    assert len({len(row) for row in rows}) == 1


def test_a_batch_with_no_readable_file(project):
    (result,) = project.module("predict").Predictor(project.checkpoint)("gone.png")
    assert result == {"file": "gone.png", "error": "gone.png: No such file or directory"}


def test_validation_and_prediction_give_the_same_outputs(project, task, monkeypatch):
    scored, predicted = [], []
    kind = getattr(project.module("evaluate"), f"{task.capitalize()}Evaluator")
    collect = kind.collect

    def spy(self, outputs, targets, dataset, indices, exact):
        paths = [dataset.prepared.samples[row].path for row in dataset.rows[indices]]
        scored.extend(zip(paths, outputs, strict=True))
        return collect(self, outputs, targets, dataset, indices, exact)

    monkeypatch.setattr(kind, "collect", spy)
    project("evaluate", project.checkpoint, "--device", "cpu", "--out", "scores")
    predictor = project.module("predict").Predictor(project.checkpoint, "cpu")
    predictor.model.register_forward_hook(lambda model, images, outputs: predicted.extend(outputs))
    list(predictor([path for path, _ in scored]))
    torch.testing.assert_close(predicted, [output for _, output in scored], rtol=1e-4, atol=1e-4)


def test_masks_have_the_originals_size_and_replace_nothing(trained, tmp_path):
    project = trained("segmentation")
    files = other_sizes(project, tmp_path / "a") + other_sizes(project, tmp_path / "b")
    shutil.copy(files[2], tmp_path / "a" / "1.png")  # beside 1.jpg
    shutil.copy(files[2], tmp_path / "a" / "0.mask.png")
    before = {file: file.read_bytes() for file in tmp_path.glob("?/*")}
    results = project.predictions("a", "b", "--out", ".", "--pictures")
    assert {file: file.read_bytes() for file in before} == before
    assert len({result[key] for result in results for key in ("mask", "picture")}) == 2 * len(before)
    arrays = project.module("predict").Predictor(project.checkpoint)(files[5:])
    for result, size, array in zip(results[-5:], SIZES, arrays, strict=True):
        assert result["mask"].startswith("b/")
        assert np.array_equal(Image.open(result["mask"]), array["mask"])
        assert array["mask"].shape == Image.open(result["picture"]).size[::-1] == size


def test_boxes_are_in_the_originals_pixels(trained, tmp_path):
    project = trained("detection")
    image = Image.new("RGB", (192, 192), (50, 50, 50))
    image.paste((90, 205, 100), (96, 24, 174, 102))
    image.save("square.png")
    (result,) = project.predictions("square.png", "--out", "drawn", "--threshold", 0.05)
    assert result["boxes"][0]["label"] == "square"
    assert result["boxes"][0]["xyxy"] == pytest.approx([96, 24, 174, 102], abs=15)
    drawn = Image.open(result["picture"])
    assert drawn.size == image.size and drawn.tobytes() != image.tobytes()
    assert len(project.predictions("square.png", "--threshold", 0.05, "--iou", 1)[0]["boxes"]) > len(result["boxes"])
    assert project("predict", project.checkpoint, "square.png", "--threshold", 1, "--csv")[0].endswith("png,,,,,,\n")


def test_the_threshold_comes_from_the_checkpoint(halves):
    file = halves.data / "=1+1" / "0.png"
    stored = torch.load(halves.checkpoint)
    torch.save(stored | {"task_state": {"threshold": 1.1}}, "strict.pt")
    assert stored["classes"] == ["&lt;b", "=1+1"]
    assert halves.predictions(file)[0]["label"] == "=1+1"
    assert halves.predictions(file, checkpoint="strict.pt")[0]["label"] == "&lt;b"
    assert halves.predictions(file, "--threshold", 0, checkpoint="strict.pt")[0]["label"] == "=1+1"
    assert "should be from 0 to 1" in halves("predict", "strict.pt", file, "--threshold", 50, status=2)[1]


def test_csv_keeps_text_as_text(halves):
    heading, row = csv.reader(io.StringIO(halves("predict", halves.checkpoint, halves.data / "=1+1/0.png", "--csv")[0]))
    assert heading == ["file", "label", "probability", "&lt;b", "'=1+1"]
    assert row[1] == "'=1+1"


def test_another_tasks_checkpoint_is_refused(trained):
    _, error = trained("regression")("predict", trained("multilabel").checkpoint, "x.png", status=2)
    assert "was trained for multilabel" in error


@pytest.mark.parametrize("task", ["classification", "multilabel", "regression"])
def test_heatmaps_change_no_prediction(project, task, tmp_path):
    files = other_sizes(project, tmp_path / "photos")
    results = project.predictions(*files, "--heatmap")
    for result, plain, size in zip(results, project.predictions(*files), SIZES, strict=True):
        assert {Image.open(path).size[::-1] for path in result.pop("heatmaps").values()} == {size}
        assert result == plain


def test_a_heatmap_is_hottest_on_the_object(trained):
    project = trained("classification")
    image = Image.new("RGB", (200, 160), (50, 50, 50))
    image.paste((90, 205, 100), (120, 10, 190, 80))
    image.save("square.png")
    (result,) = project.predictions("square.png", "--heatmap")
    heat = (2 * np.asarray(Image.open(result["heatmaps"]["square"]), int) - np.asarray(image)).sum(2)
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    assert 10 <= row < 80 and 120 <= column < 190


@pytest.mark.parametrize(
    ("preset", "reader"), [("standard", "features.15"), ("resnet18", "avg_pool"), ("alexnet", "features.12")]
)
def test_heatmaps_use_the_last_convolutions_map(preset, reader):
    assert last_map_reader(make_plan(spec_of(preset, input=[3, 64, 64]), "model").network) == reader


SKIP_BEFORE_NORM = [{"conv": 8, "norm": "none", "activation": "none", "name": "stem"}, "batch_norm", {"add": "stem"}]


@pytest.mark.parametrize(
    ("model", "left"), [("standard", 0), ("resnet", 0), ("mobilenet_v2", 0), (SKIP_BEFORE_NORM, 1)]
)
def test_folding_batch_norm_keeps_the_outputs(model, left, tmp_path):
    made = Project(spec_of(model, data={"size": 100}, output={"extras": []}), tmp_path)
    network, images = made.module("model").Net(), torch.randn(4, 3, 32, 32)
    network(images * 3 + 1)  # moves the running statistics
    torch.save(network.state_dict(), "bare.pt")
    folded = made.module("predict").Predictor("bare.pt", "cpu", mean=[0] * 3, std=[1] * 3).model
    assert sum(isinstance(module, nn.BatchNorm2d) for module in folded.modules()) == left
    torch.testing.assert_close(folded(images), network.eval()(images), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("ahead", "groups"), [(True, 2), (False, 1)])
def test_decoding_stays_a_bounded_way_ahead(ahead, groups):
    handed_out = []

    class Watched(list):
        def __getitem__(self, part):
            handed_out.append(part.stop)
            return super().__getitem__(part)

    results = [(each, handed_out[-1]) for each in workers.each(abs, Watched(range(1000)), "", 16, ahead)]
    assert [each for each, _ in results] == list(range(1000))
    assert max(handed - each for each, handed in results) == 16 * groups


def answers(results):
    """Without the names, and with masks as lists, so that they compare with ==."""
    return [{key: np.asarray(value).tolist() for key, value in each.items() if key != "file"} for each in results]


def predictor_of(project):
    return project.module("predict").Predictor(project.checkpoint, "cpu")


def test_an_image_in_memory_gives_its_files_result(project, task, tmp_path):
    predictor, files = predictor_of(project), other_sizes(project, tmp_path / "photos")
    (photo := Image.open(files[1])).resize((100, 180)).save(files[1], exif=photo.getexif())  # too small to be reduced
    assert task != "detection" or sum(len(result["boxes"]) for result in predictor(files)) > 2
    for file in files:
        upright = ImageOps.exif_transpose(Image.open(file))
        array = np.array(upright.convert("RGB") if upright.mode == "P" else upright)
        forms = [file.read_bytes(), Image.open(file), upright, array]
        if array.ndim == 3:
            forms += [array / 255, array.transpose(2, 0, 1), pil_to_tensor(upright.convert("RGBA"))]
            forms += [to_tensor(array).requires_grad_(), to_tensor(array).half()[None], array[..., ::-1][..., ::-1]]
        for form in forms:
            assert answers(predictor(form)) == answers(predictor(file))


@pytest.mark.parametrize("task", ["classification"])
def test_a_list_may_mix_every_kind(project, tmp_path):
    predictor, files = predictor_of(project), other_sizes(project, tmp_path / "photos")
    photo = Image.open(files[1])
    results = list(predictor([photo, b"", b"no image", "photos", np.array(Image.open(files[3]))]))
    assert [result["file"] for result in results] == ["#0", "#1", "#2", *(f"photos/{f.name}" for f in files), "#8"]
    assert [result.get("error", "")[:12] for result in results[:3]] == ["", "#1: the file", "#2: not an i"]
    assert results[0]["probabilities"] == pytest.approx(results[4]["probabilities"], abs=0.01)  # which was reduced
    assert photo.size == SIZES[1]  # neither turned nor reduced
    assert answers(predictor(np.array(list(map(str, files))))) == answers(predictor(files))


def test_a_camera_is_answered_frame_by_frame(project, monkeypatch):
    predictor, taken, frame = predictor_of(project), [], np.zeros((48, 64, 3), np.uint8)
    monkeypatch.setattr(project.module("runtime.inference.stream"), "each", None)  # no pool

    def camera():
        for number in itertools.count():
            taken.append(number)
            yield frame

    assert [(result["file"], len(taken)) for result in itertools.islice(predictor(camera()), 2)] == [
        ("#0", 1),
        ("#1", 2),
    ]
    assert "error" not in next(predictor(min(project.data.rglob("*.png"))))


@pytest.mark.parametrize(
    ("item", "named"),
    [
        (np.zeros((3, 40, 3), np.uint8), "(3, 40, 3) is no image, or ambiguous"),
        (torch.zeros(7, 40, 40), "(7, 40, 40) is no image"),
        ([np.zeros((2, 3, 40, 40), np.uint8)], "(2, 3, 40, 40) is no image"),
        (None, "NoneType"),  # what cv2.imread gives for a missing file
        (np.full((40, 40, 3), 200.0), "float64 from 200 to 200 is ambiguous"),
        (torch.full((3, 40, 40), -1.5), "float32 from -1.5"),
        (np.full((40, 40), np.nan), "from nan"),
        (np.ones((40, 40, 3), int), "int64 from 1 to 1"),
    ],
)
def test_an_ambiguous_array_is_refused(halves, item, named):
    with pytest.raises(halves.module("runtime.common.errors").InputError) as caught:
        list(predictor_of(halves)(item))
    assert named in str(caught.value) and "floats from 0 to 1" in str(caught.value)


def test_pictures_of_images_in_memory(project, task, tmp_path):
    predictor, file = predictor_of(project), other_sizes(project, tmp_path / "photos")[2]
    options = {"pictures": True} if task == "segmentation" else {}
    list(predictor(file, "of_file", **options))
    list(predictor(iter([Image.open(file)]), "of_image", **options))
    expected, found = (
        [path.read_bytes() for path in sorted(tmp_path.glob(f"{of}/*"))] for of in ("of_file", "of_image")
    )
    assert found == expected != []


def test_the_last_layer_turns_an_embedding_into_the_outputs(project, task, tmp_path):
    predictor, files, outputs = predictor_of(project), other_sizes(project, tmp_path / "photos"), []
    last = [module for module in project.module("model").Net().modules() if isinstance(module, nn.Linear | nn.Conv2d)]
    vectors = predictor.embed(map(Image.open, files))
    assert vectors.shape == (5, last[-1].weight.shape[1]) and predictor.embed([]).shape == (0, vectors.shape[1])
    head = next(module for module in [*predictor.model.modules()][::-1] if repr(module) == repr(last[-1]))
    head.register_forward_hook(lambda _, given, made: outputs.append(made.reshape(*made.shape[:2], -1).mean(2)))
    list(predictor(map(Image.open, files)))
    torch.testing.assert_close(vectors @ head.weight.flatten(1).T + head.bias, torch.cat(outputs), rtol=1e-4, atol=1e-4)
    with pytest.raises(project.module("runtime.common.errors").InputError, match=r"gone\.png"):
        predictor.embed([files[0], "gone.png"])


def test_two_plain_projects_in_one_process_are_told_to_be_packages(trained, tmp_path):
    for task in ("classification", "detection"):
        render_without_data(tmp_path / task, task)
    Path("both.py").write_text(f"""
import importlib, runpy, sys

def refusal(action):
    try:
        action()
    except Exception as error:
        print(error)

refusal(lambda: importlib.import_module("detection.predict"))
sys.path.insert(0, "classification")
from predict import Predictor
sys.path.insert(0, "detection")
refusal(lambda: runpy.run_path("detection/predict.py"))
refusal(lambda: Predictor({str(trained("detection").checkpoint)!r}))
refusal(lambda: Predictor({str(trained("classification").checkpoint)!r}))
""")
    assert run_script(tmp_path / "both.py").stdout.count("`cnngen render --package`") == 4


def test_two_packages_work_side_by_side(trained):
    predictors = [predictor_of(trained(task)) for task in ("classification", "detection")]
    assert [list(next(each(Image.new("RGB", (40, 40)))))[1] for each in predictors] == ["label", "boxes"]


def test_the_manuals_video_loop(halves, monkeypatch, capsys):
    """The classes are red and blue, so frames that stayed BGR would swap them."""
    video = cv2.VideoWriter("clip.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (40, 32))
    for name in ("=1+1", "&lt;b", "=1+1"):
        video.write(cv2.imread(str(halves.data / name / "0.png")))
    video.release()
    Path("runs/first").mkdir(parents=True)
    shutil.copy(halves.checkpoint, "runs/first")
    monkeypatch.setitem(sys.modules, "predict", halves.module("predict"))
    exec(next(block for block in blocks(ROOT / "docs/deploying.md", "python") if "cv2" in block), {})
    assert capsys.readouterr().out.split() == ["=1+1", "&lt;b", "=1+1"]


def test_a_project_without_extras_takes_pil_images_and_says_how_to_take_arrays(halves, tmp_path):
    bare = new_project(tmp_path, halves.data, output={"extras": []})
    predictor, image = bare.module("predict").Predictor(halves.checkpoint), Image.open(halves.data / "=1+1/0.png")
    assert next(predictor(image))["label"] == "=1+1"
    with pytest.raises(bare.module("runtime.common.errors").InputError, match=r"set `omit = \[\]`"):
        next(predictor(np.array(image)))
