"""Collects what a reader finds, and applies the options that every layout shares."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...common.errors import InputError
from ...common.files import is_image, read_text
from ...common.messages import counted, first_few, itemised
from ..manifest import DataOptions, Manifest, Sample
from .classes import named_classes, near_misses, number_classes, renumber
from .layout import chosen_splits, prefix_of
from .names import NameIndex


class Listing:
    """A data set while it is being read. Faults are gathered, so that one run reports them all."""

    def __init__(self, root: Path, options: DataOptions, layout: str, tasks: tuple[str, ...]) -> None:
        if not root.is_dir():
            raise InputError(f"{root} is not a folder" if root.exists() else f"the data folder {root} does not exist")
        if options.task not in tasks:
            raise InputError(f'`format = "{layout}"` serves {first_few(tasks)}, not {options.task}')
        self.root = root
        self.options = options
        self.splits: dict[str, list[Sample]] = {"train": [], "val": [], "test": []}
        self.notes: list[str] = []
        self.faults: list[str] = []
        self.repairs: dict[str, list[str]] = defaultdict(list)  # what was done, and everywhere that it was done
        self._layout = layout
        self._class_ids: dict[str, int] = {}
        self._class_places: dict[str, str] = {}

    def class_id(self, name: str, place: str) -> int:
        """A provisional number for a class, which `finish` replaces."""
        # macOS writes accents as separate marks, and pasted text brings no-break spaces.
        name = unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ")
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

    def names_in(self, path: Path, index: NameIndex) -> set[str]:
        """The images that a file lists, one a line. What follows a name, such as its mask or label, is passed over."""
        names = set()
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if (entry := line.strip().strip('"')) and not entry.startswith("#"):
                first = re.split(r"[\s,;]", entry)[0]
                with self.at(f"{path}:{number}"):
                    names.add(index.find(first if is_image(first) or not index.matches(entry) else entry))
        return names

    def check(self) -> None:
        if faults := list(dict.fromkeys(self.faults)):
            raise InputError(itemised(f"{counted(len(faults), 'fault')} in {self.root}:", faults))

    def finish(self, classes: list[str] | None = None, *, declared: bool = False) -> Manifest:
        """Numbers the classes, unless the reader has. `declared` ones keep their order, and may have no examples."""
        for split, place in chosen_splits(self.options).items():
            self._choose_split(split, place)
        if self.options.group:
            self._group(self.options.group)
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
        return Manifest(self.root, classes, splits, [*self.notes, f"Images: {sizes}", *repairs])

    def _choose_split(self, split: str, place: str) -> None:
        """Makes a split of exactly the images that a file names or a folder holds."""
        samples = [sample for members in self.splits.values() for sample in members]
        path = self.root / place
        if path.is_file():
            chosen = self.names_in(path, NameIndex(sample.name for sample in samples))
        else:
            prefix = prefix_of(path, self.root)
            chosen = {sample.name for sample in samples if sample.name.startswith(prefix)}
            chosen = chosen or {sample.name for sample in samples if f"/{place}/" in f"/{sample.name}"}
        if not chosen:
            self.faults.append(f'`{split} = "{place}"`: {path} is not a folder of labelled images, and lists none')
        if displaced := [sample.name for sample in self.splits[split] if sample.name not in chosen]:
            self.repairs[f"Left out, because `{split}` names other images"] = displaced
        self.splits = {name: [s for s in members if s.name not in chosen] for name, members in self.splits.items()}
        self.splits[split] = [sample for sample in samples if sample.name in chosen]

    def _group(self, pattern: str) -> None:
        """Groups the samples that the reader has not, by the pattern's first bracket or else its whole match."""
        for samples in self.splits.values():
            for index, sample in enumerate(samples):
                if sample.group is not None:
                    continue
                try:
                    match = re.search(pattern, sample.name.rpartition("/")[2]) or re.search(pattern, sample.name)
                except re.error as error:
                    raise InputError(f"`group` is not a column or a regular expression: {error}") from None
                if match:
                    samples[index] = sample._replace(group=match[1 if match.lastindex else 0] or "")
                else:
                    self.faults.append(
                        f"{sample.path}: `group` ({pattern}) is not a column and does not match the name"
                    )

    def _number_classes(self, declared: bool) -> list[str]:
        found, task = self._class_places, self.options.task
        classes, numbers, faults = number_classes(found, self.options, keep_order=declared)
        self.splits = {split: renumber(samples, numbers, len(classes), task) for split, samples in self.splits.items()}
        if self.faults and not named_classes(self.options):  # with labels missing, counts would mislead
            return classes
        self.faults += faults
        trained = {label for sample in self.splits["train"] for label in sample.class_ids}
        if task == "detection":
            counting = {box.label for sample in self.splits["train"] for box in sample.counted_boxes}
            if unlearnt := [classes[label] for label in sorted(trained - counting)]:
                self.notes.append(f"Every training box is marked difficult or crowd for: {first_few(unlearnt)}")
        if declared or named_classes(self.options):
            untrained = [name for number, name in enumerate(classes) if number not in trained]
            self.notes += [f"No training example of: {first_few(untrained)}"] if untrained else []
            return classes
        if self._layout != "folders":  # where labels are typed one by one
            self.faults += near_misses(found, self.options)
        for (name, place), number in zip(found.items(), numbers, strict=True):
            if trained and number is not None and number not in trained:
                self.faults.append(f'{place}: "{name}" has no training example. Add some, or `rename` or `drop` it')
        return classes
