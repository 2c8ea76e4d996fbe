"""Reads a table that names each image and gives its class, labels or measurements."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from ...common.errors import InputError, first_few
from ..manifest import DataOptions, Manifest, Sample
from .classes import flags, named_classes, target_names
from .finding import find_images, find_labels
from .layout import SPLIT_WORD, File, chosen_splits, split_of
from .listing import Listing
from .names import NameIndex
from .questions import Question
from .table_cells import flag, is_flag, whole
from .table_groups import evident_group
from .table_labels import has_flags, labeller
from .table_text import PROBED_LINES, Table, read_table

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")  # the last three only to say that they are not read
SPLIT_HEADINGS = ("split", "set", "subset", "partition", "usage")
SPLIT_FLAG = re.compile(r"is_(train(ing)?|val(id|idation)?|test)", re.IGNORECASE)
NOT_LABELS = re.compile(r"readme|(licen[cs]e|credit|attribution)s?($|\.)|submission|^~\$", re.IGNORECASE)


def read(root: Path, options: DataOptions) -> Manifest:
    listing = Listing(root, options)
    images = {image.name: image for image in find_images(listing)}
    index = NameIndex(images)
    seen: dict[str, tuple[str, str, Sample]] = {}  # each image's place, split and sample
    headings: list[str] = []
    declared = False
    for file in find_tables(listing, index):
        table = read_table(file.path, index, options.header)
        split = file.split or split_of(file.stem)
        listing.sources.add(file.path)
        if split == "test" and headings and all(table.column(heading) is None for heading in headings):
            listing.notes.append(f"Left out {file.path}, which has no labels")
            continue
        if declared and file.stem == "_classes":  # Roboflow gives each split the columns of its own classes only
            columns = _columns(table, own := [name for name in headings if table.column(name) is not None])
        else:
            columns = _columns(table, headings) if headings else target_columns(table, options)
            own = headings = headings or [table.headings[column] for column in columns]
            declared = has_flags(table, columns, options.task)
        listing.notes.append(f"Found {first_few(own)} in {file.path}")
        listing.faults += table.faults
        label = labeller(listing, table, columns, own, declared)
        heading, others = options.group, [column for column in label_columns(table, options) if column not in columns]
        if heading is None and (heading := evident_group(table, others)):
            listing.notes.append(f'Images with the same {heading} stay in one split, unless the spec has `group = ""`')
        split_column, group_column = _split_column(table, options), table.column(heading) if heading else None
        for line, cells in table.rows:
            place = f"{file.path}:{line}"
            with listing.at(place):
                own_split = (
                    split if split_column is None else _split_named(cells[split_column], table.headings[split_column])
                )
                image = images[index.find(cells[table.image_column], file.prefix, own_split)]
                group = None if group_column is None else whole(cells[group_column]).casefold()
                sample = label(Sample(image.path, image.name, group=group), cells, place)
                _add(listing, seen, place, own_split or image.split or "train", sample, declared)

    for _, split, sample in seen.values():
        listing.splits[split].append(sample)
    if unlisted := [name for name in images if name not in seen]:
        listing.repairs["Left out, images that no row names"] = unlisted
    return listing.finish(target_names(headings, options) if options.task == "regression" else None, declared=declared)


def find_tables(listing: Listing, index: NameIndex) -> list[File]:
    """The one table, or one for each split with the training one first."""
    files = find_labels(listing, lambda name: name.lower().endswith(TABLE_SUFFIXES))
    if not listing.options.labels:
        lists = {Path(listing.root, place) for place in chosen_splits(listing.options).values()}
        files = [file for file in files if not NOT_LABELS.search(file.stem) and Path(file.path) not in lists]
        if len(files) > 1:
            files = [file for file in files if _may_hold_labels(file.path, index)] or files
    tables = [file for file in files if file.name.lower().endswith((".csv", ".tsv"))]
    tables = tables or [file for file in files if file.name.lower().endswith(".txt")]
    if not tables:
        fix = f"Save {files[0].name} as CSV" if files else "Set `labels` to its path"
        raise InputError(f"found no .csv, .tsv or .txt table in {listing.root}. {fix}")
    takes_all = "*" in (listing.options.labels or "")
    splits = {file: file.split or split_of(file.stem) for file in tables}
    if "train" in splits.values() and not takes_all:
        tables = [file for file in tables if splits[file]]
    if len({splits[file] or "train" for file in tables}) < len(tables) and not takes_all:
        answers = {file.name: {"labels": file.name} for file in tables}
        raise Question(f"which table in {listing.root} has the labels?", answers)
    return sorted(tables, key=lambda file: splits[file] not in ("train", None))


def _may_hold_labels(path: str, index: NameIndex) -> bool:
    """Not if it names no image, as a list of classes does, or gives the images only a split."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        rows = [re.split(r'[\t,;|"]+', line.strip(' "\n')) for line in islice(file, PROBED_LINES)]
    rows = [row if len(row) > 1 else row[0].split() for row in rows]
    rests = [[cell for cell in row if not index.matches(cell)] for row in rows if any(map(index.matches, row))]
    is_split_list = all(len(rest) < 2 and all(SPLIT_WORD.fullmatch(cell.lower()) for cell in rest) for rest in rests)
    return not is_split_list or any(sum(bool(index.matches(cell)) for cell in row) > 1 for row in rows)


def label_columns(table: Table, options: DataOptions) -> list[int]:
    """The columns that could hold labels."""
    others = {table.image_column, _split_column(table, options), table.column(options.group) if options.group else None}
    named = [index for index, heading in enumerate(table.headings) if heading and not heading.startswith("Unnamed:")]
    return [index for index in named if index not in others]


def target_columns(table: Table, options: DataOptions) -> list[int]:
    """Those that the spec names, or else the only ones that can be meant."""
    if options.columns:
        return _columns(table, options.columns)
    names = named_classes(options)
    if names and not options.rename and all(table.column(name) is not None for name in names):
        return _columns(table, names)
    columns = label_columns(table, options)
    if not columns:
        raise InputError(f"{table.path} has no column of labels. Separate columns by commas, semicolons or tabs")
    is_counted = options.task == "regression" and len(columns) == (len(names) or options.classes)
    if len(columns) == 1 or is_counted or has_flags(table, columns, options.task):
        return columns
    raise InputError(
        f"{table.path}: set `columns` to the targets among {first_few(table.headings[c] for c in columns)}"
    )


def _columns(table: Table, headings: Sequence[str]) -> list[int]:
    columns = {heading: table.column(heading) for heading in headings}
    if missing := [heading for heading, column in columns.items() if column is None]:
        raise InputError(
            f"{table.path} has no column {first_few(missing)}. Its columns are {first_few(table.headings)}"
        )
    return [column for column in columns.values() if column is not None]


def _split_column(table: Table, options: DataOptions) -> int | None:
    """One of names such as "val", or one of 0 and 1 with a heading such as fastai's is_valid."""
    columns = [column for heading in SPLIT_HEADINGS if (column := table.column(heading)) is not None]
    named = [column for column in columns if any(map(split_of, set(table.cells(column))))]
    flagged = [column for column, heading in enumerate(table.headings) if SPLIT_FLAG.fullmatch(heading)]
    if len(table.headings) < 3 or set(flagged) & set(map(table.column, options.columns or ())):  # it is the label
        flagged = []
    return next(iter(named or [column for column in flagged if all(map(is_flag, table.cells(column)))]), None)


def _split_named(cell: str, heading: str) -> str:
    if SPLIT_FLAG.fullmatch(heading):
        marked = str(split_of(heading))
        return marked if flag(cell) else "test" if marked == "train" else "train"
    if not (split := split_of(cell)):
        raise InputError(f'the split is "{cell}". Write train, val or test')
    return split


def _add(
    listing: Listing, seen: dict[str, tuple[str, str, Sample]], place: str, split: str, sample: Sample, by_flags: bool
) -> None:
    """Keeps one sample for each image. A multilabel table may give an image's labels a row each."""
    first_place, first_split, first = seen.setdefault(sample.name, (place, split, sample))
    if first_place == place:
        return
    if (first_split, first) == (split, sample):
        listing.repairs["Left out, repeated rows"].append(place)
    elif first_split == split and listing.options.task == "multilabel" and not by_flags:
        seen[sample.name] = first_place, split, first._replace(values=flags({*first.class_ids, *sample.class_ids}))
    else:
        raise InputError(f"{sample.name} has another label or split at {first_place}. Remove one of the rows")
