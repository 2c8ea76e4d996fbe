"""Each task's metrics and their 95% bootstrap intervals, in NumPy alone, from how many times each image counts."""

from collections.abc import Callable
from typing import Any

import numpy as np

Figures = dict[str, dict[str, Any]]  # numbers under "overall", and arrays under "per_class"
Measure = Callable[[np.ndarray], Figures]
RECALLS = np.linspace(0, 1, 101)
WORK = 15_000_000  # the values that all the draws together may go through


def precision_recall(hits: Any, guessed: Any, present: Any) -> dict[str, Any]:
    precision, recall = hits / np.maximum(guessed, 1), hits / np.maximum(present, 1)
    f1 = 2 * hits / np.maximum(guessed + present, 1)
    return {"precision": precision, "recall": recall, "f1": f1, "count": present.astype(int)}


def class_mean(values: np.ndarray, present: np.ndarray) -> float:
    """A class that has no example has no score."""
    return values[present > 0].mean() if present.any() else 0.0


def classification(truth: np.ndarray, guess: np.ndarray) -> Measure:
    """Takes each image's true class and the predicted one."""
    is_right, classes = truth == guess, max(truth.max(), guess.max()) + 1

    def measure(weights: np.ndarray) -> Figures:
        hits = np.bincount(truth, weights * is_right, classes)
        per_class = precision_recall(hits, np.bincount(guess, weights, classes), np.bincount(truth, weights, classes))
        return {"overall": {"accuracy": hits.sum() / weights.sum()}, "per_class": per_class}

    return measure


def two_classes(truth: np.ndarray, guess: np.ndarray, score: np.ndarray) -> Measure:
    """`score` rises with the second class's probability. There is no AUC unless both classes have an example."""
    plain, ranks = classification(truth, guess), np.unique(score, return_inverse=True)[1]

    def measure(weights: np.ndarray) -> Figures:
        figures = plain(weights)
        figures["at_cutoff"] = precision_recall(weights @ (truth & guess), weights @ guess, weights @ truth)
        if truth.any() and not truth.all():
            first, second = (np.bincount(ranks, weights * (truth == label)) for label in (0, 1))
            pairs = first.sum() * second.sum()
            figures["overall"]["auc"] = second @ (first.cumsum() - first / 2) / pairs if pairs else 0.5
        return figures

    return measure


def running_sum(segments: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A cumulative sum that starts anew wherever the sorted `segments` change."""
    starts = np.searchsorted(segments, segments)

    def add_up(values: np.ndarray) -> np.ndarray:
        totals = values.cumsum()
        return totals - (totals - values)[starts]

    return add_up


def multilabel(truth: np.ndarray, score: np.ndarray, given: np.ndarray) -> Measure:
    """Takes (images, labels) arrays: which labels are true, their scores, and which reach the cut-off."""
    labels, images = np.nonzero(truth.T)
    order = np.lexsort((-score[images, labels], labels))
    labels, images, count = labels[order], images[order], truth.shape[1]
    # Each image and label goes to the first true one, in the label's ranking, that does not score above it.
    places, spare = np.empty(truth.T.shape, int), len(labels)
    for label in range(count):
        own = np.flatnonzero(labels == label)
        places[label] = np.append(own, spare)[np.searchsorted(-score[images[own], label], -score[:, label])]
    add_up, outcomes = running_sum(labels), np.array([truth & given, given, truth], np.float32)

    def measure(weights: np.ndarray) -> Figures:
        taken = np.bincount(places.ravel(), np.tile(weights.astype(float), count), spare + 1)[:spare]
        hits = np.bincount(places[labels, images], weights[images], spare)
        counts = (weights.astype(np.float32) @ outcomes).astype(int)
        precision = add_up(hits) / np.maximum(add_up(taken), 1)
        ap = np.bincount(labels, hits * precision, count) / np.maximum(counts[2], 1)
        return {
            "overall": {"mean_ap": class_mean(ap, counts[2])},
            "per_class": {"ap": ap, **precision_recall(*counts)},
            "at_cutoff": precision_recall(*counts.sum(1)),
        }

    return measure


def regression(truth: np.ndarray, predicted: np.ndarray) -> Measure:
    """Takes (images, targets) values in the labels' own units."""
    errors = np.abs(predicted - truth)

    def measure(weights: np.ndarray) -> Figures:
        shares, centred = weights / weights.sum(), truth - truth[weights.argmax()]  # a constant gives exactly 0
        mae, squared, variance = shares @ errors, shares @ errors**2, shares @ centred**2 - (shares @ centred) ** 2
        r2 = np.where(variance > 0, 1 - squared / np.where(variance > 0, variance, 1), squared == 0)
        return {"overall": {"mae": mae.mean(), "r2": r2.mean()}, "per_class": {"mae": mae, "r2": r2}}

    return measure


def segmentation(truth: np.ndarray, guess: np.ndarray, right: np.ndarray) -> Measure:
    """Takes (images, classes) counts of pixels: those of the class, those given to it, and those that are both."""
    counts = np.array([right, guess, truth], float)

    def measure(weights: np.ndarray) -> Figures:
        hits, guessed, present = weights @ counts
        iou, dice = hits / np.maximum(guessed + present - hits, 1), 2 * hits / np.maximum(guessed + present, 1)
        means = {"miou": class_mean(iou, present), "dice": class_mean(dice, present)}
        return {
            "overall": means | {"pixel_accuracy": hits.sum() / max(present.sum(), 1)},
            "per_class": {"iou": iou, "dice": dice, "count": present.astype(int)},
        }

    return measure


def detection(
    truth: np.ndarray, at_cutoff: np.ndarray, image: np.ndarray, label: np.ndarray, fate: np.ndarray
) -> Measure:
    """COCO's average precision: the mean over 101 recalls of the best precision at or beyond each.

    `truth` counts each image's boxes of each class, and `at_cutoff` its right boxes and all its found ones. The rest
    have a row for each found box, by class and then best first. Its `fate` at each IoU threshold is 1 for a hit, 0 for
    a false box, and -1 if it lies on a crowd and counts neither way.
    """
    thresholds, rows = np.nonzero(fate.T)  # precision peaks only at hits, so false boxes need only be counted
    classes, labels, is_hit = truth.shape[1], label[rows], fate[rows, thresholds] > 0
    curves, starts, counts = thresholds * classes + labels, np.searchsorted(label, labels), truth.astype(float)
    add_up, is_first = running_sum(curves), np.diff(curves, prepend=-1) > 0

    def measure(weights: np.ndarray) -> Figures:
        present, taken = weights @ counts, np.append(0, weights[image].cumsum())
        own = taken[rows + 1] - taken[rows]
        hits = add_up(own * is_hit)
        precision = hits / np.maximum(taken[rows + 1] - taken[starts] - add_up(own * ~is_hit), 1)
        # Each curve is set below the one before it, so that one pass finds the best precision beyond every point.
        best = np.maximum.accumulate((precision - curves)[::-1])[::-1] + curves
        reached = np.searchsorted(RECALLS, hits / np.maximum(present, 1)[labels], "right")
        steps = np.where(is_first, reached, np.diff(reached, prepend=0))
        ap = np.bincount(curves, steps * best, fate.shape[1] * classes).reshape(-1, classes) / len(RECALLS)
        return {
            "overall": {"map50": class_mean(ap[0], present), "map": class_mean(ap.mean(0), present)},
            "per_class": {"ap50": ap[0], "ap": ap.mean(0), "count": present.astype(int)},
            "at_cutoff": precision_recall(weights @ at_cutoff[:, 0], weights @ at_cutoff[:, 1], present.sum()),
        }

    return measure


def resampled(measure: Measure, groups: np.ndarray, size: int) -> list[Figures]:
    """The figures of sets drawn with replacement, a whole group at a time. Results of a large `size` get fewer."""
    (names, group_of), rng = np.unique(groups, return_inverse=True), np.random.default_rng(0)
    draws = (rng.integers(len(names), size=len(names)) for _ in range(np.clip(WORK // size, 30, 1000)))
    return [measure(np.bincount(drawn, minlength=len(names))[group_of]) for drawn in draws]


def margin(draws: np.ndarray, groups: Any) -> np.ndarray:
    """The standard error times Student's t, given by its series, which allows for few groups or few draws."""
    freedom = max(min(len(draws), np.max(groups)) - 1, 1)
    return np.polyval([2.9, 2.6, 2.82, 2.373, 1.96], 1 / freedom) * draws.std(0) * np.sqrt(1 + 1 / freedom)


def around_share(share: Any, reach: Any, groups: Any) -> np.ndarray:
    """Bounds on the logit scale, which lean away from 0 and 1. At 0 or 1 no draw differs, so they are binomial."""
    inner, perfect = np.clip(share, 1e-9, 1 - 1e-9), 0.025 ** (1 / groups)
    odds = np.exp(np.minimum(reach / (inner * (1 - inner)), 50))
    low, high = (inner / (inner + (1 - inner) * factor) for factor in (odds, 1 / odds))
    low, high = np.where(share > inner, perfect, low), np.where(share < inner, 1 - perfect, high)
    return np.stack([np.minimum(low, share), np.maximum(high, share)], -1)


def around_error(error: Any, draws: np.ndarray, groups: Any) -> np.ndarray:
    """Bounds on the logarithmic scale, where errors are far less skewed."""
    factor = np.exp(margin(np.log(np.maximum(draws, 1e-30)), groups).clip(max=10))
    return np.array([error / factor, error * factor]).T


def interval(name: str, value: Any, drawn: dict[str, np.ndarray], groups: Any) -> np.ndarray:
    """The bounds of one of the `drawn` figures."""
    draws = drawn[name]
    if "count" in drawn:  # a class lies in only some groups, and how much its count varies tells in how many
        counts = drawn["count"] * (drawn["recall"] if name == "precision" else 1)
        groups = 1 / (np.where(counts.any(0), counts.var(0) / np.maximum(counts.mean(0), 0.5) ** 2, 1) + 1 / groups)
    # only: regression
    if name == "mae":
        return around_error(value, draws, groups)
    # only: regression
    if name == "r2":
        return 1 - around_error(1 - value, 1 - draws, groups)[..., ::-1]
    # only: detection or multilabel
    if name in ("map", "map50", "ap", "ap50", "mean_ap"):
        # On few images, average precision comes out too high. The draws show about half of that bias again.
        unbiased = np.clip(value - 2 * (draws.mean(0) - value), value / 2, value)
        low, high = (around_share(each, margin(draws, groups), groups) for each in (unbiased, value))
        return np.stack([low[..., 0], high[..., 1]], -1)
    return around_share(value, margin(draws, groups), groups)


def intervals(measure: Measure, groups: np.ndarray, size: int) -> Figures:
    """Every figure's lower and upper bound. A single group has none."""
    draws, found, count = resampled(measure, groups, size), Figures(), len(np.unique(groups))
    for part, figures in measure(np.ones(len(groups), int)).items() if count > 1 else ():
        drawn = {name: np.array([each[part][name] for each in draws]) for name in figures}
        found[part] = {name: interval(name, figures[name], drawn, count) for name in figures if name != "count"}
    return found
