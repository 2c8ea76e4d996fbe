"""Figures for scores that rank examples: average precision, and the cut-off with the best F1."""

import numpy as np

from ..evaluator import precision_recall


def counts_by_cutoff(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score from the highest down, and how many examples, and how many true ones, reach it."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.append(np.diff(scores[order]), 1))
    return scores[order][ends], ends + 1, np.cumsum(truth[order])[ends]


def average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    _, taken, hits = counts_by_cutoff(scores, truth)
    return float(np.sum(np.diff(hits, prepend=0) * hits / taken) / hits[-1])


def best_cutoff(scores: np.ndarray, truth: np.ndarray, positives: int) -> dict[str, float]:
    """The threshold with the best F1, halfway to the next score down. Nothing if there is nothing to find."""
    if not np.any(truth) or not np.isfinite(scores).all():
        return {}
    cutoffs, taken, hits = counts_by_cutoff(scores, truth)
    best = int(np.argmax(hits / (taken + positives)))
    return {"threshold": float(cutoffs[best : best + 2].mean())}


def at_cutoff(scores: np.ndarray, truth: np.ndarray, positives: int, threshold: float) -> dict[str, float]:
    taken = scores >= threshold
    figures = precision_recall(truth[taken].sum(), taken.sum(), positives)
    return {"threshold": threshold, **{name: figures[name] for name in ("precision", "recall", "f1")}}
