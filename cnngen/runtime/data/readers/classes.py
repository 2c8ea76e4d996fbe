"""Numbers the classes that a reader met, following the spec's `classes`, `rename` and `drop`."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ...common.errors import InputError
from ...common.files import natural_order
from ...common.messages import first_few
from ..manifest import DataOptions, Sample


class Numbering(NamedTuple):
    classes: list[str]
    numbers: list[int | None]  # for each name in the data, its class, or None if it is left out
    faults: list[str]


def named_classes(options: DataOptions) -> list[str]:
    """The names that the spec gives, if it gives more than a count."""
    return [] if options.classes is None or isinstance(options.classes, int) else list(options.classes)


def final_name(name: str, options: DataOptions) -> str | None:
    """What a class of the data is called after `rename`, or None if it is dropped."""
    renamed = options.rename.get(name, name)
    return None if name in options.drop or renamed in options.drop else renamed


def number_classes(found: Mapping[str, str], options: DataOptions, keep_order: bool) -> Numbering:
    """`found` maps the data's own names to where each was first seen."""
    finals = [final_name(name, options) for name in found]
    if classes := named_classes(options):
        known = {name.casefold(): number for number, name in enumerate(classes)}
        if all(name.isdecimal() for name in filter(None, finals)) and not any(map(str.isdecimal, classes)):
            known |= {str(number): number for number in range(len(classes))}  # the data has indices, the spec names
        exact = {name: number for number, name in enumerate(classes)}
        numbers = [exact.get(name, known.get(name.casefold())) if name else None for name in finals]
        fix = f"is not in `classes` ({first_few(classes)}). Add it there, or to `rename` or `drop`"
        rows = zip(found.values(), finals, numbers, strict=True)
        return Numbering(classes, numbers, [f'{at}: "{name}" {fix}' for at, name, n in rows if name and n is None])

    classes = list(dict.fromkeys(filter(None, finals)))
    if not keep_order:
        classes.sort(key=natural_order)
    unknown = [name for name in (*options.rename, *options.drop) if name not in {*found, *options.rename.values()}]
    faults = [f'`rename` or `drop` names "{name}", but the data has {first_few(found)}' for name in unknown]
    if options.classes not in (None, len(classes)):
        faults.append(f"`classes` is {options.classes}, but the data has {len(classes)}: {first_few(classes, 100)}")
    exact = {name: number for number, name in enumerate(classes)}
    return Numbering(classes, [exact[name] if name else None for name in finals], faults)


def near_misses(found: Mapping[str, str], options: DataOptions) -> list[str]:
    """Labels such as "red cell" and "Red_cell." are usually one class, but "a" and "A" may be two."""
    first: dict[str, str] = {}
    faults = []
    for name, place in found.items():
        if final := final_name(name, options):
            other = first.setdefault(re.sub(r"[\s_]+|\.$", "", unicodedata.normalize("NFKC", final).casefold()), final)
            if other != final:
                fix = "Correct one, merge them with `rename`, or list both in `classes`"
                faults.append(f'{place}: "{final}" and "{other}" differ only in case or spacing. {fix}')
    return faults


def renumber(samples: list[Sample], numbers: Sequence[int | None], count: int, task: str) -> list[Sample]:
    """Gives class `i` the number `numbers[i]`. None drops its boxes and labels, or in classification its images."""
    if task == "multilabel":
        present = [{numbers[label] for label in sample.class_ids} for sample in samples]
        flags = [tuple(float(label in labels) for label in range(count)) for labels in present]
        return [sample._replace(values=values) for sample, values in zip(samples, flags, strict=True)]
    if list(numbers) == list(range(count)):
        return samples
    if task == "classification":
        return [s._replace(label=number) for s in samples if (number := numbers[s.label]) is not None]
    return [
        s._replace(boxes=tuple(box._replace(label=n) for box in s.boxes if (n := numbers[box.label]) is not None))
        for s in samples
    ]


def flags(ids: Collection[int]) -> tuple[float, ...]:
    """A multilabel sample's values, as far as its last class. `renumber` fills in the rest."""
    return tuple(float(label in ids) for label in range(max(ids, default=-1) + 1))


def target_names(columns: Sequence[str], options: DataOptions) -> list[str]:
    """The names of a regression's targets: the spec's, or else the data's."""
    expected = options.classes if isinstance(options.classes, int) else len(options.classes or columns)
    if expected != len(columns):
        raise InputError(f"`targets` is {expected}, but the data has {len(columns)}: {first_few(columns)}")
    return named_classes(options) or list(columns)
