"""`fit = "tile"`: patches for training, and windows for scoring and prediction."""

import json
import tomllib
import tracemalloc
from unittest import mock

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from torch import nn

import cnngen
from cnngen.runtime.images.windows import blend, window_corners, window_starts
from cnngen.runtime.inference.sliding import slide
from cnngen.runtime.tasks.box_windows import merge_windows
from cnngen.runtime.tasks.boxes import ious
from tests.data.helpers import noise, save, write
from tests.support import cli

from .projects import new_project, render_without_data, train
from .test_export import assert_same, exported, onnx_results

SIZES = [(70, 90), (20, 50), (32, 40), (100, 33), (64, 64), (45, 120)]


@pytest.mark.parametrize("length", [1, 31, 32, 33, 56, 57, 1000])
def test_windows_cover_an_axis_and_overlap(length):
    starts = window_starts(length, 32)
    assert (starts[0], starts[-1]) == (0, max(length - 32, 0)) and all(0 < step <= 24 for step in np.diff(starts))


@pytest.mark.parametrize("size", [(150, 203), (64, 48), (65, 300)])
def test_windows_give_what_one_pass_of_a_convolutional_model_gives(size):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.Tanh(), nn.Conv2d(8, 4, 3, padding=1, bias=False))
    image = torch.from_numpy(noise("whole", 3, *size).copy())
    with torch.no_grad():
        whole = model(image[None] / 255)[0]
        mask = blend((each.numpy() for each in slide(model, image, (3, 64, 48), model)), size, (64, 48))
    best, second = whole.topk(2, dim=0).values.numpy()
    agrees = mask == whole.argmax(0).numpy()
    assert len(np.unique(mask)) > 1 and agrees.mean() > 0.998 and agrees[best - second > 0.01].all()


@pytest.mark.parametrize(("size", "window"), [((50,), (16,)), ((9, 30, 21), (16, 8, 8))])
def test_blending_serves_any_number_of_axes(size, window):
    labels = np.random.default_rng(0).integers(0, 3, np.maximum(size, window))
    parts = (labels[*map(slice, at, at + window)] for at in window_corners(size, window))
    mask = blend((np.moveaxis(np.eye(3)[part], -1, 0) for part in parts), size, window)
    np.testing.assert_array_equal(mask, labels[*map(slice, size)])


def test_blending_never_holds_the_whole_images_logits():
    size, logits = (4000, 200), np.zeros((20, 32, 32), np.float32)
    tracemalloc.start()
    blend((logits for _ in window_corners(size, (32, 32))), size, (32, 32))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 200 * 20 * 4 / 10


@pytest.mark.parametrize("seed", range(4))
def test_each_object_gives_one_box_wherever_the_windows_cut_it(seed):
    """The detector reports, a little inexactly, the part of each object that its window shows."""
    random, size, window = np.random.default_rng(seed), (500, 700), (128, 160)
    cells = np.array([(x, y) for x in range(0, 650, 50) for y in range(0, 450, 50)]) + random.uniform(0, 8, (117, 2))
    small = np.hstack([cells, cells + random.uniform(15, 40, cells.shape)])
    truth, labels = np.vstack([small, [[30, 40, 600, 300], [90, 330, 420, 490]]]), np.array([0] * 117 + [1, 1])
    outputs = []
    for top, left in window_corners(size, window):
        parts = (truth - [left, top, left, top]).clip(0, window[::-1] * 2)
        seen = (parts[:, 2:] - parts[:, :2]).min(1) > 6
        scores = np.eye(2)[labels[seen]] * random.uniform(0.55, 1, (seen.sum(), 1))
        outputs.append(np.hstack([parts[seen] + random.uniform(-0.7, 0.7, (seen.sum(), 4)), scores]))
    found = merge_windows(outputs, size, window, 0.3, 0.6)
    assert len(found.boxes) == len(truth) and ious(truth, found.boxes).max(1).min() > 0.8


def scenes(root, task, sizes=SIZES, side=9, deep=False):
    """Bright squares on dark noise, in images of differing sizes."""
    for split in ("train", "val"):
        for number, (height, width) in enumerate(sizes):
            pixels, mask, lines = noise(f"{split}{number}", height, width, 3) // 4, np.zeros((height, width), "u1"), ""
            for top, left in np.random.default_rng([number, len(split)]).integers(
                0, [height - side, width - side], (2, 2)
            ):
                pixels[top : top + side, left : left + side] = mask[top : top + side, left : left + side, None] = 255
                lines += f"0 {(left + side / 2) / width} {(top + side / 2) / height} {side / width} {side / height}\n"
            path = save(root / split / f"images/{number}.{'tif' if deep and number % 2 else 'png'}", pixels)
            if path.suffix == ".tif":
                tifffile.imwrite(path, pixels.astype("u2") * 16, photometric="rgb")
            if task == "segmentation":
                save(root / split / f"masks/{number}.png", mask)
            else:
                write(root / split / f"labels/{number}.txt", lines)
    return root


def tiled_project(root, task, **keys):
    data, usual = scenes(root / "data", task, **keys), {"optimizer": "adam", "lr": 0.01, "schedule": "cosine"}
    return new_project(root, data, task=task, data={"path": str(data), "fit": "tile"}, train=usual)


@pytest.fixture(scope="module", params=["segmentation", "detection"])
def tiled(request, tmp_path_factory):
    project = tiled_project(tmp_path_factory.mktemp("tiles"), request.param, deep=request.param == "segmentation")
    return train(project, "--patches", 320, epochs=3)


def test_a_tiled_model_learns_and_every_script_agrees(tiled):
    summary = json.loads((tiled.run / "summary.json").read_text())
    metric = "miou" if "miou" in summary["val"] else "map50"
    assert summary["val"][metric] > 0.75 and summary["train_images"] == len(SIZES)
    assert "one patch" in (tiled.run / "report.html").read_text()
    tiled("evaluate", tiled.checkpoint, "--out", tiled.run / "again")
    assert json.loads((tiled.run / "again/summary.json").read_text())["val"][metric] == summary["val"][metric]

    files = sorted((tiled.data / "val/images").iterdir())
    results = tiled.predictions(*files, "--out", tiled.run / "predicted")
    if metric == "miou":
        pairs = [(result["mask"], tiled.data / f"val/masks/{n}.png") for n, result in enumerate(results)]
        right = np.concatenate(
            [((np.asarray(Image.open(a)) > 0) == (np.asarray(Image.open(b)) > 0)).ravel() for a, b in pairs]
        )
        assert right.mean() == pytest.approx(summary["val"]["pixel_accuracy"])
    else:
        assert 8 <= sum(len(result.pop("picture") and result["boxes"]) for result in results) <= 16
    predictor = tiled.module("predict").Predictor(tiled.checkpoint)
    assert predictor.embed(files[:2]).shape[0] == 2
    assert predictor.embed(Image.open(files[0])).equal(predictor.embed(files[0]))
    tiled("evaluate", exported(tiled), "--out", tiled.run / "onnx")
    from_onnx = json.loads((tiled.run / "onnx/summary.json").read_text())["val"][metric]
    assert from_onnx == pytest.approx(summary["val"][metric], abs=1e-3)
    copies = [tiled.run / file.name for file in files]  # run_onnx.py writes masks beside its images
    for file, copy, result in zip(files, copies, results, strict=True):
        result["file"], _ = str(copy), copy.write_bytes(file.read_bytes())
    assert_same(onnx_results(tiled, exported(tiled), copies), results)


@pytest.mark.parametrize("task", ["segmentation", "detection"])
def test_patches_match_their_targets_and_a_share_lies_on_objects(task, tmp_path):
    project = tiled_project(tmp_path, task, sizes=[(400, 300), (10, 20), (200, 300)])
    write(project.data / "train/images/1.png", "damaged")
    module = project.module("train")
    for _ in range(2):  # the second reads the cache
        dataset = module.load_data(module.Config(skip_bad=True)).splits["train"]
    shares = []
    for share in (0, 0.5, 1):
        torch.manual_seed(0)
        patches = dataset.patches(300, share)
        ((images, targets),) = patches.batches([np.arange(300)], torch.device("cpu"))
        bright = images[:, 0] == 1
        if task == "segmentation":
            assert torch.equal(bright, targets == 1)
        for patch, boxes in zip(bright, targets, strict=True) if task == "detection" else ():
            assert all(patch[b:d, a:c].all() for a, b, c, d in boxes[boxes[:, 4] >= 0, :4].round().int())
        shares.append(bright.flatten(1).any(1).float().mean().item())
    assert shares == [pytest.approx(0.05, abs=0.05), pytest.approx(0.53, abs=0.1), 1]
    assert np.unique(patches.rows, return_counts=True)[1].tolist() == [200, 100]


def test_your_own_datasets_of_patches_train_and_whole_images_are_refused(tiled, tmp_path):
    module = tiled.module("train")
    data = module.load_data(module.Config())
    patches = [data.splits["train"][index] for index in range(4)]
    wholes = [(image.repeat(1, 2, 2), target) for image, target in patches]
    flags = ["--epochs", 1, "--device", "cpu", "--out"]
    with mock.patch.object(module, "load_data") as load_data:
        load_data.return_value = type(data)(data.task, {"train": wholes, "val": wholes})
        assert "patches of shape (3, 32, 40)" in tiled("train", *flags, tmp_path / "wholes", status=2)[1]
        load_data.return_value = type(data)(data.task, {"train": patches, "val": patches})
        assert "leave out --patches" in tiled("train", *flags, tmp_path / "count", "--patches", 9, status=2)[1]
        tiled("train", *flags, tmp_path / "run")
    assert json.loads((tmp_path / "run/summary.json").read_text())["train_images"] == 4


def test_int8_calibrates_on_many_patches_of_a_few_images(tiled, tmp_path):
    task, data = torch.load(tiled.checkpoint)["task"], {"path": str(tiled.data), "fit": "tile"}
    project = new_project(tmp_path, tiled.data, task=task, data=data, output={"extras": ["int8"]})
    module = project.module("runtime.training.quantisation")
    with mock.patch.object(module, "Quantiser", wraps=module.Quantiser) as quantiser:
        project("export", tiled.checkpoint, "--int8", "-o", tmp_path / "small.onnx")
    patches = np.concatenate(quantiser.call_args.args[1])
    assert len(patches) == 128 and len(np.unique(patches, axis=0)) > 5 * len(SIZES)


def test_a_project_that_shrinks_images_refuses_a_tiled_checkpoint(tiled, tmp_path):
    project = new_project(tmp_path, tiled.data, task=torch.load(tiled.checkpoint)["task"])
    assert '`fit = "tile"`' in project("predict", tiled.checkpoint, tiled.data / "val/images", status=2)[1]


@pytest.mark.parametrize("task", ["segmentation", "detection"])
@pytest.mark.parametrize(("side", "fit"), [(5, "tile"), (150, None)])
def test_init_chooses_tiles_only_for_what_shrinking_would_lose(task, side, fit, tmp_path):
    data = scenes(tmp_path / "data", task, [(400, 1500)] * 2, side)
    said = cli("init", data, "-o", tmp_path / "spec.toml", "--for", "cpu", "--pretrained").stdout
    spec = tomllib.loads((tmp_path / "spec.toml").read_text())
    assert ("Tiles at the images' own size: shrunk" in said) == bool(fit)
    assert spec["data"].get("fit") == fit and (spec["input"] == [3, 256, 256]) == bool(fit)
    assert not fit or (spec["model"]["freeze"] == "none" and "views" not in spec["train"])


def test_only_masks_and_boxes_can_be_tiled(tmp_path):
    with pytest.raises(cnngen.SpecError, match="belongs to the whole image"):
        render_without_data(tmp_path, "classification", data={"size": 9, "fit": "tile"})
    spec = {"task": "segmentation", "input": [3, 32, 32], "classes": 2, "data": {"size": 9, "fit": "tile"}}
    with pytest.raises(cnngen.SpecError, match="cannot draw patches"):
        cnngen.render(spec, tmp_path / "train.py", script=True)
