"""Gives samples the labels that are in a table's cells."""

import math
from collections.abc import Sequence

from ...common.errors import InputError, first_few
from ...images.rows import LABEL_HEADINGS, is_number
from ..manifest import DataOptions, Manifest, Sample
from .classes import flags, target_names
from .listing import Listing

TRUTHS = {"0": False, "1": True, "false": False, "true": True, "no": False, "yes": True}


def label_columns(path: str, headings: Sequence[str], options: DataOptions) -> list[str]:
    """The spec's `columns`, or else those of the `headings` that can only be the labels."""
    others = [name for name in headings if name != options.group]
    if absent := [name for name in options.columns or () if name not in others]:
        raise InputError(f'{path}: there is no column "{absent[0]}". Choose `columns` from {first_few(others)}')
    columns = list(options.columns or [name for name in others if name.lower() in LABEL_HEADINGS] or others)
    if not columns:
        raise InputError(f"{path}: no column holds labels. Name it with `columns`, or `skip` the file")
    if len(columns) > 1 and (options.task == "classification" or not options.columns):
        raise InputError(f"{path}: which of {first_few(columns)} holds the labels? Say so with `columns`")
    return columns


def labelled(listing: Listing, sample: Sample, cells: dict[str, str], columns: Sequence[str], place: str) -> Sample:
    """A multilabel row has a column of 0 or 1 for each class."""
    texts, task = [plain_number(cells[name]) for name in columns], listing.options.task
    sample = sample._replace(group=cells.get(listing.options.group or ""))
    if any(text.lower() in ("", "nan", "?") for text in texts):
        raise InputError("the label is missing. Add it, or remove the row")
    # only: regression
    if task == "regression":
        if not all(is_number(text) and math.isfinite(float(text)) for text in texts):
            raise InputError(f"regression needs numbers, and the row has {first_few(texts)}")
        return sample._replace(values=tuple(map(float, texts)))
    # only: multilabel
    if task == "multilabel":
        if not all(text.lower() in TRUTHS for text in texts):
            raise InputError(f"expected a 0 or 1 for each class, and the row has {first_few(texts)}")
        ids = {listing.class_id(name, place): TRUTHS[text.lower()] for name, text in zip(columns, texts, strict=True)}
        return sample._replace(values=flags([number for number, is_present in ids.items() if is_present]))
    if task == "classification" and is_number(texts[0]) and float(texts[0]) % 1:
        raise InputError(f'{texts[0]} is no class. Check `columns`, or for measurements use `task = "regression"`')
    return sample._replace(label=listing.class_id(texts[0], place))


def plain_number(text: str) -> str:
    """Programs write the class 1 as 1.0 or 1.0000000e+00."""
    return str(int(float(text))) if "." in text and is_number(text) and float(text).is_integer() else text


def finished(listing: Listing, columns: Sequence[str]) -> Manifest:
    # only: regression
    if listing.options.task == "regression":
        return listing.finish(target_names(columns, listing.options))
    return listing.finish(declared=listing.options.task == "multilabel")
