"""Each image gets its own draw, and its mask and boxes go with it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from cnngen.runtime.engine.preprocessing import Preprocessing
from cnngen.runtime.images import IGNORED
from cnngen.runtime.images.decoding import fit_mask
from cnngen.runtime.images.geometry import placement
from cnngen.runtime.tasks.detection import Detection
from cnngen.runtime.tasks.segmentation import Segmentation
from cnngen.runtime.training import warping
from cnngen.runtime.training.augment import Augment, sampling_grid
from cnngen.runtime.training.tasks.detection import move_boxes
from cnngen.runtime.training.tasks.segmentation import move_masks

MOVES = [
    Augment(flip="horizontal"),
    Augment(flip="vertical"),
    Augment(flip="both", quarter_turns=True),
    Augment(rotate=40),
    Augment(shift=0.2),
    Augment(zoom=0.5),
    Augment(flip="both", rotate=20, shift=0.1, zoom=0.3),
]


def task_of(kind, size=(48, 80), fit="stretch", **options):
    return kind(["ground", "thing"], Preprocessing((1, *size), fit, [0], [1]), **options)


def with_masks(augment):
    return replace(augment, padding_mode="zeros", move_targets=move_masks)


def with_boxes(augment):
    return replace(augment, padding_mode="zeros", move_targets=move_boxes)


def bright_rectangles(count=64):
    torch.manual_seed(0)
    images = torch.zeros(count, 1, 48, 80)
    images[..., 14:26, 28:46] = 1
    return images


def extent(pixels):
    ys, xs = pixels.nonzero().T
    return torch.stack([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]).float()


@pytest.mark.parametrize("augment", MOVES, ids=str)
def test_masks_sit_on_their_objects(augment):
    images = bright_rectangles()
    moved, masks = with_masks(augment)(images, images[:, 0].long())
    assert set(masks.unique().tolist()) <= {0, 1, IGNORED}
    assert (masks[moved[:, 0] > 0.9] == 1).all()
    assert (masks[moved[:, 0] < 0.1] != 1).all()
    assert len(masks.flatten(1).unique(dim=0)) > 1


def test_what_rotates_into_view_is_ignored():
    images = torch.ones(32, 1, 48, 80)
    moved, masks = with_masks(Augment(rotate=40))(images, images[:, 0].long())
    assert (masks[moved[:, 0] == 0] == IGNORED).all()
    assert (moved == 0).any()


@pytest.mark.parametrize("augment", MOVES, ids=str)
def test_boxes_sit_on_their_objects(augment):
    images = bright_rectangles()
    targets = torch.tensor([[28.0, 14, 46, 26, 1, 0], [0, 0, 0, 0, -1, 0]]).expand(len(images), 2, 6)
    moved, boxes = with_boxes(augment)(images, targets)
    assert boxes[..., 4].tolist() == [[1, -1]] * len(images)
    torch.testing.assert_close(
        boxes[:, 0, :4], torch.stack([extent(image[0] > 0.3) for image in moved]), atol=1.6, rtol=0
    )


def test_a_box_that_leaves_the_view_is_dropped_and_one_that_fills_it_is_kept():
    torch.manual_seed(0)
    targets = torch.tensor([[0.0, 0, 4, 4, 1, 0], [0, 0, 80, 48, 0, 0]]).expand(64, 2, 6)
    _, boxes = with_boxes(Augment(shift=0.2, zoom=0.9))(torch.zeros(64, 1, 48, 80), targets)
    assert set(boxes[:, 0, 4].tolist()) == {1, -1}
    assert (boxes[:, 1, 4] == 0).float().mean() > 0.95


def test_half_the_images_are_flipped_exactly():
    torch.manual_seed(0)
    image = torch.rand(1, 1, 48, 80)
    moved, _ = Augment(flip="horizontal")(image.expand(400, -1, -1, -1), torch.zeros(400))
    same, flipped = ((moved - each).abs().amax((1, 2, 3)) < 1e-4 for each in (image, image.flip(3)))
    assert (same | flipped).all()
    assert flipped.float().mean().item() == pytest.approx(0.5, abs=0.08)


def test_a_rotation_is_rigid_and_within_its_limit_on_any_aspect():
    matrices = Augment(rotate=15).matrices(torch.rand(7, 500) * 2 - 1, 48, 80)[:, :, :2]
    in_pixels = torch.diag(torch.tensor([80.0, 48])) @ matrices @ torch.diag(1 / torch.tensor([80.0, 48]))
    torch.testing.assert_close(in_pixels @ in_pixels.mT, torch.eye(2).expand(500, 2, 2))
    assert 14 < in_pixels[:, 1, 0].asin().rad2deg().abs().max() <= 15.001


@pytest.mark.parametrize("sides", [(1, 7), (3, 4, 5)])
def test_the_grid_of_signals_and_volumes_is_torchs(sides):
    matrices = torch.randn(2, len(sides), len(sides) + 1)
    expected = F.affine_grid(matrices, [2, 1, *sides], align_corners=False)
    torch.testing.assert_close(warping.sampling_grid(matrices, torch.Size(sides)), expected)


def test_the_grid_is_torchs():
    matrices = torch.randn(3, 2, 3)
    torch.testing.assert_close(
        sampling_grid(matrices, 5, 7), F.affine_grid(matrices, [3, 1, 5, 7], align_corners=False)
    )


@pytest.mark.parametrize("key", ["brightness", "contrast", "saturation"])
def test_jitter_spans_its_fraction(key):
    torch.manual_seed(0)
    images = torch.tensor([0.4, 0.5, 0.6]).view(1, 3, 1, 1).expand(2000, 3, 2, 2)
    changed, _ = Augment(**{key: 0.2})(images, torch.zeros(2000))
    factors = (changed[:, 2, 0, 0] - changed[:, 0, 0, 0]) / 0.2
    assert (factors.min().item(), factors.max().item()) == pytest.approx((0.8, 1.2), abs=0.005)


@pytest.mark.parametrize("fit", ["stretch", "pad", "crop"])
@pytest.mark.parametrize("size", [(200, 260), (90, 220)])
def test_predictions_land_on_the_object_in_an_image_of_another_size(size, fit):
    mask, box = np.zeros(size, np.uint8), np.array([100.0, 40, 150, 80])
    mask[40:80, 100:150] = 1
    fitted = torch.tensor(fit_mask(mask, (48, 80), fit))
    logits = torch.stack([fitted != 1, fitted == 1]).float()[None]
    predicted = task_of(Segmentation, fit=fit).mask(logits[0], size)
    assert predicted.shape == size
    assert extent(predicted).tolist() == pytest.approx(box, abs=3)

    point = torch.tensor([*placement(size, (48, 80), fit).to_input(box), -9, 9]).float()
    boxes = task_of(Detection, fit=fit).boxes(point[None], size)
    assert [(found["label"], found["xyxy"]) for found in boxes] == [("thing", pytest.approx(box, abs=0.01))]
    assert extent(fitted == 1).tolist() == pytest.approx(point[:4].tolist(), abs=1)


@pytest.mark.parametrize("share", [0.5, 1.0])
def test_mosaic_keeps_each_box_on_its_object(share):
    torch.manual_seed(0)
    images, targets = torch.zeros(8, 1, 48, 64), torch.zeros(8, 1, 6)
    for number in range(8):  # each image's rectangle is as bright as its label says
        images[number, :, 10:34, 4 + number : 30 + number] = (number + 1) / 8
        targets[number, 0, :5] = torch.tensor([4 + number, 10, 30 + number, 34, number])
    augment = Augment(flip="horizontal", zoom=0.3, mosaic=share, padding_mode="zeros", move_targets=move_boxes)
    changed, moved = augment(images, targets)
    assert changed.shape == images.shape and (moved[..., 4] >= 0).sum(1).max() > 1
    for image, boxes in zip(changed[:, 0], moved, strict=True):
        for left, top, right, bottom, label, _ in boxes[boxes[:, 4] >= 0].tolist():
            inside = image[round(top) + 1 : round(bottom) - 1, round(left) + 1 : round(right) - 1]
            assert (inside - (label + 1) / 8).abs().max() < 0.02
            assert ((image - (label + 1) / 8).abs() < 0.01).sum() <= (right - left + 1) * (bottom - top + 1)
