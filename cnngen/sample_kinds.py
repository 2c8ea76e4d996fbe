"""Draws small labelled data sets of signals and of volumes."""

import csv
from collections.abc import Iterable
from pathlib import Path

import nibabel
import numpy as np

from .runtime.common.errors import InputError

LENGTH, SIGNAL_COUNT = 128, 360
WAVES = ("sine", "square", "sawtooth")
SIZE, SPACING, VOLUME_COUNT = (24, 24, 16), (1.0, 1.0, 1.5), 60  # along x, y and z
SOLIDS = ("ball", "cube")


def draw_signals(folder: Path, task: str) -> str:
    """Noise, with a burst of a wave in one or more of its thirds."""
    if task not in ("classification", "multilabel", "regression"):
        raise InputError(f"a project reads no signals for {task}. Choose classification, multilabel or regression")
    rng, third = np.random.default_rng(0), LENGTH // 3
    rows: list[list] = []
    for index in range(SIGNAL_COUNT):
        values, height = rng.normal(0, 0.1, LENGTH), rng.uniform(1, 3)
        waves = rng.permutation(3)[: rng.integers(1, 4)].tolist() if task == "multilabel" else [index % 3]
        for wave, start in zip(waves, rng.permutation(3) * third, strict=False):
            turns = np.arange(third) / rng.uniform(10, 16) + rng.random()
            sine = np.sin(2 * np.pi * turns)
            values[start : start + third] += height * (sine, np.sign(sine), 2 * (turns % 1) - 1)[wave]
        flags = [int(wave in waves) for wave in range(3)]
        labels: dict[str, list] = {"classification": [WAVES[waves[0]]], "regression": [round(height, 3)]}
        rows.append([*labels.get(task, flags), *values.round(3).tolist()])
    columns = {"classification": ["label"], "multilabel": WAVES, "regression": ["amplitude"]}[task]
    write_table(folder / "signals.csv", [[*columns, *(f"t{step}" for step in range(LENGTH))], *rows])
    return f"Drew {SIGNAL_COUNT} signals of {LENGTH} steps in {folder / 'signals.csv'}, with {', '.join(columns)}."


def draw_volumes(folder: Path, task: str) -> str:
    """Solids in noise. Each scan has its own scale of values, as MR scans do."""
    if task == "detection":
        raise InputError("detection finds boxes in images. For volumes, choose segmentation")
    rng, points = np.random.default_rng(0), np.indices(SIZE).transpose(1, 2, 3, 0) * SPACING
    rows: list[list] = []
    for index in range(VOLUME_COUNT):
        name, mask, radius = f"{index:03}.nii.gz", np.zeros(SIZE, np.uint8), rng.uniform(3, 5.5)
        solids = (
            rng.permutation(2)[: rng.integers(1, 3)].tolist() if task in ("multilabel", "segmentation") else [index % 2]
        )
        for solid, x in zip(solids, rng.permutation([6, 18]), strict=False):
            distances = np.linalg.norm(points - [x, *rng.uniform(7, 16, 2)], (2, np.inf)[solid], axis=-1)
            mask[distances < radius] = solid + 1
        values = (np.array([1, 2, 3])[mask] + rng.normal(0, 0.15, SIZE)) * rng.uniform(100, 1000)
        write_scan(
            folder / (SOLIDS[solids[0]] if task == "classification" else "images") / name, values.astype(np.int16)
        )
        if task == "segmentation":
            write_scan(folder / "labels" / name, mask)
        rows.append([name, *([round(radius, 2)] if task == "regression" else [int(n in solids) for n in range(2)])])
    if task in ("multilabel", "regression"):
        write_table(folder / "labels.csv", [["scan", *(["radius"] if task == "regression" else SOLIDS)], *rows])
    labels = {
        "classification": f"a folder for each class: {', '.join(SOLIDS)}",
        "segmentation": f"masks whose values 0 to 2 are background, {', '.join(SOLIDS)}",
    }.get(task, "their labels in labels.csv")
    return f"Drew {VOLUME_COUNT} NIfTI volumes of {'x'.join(map(str, SIZE[::-1]))} in {folder}, with {labels}."


def write_table(path: Path, rows: Iterable[list]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def write_scan(path: Path, values: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.Nifti1Image(values, np.diag([*SPACING, 1])).to_filename(path)
