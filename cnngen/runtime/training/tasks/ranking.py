"""What each cut-off on a score would take, and the one with the best F1."""

import numpy as np


def counts_by_cutoff(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score from the highest down, and how many examples, and how many true ones, reach it."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.append(np.diff(scores[order]), 1))
    return scores[order][ends], ends + 1, np.cumsum(truth[order])[ends]


def best_cutoff(scores: np.ndarray, truth: np.ndarray, positives: int) -> dict[str, float]:
    """The threshold with the best F1, halfway to the next score down. Nothing if there is nothing to find."""
    if not np.any(truth) or not np.isfinite(scores).all():
        return {}
    cutoffs, taken, hits = counts_by_cutoff(scores, truth)
    best = int(np.argmax(hits / (taken + positives)))
    return {"threshold": float(cutoffs[best : best + 2].mean())}
