"""Applies the spec's `group` to the files' names."""

import re

from ...common.errors import InputError, itemised
from ..manifest import Sample


def group_by_name(splits: dict[str, list[Sample]], pattern: str | None) -> dict[str, list[Sample]]:
    """Groups the samples that the reader has not, by the pattern's first bracket or else its whole match."""
    if not pattern:
        return splits
    unmatched = []

    def grouped(sample: Sample) -> Sample:
        if sample.group is not None:
            return sample
        if match := re.search(pattern, sample.name.rpartition("/")[2]) or re.search(pattern, sample.name):
            return sample._replace(group=match[1 if match.lastindex else 0] or "")
        unmatched.append(sample.path)
        return sample

    try:
        splits = {split: list(map(grouped, samples)) for split, samples in splits.items()}
    except re.error as error:
        raise InputError(f"`group` is not a column or a regular expression: {error}") from None
    if unmatched:
        raise InputError(itemised(f"`group` ({pattern}) is not a column, and does not match these names:", unmatched))
    return splits
