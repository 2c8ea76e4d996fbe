"""The comparison of some runs, as plain values."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import product
from typing import Any

from ..runtime.common.errors import InputError
from ..spec.tasks import TASKS
from .pairing import have_same_labels, paired
from .runs import Run

NO_RESULTS = (
    "{} kept no result for each image, so no test can pair it with another run. "
    "Those of version 0.1, of projects that omit `intervals` and of your own Datasets keep none."
)


def comparison(runs: Sequence[Run], skipped: Sequence[str]) -> dict[str, Any]:
    """Each run is tested against the one with the best validation score."""
    if len({run.task for run in runs}) > 1:
        tasks = "".join(f"\n  {run.folder}: {run.task}" for run in runs)
        raise InputError(f"runs of different tasks have no score in common. Compare those of one task:{tasks}")
    metric = main_metric(runs)
    sign = -1 if metric == "mae" else 1
    best = max(runs, key=lambda run: (not is_smoke(run), sign * run.scores["val"][metric]))
    notes = [*skipped, *(f"{run.name} is a smoke run: its scores mean nothing." for run in runs if is_smoke(run))]
    notes += [NO_RESULTS.format(names)] if (names := without_results(runs)) else []
    tests = []
    for run in (run for run in runs if run is not best):
        tests += (found := list(differences(run, best, metric)))
        notes += [doubt] if (doubt := doubts(run, best, bool(found))) else []
    return {
        "task": best.task,
        "metric": metric,
        "best": best.name,
        "runs": [described(run) for run in runs],
        "settings": differing_settings(runs),
        "differences": tests,
        "notes": notes,
    }


def is_smoke(run: Run) -> bool:
    return bool(run.settings.get("smoke"))


def without_results(runs: Sequence[Run]) -> str:
    return ", ".join(run.name for run in runs if not run.results) if len(runs) > 1 else ""


def main_metric(runs: Sequence[Run]) -> str:
    """The one that picked every run's best epoch, or else the task's usual one."""
    monitor, *others = {str(run.settings.get("monitor")) for run in runs}
    is_shared = not others and monitor != "loss" and all(monitor in run.scores["val"] for run in runs)
    return monitor if is_shared else TASKS[runs[0].task].metrics[0]


def described(run: Run) -> dict[str, Any]:
    scores = {split: each | {"intervals": run.intervals[split]} for split, each in run.scores.items()}
    return {"name": run.name, "folder": str(run.folder), **run.cost, **scores}


def differing_settings(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """Each one's value in each run, or None. Only among runs that list them all does lacking one count."""
    found = {}
    for name in dict.fromkeys(name for run in runs for name in run.settings):
        is_listed = any(name in run.settings for run in runs if run.lists_every_setting)
        known = [
            run.settings.get(name) for run in runs if name in run.settings or (is_listed and run.lists_every_setting)
        ]
        if len({json.dumps(value, default=str) for value in known}) > 1:
            found[name] = [run.settings.get(name) for run in runs]
    return found


def have_other_classes(run: Run, best: Run) -> bool:
    return run.classes is not None and best.classes is not None and sorted(run.classes) != sorted(best.classes)


def differences(run: Run, best: Run, metric: str) -> Iterator[dict[str, Any]]:
    """Validation and test are kept apart, so that the test split need not help to choose."""
    for ours, theirs in () if have_other_classes(run, best) else product(run.results, best.results):
        is_scored = metric in run.scores[ours] and metric in best.scores[theirs]
        if is_scored and (found := paired(run.results[ours], best.results[theirs], metric)):
            split = ours if ours == theirs else f"{ours} and {theirs}"
            yield {"run": run.name, "against": best.name, "split": split, **asdict(found)}


def doubts(run: Run, best: Run, is_paired: bool) -> str:
    """Why two runs' scores may not stand for the same thing."""
    both = f"{run.name} and {best.name}"
    if have_other_classes(run, best):
        return f"{both} have different classes, so their scores cannot be compared."
    if not (run.results and best.results):
        is_apart = run.held_out and best.held_out and run.held_out != best.held_out
        return f"{both} held out different files, so their scores are from different data." if is_apart else ""
    if not is_paired:
        return f"{both} held out too few of the same images for a test: their data or their splits are different."
    if not have_same_labels(run.results["val"], best.results["val"]):
        return f"{both} have different labels for the same images, and each is scored against its own."
    return ""
