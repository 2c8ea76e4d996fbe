"""Scripts for signals and volumes, on the user's Datasets."""

import numpy as np
import pytest
import torch
from sklearn import metrics
from torch.utils.data import TensorDataset

import cnngen
from tests.script.helpers import imported, run, small_spec, text_of

QUICK = {"optimizer": "adam", "lr": 0.02, "epochs": 5, "batch_size": 8}
SHAPES = [(2, 24), (1, 4, 6, 4)]


def trained(spec, folder, inputs, targets):
    """The summary, and the checkpoint's own outputs for the test split with their targets."""
    parts = {"train": slice(48), "val": slice(48, 60), "test": slice(60, None)}
    splits = {split: TensorDataset(inputs[part], targets[part]) for split, part in parts.items()}
    summary, best = run(spec, folder, "--data", ".", datasets=splits), torch.load(folder / "run" / "best.pt")
    channels = inputs[:48].double().transpose(0, 1).flatten(1)
    mean, std = (torch.tensor(best["preprocessing"][key]) for key in ("mean", "std"))
    torch.testing.assert_close(
        [mean, std], [channels.mean(1).float(), channels.std(1, correction=0).float()], atol=0, rtol=1e-5
    )
    model = imported(spec).Net().eval().requires_grad_(False)
    model.load_state_dict(best["model"])
    return summary, model.predict(((inputs[60:].movedim(1, -1) - mean) / std).movedim(-1, 1)), targets[60:]


@pytest.mark.parametrize(("shape", "count", "unit"), [(SHAPES[0], 3, 1e-6), (SHAPES[1], 2, 1000.0)])
def test_classification_in_any_unit(tmp_path, shape, count, unit):
    torch.manual_seed(0)
    labels = torch.arange(80) % count
    inputs = (torch.randn(80, *shape) * 0.3 + labels.view(-1, *[1] * len(shape)) + 5) * unit
    spec = small_spec(labels=count, input=shape, train=QUICK | {"class_weights": "balanced"})
    summary, outputs, truth = trained(spec, tmp_path, inputs, labels)
    assert summary["test"]["accuracy"] == metrics.accuracy_score(truth, outputs.argmax(1)) > 0.9


@pytest.mark.parametrize("shape", SHAPES)
def test_segmentation(tmp_path, shape):
    torch.manual_seed(0)
    inputs = torch.randn(80, *shape)
    masks = inputs[:, 0].gt(0).long()
    masks[:, 0] = 255
    train = QUICK | {"loss": "cross_entropy+dice", "class_weights": "balanced"}
    spec = small_spec("segmentation", 2, input=shape, train=train, model={"layers": [{"conv": 8}]})
    summary, outputs, truth = trained(spec, tmp_path, inputs, masks)
    expected = metrics.jaccard_score(truth[truth != 255], outputs.argmax(1)[truth != 255], average="macro")
    assert summary["test"]["miou"] == pytest.approx(expected) and expected > 0.8


@pytest.mark.parametrize(("task", "metric"), [("regression", "r2"), ("multilabel", "mean_ap")])
def test_several_targets(tmp_path, task, metric):
    torch.manual_seed(0)
    levels = torch.rand(80, 2).round()
    inputs = torch.randn(80, 2, 24) * 0.1 + levels[..., None]
    assert trained(small_spec(task, 2, input=[2, 24], train=QUICK), tmp_path, inputs, levels)[0]["test"][metric] > 0.8


@pytest.mark.parametrize(
    ("task", "item", "message"),
    [
        ("classification", (np.zeros((24, 2)), 0), r"signals of the shape \(2, 24\). It gave \(24, 2\)"),
        ("classification", (np.full((2, 24), np.nan), 0), "NaN"),
        ("classification", (np.zeros((2, 24)), -1), "indices from 0 to 2. It gave -1"),
        ("classification", (np.zeros((2, 24)), 1.5), "indices from 0 to 2"),
        ("regression", (np.zeros((2, 24)), [1, 2]), "a finite number for each of TARGETS"),
        ("segmentation", (np.zeros((2, 24)), np.zeros(12)), r"masks of the shape \(24,\)"),
        ("segmentation", (np.zeros((2, 24)), np.full(24, 3)), r"the values \[3\]"),
    ],
)
def test_an_item_that_does_not_fit_is_described(tmp_path, task, item, message):
    with pytest.raises(SystemExit, match=message):
        run(small_spec(task, input=[2, 24]), tmp_path, "--data", ".", datasets={"train": [item], "val": [item]})


def test_one_channel_needs_no_axis_and_torch_alone_is_imported():
    spec = small_spec(input=[1, 24])
    signals, targets = imported(spec).load_batch([(np.arange(24), 2.0), (torch.ones(1, 24), np.int64(0))])
    assert signals.shape == (2, 1, 24) and targets.tolist() == [2, 0]
    assert "PIL" not in text_of(spec) and "torchvision" not in text_of(spec)


@pytest.mark.parametrize(
    "tables",
    [
        {"augment": {"flip": "both"}},
        {"augment": {"enabled": True}},
        {"data": {"val": 0.1}},
        {"train": {"optimizer": "muon"}},
    ],
    ids=str,
)
def test_a_key_that_would_be_ignored_is_refused_without_advising_a_project_that_cannot_be_had(tables):
    with pytest.raises(cnngen.SpecError) as caught:
        text_of(small_spec("segmentation", input=[1, 24], **tables))
    (problem,) = caught.value.problems
    assert problem.place == next((name, *keys) for name, keys in tables.items()) and "project" not in problem.fix
