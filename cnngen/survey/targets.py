"""Works out from a data set's labels what is to be predicted, or names the option that would settle it."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..runtime.common.errors import InputError
from ..runtime.common.messages import counted, first_few, itemised
from ..runtime.data.manifest import IGNORED, DataOptions, Manifest
from ..runtime.data.readers import arrays, table
from ..runtime.data.readers.finding import find_images
from ..runtime.data.readers.listing import Listing
from ..runtime.data.readers.names import NameIndex
from ..runtime.data.readers.table_cells import MISSING, flag, is_flag, is_number, list_reader, whole
from ..runtime.data.readers.table_text import Table, read_table
from .pictures import spread

CLASS_HEADING = re.compile(r"class|categor|label|type|species|digit", re.IGNORECASE)
MOST_NUMBERED_CLASSES = 20
PROBED_MASKS = 400


def table_options(root: Path, options: DataOptions, task: str | None) -> DataOptions:
    """`options` with a table's task and target columns."""
    listing = Listing(root, replace(options, task=task or "multilabel"))
    index = NameIndex(image.name for image in find_images(listing))
    labels = read_table(table.find_tables(listing)[0].path, index, options.header)
    listing.faults += labels.faults
    listing.check()
    try:
        columns = table.target_columns(labels, listing.options)
    except InputError:
        if options.columns:
            raise
        lines = [f"{labels.headings[c]}: {_describe(labels.cells(c))}" for c in table.label_columns(labels, options)]
        raise InputError(itemised(f"{labels.path}: choose what to predict with --columns, from", lines)) from None
    return replace(options, task=task or _table_task(labels, columns), columns=[labels.headings[c] for c in columns])


def _describe(cells: list[str]) -> str:
    distinct = sorted(set(filter(None, cells)))
    return f"{counted(len(distinct), 'number' if all(map(is_number, distinct)) else 'name')} ({first_few(distinct, 4)})"


def _table_task(labels: Table, columns: list[int]) -> str:
    rows = [[row.cells[column] for column in columns] for row in labels.rows]
    cells = [whole(cell) for row in rows for cell in row if cell.lower() not in MISSING]
    distinct = set(cells)
    if len(columns) > 1 and table.has_flags(labels, columns, "multilabel"):
        is_one_hot = all(sum(is_flag(cell) and flag(cell) for cell in row) == 1 for row in rows)
        return "classification" if is_one_hot else "multilabel"
    heading = first_few(labels.headings[column] for column in columns)
    undecided = f"{labels.path}: {heading} has {_describe(cells)}. Choose with --task"
    if 2 * sum(map(is_number, cells)) > len(cells):  # the few that are not numbers are reported by their line
        if len(columns) > 1 or not all(cell.removeprefix("-").isdecimal() for cell in filter(is_number, distinct)):
            return "regression"
        if len(distinct) <= 2 or CLASS_HEADING.search(heading):
            return "classification"
        if len(distinct) > MOST_NUMBERED_CLASSES and not re.search(r"(\b|_)id$", heading, re.IGNORECASE):
            return "regression"
        raise InputError(f"{undecided} classification or --task regression")
    if len(columns) > 1:
        raise InputError(f"{labels.path}: {heading} are not all numbers. Choose one with --columns")
    parts = {part for names in map(list_reader(cells), distinct) for part in names}
    if any(re.search(r"[;|]", cell) for cell in distinct):
        return "multilabel"
    labelled = set(zip(labels.cells(labels.image_column), labels.cells(columns[0]), strict=True))
    has_row_per_label = len(labelled) > 1.1 * len({image for image, _ in labelled})
    if has_row_per_label or any(
        cell not in parts and parts & distinct & {*re.split(r"[\s,]+", cell)} for cell in distinct
    ):
        raise InputError(f"{undecided} multilabel or --task classification")
    return "classification"


def array_options(root: Path, options: DataOptions) -> DataOptions:
    """`options` with the most particular task that the labels allow."""
    for task in ("classification", "multilabel"):
        with suppress(InputError):
            arrays.read(root, replace(options, task=task))
            return replace(options, task=task)
    return replace(options, task="regression")


def mask_shares(manifest: Manifest) -> list[float]:
    """Each class's share of the pixels, in some of the training masks."""
    assert manifest.read_mask
    counts = np.zeros(IGNORED + 1)
    for sample in spread(manifest.splits["train"], PROBED_MASKS):
        with suppress(InputError):  # `audit` and training report these
            counts += np.bincount(manifest.read_mask(sample).ravel(), minlength=len(counts))
    return list(counts[: len(manifest.classes)] / max(counts.sum(), 1))


def suspected_void(manifest: Manifest, shares: list[float]) -> str | None:
    """A mask value that may mean "unlabelled". Masks of objects on a background rarely have one; those of scenes do."""
    if len(manifest.classes) == 2:
        return None
    if "255" in manifest.classes:
        return "255"
    if shares[0] > 0.5:
        return None
    return "#000000" if "#000000" in manifest.classes else manifest.classes[-1]
