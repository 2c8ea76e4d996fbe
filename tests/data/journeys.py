"""Goes from a data folder to what training would read, as a user would: through `init`, its questions and `audit`."""

import json
import re
import shlex
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from click.testing import CliRunner, Result

from cnngen.cli import main
from cnngen.pinning import data_options
from cnngen.runtime.data.manifest import DataOptions, Manifest
from cnngen.spec.schema import Spec
from cnngen.survey.answers import reader_for
from tests.data.helpers import write

DATA = Path("data")


class Outcome(NamedTuple):
    """A spec that `init` wrote, and the data as its reader gives it."""

    spec: dict[str, Any]
    manifest: Manifest
    output: str = ""

    @property
    def sizes(self) -> dict[str, int]:
        return {split: len(samples) for split, samples in self.manifest.splits.items()}

    @property
    def counts(self) -> dict[str, int]:
        """The labels, boxes or regions of each class."""
        return Counter(self.manifest.classes[label] for sample in self.manifest.samples for label in sample.class_ids)

    def mask(self, row: int = 0) -> np.ndarray:
        return self.manifest.read_mask(self.manifest.samples[row])


def cnngen(*arguments: str) -> Result:
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def read_as(text: str) -> Outcome:
    """What a project's train.py would read, for a spec."""
    values = tomllib.loads(text)
    spec = Spec.model_validate(values)
    return Outcome(values, reader_for(spec.data.format)(Path(spec.data.path), DataOptions(**data_options(spec))))


def initialised(*flags: str) -> Outcome:
    """`init` must ask nothing, and its spec must build and leave no file unused."""
    Path("spec.toml").unlink(missing_ok=True)
    result = cnngen("init", *(flags if flags[:1] == (str(DATA),) else (str(DATA), *flags)))
    assert result.exit_code == 0, result.output
    assert (explained := cnngen("explain", "spec.toml")).exit_code == 0, explained.output
    errors = json.loads(cnngen("audit", "spec.toml", "--json").stdout)["errors"]
    assert not [error for error in errors if error["kind"] in ("bad_labels", "unused_files", "unreadable")]
    return read_as(Path("spec.toml").read_text(encoding="utf-8"))._replace(output=result.stdout)


def refused(*flags: str) -> str:
    Path("spec.toml").unlink(missing_ok=True)
    result = cnngen("init", str(DATA), *flags)
    assert (result.exit_code, Path("spec.toml").exists()) == (2, False), result.output
    return result.stderr


def answered(*flags: str) -> list[Outcome]:
    """`init` must ask, and each command that it offers must work as it stands."""
    commands = re.findall(r"^ +cnngen init (.+)$", message := refused(*flags), re.MULTILINE)
    assert commands, message
    return [initialised(*shlex.split(command))._replace(output=message) for command in commands]


def by_hand(top: str = "", data: str = "") -> str:
    """Writes a spec, and returns its text."""
    text = f'input = [3, 32, 32]\n{top}\n[data]\npath = "{DATA}"\n{data}\n'
    write(Path("hand.toml"), text)
    return text
