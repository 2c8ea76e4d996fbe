"""Numbers the classes that a reader met, following the spec's `classes`, `rename` and `drop`."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from ...common.errors import InputError, first_few, itemised
from ...images import IGNORED
from ..manifest import DataOptions, Sample


def named_classes(options: DataOptions) -> list[str]:
    return [] if options.classes is None or isinstance(options.classes, int) else list(options.classes)


def plain_name(name: str) -> str:
    """Undoes the separate accents that macOS writes, and the no-break spaces of pasted text."""
    return unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ")


def number_classes(found: Mapping[str, str], options: DataOptions) -> tuple[list[str], dict[str, int]]:
    """The classes, and the number of each name in `found`, which maps the data's names to where they were seen."""
    classes = named_classes(options) or list(found)
    if isinstance(options.classes, int) and options.classes != len(classes):
        raise InputError(f"`classes` is {options.classes}, but the data has {len(classes)}: {first_few(classes, 100)}")
    known = {spell(name): number for spell in (str.casefold, str) for number, name in enumerate(classes)}
    if all(map(str.isdecimal, found)) and not any(map(str.isdecimal, classes)):  # the data has indices, the spec names
        known |= {str(number): number for number in range(len(classes))}
    numbers = {name: known.get(name, known.get(name.casefold(), -1)) for name in found}
    if faults := [f'{place}: "{name}" is not in `classes`' for name, place in found.items() if numbers[name] < 0]:
        raise InputError(itemised(f"add these to `classes` ({first_few(classes)}), `rename` or `drop`:", faults))
    return classes, numbers


def final_name(name: str, options: DataOptions) -> str | None:
    """What a class of the data is called after `rename`, or None if it is dropped."""
    renamed = options.rename.get(name, name)
    return None if name in options.drop or renamed in options.drop else renamed


def check_renaming(found: Collection[str], options: DataOptions) -> None:
    """A name that the data lacks is a slip, unless `classes` is there to catch the name that was meant."""
    unknown = [name for name in (*options.rename, *options.drop) if name not in {*found, *options.rename.values()}]
    if unknown and not named_classes(options):
        raise InputError(f'`rename` or `drop` names "{unknown[0]}", but the data has {first_few(found)}')


def near_misses(found: Mapping[str, str]) -> list[str]:
    """Labels such as "red cell" and "Red_cell." are usually one class, but "a" and "A" may be two."""
    first: dict[str, str] = {}
    faults = []
    for name, place in found.items():
        other = first.setdefault(re.sub(r"[\s_]+|\.$", "", unicodedata.normalize("NFKC", name).casefold()), name)
        if other != name:
            fix = "Correct one, merge them with `rename`, or list both in `classes`"
            faults.append(f'{place}: "{name}" and "{other}" differ only in case or spacing. {fix}')
    return faults


def renumber(samples: list[Sample], numbers: Sequence[int | None], count: int, task: str) -> list[Sample]:
    """Gives class `i` the number `numbers[i]`. None drops its boxes and labels, or in classification its images."""
    # only: multilabel
    if task == "multilabel":
        present = [{numbers[label] for label in sample.class_ids} for sample in samples]
        flags = [tuple(float(label in labels) for label in range(count)) for labels in present]
        return [sample._replace(values=values) for sample, values in zip(samples, flags, strict=True)]
    # only: segmentation
    # only: not masks
    # only: image
    if task == "segmentation":  # dropped regions, and those with the label -1, are not scored
        known = [IGNORED if number is None else number for number in (*numbers, None)]
        return [s._replace(regions=tuple(r._replace(label=known[r.label]) for r in s.regions)) for s in samples]
    if list(numbers) == list(range(count)):
        return samples
    # only: classification
    if task == "classification":
        return [s._replace(label=number) for s in samples if (number := numbers[s.label]) is not None]
    # only: detection
    samples = [
        s._replace(boxes=tuple(box._replace(label=n) for box in s.boxes if (n := numbers[box.label]) is not None))
        for s in samples
    ]
    return samples


def flags(ids: Collection[int]) -> tuple[float, ...]:
    """A multilabel sample's values, as far as its last class. `renumber` fills in the rest."""
    return tuple(float(label in ids) for label in range(max(ids, default=-1) + 1))


def target_names(columns: Sequence[str], options: DataOptions) -> list[str]:
    """The names of a regression's targets: the spec's, or else the data's."""
    expected = options.classes if isinstance(options.classes, int) else len(options.classes or columns)
    if expected != len(columns):
        raise InputError(f"`targets` is {expected}, but the data has {len(columns)}: {first_few(columns)}")
    return named_classes(options) or list(columns)
