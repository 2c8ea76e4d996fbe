"""Cross-validation: a run for each fold, from one decoding of the images."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import InputError, counted
from ..common.writing import new_folder, write_atomically
from ..data.manifest import Sample
from ..data.split import rarest_classes, require_boxes
from .config import RUNS, read_settings
from .data import Data
from .dataset import ImageDataset
from .distributed import gather, rank
from .metrics import intervals
from .results import all_keys, averaged, groups_of, read_results


def cross_validate(config: Any, load_data: Callable[..., Data], train: Callable[..., dict]) -> dict[str, Any]:
    """Each image of train and val validates in one fold and trains in the others. The test split stays apart."""
    if config.folds < 2:
        raise InputError("--folds should be 2 or more")
    # only: find_lr
    if config.find_lr:
        raise InputError("--find-lr trains no model to cross-validate. Leave out --folds")
    data = load_data(config)
    if not all(isinstance(dataset, ImageDataset) for dataset in data.splits.values()):
        raise InputError("--folds divides what `read_images` gives, and `load_data` returns another kind of Dataset")
    folds, prepared = divided(data, config.folds), data.splits["train"].prepared
    # only: views
    prepared.shared_views = {}  # so that the frozen layers run once for all the folds
    folder = config.out or new_folder(RUNS, "smoke-" if config.smoke else "")
    # only: torchrun
    folder = gather(folder)[0]
    write(folder / "settings.json", replace(config, out=folder).to_json())
    runs, summaries = [folder / f"fold-{number + 1}" for number in range(len(folds))], list[dict]()
    for run, val in zip(runs, folds, strict=True):
        prepared.splits |= {"train": sorted(row for fold in folds if fold is not val for row in fold), "val": val}
        # only: image
        prepared.count_near_copies()
        print(f"\nFold {len(summaries) + 1} of {len(folds)} validates on {counted(len(val), 'image')} of train and val")
        own = replace(config, out=run, folds=None, resume=config.resume and bool(read_settings(run)))
        summaries.append(train(own, load_data(own, images=prepared)))
    # only: torchrun
    gather(None)  # waits until the first process has written the last fold's files
    return finish(folder, runs, summaries)


def divided(data: Data, count: int) -> list[list[int]]:
    """The rows of each fold. A group goes whole to the fold that has the least of its classes, the largest first."""
    train = data.splits["train"]
    prepared, rows = train.prepared, sorted([*train.rows.tolist(), *data.splits["val"].rows.tolist()])
    groups = Data(data.task, {"all": type(train)(prepared, rows, data.task)}).groups("all")
    classes = dict(zip(rows, strata([prepared.samples[row] for row in rows], data.task.name), strict=True))
    members, totals = defaultdict(list), Counter(classes.values())
    for row, group in zip(rows, groups.tolist(), strict=True):
        members[group].append(row)
    if len(members) < count:
        found = f"{counted(len(members), 'group')} of images that must stay together"
        raise InputError(f"the data has only {found}, too few for {count} folds. Lower --folds")

    def order(group: list[int]) -> tuple[int, bytes]:
        """By their contents, so that neither the seed nor the files' names change the folds."""
        return -len(group), hashlib.sha256(b"fold %d" % min(map(prepared.key, group))).digest()

    folds, held = [list[int]() for _ in range(count)], [Counter[int]() for _ in range(count)]
    for group in sorted(members.values(), key=order):
        labels = Counter(classes[row] for row in group)
        crowding = [sum(fold[label] * labels[label] / totals[label] ** 2 for label in labels) for fold in held]
        chosen = min(range(count), key=lambda number: (crowding[number], len(folds[number])))
        folds[chosen] += group
        held[chosen] += labels
    # only: detection
    for number, fold in enumerate(folds if data.task.name == "detection" else (), 1):
        require_boxes((prepared.samples[row] for row in fold), f"fold {number}'s val")
    return [sorted(fold) for fold in folds]


def strata(samples: list[Sample], task: str) -> list[int]:
    """The class of each image, of which every fold should get its share."""
    # only: multilabel or detection
    if task in ("multilabel", "detection"):
        return rarest_classes(samples)
    # only: regression
    if task == "regression":
        values = [sample.values[0] for sample in samples]
        return np.digitize(values, np.quantile(values, [0.2, 0.4, 0.6, 0.8])).tolist()
    return [sample.label for sample in samples]


def finish(folder: Path, runs: list[Path], summaries: list[dict[str, Any]]) -> dict[str, Any]:
    """Writes and returns summary.json: the folds' means, and under `folds` each one's own summary."""
    summary: dict[str, Any] = {"seconds": sum(each["seconds"] for each in summaries), "device": summaries[0]["device"]}
    for name in ("epochs", "best_epoch", "train_images", "images_per_second"):
        summary[name] = float(np.mean([each[name] for each in summaries]))
    # only: intervals
    results = [read_results(run) for run in runs]
    for split in (split for split in ("val", "test") if split in summaries[0]):
        scores = [each[split] for each in summaries]
        names = [name for name in scores[0] if all(isinstance(each.get(name), float) for each in scores)]
        means = {name: float(np.mean([each[name] for each in scores])) for name in names}
        spreads = {name: float(np.std([each[name] for each in scores], ddof=1)) for name in names}
        summary[split] = means | {"std": spreads}
        # only: intervals
        summary[split]["intervals"] = intervals_of_means([each[split] for each in results])
        figures = ", ".join(f"{name} {means[name]:.4f} (sd {spreads[name]:.4f})" for name in names)
        print(f"The mean of {len(runs)} folds on {split}: {figures}")
    summary["folds"] = summaries
    write(folder / "summary.json", json.dumps(summary, indent=2, ensure_ascii=False) + "\n")
    print(f"Saved {folder / 'summary.json'}")
    return summary


def intervals_of_means(parts: list) -> dict[str, list[float]]:
    keys = all_keys(parts)
    found = intervals(averaged(parts, keys), groups_of(parts, keys), sum(part.size for part in parts))
    return {name: bounds.tolist() for name, bounds in found.get("overall", {}).items()}


def write(path: Path, text: str) -> None:
    # only: torchrun
    if rank():
        return
    write_atomically(path, text)
