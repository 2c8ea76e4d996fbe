"""Chooses the images that evaluate.py scores, and writes down the scores."""

import csv
import json
from argparse import Namespace
from collections import Counter
from pathlib import Path

import numpy as np

from ..common.errors import InputError, counted
from ..common.writing import csv_cell, new_folder, refuse_foreign_file, write_atomically
from ..data.prepare import Prepared
from ..data.sameness import SIGNATURE, same_pictures
from ..data.split import require_boxes, without_twins
from ..engine.checkpoints import read_tensors
from .config import read_settings
from .data import Data
from .dataset import ImageDataset
from .evaluator import Scores


def choose_split(data: Data, flags: Namespace, stored: dict | None = None) -> tuple[str, int | None]:
    """Makes `data` hold the split to score. Returns its name, and how many of its images were trained on, if known."""
    if not all(isinstance(dataset, ImageDataset) for dataset in data.splits.values()):
        return pick(data.splits, flags.split), None
    kind, prepared = type(data.splits["train"]), data.splits["train"].prepared
    splits, stored, left_out = prepared.splits, stored or read_tensors(flags.checkpoint), Counter[str]()
    every, in_run = [row for rows in splits.values() for row in rows], splits_in_run(prepared, stored, flags.checkpoint)
    is_known = np.any([np.zeros(len(prepared.samples), bool), *in_run.values()], 0)
    is_trained = prepared.twins_of(in_run.get("train", []))
    # only: image
    is_trained, is_near = compare_with_training(prepared, stored, is_trained)
    is_copy = np.any(in_run.get(flags.split, 0)) and (flags.split not in splits or is_known[every].all())
    if is_known.any() and (is_copy or not flags.data):  # the run's own splits apply
        own, left_out = without_twins(splits, prepared.twins_of(splits["train"]))
        # only: folds
        own |= dict.fromkeys(("train", "val"), sorted(own["train"] + own.get("val", [])))  # a fold draws on both
        splits = {name: [row for row in own.get(name, own["train"]) if has[row]] for name, has in in_run.items()}
    splits, lost = without_twins(splits, is_trained)
    prepared.overlap["left_out"] = left_out + lost
    if flags.split in left_out + lost and flags.split not in splits:
        raise InputError(f"every image of {flags.split} is in the training split. `--split all` scores all the same")
    split = pick(splits := splits | {"all": every}, flags.split)
    # only: image
    prepared.overlap["near_copies"] = {split: int(is_near[splits[split]].sum())} if "train" in in_run else {}
    # only: detection
    if data.task.name == "detection":  # its score would read 0
        require_boxes((prepared.samples[row] for row in splits[split]), split)
    data.splits |= {name: kind(prepared, rows, data.task) for name, rows in splits.items()}
    return split, int(is_trained[splits[split]].sum()) if "train" in in_run or all(is_known[splits[split]]) else None


def pick(splits: dict, wanted: str | None) -> str:
    """Data that has no splits is scored whole."""
    if wanted and wanted not in splits and splits.keys() != {"train", "all"}:
        raise InputError(f"the data has no {wanted} split. Give --split one of {', '.join(splits)}")
    return next(name for name in (wanted or "test", "val", "all", "train") if name in splits)


def splits_in_run(prepared: Prepared, stored: dict, checkpoint: Path) -> dict[str, np.ndarray]:
    """For each split of the checkpoint's run, if they are known: whether each image was in it."""
    if splits := stored.get("splits"):
        keys = [prepared.key(row) for row in range(len(prepared.samples))]
        return {name: np.isin(keys, each) for name, each in splits.items()}
    path = checkpoint.with_name("split.csv")  # which is all that tells, for a checkpoint of version 0.1
    by_name = dict(csv.reader(path.read_text("utf-8").splitlines()[1:])) if read_settings(path.parent) else {}
    names = np.array([by_name.get(csv_cell(sample.name), "") for sample in prepared.samples])
    return {name: names == name for name in dict.fromkeys(by_name.values())}


def compare_with_training(prepared: Prepared, stored: dict, is_trained: np.ndarray) -> tuple[np.ndarray, ...]:
    """Whether each image was trained on, and whether it is a near copy of one that was, which the data may lack."""
    own, known = prepared.signatures, np.asarray(stored.get("signatures", [])).astype("u1").view(SIGNATURE)
    is_trained = is_trained | np.isin(own["pixels"], known["pixels"])
    absent = known[~np.isin(known["pixels"], own["pixels"])]
    pictures = same_pictures(np.append(own, absent), [sample.name for sample in prepared.samples] + [""] * len(absent))
    trained = np.append(pictures[: len(own)][is_trained], pictures[len(own) :])
    return is_trained, np.isin(pictures[: len(own)], trained) & ~is_trained


def save_scores(scores: Scores, data: Data, split: str, trained_on: int | None, flags: Namespace) -> tuple[Path, str]:
    """Prints the figures and writes them to summary.json. Returns its folder, and a line about what was scored."""
    folder, count = flags.out or new_folder(flags.checkpoint.parent, f"evaluate-{split}-"), len(scores.results)
    refuse_foreign_file(folder / "summary.json", '{\n  "checkpoint": ')
    # only: report
    refuse_foreign_file(folder / "report.html", "<p>The baseline ")
    seen = "some may have been" if trained_on is None else f"{trained_on:,} were"
    title = f"{counted(count, 'image')} of {split}" + ("" if trained_on == 0 else f", of which {seen} trained on")
    summary = {"checkpoint": str(flags.checkpoint), "split": split, "images": count, "trained_on": trained_on}
    summary["overlap"] = data.overlap
    # only: two_classes or multilabel or detection
    summary |= {"at_cutoff": scores.at_cutoff} if scores.at_cutoff else {}
    write_atomically(folder / "summary.json", json.dumps(summary | {split: scores.as_dict()}, indent=2) + "\n")
    print(f"{title}: {scores}", *data.overlap_notes(), f"Saved {folder / 'summary.json'}", sep="\n")
    return folder, title
