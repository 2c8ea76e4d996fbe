"""Losses and metrics against independent references."""

from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn import metrics
from sklearn.utils.class_weight import compute_class_weight

from cnngen.runtime.data.manifest import Box, Sample
from cnngen.runtime.engine.preprocessing import Preprocessing
from cnngen.runtime.images import IGNORED
from cnngen.runtime.tasks.boxes import Detections, nms
from cnngen.runtime.tasks.classification import Classification
from cnngen.runtime.tasks.detection import Detection
from cnngen.runtime.tasks.multilabel import Multilabel
from cnngen.runtime.tasks.regression import Regression
from cnngen.runtime.tasks.segmentation import Segmentation
from cnngen.runtime.training.data import Data
from cnngen.runtime.training.muon import Muon, orthogonal
from cnngen.runtime.training.tasks import classification, regression, segmentation
from cnngen.runtime.training.tasks.box_loss import BoxLoss, overlap
from cnngen.runtime.training.tasks.box_precision import match
from cnngen.runtime.training.tasks.ranking import best_cutoff

NAMES = ["a", "b", "c", "d"]
TRAINING = "cnngen.runtime.training.tasks"
CPU = torch.device("cpu")
GRIDS = [(32, 32), (16, 16), (8, 8)]


@pytest.fixture
def rng():
    torch.manual_seed(0)
    return np.random.default_rng(0)


def evaluator_of(kind, labels, classes=NAMES, size=(256, 256), masks=None):
    """For data whose every image is a training image."""
    samples, module = [Sample("", "", **each) for each in labels], import_module(f"{TRAINING}.{kind.name}")
    rows, images = list(range(len(samples))), np.zeros((len(samples), 1, 1, 3), np.uint8)
    prepared = SimpleNamespace(samples=samples, splits={"train": rows}, images=images, masks=masks)
    prepared.index, prepared.manifest = [{"size": size}] * len(rows), SimpleNamespace(read_mask=None)
    statistics = regression.target_statistics(prepared) if kind is Regression else ()
    task = kind(classes, Preprocessing((3, *size), "stretch"), *statistics)
    data = Data(task, {"train": getattr(module, f"{kind.__name__}Dataset")(prepared, rows, task)})
    return getattr(module, f"{kind.__name__}Evaluator")(None, None, data)


def targets_of(evaluator, indices=None):
    dataset = evaluator.data.splits["train"]
    return next(dataset.batches([np.array(indices or range(len(dataset)))], CPU))[1]


def scored(evaluator, outputs):
    dataset, indices = evaluator.data.splits["train"], np.arange(len(outputs))
    return evaluator.score(evaluator.collect(outputs, targets_of(evaluator), dataset, indices, exact=True))


def test_classification_scores_and_balanced_weights(rng):
    truth, logits = rng.choice(3, 200, p=[0.6, 0.3, 0.1]), torch.randn(200, 4)
    evaluator = evaluator_of(Classification, [{"label": label} for label in truth])
    scores = scored(evaluator, logits)
    assert scores.metrics["accuracy"] == metrics.accuracy_score(truth, logits.argmax(1))
    expected = metrics.f1_score(truth, logits.argmax(1), labels=[0, 1, 2], average=None)
    assert {name: each["f1"] for name, each in scores.per_class.items()} == pytest.approx(
        dict(zip("abc", expected, strict=True))
    )
    weights = torch.tensor([*compute_class_weight("balanced", classes=np.arange(3), y=truth), 0]).float()
    criterion = classification.CrossEntropyLoss(classification.class_weights(evaluator.data, "balanced"))
    truth = torch.tensor(truth)
    torch.testing.assert_close(criterion(logits, truth), F.cross_entropy(logits, truth, weights))
    assert criterion(logits[:2], torch.tensor([3, 3])) == 0


def test_a_single_score_is_trained_by_bce(rng):
    logits, truth = torch.randn(50, 1), torch.randint(2, (50,))
    expected = F.binary_cross_entropy_with_logits(logits[:, 0], truth.float())
    torch.testing.assert_close(classification.CrossEntropyLoss()(logits, truth), expected)


def test_two_classes_are_scored_at_the_cut_off_that_prediction_uses(rng):
    truth, logits = rng.integers(2, size=200), torch.randn(200, 1)
    evaluator = evaluator_of(Classification, [{"label": label} for label in truth], classes=["no", "yes"])
    evaluator.data.task.threshold = 0.3
    predicted = [each["label"] == "yes" for each in evaluator.data.task.decode(logits)]
    scores = scored(evaluator, logits)
    assert scores.metrics["accuracy"] == metrics.accuracy_score(truth, predicted)
    assert (
        scores.per_class["yes"]["recall"] == scores.at_cutoff["recall"] == metrics.recall_score(truth, predicted) > 0.7
    )


def test_the_cut_off_has_the_best_f1(rng):
    truth = rng.random(300) < 0.3
    scores = (rng.random(300) + truth * 0.4).round(2)
    threshold = best_cutoff(scores, truth, truth.sum())["threshold"]
    assert metrics.f1_score(truth, scores >= threshold) == max(
        metrics.f1_score(truth, scores >= each) for each in set(scores)
    )


def test_mean_average_precision_with_ties_and_an_absent_label(rng):
    truth = rng.random((120, 4)) < [0.5, 0.2, 0.1, 0]
    logits = (torch.randn(120, 4) + torch.tensor(truth)).round(decimals=1)
    scores = scored(evaluator_of(Multilabel, [{"values": tuple(row * 1.0)} for row in truth]), logits)
    assert scores.metrics["mean_ap"] == pytest.approx(metrics.average_precision_score(truth[:, :3], logits[:, :3]))
    assert list(scores.per_class) == NAMES[:3]


def test_regression_is_learned_standardised_and_reported_in_the_users_units(rng):
    truth = rng.normal([1e6, -3, 7], [1e3, 0.01, 0], (80, 3))
    evaluator = evaluator_of(Regression, [{"values": tuple(row)} for row in truth], classes=NAMES[:3])
    targets = targets_of(evaluator)
    torch.testing.assert_close(targets.std(0, correction=0), torch.tensor([1.0, 1, 0]))
    outputs = targets + torch.randn(80, 3) / 3
    predicted = [list(each["values"].values()) for each in evaluator.data.task.decode(outputs)]
    expected = {"mae": metrics.mean_absolute_error(truth, predicted), "r2": metrics.r2_score(truth, predicted)}
    assert scored(evaluator, outputs).metrics == pytest.approx(expected)
    assert 200 < np.abs(np.array(predicted) - truth)[:, 0].mean() < 400


@pytest.fixture
def masks(rng):
    return rng.choice([0, 1, 2, IGNORED], (5, 12, 16)).astype(np.uint8)


def test_miou_leaves_out_ignored_pixels_and_absent_classes(masks):
    logits = torch.randn(5, 4, 12, 16)
    scores, counted = scored(evaluator_of(Segmentation, [{}] * 5, size=(12, 16), masks=masks), logits), masks != IGNORED
    expected = metrics.jaccard_score(masks[counted], logits.argmax(1).numpy()[counted], labels=[0, 1, 2], average=None)
    assert [each["iou"] for each in scores.per_class.values()] == pytest.approx(expected)
    assert scores.metrics["miou"] == pytest.approx(expected.mean())
    dice = metrics.f1_score(masks[counted], logits.argmax(1).numpy()[counted], labels=[0, 1, 2], average=None)
    assert [each["dice"] for each in scores.per_class.values()] == pytest.approx(dice)
    assert scores.metrics["dice"] == pytest.approx(dice.mean())


def test_final_mask_scores_are_in_the_originals_pixels(masks):
    evaluator = evaluator_of(Segmentation, [{}] * 5, size=(12, 16), masks=masks)
    evaluator.data.splits["train"].prepared.manifest.read_mask = lambda _: np.ones((600, 48), np.uint8)
    assert scored(evaluator, torch.randn(5, 4, 12, 16)).per_class["b"]["count"] == 5 * 600 * 48


def test_segmentation_losses(masks):
    def loss(name, logits, targets=masks):
        data = evaluator_of(Segmentation, [{}] * 5, size=(12, 16), masks=masks).data
        criterion = segmentation.SegmentationLoss(segmentation.class_weights(data, [1, 2, 3, 4]), name)
        return criterion(logits, torch.tensor(targets))

    logits, labels = torch.randn(5, 4, 12, 16), torch.tensor(masks).long()
    expected = F.cross_entropy(logits, labels, torch.tensor([1.0, 2, 3, 0]), ignore_index=IGNORED)
    torch.testing.assert_close(loss("cross_entropy", logits), expected)
    torch.testing.assert_close(loss("cross_entropy+dice", logits), expected + loss("dice", logits))
    assert loss("dice", 50 * F.one_hot(labels.clamp(max=3)).permute(0, 3, 1, 2).float()) == pytest.approx(0, abs=1e-5)
    assert loss("dice", torch.zeros_like(logits)) == pytest.approx(1 - 2 / 7, abs=0.02)  # 1/4 guessed, 1/3 true
    assert loss("cross_entropy+dice", logits, np.full_like(masks, IGNORED)) == 0


def random_boxes(rng, count):
    corners = rng.uniform(0, 150, (count, 2))
    return np.hstack([corners, corners + rng.uniform(10, 100, (count, 2))])


def test_nms_is_torchvisions(rng):
    found = Detections(random_boxes(rng, 400), rng.random(400), rng.integers(3, size=400))
    kept = torchvision.ops.batched_nms(*map(torch.tensor, found), 0.4)
    assert nms(found, 0.4).scores.tolist() == found.scores[kept].tolist()
    labels = found.labels[kept]
    best_of_each = [index for place, index in enumerate(kept) if (labels[:place] == labels[place]).sum() < 20]
    assert 20 < len(best_of_each) < len(kept)
    assert nms(found, 0.4, max_per_class=20).scores.tolist() == found.scores[best_of_each].tolist()


def test_giou_is_torchvisions(rng):
    first, second = (torch.tensor(random_boxes(rng, 50)) for _ in range(2))
    expected = [
        function(first, second).diag() for function in (torchvision.ops.box_iou, torchvision.ops.generalized_box_iou)
    ]
    torch.testing.assert_close(list(overlap(first, second)), expected)


@pytest.mark.parametrize("seed", range(3))
def test_map_is_cocos(seed):
    rng, labels, results, annotations, detections = np.random.default_rng(seed), [], [], [], []

    def entry(image, box, label):
        return {"image_id": image, "category_id": int(label), "bbox": [*box[:2], box[2] - box[0], box[3] - box[1]]}

    for image in range(30):
        truth = [Box(*box, rng.integers(3), rng.random() < 0.15) for box in random_boxes(rng, rng.integers(8))]
        guesses = [(box[:4] + rng.normal(0, 2, 4), box.label) for box in truth for _ in range(rng.integers(3))]
        guesses += [(box, rng.integers(4)) for box in random_boxes(rng, 4)]
        found = Detections(
            np.array([box for box, _ in guesses]),
            np.sort(rng.random(len(guesses)))[::-1],
            np.array([n for _, n in guesses]),
        )
        labels.append({"boxes": tuple(truth)})
        results.append(match(found, np.array(truth, float).reshape(-1, 6)))
        annotations += [entry(image, box, box.label) | {"iscrowd": int(box.crowd), "area": 100} for box in truth]
        detections += [entry(image, box, label) | {"score": score} for box, score, label in zip(*found, strict=True)]
    reference = COCO()
    reference.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(30)],
        "categories": [{"id": label} for label in range(4)],
        "annotations": [each | {"id": number} for number, each in enumerate(annotations, 1)],
    }
    reference.createIndex()
    evaluation = COCOeval(reference, reference.loadRes(detections), "bbox")
    for stage in (evaluation.evaluate, evaluation.accumulate, evaluation.summarize):
        stage()
    expected = {"map": evaluation.stats[0], "map50": evaluation.stats[1]}
    assert evaluator_of(Detection, labels).score(results).metrics == pytest.approx(expected)
    assert 0.1 < expected["map"] < 0.9


def test_every_box_from_a_few_pixels_to_the_whole_image_gets_a_point(rng):
    loss = BoxLoss(GRIDS, (256, 256), torch.ones(4))
    sides = np.exp(rng.uniform(np.log(3), np.log(256), (300, 2)))
    corners = rng.random((300, 2)) * (256 - sides)
    boxes = np.vstack([np.hstack([corners, corners + sides]), [0, 0, 256, 256], [4, 4, 12, 12]])
    _, found, _ = loss.assign(F.pad(torch.tensor(boxes).float(), (0, 2))[:, None])
    assert found.any(1).all()


def test_five_hundred_boxes_are_all_trained_and_all_found():
    boxes = tuple(Box(x * 10, y * 12, x * 10 + 9, y * 12 + 11, x % 4) for x in range(25) for y in range(20))
    evaluator = evaluator_of(Detection, [{"boxes": boxes}, {}])
    targets, criterion = targets_of(evaluator), BoxLoss(GRIDS, (256, 256), torch.ones(4))
    assert (targets[..., 4] >= 0).sum(1).tolist() == [500, 0]
    truth, found, _ = criterion.assign(targets)
    assert len(truth[found].unique(dim=0)) == 500
    logits = (F.one_hot(truth[..., 4].long().clamp(min=0), 4) * found[..., None]) * 40 - 20
    perfect = torch.cat([truth[..., :4], logits], -1)
    assert criterion(perfect, targets) == pytest.approx(0, abs=1e-4)
    assert [len(evaluator.data.task.boxes(points, (256, 256))) for points in perfect] == [500, 0]

    # COCO's mAP looks at 100 boxes of each class, but the cut-off and its recall must see them all.
    perfect[..., 4:] -= 18 + torch.rand(perfect.shape[1], 1)
    scores = scored(evaluator, perfect)
    assert (scores.at_cutoff["recall"], scores.metrics["map50"]) == (1, pytest.approx(0.8, abs=0.05))
    evaluator.data.task.threshold = scores.best_cutoffs["threshold"]
    assert len(evaluator.data.task.boxes(perfect[0], (256, 256))) == 500


def test_one_crowded_image_widens_only_its_own_batch():
    few, many = (
        {"boxes": tuple(Box(n % 200, n // 10, n % 200 + 9, n // 10 + 9, 0) for n in range(c))} for c in (3, 2000)
    )
    evaluator = evaluator_of(Detection, [many, *[few] * 30])
    assert targets_of(evaluator, [1, 2]).shape == (2, 3, 6)
    assert (targets_of(evaluator, [0, 1])[..., 4] >= 0).sum(1).tolist() == [2000, 3]


def test_a_crowd_is_not_trained_as_background():
    loss, outputs = BoxLoss(GRIDS, (256, 256), torch.ones(4)), torch.tensor([0.0, 0, 9, 9, 5, 5, 5, 5]).expand(
        1, 1344, 8
    )
    assert loss(outputs, torch.tensor([[[0.0, 0, 256, 256, 1, 1]]])) == 0
    assert loss(outputs, torch.tensor([[[0.0, 0, 0, 0, -1, 0]]])) > 1


@pytest.mark.parametrize("shape", [(16, 60), (60, 16)])
def test_muon_steps_along_the_nearest_orthogonal_matrix(shape, rng):
    matrix = torch.randn(shape)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert F.cosine_similarity(orthogonal(matrix[None])[0].flatten(), (left @ right).flatten(), dim=0) > 0.97


def test_muon_gives_other_weights_to_adamw(rng):
    ours, theirs, inputs = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2), torch.randn(8, 3)
    theirs.load_state_dict(ours.state_dict())
    optimizers = Muon(ours, 0.01, (0.8, 0.9), 0.1, False), torch.optim.AdamW(
        theirs.parameters(), 0.01, (0.8, 0.9), weight_decay=0.1
    )
    for model, optimizer in [*zip((ours, theirs), optimizers, strict=True)] * 5:
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
