import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from cnngen.runtime.training import metrics
from cnngen.runtime.training.metrics import intervals, margin

from . import simulated

TASKS = ("classification", "two_classes", "multilabel", "regression", "segmentation", "detection")


def accuracy_interval(is_right, groups=None):
    measure = metrics.classification(np.zeros(len(is_right), int), 1 - np.array(is_right, int))
    return intervals(measure, np.arange(len(is_right)) if groups is None else groups, 50_000)["overall"]["accuracy"]


@pytest.mark.parametrize(
    "case",
    [
        ("classification", 30, 0.98, 1),
        ("classification", 100, 0.8, 10),
        ("two_classes", 40, 0.95, 1),
        ("multilabel", 30, 0.8, 1),
        ("regression", 20, 0.8, 1),
        ("segmentation", 8, 0.8, 1),
        ("detection", 15, 0.8, 1),
    ],
    ids=str,
)
def test_the_intervals_hold_the_truth_about_95_times_in_100(case):
    shares = simulated.coverage(*case, trials=200, draws=30)
    overall = [share for name, share in shares.items() if "class" not in name]
    assert min(shares.values()) >= 0.9 and max(overall) <= 0.99, shares


def test_an_accuracy_gets_about_the_binomial_interval():
    assert accuracy_interval([1] * 30) == pytest.approx(stats.binomtest(30, 30).proportion_ci())
    assert accuracy_interval([0] * 30) == pytest.approx(stats.binomtest(0, 30).proportion_ci())
    assert accuracy_interval([1] * 160 + [0] * 40) == pytest.approx(stats.binomtest(160, 200).proportion_ci(), abs=0.01)


def test_copies_in_a_group_add_no_certainty():
    is_right = np.arange(40) % 4 > 0
    assert accuracy_interval(is_right.repeat(10), np.arange(400) // 10) == pytest.approx(accuracy_interval(is_right))


def test_a_rare_class_is_as_unsure_as_its_few_images():
    truth = np.array([0] * 5 + [1] * 495)
    (low, _), _ = intervals(metrics.classification(truth, truth), np.arange(500), 50_000)["per_class"]["recall"]
    assert low == pytest.approx(stats.binomtest(5, 5).proportion_ci().low, abs=0.06)


def test_a_precision_is_as_unsure_as_its_few_guesses():
    truth, guess = np.arange(400) % 2, np.arange(400) % 40 == 1
    _, (low, _) = intervals(metrics.classification(truth, guess * 1), np.arange(400), 50_000)["per_class"]["precision"]
    assert low == pytest.approx(stats.binomtest(10, 10).proportion_ci().low, abs=0.05)


@pytest.mark.parametrize("groups", [2, 3, 5, 30, 1000])
def test_the_margin_is_students(groups):
    draws = np.resize([-1.0, 1.0], 1000) * np.sqrt(1 - 1 / groups)
    assert margin(draws, groups) == pytest.approx(stats.t.ppf(0.975, groups - 1), rel=0.02)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("images", [1, 2, 7])
@pytest.mark.parametrize("task", TASKS)
def test_tiny_splits_give_finite_bounds_around_each_figure(task, images):
    measure = getattr(metrics, task)(**simulated.draw(task, np.random.default_rng(images), images, 0.6, 1))
    figures, found = measure(np.ones(images, int)), intervals(measure, np.arange(images), 10**6)
    assert found.keys() == (figures.keys() if images > 1 else set())
    for part, name, bounds in [(key, *each) for key in found for each in found[key].items()]:
        low, value, high = bounds[..., 0], figures[part][name], bounds[..., 1]
        assert np.isfinite(bounds).all() and np.all(low <= value + 1e-9) and np.all(value <= high + 1e-9), name


@pytest.mark.parametrize("task", TASKS)
def test_a_weight_counts_as_so_many_copies(task):
    rng = np.random.default_rng(0)
    table, weights = simulated.draw(task, rng, 40, 0.7, 1), rng.integers(3, size=40)
    copies = {name: each.repeat(weights, 0) for name, each in table.items() if len(each) == 40}
    if task == "detection":
        copies |= {name: table[name].repeat(weights[table["image"]], 0) for name in ("image", "label", "fate")}
    ours = getattr(metrics, task)(**table)(weights)
    for part, figures in getattr(metrics, task)(**copies)(np.ones(weights.sum(), int)).items():
        for name, value in figures.items():
            assert ours[part][name] == pytest.approx(value), name


def test_auc_with_ties_is_scikit_learns():
    table = simulated.draw("two_classes", np.random.default_rng(0), 300, 0.7, 1)
    table["score"] = table["score"].round(1)
    found = metrics.two_classes(**table)(np.ones(300, int))["overall"]["auc"]
    assert found == pytest.approx(reference.roc_auc_score(table["truth"], table["score"]))
