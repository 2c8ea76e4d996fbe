"""Tries the answers to a question about a data set."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from ..runtime.common.errors import InputError
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers.questions import Question, Settings

MAX_CHOICES = 8
SPLIT_IN_PATH = re.compile(r"(?<![a-z])(train(ing)?|val(id|idation)?|test(ing)?)(?![a-z])", re.IGNORECASE)


class Evident(Question):
    """The data can be read in only one way, but the spec must say so. `cnngen init` writes that without asking."""

    def __init__(self, text: str, settings: Settings) -> None:
        super().__init__(text, {"to read it so": settings})
        self.settings = settings


def for_any_split(path: str) -> str:
    return SPLIT_IN_PATH.sub("{split}", path, count=1)


def reader_for(format: str) -> Callable[[Path, DataOptions], Manifest]:
    return import_module(f"..runtime.data.readers.{format}", __package__).read


def with_settings(options: DataOptions, settings: Settings) -> DataOptions:
    """An answer's `skip` and `rename` add to the spec's. Its other keys replace theirs."""
    changes: dict[str, Any] = dict(settings)
    if "skip" in changes:
        changes["skip"] = [*options.skip, *changes["skip"]]
    if "rename" in changes:
        changes["rename"] = {**options.rename, **changes["rename"]}
    return replace(options, **changes)


def try_reading(root: Path, format: str, options: DataOptions) -> Manifest | None:
    try:
        return reader_for(format)(root, options)
    except InputError:
        return None


def working(root: Path, format: str, options: DataOptions, answers: Mapping[str, Settings]) -> dict[str, Settings]:
    """The answers with which the data can be read."""
    return {text: keys for text, keys in answers.items() if try_reading(root, format, with_settings(options, keys))}
