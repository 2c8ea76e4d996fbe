"""Scripts at work, and their checkpoints in the project of the same spec."""

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn import metrics
from torch.optim.optimizer import register_optimizer_step_pre_hook

import cnngen
from cnngen.runtime.training.config import warm_up_and_decay
from tests.data.helpers import class_folders, exif, noise, save
from tests.golden import ROOT
from tests.script.helpers import imported, run, small_spec
from tests.support import run_script
from tests.test_docs import blocks

QUICK = {"optimizer": "adam", "lr": 0.01, "epochs": 3, "batch_size": 8}
SPAWNED = """
import multiprocessing, runpy, sys, torch
multiprocessing.set_start_method("spawn")
torch.set_num_threads(2)  # one worker
sys.modules["cnngen"], sys.argv = None, sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def tinted(seed, tint, size=(20, 24)):
    return Image.fromarray((noise(str(seed), *size, 3) // 3 + np.array(tint) * 150).astype(np.uint8))


def colour_folders(root, count=3):
    for name, tint in zip(("c10", "c2", "c1")[:count], np.eye(3), strict=False):
        for index in range(20):
            save(root / name / f"{index}.png", tinted((name, index), tint))
    return root


def photos(folder):
    """Files that are decoded or fitted in different ways."""
    small = Image.fromarray(noise("photo", 5, 7, 3))
    clear = small.resize((23, 41))
    clear.putalpha(Image.linear_gradient("L").resize(clear.size))
    return [
        save(folder / "turned.jpg", small.resize((320, 200)), exif=exif(6)),
        save(folder / "odd.jpg", small.resize((301, 150))),
        save(folder / "clear.png", clear),
        save(folder / "palette.gif", small.resize((9, 12)).convert("P")),
        save(folder / "grey.png", small.resize((31, 16)).convert("L")),
    ]


def own_outputs(spec, folder, samples):
    """What the script's model gives for its validation transform, with the checkpoint."""
    script, best = imported(spec), torch.load(folder / "run" / "best.pt", weights_only=True)
    model = script.Net().eval().requires_grad_(False)
    model.load_state_dict(best["model"])
    images, targets = script.load_batch(samples)
    normalize = script.v2.Normalize(best["preprocessing"]["mean"], best["preprocessing"]["std"])
    return model.predict(normalize(images)), targets, best


def predictions(spec, folder, files):
    cnngen.render(spec, folder / "project")
    command = [folder / "project" / "predict.py", folder / "run" / "best.pt", *files, "--json"]
    printed = run_script(*command, cwd=folder).stdout
    return [json.loads(line) for line in printed.splitlines()]


@pytest.mark.parametrize(
    ("labels", "classes", "shape", "fit"),
    [
        (3, ["c1", "c2", "c10"], [3, 16, 20], "crop"),
        (["c2", "c10"], ["c2", "c10"], [1, 16, 16], "pad"),
    ],
)
def test_a_project_predicts_as_the_script_does(tmp_path, labels, classes, shape, fit):
    spec = small_spec(labels=labels, input=shape, data={"fit": fit}, train=QUICK | {"class_weights": "balanced"})
    summary = run(spec, tmp_path, "--data", colour_folders(tmp_path / "data", len(classes)), "--epochs", 6)
    assert summary.keys() == {"epochs", "best_epoch", "train_images", "images_per_second", "seconds", "val"}
    assert summary["val"]["accuracy"] > 0.85 and summary["train_images"] == 16 * len(classes)
    files = photos(tmp_path)
    expected, _, best = own_outputs(spec, tmp_path, [(file, 0) for file in files])
    assert best.keys() == {"format", "model", "task", "classes", "epoch", "preprocessing", "task_state"}
    assert (best["classes"], best["epoch"]) == (classes, summary["best_epoch"])
    found = [[row["probabilities"][name] for name in classes] for row in predictions(spec, tmp_path, files)]
    np.testing.assert_allclose(np.log(found), expected.log(), atol=2e-3)
    if fit == "crop":
        run_script(tmp_path / "project" / "export.py", tmp_path / "run" / "best.pt", "-o", tmp_path / "model.onnx")
        assert (tmp_path / "model.onnx").is_file()


def splits_of(samples):
    return {"train": samples[:48], "val": samples[48:60], "test": samples[60:]}


def test_multilabel(tmp_path):
    tints = np.random.default_rng(0).integers(0, 2, (80, 3))
    spec = small_spec("multilabel", ["red", "green", "blue"], train=QUICK | {"class_weights": "balanced", "epochs": 1})
    splits = splits_of([(tinted(index, tint * 0.1), tint) for index, tint in enumerate(tints)])
    summary = run(spec, tmp_path, "--data", ".", datasets=splits)
    outputs, targets, _ = own_outputs(spec, tmp_path, splits["test"])
    assert summary["test"]["mean_ap"] == pytest.approx(metrics.average_precision_score(targets, outputs))
    files = photos(tmp_path)
    found = [list(row["probabilities"].values()) for row in predictions(spec, tmp_path, files)]
    np.testing.assert_allclose(found, own_outputs(spec, tmp_path, [(file, tints[0]) for file in files])[0], atol=2e-4)


def test_regression_is_reported_in_the_targets_units(tmp_path):
    levels = np.random.default_rng(0).random(80)
    spec = small_spec("regression", ["level"], train=QUICK | {"epochs": 8}, augment={"enabled": False})
    samples = [
        (save(tmp_path / f"{i}.png", tinted(i, [level] * 3)), 500 + 100 * level) for i, level in enumerate(levels)
    ]
    summary = run(spec, tmp_path, "--data", ".", datasets=splits_of(samples))
    files, truth = zip(*samples[60:], strict=True)
    found = [row["values"]["level"] for row in predictions(spec, tmp_path, files)]
    assert summary["test"]["mae"] == pytest.approx(metrics.mean_absolute_error(truth, found), abs=0.01)
    assert summary["test"]["r2"] == pytest.approx(metrics.r2_score(truth, found), abs=0.001)
    assert summary["test"]["r2"] > 0.8


def with_mask(seed):
    mask = np.kron(np.random.default_rng(seed).integers(0, 3, (2, 2)), np.ones((8, 8))).astype(np.uint8)
    image = (np.eye(3)[mask] * 200).astype(np.uint8)
    mask[0] = 255
    return Image.fromarray(image), Image.fromarray(mask)


@pytest.mark.parametrize("loss", ["cross_entropy", "cross_entropy+dice"])
def test_segmentation(tmp_path, loss):
    spec = small_spec("segmentation", train=QUICK | {"loss": loss, "class_weights": "balanced"})
    splits = splits_of([with_mask(seed) for seed in range(70)])
    summary = run(spec, tmp_path, "--data", ".", datasets=splits)
    outputs, masks, _ = own_outputs(spec, tmp_path, splits["test"])
    guesses, scored = outputs.argmax(1), masks != 255
    expected = metrics.jaccard_score(masks[scored], guesses[scored], average="macro")
    assert summary["test"]["miou"] == pytest.approx(expected) and expected > 0.8
    if loss == "cross_entropy":
        assert len(predictions(spec, tmp_path, [save(tmp_path / "a.png", splits["test"][0][0])])) == 1


def test_the_manuals_load_data(tmp_path):
    for seed, split in enumerate(["train", "train", "val"]):
        for folder, image in zip(("images", "masks"), with_mask(seed), strict=True):
            save(tmp_path / split / folder / f"{seed}.png", image)
    names = {"Path": Path}
    exec(blocks(ROOT / "docs" / "script.md", "python")[0], names)
    summary = run(
        small_spec("segmentation"), tmp_path, "--data", ".", "--epochs", 1, datasets=names["load_data"](tmp_path)
    )
    assert summary["train_images"] == 2 and "miou" in summary["val"]


def test_masks_move_with_their_images():
    script = imported(small_spec("segmentation", augment={"content": "overhead", "shift": 0.2, "zoom": 0.3}))
    samples = [with_mask(seed) for seed in range(30)]
    torch.manual_seed(0)
    images, masks = script.load_batch(samples, augment=True)
    scored, unmoved = masks != 255, script.load_batch(samples)[1]
    assert (images.argmax(1) == masks)[scored].float().mean() > 0.97
    assert (unmoved == masks)[scored].float().mean() < 0.7
    assert (~scored).sum() > 2 * (unmoved == 255).sum()  # what came into view


@pytest.mark.parametrize(("count", "value"), [(2, 255), (3, 128)])
def test_a_mask_of_other_values_is_refused(count, value):
    mask = Image.fromarray(np.eye(16, dtype=np.uint8) * value)
    with pytest.raises(OSError, match=rf"indices into CLASSES.*\[0, {value}\]"):
        imported(small_spec("segmentation", count)).load_mask(mask)


def test_the_users_data_is_asked_for_plainly(tmp_path):
    with pytest.raises(SystemExit, match="Fill in load_data"):
        run(small_spec("regression"), tmp_path, "--data", ".")
    assert not (tmp_path / "run").exists()
    with pytest.raises(OSError, match="paths or PIL images"):
        imported(small_spec("regression")).load_image(torch.zeros(3, 8, 8))


def optimizer_steps(spec, folder, *flags, record):
    steps = []
    with register_optimizer_step_pre_hook(lambda optimizer, *_: steps.append(record(optimizer.param_groups))):
        run(spec, folder, "--data", class_folders(folder / "data", a=5, b=5, c=5), *flags)
    return steps


@pytest.mark.parametrize("schedule", ["step", "cosine", "linear", "constant"])
def test_the_rate_follows_the_flags_as_in_a_project(tmp_path, schedule):
    flags = ("--epochs", 5, "--lr", 0.02, "--batch-size", 4)
    spec = small_spec(train={"schedule": schedule})
    rates = optimizer_steps(spec, tmp_path, *flags, record=lambda groups: groups[0]["lr"])
    factors = {
        "step": lambda step: 1 if step < 12 else 0.1,
        "cosine": lambda step: (1 + math.cos(math.pi * step / 15)) / 2,
        "linear": lambda step: warm_up_and_decay(step / 15),
        "constant": lambda step: 1,
    }
    assert rates == pytest.approx([0.02 * factors[schedule](step) for step in range(15)])


def test_accumulating_gives_the_same_gradient(tmp_path):
    def first_gradient(parts):
        spec = small_spec(model={"layers": [{"conv": 8}], "norm": "none"}, train={"accumulate": parts, "clip": False})
        record = lambda groups: groups[0]["params"][0].grad.clone()  # noqa: E731
        return optimizer_steps(spec, tmp_path / str(parts), "--epochs", 1, record=record)[0]

    torch.testing.assert_close(first_gradient(3), first_gradient(1))


def test_patience_counts_from_the_first_drop(tmp_path):
    spec = small_spec(model={"layers": [{"conv": 8}], "norm": "none"}, train={"patience": 2, "step_size": 3})
    summary = run(spec, tmp_path, "--data", class_folders(tmp_path / "data", a=5, b=5, c=5), "--lr", 0)
    assert (summary["best_epoch"], summary["epochs"]) == (1, 5)


def test_an_earlier_run_is_kept_and_a_diverging_one_stops(tmp_path):
    flags = ("--data", class_folders(tmp_path / "data", a=5, b=5, c=5), "--epochs", 2)
    with pytest.raises(SystemExit, match="NaN or infinite"):
        run(small_spec(), tmp_path, *flags, "--lr", 1e30)
    run(small_spec(), tmp_path, *flags)
    before = (tmp_path / "run" / "best.pt").read_bytes()
    with pytest.raises(SystemExit, match="holds an earlier run"):
        run(small_spec(), tmp_path, *flags, "--seed", 1)
    assert (tmp_path / "run" / "best.pt").read_bytes() == before


@pytest.mark.parametrize("flag", ["--epochs=0", "--batch-size=0", "--lr=-1", "--lr=nan"])
def test_a_flag_out_of_range_is_refused(tmp_path, flag):
    with pytest.raises(SystemExit, match="must be at least 1"):
        run(small_spec(), tmp_path, "--data", ".", flag)


@pytest.mark.parametrize("threads", [1, 2])  # with two, a worker process reads the images
def test_an_unreadable_image_stops_the_run_with_one_sentence(tmp_path, monkeypatch, threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    bad = class_folders(tmp_path / "data", a=3, b=3, c=3) / "a" / "bad.png"
    bad.write_bytes(b"not an image")
    with pytest.raises(SystemExit) as caught:
        run(small_spec(), tmp_path, "--data", tmp_path / "data")
    assert str(caught.value).startswith(f"cannot read {bad}") and "\n" not in str(caught.value)


def test_spawned_workers_and_the_specs_path(tmp_path):
    spec = small_spec(data={"path": str(class_folders(tmp_path / "data", a=5, b=5, c=5))}, train={"epochs": 1})
    cnngen.render(spec, tmp_path / "train.py", script=True)
    subprocess.run([sys.executable, "-c", SPAWNED, tmp_path / "train.py"], check=True, cwd=tmp_path)
    assert len(list(tmp_path.glob("runs/*/summary.json"))) == 1
