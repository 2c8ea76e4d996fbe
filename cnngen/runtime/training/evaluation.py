"""Chooses the images that evaluate.py scores, and writes down the scores."""

import argparse
import csv
import json
from pathlib import Path

import numpy as np

from ..common.errors import InputError
from ..common.messages import counted
from ..common.writing import csv_cell, new_folder, refuse_foreign_file, write_atomically
from ..data.prepare import Prepared
from ..data.split import require_boxes
from ..engine.checkpoints import read_tensors
from .config import read_settings
from .data import Data
from .dataset import ImageDataset
from .evaluator import Scores


def choose_split(data: Data, flags: argparse.Namespace) -> tuple[str, int | None]:
    """Makes `data` hold the split to score. Returns its name, and how many of its images were trained on, if known."""
    if not all(isinstance(dataset, ImageDataset) for dataset in data.splits.values()):
        return pick(data.splits, flags.split), None
    kind, prepared = type(data.splits["train"]), data.splits["train"].prepared
    splits = prepared.splits | {"all": sorted(row for rows in prepared.splits.values() for row in rows)}
    in_run = splits_in_run(prepared, flags.checkpoint)
    is_copy = flags.split in in_run and (flags.split not in splits or all(in_run[splits["all"]]))
    if any(in_run) and (is_copy or not flags.data):  # the run's own splits apply
        names, rows = [name for name in ("train", "val", "test") if name in in_run], splits["all"]
        splits = {name: [row for row in rows if in_run[row] == name] for name in names} | {"all": rows}
    split = pick(splits, flags.split)
    if split in ("val", "test") and (seen := sum(in_run[splits[split]] == "train")):
        print(f"Left out {counted(seen, 'image')} of {split} that the model was trained on")
        splits[split] = [row for row in splits[split] if in_run[row] != "train"]
    if not splits[split]:
        raise InputError(f"the model was trained on every image of {split}. `--split all` scores them all the same")
    # only: detection
    if data.task.name == "detection":  # its score would read 0
        require_boxes((prepared.samples[row] for row in splits[split]), split)
    data.splits |= {name: kind(prepared, rows, data.task) for name, rows in splits.items()}
    return split, None if in_run[0] is None else int(sum(in_run[splits[split]] == "train"))


def pick(splits: dict, wanted: str | None) -> str:
    """Data that has no splits is scored whole."""
    if wanted and wanted not in splits and splits.keys() != {"train", "all"}:
        raise InputError(f"the data has no {wanted} split. Give --split one of {', '.join(splits)}")
    return next(name for name in (wanted or "test", "val", "all", "train") if name in splits)


def splits_in_run(prepared: Prepared, checkpoint: Path) -> np.ndarray:
    """For each image: its split when the checkpoint was trained, "" if it is new, or None if that is not known."""
    if splits := read_tensors(checkpoint).get("splits"):
        by_key = {key: name for name, keys in reversed(splits.items()) for key in keys.tolist()}
        return np.array([by_key.get(prepared.key(row), "") for row in range(len(prepared.samples))])
    path = checkpoint.with_name("split.csv")  # which is all that tells, for a checkpoint of version 0.1
    by_name = dict(csv.reader(path.read_text("utf-8").splitlines())) if read_settings(path.parent) else {}
    return np.array([by_name.get(csv_cell(sample.name), "") if by_name else None for sample in prepared.samples])


def save_scores(scores: Scores, split: str, trained_on: int | None, flags: argparse.Namespace) -> tuple[Path, str]:
    """Prints the figures and writes them to summary.json. Returns its folder, and a line about what was scored."""
    folder, count = flags.out or new_folder(flags.checkpoint.parent, f"evaluate-{split}-"), len(scores.results)
    refuse_foreign_file(folder / "summary.json", '{\n  "checkpoint": ')
    # only: report
    refuse_foreign_file(folder / "report.html", "<p>The baseline ")
    seen = "some may have been" if trained_on is None else f"{trained_on:,} were"
    title = f"{counted(count, 'image')} of {split}" + ("" if trained_on == 0 else f", of which {seen} trained on")
    summary = {"checkpoint": str(flags.checkpoint), "split": split, "images": count, "trained_on": trained_on}
    # only: two_classes or multilabel or detection
    summary |= {"at_cutoff": scores.at_cutoff} if scores.at_cutoff else {}
    write_atomically(folder / "summary.json", json.dumps(summary | {split: scores.as_dict()}, indent=2) + "\n")
    print(f"{title}: {scores}\nSaved {folder / 'summary.json'}")
    return folder, title
