"""Reads what a spec leaves out from the data's listing, and gives the lines that would pin it."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from .rules.reach import TRAINING, reads_data
from .spec.formats import FORMATS
from .spec.inputs import IMAGE, kind_of
from .spec.problems import Problem
from .spec.schema import Spec
from .spec.tasks import TASKS
from .survey.depth import has_deep_images

# The keys of [data] that are fields of the runtime's DataOptions.
READER_KEYS = {"images", "labels", "val", "test", "group", "rename", "drop", "skip", "normalize"}
READER_KEYS |= {key for each in FORMATS.values() for key in each.keys}


@dataclass(frozen=True)
class Pins:
    """The keys that would make a spec independent of its data: those at the top, and those of [data]."""

    top: dict[str, Any] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.top or self.data)

    def as_toml(self) -> str:
        import tomlkit

        top = dict(self.top)
        for key in (key for key, value in self.top.items() if isinstance(value, dict)):
            top[key] = tomlkit.inline_table()
            top[key].update(self.top[key])
        return tomlkit.dumps(top | ({"data": self.data} if self.data else {}))


class Filled(NamedTuple):
    """A spec, completed from its data."""

    spec: Spec
    pins: Pins = Pins()
    val_size: int | None = None  # the images in the data's own validation split, if it was listed and has one


def data_options(spec: Spec) -> dict[str, Any]:
    """The arguments of the runtime's DataOptions that the spec sets."""
    options: dict[str, Any] = {"task": spec.task} if spec.task != "classification" else {}
    if spec.labels is not None:
        options["classes"] = spec.label_names or spec.labels
    if isinstance(spec.labels, dict):
        options["mask_values"] = list(spec.labels.values())
    if kind_of(spec.input) is not IMAGE and spec.data.format in (None, "arrays"):
        options["input"] = tuple(spec.input)
    return options | spec.data.model_dump(include=READER_KEYS, exclude_none=True)


def data_root(spec: Spec, folder: Path) -> Path | None:
    return None if spec.data.path is None else folder / os.path.expanduser(spec.data.path)


def with_depth(filled: Filled, folder: Path) -> Filled:
    """Sets `high_depth` if the spec leaves it open, and its data is there and needs it."""
    spec, root = filled.spec, data_root(filled.spec, folder)
    if root is None or spec.data.high_depth is not None or not has_deep_images(root, spec.task == "segmentation"):
        return filled
    data = spec.data.model_copy(update={"high_depth": True})
    pins = replace(filled.pins, data=filled.pins.data | {"high_depth": True})
    return filled._replace(spec=spec.model_copy(update={"data": data}), pins=pins)


def fill_from_data(spec: Spec, folder: Path, purpose: str, problems: list[Problem]) -> Filled:
    """The spec with its size, classes and format filled in, where they are missing and needed."""
    labels_key = TASKS[spec.task].labels_key
    root, reported = data_root(spec, folder), {problem.place for problem in problems}
    needs_size = purpose != "model" or spec.model.preset == "auto"
    missing = spec.labels is None or (needs_size and spec.data.size is None)
    unreadable = any(place[:1] in (("data",), ("task",), ("classes",), ("targets",)) for place in reported)
    if unreadable or not TASKS[spec.task].trains:
        return Filled(spec)
    kind = kind_of(spec.input)
    if not reads_data(spec, purpose):
        if spec.labels is None:
            problems.append(Problem((), f"`{labels_key}` is missing", f"Write `{labels_key} = 10` or a list of names."))
        if purpose in TRAINING and spec.data.size is None:
            fix = f"Under [data], set `size` to the number of training {kind.name}s."
            problems.append(Problem(("data",), "the training rules need the data set's size", fix))
        return Filled(spec)
    if root is not None and os.path.exists(root):
        if purpose == "explain" and not missing and spec.data.val is None:
            # Only the splits are wanted here, so a spec that pins everything is explained even if the listing fails.
            listed = read_listing(spec, root, labels_key, True, [])
            if listed.val_size:
                return listed
        if missing or (purpose != "model" and spec.data.format is None):
            return read_listing(spec, root, labels_key, missing, problems)
    place, absent = (("data", "path"), f", and there is no data at {root}") if root else ((), "")
    if spec.labels is None:
        fix = f"Write `{labels_key} = 10` or a list of names at the top, or set `path` under [data] to read them."
        problems.append(Problem(place, f"`{labels_key}` is missing{absent}", fix))
    if purpose in TRAINING and spec.data.size is None:
        fix = "Under [data], set `path` to the data set's folder, or `size` to the number of training images."
        problems.append(
            Problem(place or ("data",), f"the training rules need the data set's size{absent}", kind.worded(fix))
        )
    return Filled(spec)


def format_of(spec: Spec, root: Path, options: Any) -> str:
    """The format that the data is in, for a spec that gives none."""
    from .survey.detect import detect_spec_format
    from .survey.kinds import format_for

    if (kind := kind_of(spec.input)) is not IMAGE:
        return format_for(root, kind, options)
    return detect_spec_format(root, options, "task" in spec.model_fields_set)


def read_listing(spec: Spec, root: Path, labels_key: str, lists_files: bool, problems: list[Problem]) -> Filled:
    # These load NumPy, which a spec that pins everything never waits for.
    from .runtime.common.errors import InputError
    from .runtime.data.manifest import DataOptions
    from .runtime.data.split import training_size
    from .survey.inventory import Inventory
    from .survey.reading import read_checked

    top: dict[str, Any] = {}
    data: dict[str, Any] = {}
    options, val_size = DataOptions(**data_options(spec)), None
    try:
        if spec.data.format is None:
            data["format"] = format_of(spec, root, options)
        if lists_files:
            # A spec that names its format or task has chosen among labels of several kinds.
            is_chosen = bool(spec.data.format) or "task" in spec.model_fields_set
            layout = spec.data.format or data["format"]
            manifest = read_checked(Inventory(root, options), layout, options, allow_rivals=is_chosen)
            val_size = len(manifest.splits.get("val", ())) or None
            if spec.labels is None:
                values = manifest.mask_values
                top[labels_key] = dict(zip(manifest.classes, values, strict=True)) if values else manifest.classes
            if spec.data.size is None:
                data["size"] = training_size(manifest, options)
    except (InputError, OSError) as error:
        problems.append(Problem(("data", "path"), "the data cannot be read", str(error).replace("\n", "\n  ")))
        return Filled(spec)
    pins = Pins(top, data)
    return Filled(spec.model_copy(update={**top, "data": spec.data.model_copy(update=data)}), pins, val_size)
