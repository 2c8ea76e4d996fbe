"""Reads NIfTI files: beside their masks, in a folder for each class, or with a table of labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...common.errors import InputError, first_few
from ...common.files import NIFTI_SUFFIXES
from ...images.fitting import is_ct
from ...images.nifti import opened, read_nifti, upright_grid
from ...images.rows import read_rows
from ..manifest import DataOptions, Manifest, Sample
from .cells import finished, label_columns, labelled
from .layout import File, is_skipped, list_files, locate, split_of
from .listing import Listing
from .nifti_masks import read_pairs


@dataclass(frozen=True)
class ScanReader:
    """Gives a sample's upright values at one spacing."""

    spacing: list[float]

    def __call__(self, sample: Sample) -> np.ndarray:
        return read_nifti(sample.path, self.spacing)


def read(root: Path, options: DataOptions) -> Manifest:
    listing = Listing(root, options)
    # when: segmentation
    if options.task == "segmentation":
        manifest = read_pairs(listing, files_at(listing, options.images), files_at(listing, options.labels))
    else:
        manifest = read_labelled(listing, files_at(listing, options.images))
    spacing, normalize = options.spacing, options.normalize
    if not (spacing and normalize):
        scans = readable(manifest.splits["train"])
        spacing = spacing or [float(f"{side:.4g}") for side in np.median([upright_grid(s)[1] for s in scans], 0)]
        normalize = normalize or ("dataset" if is_ct(read_nifti(scans[0].get_filename(), spacing)) else "each")
    reading = {"normalize": normalize, "spacing": list(spacing)}
    return replace(manifest, read_values=ScanReader(list(spacing)), reading=reading)


def readable(samples: Sequence[Sample]) -> list:
    """The headers. Decoding reports the files that have none."""
    scans, faults = [], []
    for sample in samples:
        try:
            scans.append(opened(sample.path))
        except InputError as error:
            faults.append(error)
    if not scans:
        raise faults[0]
    return scans


def files_at(listing: Listing, place: str | None, suffixes: tuple[str, ...] = NIFTI_SUFFIXES) -> list[File]:
    places = locate(listing.root, place or ".", listing.options)
    files = list_files(listing.root, places, lambda name: name.lower().endswith(suffixes))
    # only: skip
    files = [file for file in files if not is_skipped(file.name, listing.options)]
    return [file._replace(id=without_suffix(file.name.rpartition("/")[2])) for file in files]


def without_suffix(name: str) -> str:
    return re.sub(r"(?i)\.(nii(\.gz)?|[ct]sv)$", "", name)


def read_labelled(listing: Listing, files: list[File]) -> Manifest:
    """A table gives the labels if there is one, and otherwise the folders do."""
    if not files:
        raise InputError(f"{listing.root} has no .nii or .nii.gz files")
    if tables := files_at(listing, listing.options.labels, (".csv", ".tsv")):
        return read_tables(listing, files, tables)
    for file in files:
        names = [name for name in file.folders if not split_of(name)]
        if listing.options.task != "classification" or not names:
            raise InputError(f"{file.path} has no label. Add a table of labels, or a folder for each class")
        sample = Sample(file.path, file.name, label=listing.class_id(names[0], file.path))
        listing.splits[file.split or "train"].append(sample)
    return listing.finish()


def read_tables(listing: Listing, files: list[File], tables: list[File]) -> Manifest:
    """One column names the files, with or without their folders and endings. One called "split" gives theirs."""
    by_name: dict[str, list[File]] = {}
    for file in files:
        parts = without_suffix(file.name).split("/")
        for start in range(len(parts)):
            by_name.setdefault("/".join(parts[start:]), []).append(file)
    columns, unlabelled = list[str](), set(files)
    for table in tables:
        first, *rest = read_rows(table.path)
        headings = [cell.strip() for cell in first.cells]
        rows = {
            line: dict(zip(headings, map(str.strip, cells + [""] * len(headings)), strict=False))
            for line, cells in rest
        }
        named = {key: [by_name.get(as_key(row[key]), []) for row in rows.values()] for key in headings}
        if not any(named[key := max(headings, key=lambda key: sum(map(bool, named[key])))]):
            raise InputError(f"{table.path}: no column names the files. Give the right table as `labels`, or `skip` it")
        columns = label_columns(table.path, [name for name in headings if name not in (key, "split")], listing.options)
        for (line, row), matches in zip(rows.items(), named[key], strict=True):
            with listing.at(place := f"{table.path}:{line}"):
                if len(matches) != 1 or matches[0] not in unlabelled:
                    raise InputError(f'"{row[key]}" should name one file, which no other row names')
                unlabelled.remove(file := matches[0])
                split = split_of(row.get("split", "")) or file.split or split_of(table.stem) or "train"
                listing.splits[split].append(labelled(listing, Sample(file.path, file.name), row, columns, place))
    if unlabelled:
        listing.notes.append(f"Left out, since no row names them: {first_few(sorted(f.name for f in unlabelled), 5)}")
    return finished(listing, columns)


def as_key(cell: str) -> str:
    return without_suffix(cell.replace("\\", "/").removeprefix("./"))
