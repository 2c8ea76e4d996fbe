"""Reads files that have a signal and its label on each row. A file's name or folder gives its split."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...common.errors import InputError, counted
from ...images.series import SERIES_SUFFIXES, read_series
from ..manifest import DataOptions, Manifest, Sample
from .cells import finished, label_columns, labelled
from .layout import File, is_skipped, list_files, locate, split_of
from .listing import Listing
from .questions import Question


def read(root: Path, options: DataOptions) -> Manifest:
    """`root` is a folder, or one file."""
    listing, values = Listing(root.parent if root.is_file() else root, options), dict[str, np.ndarray]()
    columns, widths = list[str](), set[int]()
    for file in series_files(root, options):
        found, split = read_series(file.path, options.columns), split_of_file(file)
        columns = label_columns(file.path, list(found.rows[0].cells), options)
        if "target" in found.rows[0].cells and file.name.lower().endswith(".ts") and options.task != "regression":
            raise InputError(f'{file.path} says @targetLabel, so it needs `task = "regression"`')
        widths |= found.widths
        listing.notes.append(f"Found {counted(len(found.rows), f'{split} signal')} in {file.name}")
        for row in found.rows:
            sample, place = Sample(file.path, f"{file.name}:{row.line}", position=row.line), f"{file.path}:{row.line}"
            values[sample.name] = row.values.astype(np.float32)
            if np.isnan(row.values).any():
                listing.repairs["Missing values are interpolated, or at the end left off"].append(sample.name)
            with listing.at(place):
                listing.splits[split].append(labelled(listing, sample, row.cells, columns, place))
    reading = {"normalize": options.normalize or "dataset", "columns": columns, "widths": sorted(widths)[:2]}
    manifest = replace(finished(listing, columns), root=root, read_values=lambda sample: values[sample.name])
    return replace(manifest, reading=reading)


def split_of_file(file: File) -> str:
    return split_of(file.stem) or file.split or "train"


def series_files(root: Path, options: DataOptions) -> list[File]:
    """The archives hold the same rows in several formats, of which one is read."""
    folder = root.parent if root.is_file() else root
    places: dict[Path, str | None] = locate(folder, options.images, options) if options.images else {root: None}
    files = list_files(folder, places, lambda name: name.lower().endswith(SERIES_SUFFIXES))
    files = [file for file in files if not file.stem.lower().startswith(("readme", "licen", "sample_submission"))]
    # only: skip
    files = [file for file in files if not is_skipped(file.name, options)]
    files = [file for file in files if file.name not in (options.val, options.test)]  # lists of names
    for suffix in SERIES_SUFFIXES:
        if chosen := [file for file in files if file.name.lower().endswith(suffix)]:
            stems = {file.prefix + file.stem for file in chosen}
            rest = [file for file in files if file.prefix + file.stem not in stems]
            chosen += [file for file in rest if not file.name.lower().endswith(".txt") or split_of(file.stem)]
            return one_set(root, chosen)
    raise InputError(f"{root} has no file with a signal on each row: {', '.join(SERIES_SUFFIXES)}")


def one_set(root: Path, files: list[File]) -> list[File]:
    """Files such as A_TRAIN.tsv and B_TRAIN.tsv belong to different data sets."""
    sets = {found[1]: found for file in files if (found := re.fullmatch(r"(.+_)TRAIN(\.\w+)", file.name))}
    if len(sets) > 1:
        answers = {start[:-1].rpartition("/")[2]: {"images": f"{start}{{split}}{sets[start][2]}"} for start in sets}
        raise Question(f"{root} holds several data sets. Which is meant?", answers)
    return files
