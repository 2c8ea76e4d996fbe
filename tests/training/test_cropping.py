"""Random crops, from images that are stored larger than the input."""

import numpy as np
import pytest
import torch
from PIL import Image

import cnngen
from cnngen.runtime.training.augment import Augment
from tests.support import cli, error_of, spec_of
from tests.training.test_runs import CPU


def test_a_crop_keeps_the_stored_scale_and_lies_anywhere_inside():
    torch.manual_seed(0)
    places = torch.stack(torch.meshgrid(torch.arange(20.0), torch.arange(40.0), indexing="ij"))
    crops, _ = Augment(crop=0.8, size=(16, 32))(places.expand(500, -1, -1, -1), torch.zeros(500))
    corners = crops[:, :, :1, :1]
    torch.testing.assert_close(crops, corners + places[:, :16, :32], atol=1e-3, rtol=0)
    assert corners.amin((0, 2, 3)).tolist() == pytest.approx([0, 0], abs=0.1)
    assert corners.amax((0, 2, 3)).tolist() == pytest.approx([4, 8], abs=0.1)


def test_training_reads_the_files_at_the_larger_size_and_validation_does_not(project, tmp_path, monkeypatch):
    made, given = project(augment={"crop": 0.5}), []
    script = made.module("train")
    loader, forward, sizes = script.ShuffledLoader, script.Net.forward, set()
    monkeypatch.setattr(script, "ShuffledLoader", lambda data, *rest: given.append(data) or loader(data, *rest))
    monkeypatch.setattr(script.Net, "forward", lambda model, x: sizes.add(x.shape[2:]) or forward(model, x))
    made.train(tmp_path / "run", "--smoke", *CPU)
    (image, label), sample = given[0][7], given[0].prepared.samples[given[0].rows[7]]
    assert np.array_equal((image.permute(1, 2, 0) * 255).round(), Image.open(sample.path)) and label == sample.label
    assert sizes == {(32, 32)}
    assert "from 0.5 to 1" in made.refusal(tmp_path / "other", "--smoke", "--crop", 0.1, *CPU)


def test_masks_and_boxes_are_not_cropped():
    assert "set `zoom` and `shift`" in error_of(spec_of("unet", task="segmentation", augment={"crop": 0.8}))


def test_a_script_enlarges_and_shifts_by_as_much(tmp_path):
    spec = spec_of("shallow", data={"size": 100}, augment={"crop": 0.8})
    (source,) = cnngen.render(spec, tmp_path / "train.py", script=True).values()
    assert "translate=(0.125, 0.125), scale=(1.25, 1.25)" in source


@pytest.mark.parametrize(("side", "crops"), [(300, True), (100, False)])
def test_init_crops_images_that_are_larger_than_the_input(side, crops, tmp_path):
    for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(10, side, side, 3), dtype=np.uint8)):
        (folder := tmp_path / "data" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{index}.jpg")
    cli("init", tmp_path / "data", "-o", tmp_path / "spec.toml", "--for", "cpu")
    assert ("crop" in cnngen.explain(tmp_path / "spec.toml")["decisions"]) == crops
