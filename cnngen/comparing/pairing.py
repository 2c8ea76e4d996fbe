"""Whether two runs differ by more than noise, on the images that both held out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..runtime.training.metrics import Figures, margin, resampled
from ..runtime.training.results import Results, all_keys, averaged, groups_of

MIN_GROUPS = 5


@dataclass(frozen=True)
class Difference:
    """One run's score less another's, with its 95% interval."""

    images: int
    groups: int
    difference: float
    interval: tuple[float, float]
    significant: bool


def paired(ours: Sequence[Results], theirs: Sequence[Results], metric: str) -> Difference | None:
    """Each draw scores both runs on the same images, so what is hard for both cancels. None if they share too few."""
    keys = np.intersect1d(all_keys(ours), all_keys(theirs))
    groups = min((groups_of(parts, keys) for parts in (ours, theirs)), key=lambda each: len(np.unique(each)))
    if (count := len(np.unique(groups))) < MIN_GROUPS:
        return None
    first, second = (averaged(parts, keys, by_size=True) for parts in (ours, theirs))

    def difference(weights: np.ndarray) -> Figures:
        return {"overall": {metric: first(weights)["overall"][metric] - second(weights)["overall"][metric]}}

    value = float(difference(np.ones(len(keys), int))["overall"][metric])
    draws = resampled(difference, groups, sum(part.size for part in (*ours, *theirs)))
    reach = float(margin(np.array([each["overall"][metric] for each in draws]), count))
    if metric == "accuracy":  # it moves in steps, so this is the continuity correction of McNemar's test
        reach += 1 / len(keys)
    return Difference(len(keys), count, value, (value - reach, value + reach), abs(value) > reach + 1e-9)


def have_same_labels(ours: Sequence[Results], theirs: Sequence[Results]) -> bool:
    """As far as the number of examples of each class shows, in whichever order the classes are."""
    keys = np.intersect1d(all_keys(ours), all_keys(theirs))

    def counts(parts: Sequence[Results]) -> list[int]:
        totals, left = dict[int, int](), keys
        for part in parts:
            weights = np.zeros(len(part.keys), int)
            weights[np.intersect1d(part.keys, left, return_indices=True)[1]] = 1
            left = np.setdiff1d(left, part.keys)
            for label, count in enumerate(part.measure(weights)["per_class"].get("count", ()) if weights.any() else ()):
                totals[label] = totals.get(label, 0) + count
        return sorted(count for count in totals.values() if count)

    return counts(ours) == counts(theirs)
