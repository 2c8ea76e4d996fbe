"""Collects what a reader finds, and applies the options that every layout shares."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...common.errors import InputError, counted, first_few, itemised
from ...common.files import natural_order
from ..manifest import DataOptions, Manifest, Sample
from .classes import check_renaming, final_name, named_classes, near_misses, number_classes, plain_name, renumber
from .groups import group_by_name
from .layout import chosen_splits
from .split_lists import choose_splits

BACKGROUND = re.compile(r"_*(background|bg)_*", re.IGNORECASE)


class Listing:
    """A data set while it is being read. Faults are gathered, so that one run reports them all."""

    def __init__(self, root: Path, options: DataOptions) -> None:
        if not root.is_dir():
            raise InputError(f"{root} is not a folder" if root.exists() else f"the data folder {root} does not exist")
        self.root = root
        self.options = options
        self.splits: dict[str, list[Sample]] = {"train": [], "val": [], "test": []}
        self.notes: list[str] = []
        self.faults: list[str] = []
        self.repairs: dict[str, list[str]] = defaultdict(list)  # what was done, and everywhere that it was done
        self.sources: set[str] = set()  # the label files, split lists and class lists that were read
        self.overhanging: list[str] = []  # where boxes were clipped by more than a slip of the hand
        self.background = ""  # the class of the pixels outside every region, which comes first
        self._class_ids: dict[str, int] = {}
        self._class_places: dict[str, str] = {}

    def class_id(self, name: str, place: str) -> int:
        """A provisional number for a class, which `finish` replaces."""
        name = plain_name(name)
        # only: segmentation
        name = self.background if self.background and BACKGROUND.fullmatch(name) else name
        if name not in self._class_ids:
            self._class_ids[name], self._class_places[name] = len(self._class_ids), place
            if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
                self.faults.append(f"{place}: the class {name[:60]!a} holds a character that is not text. Remove it")
        return self._class_ids[name]

    @contextmanager
    def at(self, place: str = "") -> Iterator[None]:
        """Records an InputError as a fault at `place`, and carries on after the block."""
        try:
            yield
        except InputError as error:
            self.faults.append(f"{place}: {error}" if place else str(error))

    def check(self) -> None:
        if faults := list(dict.fromkeys(self.faults)):
            raise InputError(itemised(f"{counted(len(faults), 'fault')} in {self.root}:", faults))

    def finish(self, classes: list[str] | None = None, *, declared: bool = False) -> Manifest:
        """Numbers the classes, unless the reader has. `declared` ones keep their order, and may have no examples."""
        # only: val or test
        with self.at():
            self.splits = {"train": []} | choose_splits(self.root, self.splits, self.options, self.notes)
        # only: group
        with self.at():
            self.splits = group_by_name(self.splits, self.options.group)
        filled = [split for split, samples in self.splits.items() if samples]
        if len(filled) == 1 and not chosen_splits(self.options):  # a folder that holds one split, whatever its name
            self.splits = {"train": self.splits[filled[0]]}
        if classes is None:
            classes = self._number_classes(declared)
        if not self.splits["train"] and not self.faults:
            self.faults.append("there are no labelled training images. Set `images` and `labels` to where they are")
        if not classes and not self.faults:
            self.faults.append("no image has a label. Check the label files, and `drop`")
        self.check()
        splits = {split: samples for split, samples in self.splits.items() if samples}
        sizes = ", ".join(f"{len(samples):,} {split}" for split, samples in splits.items())
        repairs = [f"{what} ({len(places):,}): {first_few(places, 5)}" for what, places in self.repairs.items()]
        notes = [*self.notes, f"Images: {sizes}", *repairs]
        return Manifest(self.root, classes, splits, notes, sources=self.sources, overhanging=self.overhanging)

    def _number_classes(self, declared: bool) -> list[str]:
        options, is_named = self.options, bool(named_classes(self.options))
        if not is_named:
            self.check()  # with labels missing, the faults below would mislead
        finals = [final_name(name, options) for name in self._class_places]
        found: dict[str, str] = {}
        for name, place in zip(finals, self._class_places.values(), strict=True):
            if name:
                found.setdefault(name, place)
        classes: list[str] = []
        with self.at():
            # only: rename or drop
            check_renaming(self._class_places, options)
            order = (
                found if declared else sorted(found, key=lambda name: (name != self.background, natural_order(name)))
            )
            classes, known = number_classes({name: found[name] for name in order}, options)
        if not classes:
            return classes
        numbers = [known[name] if name else None for name in finals]
        self.splits = {key: renumber(each, numbers, len(classes), options.task) for key, each in self.splits.items()}

        trained = {label for sample in self.splits["train"] for label in sample.class_ids}
        # only: detection
        self._note_difficult(classes, trained)
        untrained = [name for number, name in enumerate(classes) if number not in trained and name != self.background]
        if declared or is_named:
            self.notes += [f"No training example of: {first_few(untrained)}"] if untrained else []
        else:
            self.faults += near_misses(found)
            fix = "has no training example. Add some, or `rename` or `drop` it"
            self.faults += [f'{found[name]}: "{name}" {fix}' for name in untrained if trained]
        return classes

    # only: detection
    def _note_difficult(self, classes: list[str], trained: set[int]) -> None:
        counting = {box.label for sample in self.splits["train"] for box in sample.counted_boxes}
        if self.options.task == "detection" and (unlearnt := [classes[label] for label in sorted(trained - counting)]):
            self.notes.append(f"Every training box is marked difficult or crowd for: {first_few(unlearnt)}")
