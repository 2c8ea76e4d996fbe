"""Fills templates and formats Python."""

from functools import cache
from pathlib import Path
from typing import Any

import black
import jinja2

from ..spec.inputs import IMAGE, InputKind
from .text import LINE_LENGTH, quoted
from .wording import reworded

PACKAGE = Path(__file__).parent.parent


@cache
def environment(kind: InputKind = IMAGE) -> jinja2.Environment:
    # A wheel has the templates inside the package; a checkout has them beside it.
    files = jinja2.FileSystemLoader([PACKAGE / "templates", PACKAGE.parent / "templates"])
    found = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: reworded(files.get_source(jinja2.Environment(), name)[0], kind)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    found.filters["quoted"] = quoted
    return found


def fill(name: str, /, **values: Any) -> str:
    """The text of the generated file `name`."""
    text = environment(values.get("worded_for", IMAGE)).get_template(f"{name}.jinja").render(values)
    return formatted(text) if name.endswith(".py") else text


def formatted(source: str, line_length: int = LINE_LENGTH) -> str:
    return black.format_str(source, mode=black.Mode({black.TargetVersion.PY311}, line_length))
