"""Applies the folders and the files of names that the spec gives as `val` and `test`."""

import re
from pathlib import Path

from ...common.errors import InputError, counted, first_few, itemised
from ...common.files import is_image, read_text
from ..manifest import DataOptions, Sample
from .layout import SPLIT_WORD, chosen_splits, prefix_of, split_of
from .names import NameIndex

HEADING = re.compile(r"(image|img|file|photo)_?(s|id|name|path)?|id|name|path", re.IGNORECASE)


def choose_splits(
    root: Path, splits: dict[str, list[Sample]], options: DataOptions, notes: list[str]
) -> dict[str, list[Sample]]:
    """Makes each chosen split of exactly the images that its file names or its folder holds."""
    for split, place in chosen_splits(options).items():
        samples = [sample for members in splits.values() for sample in members]
        path = root / place
        if path.is_file():
            chosen = names_in(path, NameIndex(sample.name for sample in samples), split)
        else:
            prefix = prefix_of(path, root)
            chosen = {sample.name for sample in samples if sample.name.startswith(prefix)}
            chosen = chosen or {sample.name for sample in samples if f"/{place}/" in f"/{sample.name}"}
        if not chosen:
            raise InputError(f'`{split} = "{place}"`: {path} is not a folder of labelled images, and lists none')
        if displaced := [sample.name for sample in splits.get(split, ()) if sample.name not in chosen]:
            notes.append(
                f"Left out, because `{split}` names other images ({len(displaced):,}): {first_few(displaced, 5)}"
            )
        splits = {name: [sample for sample in members if sample.name not in chosen] for name, members in splits.items()}
        splits[split] = [sample for sample in samples if sample.name in chosen]
    return {split: splits[split] for split in ("train", "val", "test") if splits.get(split)}


def listed_entries(text: str) -> list[tuple[int, str, str | None]]:
    """A list's lines with their numbers. If every line has a cell such as "val", each comes with that split."""
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    rows = [(n, line, re.findall(r'[^\s,;"]+', line)) for n, line in lines if line.strip(",;") and line[0] != "#"]
    # The row of headings, with any title above it.
    headings = [i for i, (_, _, cells) in enumerate(rows[:5]) if any(map(HEADING.fullmatch, cells))]
    if headings and not any(is_image(cell) for _, _, cells in rows[: headings[-1] + 1] for cell in cells):
        rows = rows[headings[-1] + 1 :]
    splits = [next((split_of(c) for c in cells[::-1] if SPLIT_WORD.fullmatch(c.lower())), None) for _, _, cells in rows]
    has_splits = all(splits)
    return [(n, line, split if has_splits else None) for (n, line, _), split in zip(rows, splits, strict=True)]


def image_in(line: str, index: NameIndex) -> str:
    """The part of a line that names its image. The rest, such as a mask or a label, is passed over."""
    cells = [cell.strip(' "') for cell in re.split(r"[\t,;]", line)]
    first = re.split(r"[\s,;]", line.strip('"'))[0]
    parts = [first] if is_image(first) and index.matches(first) else [*filter(is_image, cells), line.strip('"')]
    found = list(filter(index.matches, [*parts, line.rpartition(" ")[0], *cells, first]))
    return next((part for part in found[:2] if len(index.matches(part)) == 1), found[0] if found else first)


def names_in(path: Path, index: NameIndex, split: str) -> set[str]:
    """The images that a file lists for `split`, one a line."""
    names, faults = set(), []
    for number, line, own_split in listed_entries(read_text(path)):
        if own_split in (None, split):
            try:
                names.add(index.find(image_in(line, index)))
            except InputError as error:
                faults.append(f"{path}:{number}: {error}")
    if faults:
        raise InputError(itemised(f"{counted(len(faults), 'fault')} in {path}:", faults))
    return names
