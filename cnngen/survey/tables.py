"""Works out from a table what is to be predicted and which images belong together, or asks."""

import re
from dataclasses import replace

from ..runtime.common.errors import InputError, counted, first_few
from ..runtime.data.manifest import DataOptions
from ..runtime.data.readers import table
from ..runtime.data.readers.finding import find_images
from ..runtime.data.readers.layout import File
from ..runtime.data.readers.listing import Listing
from ..runtime.data.readers.names import NameIndex
from ..runtime.data.readers.questions import Question, Settings
from ..runtime.data.readers.table_cells import MISSING, flag, is_flag, is_number, labels_in, unpack, whole
from ..runtime.data.readers.table_groups import GROUP_WORDS, evident_group
from ..runtime.data.readers.table_labels import has_flags, has_row_per_label, separator_of
from ..runtime.data.readers.table_text import Row, Table, read_table
from .answers import with_settings
from .inventory import Inventory, ends_of
from .mask_sets import merged_patterns
from .other_formats import NO_BOXES, other_format

CLASS_HEADING = re.compile(r"class|categor|label|type|species|digit", re.IGNORECASE)
BOX_HEADINGS = re.compile(r"x_?min|y_?min|bbox.*|bounding.?box.*", re.IGNORECASE)
PRESENCE_HEADING = re.compile(r"confidence|presen(t|ce)|exists?|positive|value|target|flag", re.IGNORECASE)
BOOKKEEPING = {"annotation_id", "annotator", "created_at", "id", "lead_time", "updated_at"}  # Label Studio's
MAX_NUMBERED_CLASSES = 20


def table_options(inventory: Inventory, options: DataOptions, task: str | None) -> DataOptions:
    """`options` with a table's path, task, target columns, separator and group."""
    listing = Listing(inventory.root, replace(options, task=task or "multilabel"))
    index = NameIndex(image.name for image in find_images(listing))
    files = _find_tables(inventory, listing.options, index)
    if what := other_format(ends_of(files[0])):
        raise InputError(f"{files[0].path} is {what}")
    labels = read_table(files[0].path, index, options.header)
    listing.faults += labels.faults
    listing.check()
    if options.group is None:
        listing.options = replace(listing.options, group=_group_column(labels, options))
    columns = _target_columns(labels, listing.options, task)
    _check_annotators(labels, columns)
    task = task or _table_task(labels, columns)
    if listing.options.group is None:
        _check_other_ids(labels, columns)
    has_lists = task == "multilabel" and not has_flags(labels, columns, task) and len(columns) == 1
    if has_lists and has_row_per_label(labels, columns[0]):
        _check_absent_labels(labels)
    # Roboflow has a column for the images that have no class.
    unlabelled = [name for name in labels.headings if name == "Unlabeled" and files[0].stem == "_classes"]
    return replace(
        listing.options,
        drop=list(dict.fromkeys([*options.drop, *unlabelled])),
        task=task,
        labels=options.labels or (files[0].name if len(files) == 1 else None),  # so that later tables change nothing
        columns=[labels.headings[column] for column in columns],
        separator=separator_of(listing, labels, columns[0]) if has_lists else options.separator,
    )


def _find_tables(inventory: Inventory, options: DataOptions, index: NameIndex) -> list[File]:
    """A list of numbered classes can pass for a table of numbered images, so it is the last resort."""
    lists = [each.file.name for each in inventory.documents if each.kind == "class list"]
    if not options.labels and any(each.format == "table" for each in inventory.documents):
        options = with_settings(options, {"skip": lists})
    try:
        return table.find_tables(Listing(inventory.root, options), index)
    except Question as question:
        tables = [each for each in inventory.documents if each.file.name in question.answers]
        named = [inventory.images_named_in(each) for each in tables]
        if len(tables) > 1 and len(set().union(*named)) == sum(map(len, named)):  # each has its own images
            patterns = [pattern for pattern in merged_patterns(question.answers).values() if "*" in pattern]
            answers: dict[str, Settings] = {"all of them": {"labels": patterns[0]}} if patterns else {}
            answers |= {
                name: {"labels": name, "skip": sorted({*question.answers} - {name})} for name in question.answers
            }
            raise Question(question.text, answers) from None
        raise


def _group_column(labels: Table, options: DataOptions) -> str | None:
    targets = {labels.column(heading) for heading in options.columns or ()}
    columns = [column for column in table.label_columns(labels, options) if column not in targets]
    if not targets and len(columns) < 2:  # the only column is what is to be predicted
        return None
    return evident_group(labels, columns)


def _check_other_ids(labels: Table, targets: list[int]) -> None:
    """Asks about a column such as site_id whose values repeat, unless it only numbers the classes."""
    images = labels.cells(labels.image_column)
    for column, heading in enumerate(labels.headings):
        is_id = re.fullmatch(rf".+[\s_-]id|.*[a-z]I[Dd]|(?i:{'|'.join(GROUP_WORDS)})", heading.replace("_ID", "_id"))
        if not is_id or column in (*targets, labels.image_column) or heading in BOOKKEEPING:
            continue
        cells = labels.cells(column)
        count, repeats = len(set(cells)), len(set(cells)) < len(set(images))
        by_label = {(cell, *(row.cells[c] for c in targets)) for cell, row in zip(cells, labels.rows, strict=True)}
        if count > 2 and repeats and len(by_label) > len({key[1:] for key in by_label}):
            answers = {"they must stay in one split": {"group": heading}, "they are unrelated": {"group": ""}}
            raise Question(f"{labels.path}: several images share each {heading}. Do they belong together?", answers)


def _check_annotators(labels: Table, columns: list[int]) -> None:
    """Label Studio writes a row for each annotation. Those of one image are opinions, and do not add up."""
    if "annotation_id" in labels.headings and (rows := _differing_rows(labels, columns[0])):
        place = f"{labels.path}:{rows[1].line}"
        raise InputError(f"{place}: the image has another annotation at line {rows[0].line}. Keep one of them")


def _differing_rows(labels: Table, column: int) -> tuple[Row, Row] | None:
    """The first two rows that give one image different cells."""
    firsts: dict[str, Row] = {}
    for row in labels.rows:
        first = firsts.setdefault(row.cells[labels.image_column], row)
        if first.cells[column] != row.cells[column]:
            return first, row
    return None


def _check_absent_labels(labels: Table) -> None:
    """With a row for each label, Open Images and others also have rows that say which labels an image lacks."""
    for column, heading in enumerate(labels.headings):
        says_which = PRESENCE_HEADING.fullmatch(heading) and all(map(is_flag, labels.cells(column)))
        if says_which and (absent := [row for row in labels.rows if not flag(row.cells[column])]):
            raise InputError(
                f"{labels.path}:{absent[0].line}: {heading} is {absent[0].cells[column]}, but each row gives its "
                "image a label. Remove the rows of labels that are absent"
            )


def _target_columns(labels: Table, options: DataOptions, task: str | None) -> list[int]:
    if options.columns:
        return table.target_columns(labels, options)
    columns = table.label_columns(labels, options)
    if len(list(filter(BOX_HEADINGS.fullmatch, labels.headings))) > 1 and task != "regression":
        raise InputError(f"{labels.path} is {NO_BOXES}, or name in `columns` what to predict for each whole image")
    if {"annotation_id", "annotator"} <= set(labels.headings):
        columns = [column for column in columns if labels.headings[column] not in BOOKKEEPING]
        if len(columns) == 1:
            return columns
    try:
        return table.target_columns(labels, options)
    except InputError:
        if not columns:
            raise
    answers: dict[str, Settings] = {}
    for column in sorted(columns, key=lambda column: not CLASS_HEADING.search(labels.headings[column])):
        answers[f"{labels.headings[column]}: {_describe(labels.cells(column))}"] = {
            "columns": [labels.headings[column]]
        }
    flags = [labels.headings[column] for column in columns if all(map(is_flag, labels.cells(column)))]
    if len(flags) > 1:
        answers = {f"{first_few(flags, 5)}: 0 or 1 for each": {"columns": flags}} | answers
    raise Question(f"{labels.path}: which columns are to be predicted? There may be several.", answers)


def _describe(cells: list[str]) -> str:
    distinct = sorted(set(filter(None, cells)))
    shown = first_few((cell[:40] for cell in distinct), 4)
    return f"{counted(len(distinct), 'number' if all(map(is_number, distinct)) else 'name')} ({shown})"


def _table_task(labels: Table, columns: list[int]) -> str:
    rows = [[row.cells[column] for column in columns] for row in labels.rows]
    if len(columns) > 1 and has_flags(labels, columns, "multilabel"):
        is_one_hot = all(sum(is_flag(cell) and flag(cell) for cell in row) == 1 for row in rows)
        return "classification" if is_one_hot else "multilabel"
    unpacked = {cell: _unpack(labels, cell) for cell in {cell for row in rows for cell in row}}
    if any(len(names) != 1 for names in unpacked.values()) and len(columns) == 1:
        return "multilabel"
    cells = [whole(name) for row in rows for cell in row for name in unpacked[cell] if name.lower() not in MISSING]
    distinct = set(cells)
    heading = first_few(labels.headings[column] for column in columns)

    def question(*tasks: str) -> Question:
        text = f"{labels.path}: {heading} has {_describe(cells)}. Which task is it for?"
        return Question(text, {task: {"task": task} for task in tasks})

    are_measurements = len(columns) > 1 or any(is_number(cell) and "." in cell for cell in distinct)
    if not are_measurements and (twice := _differing_rows(labels, columns[0])):
        text = f"{labels.path}:{twice[1].line}: the image has another label at line {twice[0].line}."
        answers = {"if each row adds a label": {"task": "multilabel"}}
        raise Question(f"{text} If such rows contradict each other, correct them.", answers)
    if 2 * sum(map(is_number, cells)) > len(cells):  # the few that are not numbers are reported by their line
        if len(columns) > 1 or not all(cell.removeprefix("-").isdecimal() for cell in filter(is_number, distinct)):
            return "regression"
        if len(distinct) <= 2 or CLASS_HEADING.search(heading):
            return "classification"
        if len(distinct) > MAX_NUMBERED_CLASSES and not re.search(r"(\b|_)id$", heading, re.IGNORECASE):
            return "regression"
        raise question("classification", "regression")
    if len(columns) > 1:
        raise InputError(f"{labels.path}: {heading} are not all numbers. Choose one with `columns`")
    if any(re.search(r"[;|]", cell) for cell in distinct):
        parts = [part.strip() for cell in distinct for part in re.split(r"[;|]", cell)]
        if len(set(parts)) == len(parts):  # the sign may belong to a name, as no label is seen in another company
            raise question("multilabel", "classification")
        return "multilabel"
    lists = [labels_in(cell, "," if "," in cell else " ") for cell in distinct]
    pieces = [name for cell in distinct if "," in cell for name in labels_in(cell, ",")]
    if any(len(names) > 1 and distinct.intersection(names) for names in lists) or len(set(pieces)) < len(pieces):
        raise question("multilabel", "classification")
    return "classification"


def _unpack(labels: Table, cell: str) -> list[str]:
    try:
        names = unpack(cell)
    except InputError as error:
        line = next(row.line for row in labels.rows if cell in row.cells)
        raise InputError(f"{labels.path}:{line}: {error}") from None
    return [cell] if names is None else names
