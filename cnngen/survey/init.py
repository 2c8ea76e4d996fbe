"""Proposes a spec for a data set."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from ..runtime.common.errors import InputError
from ..runtime.common.messages import first_few, itemised
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.split import training_size
from ..runtime.images.geometry import Shape
from ..spec.formats import FORMATS
from . import targets
from .detect import detect_format, reader_for, require_task
from .pictures import choose_input, look_at

DENSE_PRESETS = {"segmentation": "unet", "detection": "detector"}
PRETRAINED_PRESETS = ("resnet18", "resnet34", "resnet50")
PRETRAINED_BELOW = 10_000


@dataclass(frozen=True)
class Proposal:
    text: str  # the spec
    findings: list[str]  # what was found, a line each


def propose_spec(
    data: Path,
    spec_path: Path,
    *,
    task: str | None = None,
    columns: Sequence[str] | None = None,
    ignore: Sequence[int | str] | None = None,
    input: Shape | None = None,
    preset: str | None = None,
    pretrained: bool = True,
    format: str | None = None,
    images: str | None = None,
    labels: str | None = None,
    header: Sequence[str] | None = None,
) -> Proposal:
    """None leaves a choice to the data. An empty `ignore` says that every mask value is a class."""
    preset = _known_preset(preset) if preset else None
    options = DataOptions(columns=columns or None, ignore=ignore or (), images=images, labels=labels, header=header)
    format = format or ("table" if columns or header else "masks" if ignore else detect_format(data, task))
    options = _with_task(data, format, options, task)
    manifest = reader_for(format)(data, options)
    if options.task == "classification" and len(manifest.classes) < 2:
        raise InputError(f"classification needs two classes or more, but {data} has only {first_few(manifest.classes)}")
    noun = "targets" if options.task == "regression" else "classes"
    findings = [
        *manifest.notes,
        f"Task: {options.task}; {noun} ({len(manifest.classes)}): {first_few(manifest.classes)}",
    ]
    if options.task == "segmentation":
        findings.append(_mask_values(manifest, is_settled=ignore is not None))

    size, pictures = training_size(manifest, options), look_at(manifest)
    suits_weights = pretrained and pictures.are_photographs and size < PRETRAINED_BELOW
    if preset is None:
        preset = DENSE_PRESETS.get(options.task, "resnet18" if suits_weights else "auto")
    has_weights = suits_weights and preset in PRETRAINED_PRESETS
    shape, reason = (input, "from --input") if input else choose_input(pictures, manifest, options.task, has_weights)
    findings.append(f"Input: {'x'.join(map(str, shape))}, from {pictures}")
    start = "from ImageNet weights; --no-pretrained does without" if has_weights else "from scratch"
    findings.append(f"Preset: {preset}, {start}")

    lines = [
        f"# Written by `cnngen init` for {pictures}. `cnngen explain` shows what follows from it.",
        _line("task", options.task),
        _line("input", shape, f"channels, height, width: {reason}"),
        _classes_line(noun, manifest),
        "\n[model]",
        _line("preset", preset, "shallow, standard or deep, by `size`" if preset == "auto" else ""),
        _line("weights", "imagenet", "for few photographs; remove it to train from scratch") if has_weights else "",
        "\n[data]",
        _line("path", _relative(data, spec_path.parent), "relative to this file"),
        _line("format", format),
        _line("size", size, "training images, after any are held out"),
        *(_line(key, getattr(options, key)) for key in ("images", "labels", "header", "columns", "ignore")),
        "\n[train]",
        _line("recipe", "fast", 'or "rules", the conventional settings'),
        "\n[augment]",
        '# content = "text"  # for digits, letters and signs, which must not be flipped; or "overhead"',
    ]
    return Proposal("\n".join(filter(None, lines)) + "\n", findings)


def _known_preset(name: str) -> str:
    from ..presets import all_presets

    known = ["auto", *all_presets()]
    if name.lower() not in known:
        raise InputError(
            f'there is no preset called "{name}". Choose from {first_few(get_close_matches(name, known) or known)}'
        )
    return name.lower()


def _with_task(data: Path, format: str, options: DataOptions, task: str | None) -> DataOptions:
    if task:
        require_task(format, task)
    if options.ignore and format != "masks":
        raise InputError(f"--ignore names mask values, and does nothing with the {format} layout")
    if (options.columns or options.header) and format != "table":
        raise InputError(f"--columns and --header describe a table, and do nothing with the {format} layout")
    if format == "table":
        return targets.table_options(data, options, task)
    if format == "arrays" and task is None:
        return targets.array_options(data, options)
    return replace(options, task=task or FORMATS[format].tasks[0])


def _mask_values(manifest: Manifest, is_settled: bool) -> str:
    shares = targets.mask_shares(manifest)
    lines = [f"{value:>7}  {share:6.1%}" for value, share in zip(manifest.classes, shares, strict=True)]
    table = itemised("Share of the pixels by mask value:", lines)
    if is_settled:
        return table
    if void := targets.suspected_void(manifest, shares):
        question = f"does a mask value mean unlabelled? Name it, as in --ignore {shlex.quote(void)}"
        raise InputError(f"{question}, or pass --ignore none if each is a class.\n{table}")
    return f"{table}\nEach value is a class; --ignore names any that means unlabelled"


def _classes_line(noun: str, manifest: Manifest) -> str:
    if manifest.mask_values:
        tied = dict(zip(manifest.classes, manifest.mask_values, strict=True))
        return f"# Each class's name, yours to change, and its value in the masks.\n{_line(noun, tied)}"
    return _line(noun, manifest.classes)


def _line(key: str, value: object, comment: str = "") -> str:
    """One key of the spec, or nothing if it has no value."""
    if not value:
        return ""
    line = f"{key} = {_toml(value)}"
    if isinstance(value, list) and len(line) > 120:
        line = "\n".join([f"{key} = [", *(f"  {_toml(item)}," for item in value), "]"])
    return f"{line}  # {comment}" if comment else line


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)  # JSON's strings, numbers and lists are TOML's too


def _relative(data: Path, folder: Path) -> str:
    """The path from the spec's folder, unless the two share only the file system's root."""
    data, folder = data.resolve(), folder.resolve()
    is_near = data.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(data, folder) if is_near else data).as_posix()
