"""Reads the results that a run kept of each held-out image, so that any of them can be scored again without torch."""

import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..common.errors import InputError
from . import metrics
from .metrics import Figures, Measure

METRICS: dict[str, Callable[..., Measure]] = {
    # only: classification
    "classification": metrics.classification,
    # only: two_classes
    "two_classes": metrics.two_classes,
    # only: multilabel
    "multilabel": metrics.multilabel,
    # only: regression
    "regression": metrics.regression,
    # only: segmentation
    "segmentation": metrics.segmentation,
    # only: detection
    "detection": metrics.detection,
}


class Results(NamedTuple):
    """One model's results on one split."""

    measure: Measure
    keys: np.ndarray  # of each image's contents
    groups: np.ndarray  # each image's group, named by its lowest key
    size: int  # how many values there are


def read_results(run: Path) -> dict[str, Results]:
    """By split. Those of a user's own Dataset have no keys, and are left out."""
    tables: dict[str, dict[str, np.ndarray]] = {}
    try:
        with np.load(run / "results.npz") as arrays:
            for name in arrays:
                split, column = name.split("/")
                tables.setdefault(split, {})[column] = arrays[name]
        return {split: results_of(**table) for split, table in tables.items() if len(table["key"])}
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{run / 'results.npz'} is damaged. `train.py --resume --out {run}` writes it anew") from None


def results_of(metric: np.ndarray, key: np.ndarray, group: np.ndarray, **table: np.ndarray) -> Results:
    order = np.argsort(key)
    _, firsts, places = np.unique(group[order], return_index=True, return_inverse=True)
    groups = key[order][firsts][places][np.argsort(order)]
    return Results(METRICS[str(metric)](**table), key, groups, sum(each.size for each in table.values()))


def groups_of(parts: Sequence[Results], keys: np.ndarray) -> np.ndarray:
    known = {key: group for part in parts for key, group in zip(part.keys.tolist(), part.groups.tolist(), strict=True)}
    return np.array([known[key] for key in keys.tolist()])


def all_keys(parts: Sequence[Results]) -> np.ndarray:
    return np.unique(np.concatenate([part.keys for part in parts]))


def averaged(parts: Sequence[Results], keys: np.ndarray, by_size: bool = False) -> Measure:
    """The mean of the folds' overall figures on the images of the sorted `keys`, as a function of their weights."""
    places = [np.where(np.isin(part.keys, keys), np.searchsorted(keys, part.keys), len(keys)) for part in parts]

    def measure(weights: np.ndarray) -> Figures:
        each_fold = [(part, np.append(weights, 0)[own]) for part, own in zip(parts, places, strict=True)]
        scored = [(part.measure(own)["overall"], own.sum() if by_size else 1) for part, own in each_fold if own.any()]
        names = [name for name in scored[0][0] if all(name in figures for figures, _ in scored)]
        shares = [share for _, share in scored]
        return {"overall": {name: np.average([each[name] for each, _ in scored], weights=shares) for name in names}}

    return measure
