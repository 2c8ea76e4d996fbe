"""Chooses the images that a checkpoint is scored on, and writes down its scores."""

import csv
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..common.errors import InputError
from ..common.messages import counted
from ..common.tables import cell
from ..data.manifest import DataOptions, Manifest
from ..data.prepare import Prepared, prepare
from ..data.readers.classes import named_classes
from ..data.split import require_boxes
from ..engine.checkpoints import write_atomically
from ..tasks.base import Scores, Task
from .settings import SETTINGS_FILE, new_run

SPLITS = ("train", "val", "test", "all")


@dataclass(frozen=True)
class Evaluation:
    """evaluate.py's command line."""

    checkpoint: Path
    data: Path | None = None
    split: str | None = None
    out: Path | None = None
    cache: Path | Literal[False] | None = None
    skip_bad: bool = False

    def __post_init__(self) -> None:
        if self.out and any((self.out / name).exists() for name in (SETTINGS_FILE, "best.pt", "last.pt")):
            raise InputError(f"{self.out} holds a run, whose files would be replaced. Choose another --out")

    def load(
        self, read: Callable[[Path, DataOptions], Manifest], options: DataOptions, usual: Path | None, task: Task
    ) -> tuple[Prepared, str]:
        """The data, numbered by the checkpoint's class names, and the name of the split to score."""
        run, listed = stored_settings(self.checkpoint.parent), stored_split(self.checkpoint.parent)
        own = Path(run["data"]) if run and Path(run["data"]).exists() else usual
        if (root := self.data or own) is None:
            raise InputError("say where the data set is, with --data")
        is_own = own is not None and root.resolve() == own.resolve()
        options = with_classes(options, task.classes)
        try:
            dataset = read(root.resolve(), options)
        except InputError:
            if is_own:
                raise
            # Other data need not be laid out like the training data.
            dataset = read(root.resolve(), replace(options, images=None, labels=None, val=None, test=None, group=None))

        is_copy = listed.keys() == {cell(sample.name) for sample in dataset.samples}
        as_trained = (is_own or is_copy) and bool(self.split or not self.data)
        data = prepare(
            dataset,
            options,
            task.preprocessing.input,
            task.preprocessing.fit,
            cache=self.cache,
            skip_bad=self.skip_bad or (is_own and run.get("skip_bad", False)),
            hold_out=as_trained and not listed,
        )
        data, split = self.choose(with_listed_split(data, listed) if as_trained and listed else data)
        if task.name == "detection":  # its score would read 0
            require_boxes((data.samples[row] for row in data.splits[split]), split)
        return data, split

    def choose(self, data: Prepared) -> tuple[Prepared, str]:
        split = self.split or next((name for name in ("test", "val") if name in data.splits), "all")
        if split not in data.splits and list(data.splits) == ["train"]:
            data, split = replace(data, notes=[*data.notes, "The data has no splits, so it is scored whole"]), "all"
        everything = np.arange(len(data.samples))
        splits = {"train": everything, **data.splits, "all": everything}
        if split not in splits:
            raise InputError(f"the data has no {split} split. Give --split one of {', '.join(splits)}")
        return replace(data, splits=splits), split

    def save(self, split: str, count: int, scores: Scores) -> Path:
        """Prints the figures and writes them to summary.json, by default in a new folder. Returns the folder."""
        folder = self.out or new_run(self.checkpoint.parent, f"evaluate-{split}-")
        figures = scores.metrics | {"per_class": scores.per_class}
        summary = {"checkpoint": str(self.checkpoint), "split": split, "images": count, split: figures}
        summary |= {"at_cutoff": scores.at_cutoff} if scores.at_cutoff else {}
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / "summary.json", (json.dumps(summary, indent=2) + "\n").encode())
        for title, values in ((f"{counted(count, 'image')} of {split}", scores.metrics), ("Cut-off", scores.at_cutoff)):
            if values:
                print(f"{title}: " + ", ".join(f"{name} {value:.4f}" for name, value in values.items()))
        print(f"Saved {folder / 'summary.json'}")
        return folder


def with_classes(options: DataOptions, classes: list[str]) -> DataOptions:
    """The checkpoint's numbering. If train.py now has another, each mask value and column follows its name."""
    names = named_classes(options)
    if sorted(names) == sorted(classes):
        order = [names.index(name) for name in classes]
        if options.mask_values:
            options = replace(options, mask_values=[options.mask_values[index] for index in order])
        if options.columns and options.task == "regression":
            options = replace(options, columns=[options.columns[index] for index in order])
    return replace(options, classes=classes)


def stored_settings(run: Path) -> dict[str, Any]:
    """Nothing for a checkpoint that was taken out of its run's folder."""
    try:
        stored = json.loads((run / SETTINGS_FILE).read_text(encoding="utf-8"))
        return {name: stored[name] for name in ("data", "skip_bad")}
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def stored_split(run: Path) -> dict[object, str]:
    try:
        with (run / "split.csv").open(encoding="utf-8", newline="") as file:
            return {row["file"]: row["split"] for row in csv.DictReader(file)}
    except (OSError, ValueError, LookupError):
        return {}


def with_listed_split(data: Prepared, listed: dict[object, str]) -> Prepared:
    """The run's own split. Drawn again after images were added, it would put training images into validation."""
    names = np.array([listed.get(cell(sample.name), "") for sample in data.samples])
    splits = {name: rows for name in SPLITS if len(rows := np.flatnonzero(names == name))}
    found = np.count_nonzero(names)
    if not found:
        raise InputError("the data has none of the images in the run's split.csv. Name it with --data, without --split")
    notes = [f"The run's split.csv lists {found:,} of the data's {len(names):,} images, and {len(listed):,} in all"]
    return replace(data, splits=splits, notes=data.notes + ([] if found == len(names) == len(listed) else notes))
