"""Reads a run's folder, as this version or an earlier one left it."""

import ast
import csv
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.common.errors import InputError
from ..runtime.training import metrics
from ..runtime.training.metrics import intervals
from ..runtime.training.results import Results, read_results
from ..spec.tasks import TASKS
from .checkpoints import model_settings, outline, parameter_count

SPLITS = ("val", "test")
NO_SETTINGS = {"out", "resume", "overridden", "constants", "cache", "no_cache", "here", "data_options"}
RELEASED_NAMES = {"learning_rate": "lr"}
COSTS = ("epochs", "best_epoch", "train_images", "seconds", "images_per_second", "device")


@dataclass(frozen=True)
class Run:
    """A finished run. One that was cross-validated has a part for each fold."""

    name: str
    folder: Path
    task: str
    classes: list[str] | None
    settings: dict[str, Any]
    lists_every_setting: bool  # version 0.1 noted only some
    scores: dict[str, dict[str, float]]  # by split
    intervals: dict[str, dict[str, list[float]]]
    cost: dict[str, Any]
    curves: dict[str, list[float]]  # the columns of metrics.csv
    results: dict[str, list[Results]]  # by split, for each part
    held_out: set[str]  # the files' names


def read_runs(paths: Sequence[Path]) -> tuple[list[Run], list[str]]:
    """The runs, and a note on each path that is none: `runs/*` also matches unfinished ones."""
    folders, notes = dict[Path, Path](), []
    for path in (each for given in paths for each in expanded(given)):
        if not (path / "summary.json").is_file():
            is_begun = (path / "settings.json").is_file()
            notes.append(f"{path} {'has not finished' if is_begun else 'is not a run: it has no summary.json'}.")
        elif "epochs" not in read_object(path / "summary.json"):
            notes.append(f"{path} is not a run: train.py did not write its summary.json.")
        else:
            folders.setdefault(path.resolve(), path)
    if not folders:
        raise InputError("\n".join([*notes, "  Name the folders that train.py wrote, such as project/runs/*."]))
    shared = os.path.commonpath([folder.parent for folder in folders]) if len({f.anchor for f in folders}) == 1 else ""
    names = [folder.relative_to(shared).as_posix() if shared else str(folder) for folder in folders]
    return [read_run(folder, name) for folder, name in zip(folders.values(), names, strict=True)], notes


def expanded(path: Path) -> list[Path]:
    """A checkpoint stands for its run, and a folder of runs for them all."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Name the folder of a run")
    if path.is_file():
        return [path.parent if (path.parent / "summary.json").is_file() else path]
    if (path / "summary.json").exists() or (path / "settings.json").exists():
        return [path]
    return sorted(each.parent for each in path.glob("*/settings.json")) or [path]


def read_object(path: Path) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(found := json.loads(path.read_bytes()), dict):
            return found
    raise InputError(f"{path} is damaged: it should hold one JSON object. Restore it, or leave this run out")


def read_run(folder: Path, name: str) -> Run:
    summary = read_object(folder / "summary.json")
    stored = read_object(folder / "settings.json") if (folder / "settings.json").is_file() else {}
    parts = [folder / f"fold-{number + 1}" for number in range(len(summary.get("folds", ())))] or [folder]
    splits = {split: summary[split] for split in SPLITS if isinstance(summary.get(split), dict)}
    tasks = [task.name for task in TASKS.values() if task.metrics and task.metrics[0] in splits.get("val", ())]
    if not tasks:
        raise InputError(f"{folder / 'summary.json'} has no validation score. Restore it, or leave this run out")
    best, cost = outline(parts[0] / "best.pt"), {key: summary[key] for key in COSTS if key in summary}
    kept = [read_results(part) for part in parts] if all((part / "results.npz").is_file() for part in parts) else [{}]
    return Run(
        name=name,
        folder=folder,
        task=tasks[0],
        classes=best.get("classes"),
        settings=model_settings(best, outline(parts[0] / "last.pt")) | settings_of(stored),
        lists_every_setting=bool(stored) and "constants" not in stored,
        scores={split: {k: v for k, v in each.items() if isinstance(v, int | float)} for split, each in splits.items()},
        intervals={split: intervals_of(each) for split, each in splits.items()},
        cost=({"parameters": parameter_count(best)} if best else {}) | cost,
        curves=mean_curves([rows_of(part / "metrics.csv") for part in parts]),
        results={split: [each[split] for each in kept] for split in kept[0]},
        held_out={row["file"] for part in parts for row in rows_of(part / "split.csv") if row.get("split") in SPLITS},
    )


def settings_of(stored: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1 kept train.py's constants as their source, and its optimizer in a sentence."""
    found = {}
    for name, (source, *_) in stored.get("constants", {}).items():
        if name.startswith("The optimizer is "):
            found["optimizer"] = name.split()[-1]
        with suppress(ValueError, SyntaxError):
            found[RELEASED_NAMES.get(name.lower(), name.lower())] = ast.literal_eval(source)
    return {name: value for name, value in (found | stored).items() if name not in NO_SETTINGS}


def intervals_of(scores: dict[str, Any]) -> dict[str, list[float]]:
    """Where a run kept none, an accuracy's follows from the counts. It cannot allow for groups."""
    if "intervals" in scores:
        return {name: bounds for name, bounds in scores["intervals"].items() if isinstance(bounds, list)}
    count = sum(each.get("count", 0) for each in scores.get("per_class", {}).values())
    if "accuracy" not in scores or count < 2:
        return {}
    is_wrong = (np.arange(count) >= round(scores["accuracy"] * count)).astype(int)
    found = intervals(metrics.classification(np.zeros(count, int), is_wrong), np.arange(count), 2 * count)
    return {"accuracy": found["overall"]["accuracy"].tolist()}


def rows_of(path: Path) -> list[dict[str, str]]:
    if not path.is_file():
        return []
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return list(csv.DictReader(file))


def mean_curves(parts: list[list[dict[str, str]]]) -> dict[str, list[float]]:
    """Over the epochs that every fold reached. A column that is not all numbers is left out."""
    epochs, curves = min(map(len, parts)), dict[str, list[float]]()
    for name in parts[0][0] if epochs else ():
        with suppress(ValueError, TypeError, KeyError):
            values = np.mean([[float(row[name]) for row in rows[:epochs]] for rows in parts], axis=0)
            curves |= {name: values.tolist()} if np.isfinite(values).all() else {}
    return curves
