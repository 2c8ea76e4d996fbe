"""Applies the folders and the files of names that the spec gives as `val` and `test`."""

import re
from pathlib import Path

from ...common.errors import InputError
from ...common.files import is_image, read_text
from ...common.messages import counted, first_few, itemised
from ..manifest import DataOptions, Sample
from .layout import chosen_splits, prefix_of
from .names import NameIndex


def choose_splits(
    root: Path, splits: dict[str, list[Sample]], options: DataOptions, notes: list[str]
) -> dict[str, list[Sample]]:
    """Makes each chosen split of exactly the images that its file names or its folder holds."""
    for split, place in chosen_splits(options).items():
        samples = [sample for members in splits.values() for sample in members]
        path = root / place
        if path.is_file():
            chosen = names_in(path, NameIndex(sample.name for sample in samples))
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


def names_in(path: Path, index: NameIndex) -> set[str]:
    """The images that a file lists, one a line. What follows a name, such as its mask or label, is passed over."""
    names, faults = set(), []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if (entry := line.strip().strip('"')) and not entry.startswith("#"):
            first = re.split(r"[\s,;]", entry)[0]
            try:
                names.add(index.find(first if is_image(first) or not index.matches(entry) else entry))
            except InputError as error:
                faults.append(f"{path}:{number}: {error}")
    if faults:
        raise InputError(itemised(f"{counted(len(faults), 'fault')} in {path}:", faults))
    return names
