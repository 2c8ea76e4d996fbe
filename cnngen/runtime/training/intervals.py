"""95% confidence intervals of a model's figures, by the bootstrap."""

from typing import Any

import numpy as np

from .metrics import Figures, Measure

WORK = 15_000_000  # the values that all the draws together may go through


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
