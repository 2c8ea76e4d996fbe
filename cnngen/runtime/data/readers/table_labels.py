"""Reads the labels in a table's target columns."""

from collections.abc import Callable
from dataclasses import replace

from ...common.errors import InputError
from ..manifest import Sample
from .classes import flags, named_classes
from .listing import Listing
from .questions import Question
from .table_cells import MISSING, PACKED, flag, is_flag, labels_in, list_separator, number_reader, only_value, whole
from .table_text import Table

Labeller = Callable[[Sample, list[str], str], Sample]  # adds the label in a row's cells, which are at a place


def has_flags(table: Table, columns: list[int], task: str) -> bool:
    """Whether there is a column of 0 and 1 for each class. A few other values are slips, reported by their line."""
    if task == "regression" or len(columns) < (1 if task == "multilabel" else 2):
        return False
    filled = [list(filter(None, table.cells(column))) for column in columns]
    return all(sum(map(is_flag, cells)) >= (0.75 if len(columns) > 1 else 1) * len(cells) for cells in filled)


def has_row_per_label(table: Table, column: int) -> bool:
    labelled = set(zip(table.cells(table.image_column), table.cells(column), strict=True))
    return len(labelled) > len({image for image, _ in labelled})


def separator_of(listing: Listing, table: Table, column: int) -> str:
    """What separates the labels in a column's cells, by the spec or else by the cells themselves."""
    if listing.options.separator is not None:
        return listing.options.separator
    cells = set(table.cells(column)) - {""}
    if any(map(PACKED.fullmatch, cells)):  # the other cells then hold one label each
        return ""
    marks = [mark for mark in "|;," if any(mark in cell for cell in cells)] or [" "]
    meant = {*named_classes(listing.options), *listing.options.rename, *listing.options.drop}
    for mark in ["", *marks]:
        if all(meant.issuperset(labels_in(cell, mark)) for cell in cells):
            return mark
    if (separator := list_separator(cells, has_row_per_label(table, column))) is not None:
        return separator
    example = max(sorted(cells), key=lambda cell: (sum(mark in cell for mark in marks), len(cell.split())))
    answers = {" + ".join(labels_in(example, mark)): {"separator": mark} for mark in ["", *marks]}
    raise Question(f'{table.path}: how many labels are in "{example}"?', answers)


def labeller(listing: Listing, table: Table, columns: list[int], headings: list[str], by_flags: bool) -> Labeller:
    """`by_flags` says that there is a column of 0 and 1 for each class."""
    options = listing.options
    is_multilabel = options.task == "multilabel"
    # only: regression
    if options.task == "regression":
        readers = {column: number_reader(table.cells(column), table.delimiter) for column in columns}
        return lambda sample, cells, _: sample._replace(values=tuple(readers[c](only_value(cells[c])) for c in columns))

    if by_flags:
        for heading in headings:
            listing.class_id(heading, table.path)
    elif len(columns) > 1:
        raise InputError(f"{table.path}: `columns` must be one column of classes, or a column of 0 and 1 for each")
    separator = ""
    # only: multilabel
    if is_multilabel and not by_flags:
        separator = separator_of(listing, table, columns[0])
        listing.options = replace(options, separator=separator or options.separator)  # for the other splits' tables
    meant = {*named_classes(options), *options.rename, *options.drop}

    def label(sample: Sample, cells: list[str], place: str) -> Sample:
        if by_flags:
            names = [heading for heading, column in zip(headings, columns, strict=True) if flag(cells[column])]
        else:
            cell = cells[columns[0]]
            names = [cell] if cell in meant else labels_in(cell, separator) if is_multilabel else [only_value(cell)]
            if bad := [name for name in names if name.lower() in MISSING and name not in meant]:
                raise InputError(f'"{bad[0]}" is not a class. Fill in {headings[0]}, or remove the row')
        ids = [listing.class_id(whole(name), place) for name in names]
        if not is_multilabel and len(ids) != 1:
            raise InputError(f'the row has {len(ids)} classes. Give it one, or use `task = "multilabel"`')
        return sample._replace(values=flags(ids)) if is_multilabel else sample._replace(label=ids[0])

    return label
