"""Settles how signals or volumes are read, and chooses their input and their network."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.common.errors import InputError, first_few
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers import nifti, nifti_masks, series
from ..runtime.data.readers.cells import TRUTHS, plain_number
from ..runtime.data.readers.listing import Listing
from ..runtime.data.readers.questions import Question
from ..runtime.images.nifti import size_at
from ..runtime.images.rows import LABEL_HEADINGS, is_number, read_rows
from ..runtime.images.series import read_series
from ..spec.formats import FORMATS, formats_for
from ..spec.inputs import SIGNAL, InputKind
from .answers import MAX_CHOICES, reader_for
from .detect import require_task
from .kinds import format_for, notes_for
from .pictures import spread
from .settling import Reading

MAX_CLASSES = 100  # a column with more different whole numbers holds measurements
GROUP_HEADING = re.compile(r"(?i)(patient|subject|participant|person|user|session|machine)([ _]?(id|no|number))?")
ID_HEADING = re.compile(r"(?i)(.*[ _])?(id|index|name|file(name)?|path|split)|unnamed.*")
LOOKED_AT = 200

MAX_STEPS = {"cpu": 160, "phone": 160, "gpu": 512}  # that the Inception modules run on; a stem shortens the rest
MANY_STEPS = 150_000  # in an epoch; beyond this a CPU gets a narrower network
WHOLE_VOXELS = {"cpu": 32**3, "phone": 32**3, "gpu": 96**3}
PATCH_VOXELS = {"cpu": 48**3, "phone": 48**3, "gpu": 128**3}
MULTIPLE = 8  # of a volume's sides, which unet3d halves three times


@dataclass(frozen=True)
class Network:
    """The input and the network of a proposed spec."""

    shape: tuple[int, ...]
    reason: str
    preset: str
    params: dict[str, tuple[int, str]] = field(default_factory=dict)  # each with its reason


def settle_other(data: Path, kind: InputKind, format: str | None, task: str | None, options: DataOptions) -> Reading:
    format = format or format_for(data, kind, options)
    if format not in (served := [each.name for each in formats_for(None, kind.name)]):
        raise InputError(f"the {format} layout holds no {kind.name}s. Choose `format` from {', '.join(served)}")
    if task:
        require_task(format, task)
    keys = {key for each in FORMATS.values() for key in each.keys}.difference(FORMATS[format].keys)
    if idle := sorted(key for key in keys if getattr(options, key) not in (None, ())):
        raise InputError(f"`{idle[0]}` does nothing with the {format} layout")
    if format == "arrays":
        options = replace(options, input=options.input or (0,) * (1 + len(kind.axes)))
        for guess in () if task else ("classification", "multilabel"):  # the most particular that the labels allow
            with suppress(InputError):
                return read_as(data, kind, format, replace(options, task=guess))
        return read_as(data, kind, format, replace(options, task=task or "regression"))
    options = series_options(data, options, task) if format == "series" else nifti_options(data, options, task)
    return read_as(data, kind, format, options)


def read_as(data: Path, kind: InputKind, format: str, options: DataOptions) -> Reading:
    manifest = reader_for(format)(data, options)
    settled = {key: value for key, value in manifest.reading.items() if key in ("normalize", "spacing")}
    grouped = [f"Rows with the same {options.group} stay in one split"] if options.group else []
    return Reading(format, replace(options, **settled), manifest, [*notes_for(kind, manifest), *grouped])


def series_options(data: Path, options: DataOptions, task: str | None) -> DataOptions:
    """Without headings, the label is first or last: wherever the values are not like a signal's."""
    file = min(series.series_files(data, options), key=lambda file: series.split_of_file(file) != "train")
    try:
        found = read_series(file.path, options.columns)
    except InputError:  # a name in the last column is no number
        found = read_series(file.path, options.columns or ["1", "-1"])
    rows = read_series(file.path, ["1", "-1"]).rows if found.widths and not options.columns else found.rows
    table = {name: [row.cells[name] for row in rows] for name in rows[0].cells}
    if list(table) == ["1", "-1"] and not options.columns:
        is_archive = re.search(r"_(TRAIN|TEST)$", file.stem)
        ends = ["1"] if is_archive else [name for name in table if are_classes(table[name])]
        if len(ends) != 1:
            answers = {"the first": {"columns": ["1"]}, "the last": {"columns": ["-1"]}}
            raise Question(f"{file.path} has no headings. Each row needs a label: which column holds it?", answers)
        options, table = replace(options, columns=ends if ends != ["1"] else None), {ends[0]: table[ends[0]]}
    if file.name.lower().endswith(".ts"):
        return replace(options, task=task or ("regression" if "target" in table else "classification"))
    return with_columns(file.path, table, options, task)


def nifti_options(data: Path, options: DataOptions, task: str | None) -> DataOptions:
    listing = Listing(data, options)
    files = nifti.files_at(listing, None)
    has_masks = len({len(nifti_masks.MASK_WORD.findall(file.name)) for file in files}) > 1
    names_masks = options.labels and nifti.files_at(listing, options.labels)
    if task == "segmentation" or (not task and not options.columns and (names_masks or has_masks)):
        return replace(options, task="segmentation")
    if not (tables := nifti.files_at(listing, options.labels, (".csv", ".tsv"))):
        return replace(options, task=task or "classification")
    first, *rows = read_rows(tables[0].path)
    table = {
        name.strip(): ["".join(row.cells[at : at + 1]).strip() for row in rows] for at, name in enumerate(first.cells)
    }
    stems = {file.stem for file in files}
    naming = max(table, key=lambda name: sum(nifti.as_key(cell).rpartition("/")[2] in stems for cell in table[name]))
    return with_columns(tables[0].path, {name: cells for name, cells in table.items() if name != naming}, options, task)


def with_columns(path: str, table: dict[str, list[str]], options: DataOptions, task: str | None) -> DataOptions:
    """The options with the columns of labels, the task, and any column of groups."""
    groups = [name for name in table if GROUP_HEADING.fullmatch(name) and name not in (options.columns or ())]
    if options.group is None and groups and 1 < len(set(table[groups[0]])) < len(table[groups[0]]):
        options = replace(options, group=groups[0])
    others = [name for name in table if name not in (*groups, options.group) and not ID_HEADING.fullmatch(name)]
    columns = list(options.columns or [name for name in others if name.lower() in LABEL_HEADINGS] or others)
    if not columns or any(name not in table for name in columns):
        raise InputError(f"{path}: no column of labels was found among {first_few(table)}. Name it with `columns`")
    are_flags = all(plain_number(cell).lower() in TRUTHS for name in columns for cell in table[name])
    if len(columns) > 1 and not (options.columns or are_flags or task == "regression"):
        answers = {name: {"columns": [name]} for name in columns[:MAX_CHOICES]}
        raise Question(f"Which column of {path} holds the labels?", answers)
    if len(columns) > 1:
        guess = "multilabel" if are_flags else "regression"
    else:
        guess = "classification" if are_classes(table[columns[0]]) else "regression"
    return replace(options, task=task or guess, columns=None if columns == ["1"] else columns)


def are_classes(cells: list[str]) -> bool:
    """Names, or whole numbers that repeat."""
    texts = {plain_number(cell) for cell in cells} - {"", "?", "nan", "NaN", "NA"}
    if not all(map(is_number, texts)):
        return True
    return all(float(text).is_integer() for text in texts) and 1 < len(texts) <= min(
        MAX_CLASSES, max(len(cells) / 2, 2)
    )


def sizes_of(manifest: Manifest) -> tuple[np.ndarray, int]:
    """(N, axes): the sizes of some training samples. With their number of channels."""
    assert manifest.read_values
    samples = manifest.splits["train"]
    if "spacing" in manifest.reading:
        scans = nifti.readable(spread(samples, LOOKED_AT))
        return np.array([size_at(scan, manifest.reading["spacing"]) for scan in scans]), math.prod(scans[0].shape[3:])
    found = [manifest.read_values(sample) for sample in spread(samples, LOOKED_AT)]
    if found[0].ndim == 2:  # the missing values at a signal's end are only padding
        found = [values[: np.flatnonzero(~np.isnan(values).all(1)).max(initial=0) + 1] for values in found]
    return np.array([values.shape[:-1] for values in found]), found[0].shape[-1]


def choose_network(kind: InputKind, reading: Reading, target: str, given: Any) -> tuple[Network, Reading]:
    """`given` is the user's input, or None. Whole NIfTI volumes are shrunk by a wider spacing."""
    sizes, channels = sizes_of(reading.manifest)
    if given and given[0] != channels:
        raise InputError(f"--input has {given[0]} channels, and the {kind.name}s have {channels}")
    if kind is SIGNAL:
        length = given[1] if given else round(np.median(sizes))
        reason = (
            "the signals' own"
            if np.ptp(sizes) == 0
            else f"the median; others, from {sizes.min()} to {sizes.max()}, are resampled"
        )
        stride = math.ceil(length / MAX_STEPS[target])
        params = (
            {"stride": (stride, "a first convolution shortens the signal by this, for speed")} if stride > 1 else {}
        )
        if target != "gpu" and len(reading.manifest.splits["train"]) * length / stride > MANY_STEPS:
            params["filters"] = (16, "half of the paper's, for speed")
        return Network((channels, length), "from --input" if given else reason, "inception_time", params), reading
    width = {"width": (32 if target == "gpu" else 8, "the channels of the first level")}
    if given:
        return Network(tuple(given), "from --input", "unet3d", width), reading
    if reading.options.task == "segmentation":
        patch = np.ceil(np.median(sizes, 0) / MULTIPLE).astype(int).clip(2) * MULTIPLE
        while patch.prod() > PATCH_VOXELS[target]:
            patch[patch.argmax()] -= MULTIPLE
        return Network((channels, *patch.tolist()), "a patch, at the volumes' own size", "unet3d", width), reading
    largest = sizes.max(0)
    shrink = max((largest.prod() / WHOLE_VOXELS[target]) ** (1 / 3), 1)
    shape = (channels, *np.maximum(largest / shrink, 2 * MULTIPLE).round().astype(int).tolist())
    if spacing := reading.options.spacing:
        wider = [float(f"{side * shrink:.4g}") for side in spacing]
        reading = replace(reading, options=replace(reading.options, spacing=wider))
    reason = "reduced for speed; enlarge it if fine detail matters" if shrink > 1 else "the largest volume's"
    return Network(shape, reason, "unet3d", width), reading
