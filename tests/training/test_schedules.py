"""The learning rate, the best epoch and early stopping of a generated trainer."""

import math

import pytest

from tests.support import epoch_rows

ONE_STEP = ("--batch-size", 500, "--device", "cpu")


@pytest.fixture
def small(project):
    return lambda **train: project(input=[3, 8, 8], train=train, augment={"enabled": False})


@pytest.mark.parametrize(
    ("schedule", "epochs", "factor"),
    [
        ("step", 30, lambda done: 0.1 ** (done // 9)),
        ("step", 10, lambda done: 0.1 ** (done // 8)),
        ("cosine", 10, lambda done: (1 + math.cos(math.pi * done / 10)) / 2),
        ("linear", 10, lambda done: (10 - done) / 9 if done else 0.01),
        ("constant", 3, lambda done: 1),
    ],
)
def test_the_schedule_follows_the_epochs(schedule, epochs, factor, small, tmp_path):
    small(schedule=schedule, patience=False).train(tmp_path / "run", "--epochs", epochs, "--lr", 0.02, *ONE_STEP)
    assert [row["lr"] for row in epoch_rows(tmp_path / "run")] == pytest.approx(
        [0.02 * factor(n) for n in range(epochs)]
    )


@pytest.mark.parametrize(
    ("scores", "best", "epochs"),
    [
        ([(0.5, 1)] * 9, 1, 6),  # patience counts from the rate's first drop
        ([*[(0.5, 1)] * 4, (0.6, 1), *[(0.5, 1)] * 4], 5, 7),
        ([(0.5, 1), (0.7, 0.9), (0.7, 0.8), *[(0.6, 0.1)] * 6], 3, 6),  # ties go to the lower loss
    ],
)
def test_the_best_epoch_and_patience(scores, best, epochs, small, tmp_path, monkeypatch):
    made, scores = small(patience=2, step_size=4), iter(scores)
    kind = made.module("train").ClassificationEvaluator
    evaluate = kind.__call__

    def scripted(*arguments, **options):
        found = evaluate(*arguments, **options)
        found.metrics["accuracy"], found.metrics["loss"] = next(scores)
        return found

    monkeypatch.setattr(kind, "__call__", scripted)
    summary = made.train(tmp_path / "run", *ONE_STEP)
    assert (summary["best_epoch"], summary["epochs"]) == (best, epochs)
