"""Fills templates and formats Python."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import black
import jinja2

from .text import LINE_LENGTH, quoted

PACKAGE = Path(__file__).parent.parent
MODE = black.Mode(target_versions={black.TargetVersion.PY311}, line_length=LINE_LENGTH)
RUNTIME_IMPORTS = re.compile(r"(?:^from \.?runtime\..*\n)+", re.MULTILINE)
DIGITS_ALIKE = str.maketrans("123456789", "000000000")
CODE_LINE = re.compile(r" +[\w*][^#:'\"]*(  # [\dx ]+)?\n")  # without a body or a string, and at most a shape beside it


@cache
def environment() -> jinja2.Environment:
    # A wheel has the templates inside the package; a checkout has them beside it.
    loader = jinja2.FileSystemLoader([PACKAGE / "templates", PACKAGE.parent / "templates"])
    found = jinja2.Environment(
        loader=loader,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    found.filters["quoted"] = quoted
    return found


def fill(name: str, /, **values: Any) -> str:
    """The text of the generated file `name`."""
    text = environment().get_template(f"{name}.jinja").render(values)
    return formatted(RUNTIME_IMPORTS.sub(sorted_lines, text)) if name.endswith(".py") else text


def sorted_lines(match: re.Match[str]) -> str:
    return "".join(sorted(match[0].splitlines(keepends=True)))


def formatted(source: str) -> str:
    """What black gives. It is slow, so a long list of layers is checked by one line of each kind."""
    sample = "".join(one_of_each_kind(source.splitlines(keepends=True)))
    if 2 * len(sample) < len(source) and black.format_str(sample, mode=MODE) == sample:
        return source
    return black.format_str(source, mode=MODE)


def one_of_each_kind(lines: list[str]) -> Iterator[str]:
    """Leaves out whole statements and arguments that differ from an earlier one only in their digits."""
    seen, last_indent = set(), ""
    for line in lines:
        kind, indent = line.translate(DIGITS_ALIKE), line.removesuffix(line.lstrip())
        if kind not in seen or indent != last_indent or not is_whole(line):
            yield line
        seen.add(kind)
        last_indent = indent


def is_whole(line: str) -> bool:
    return bool(CODE_LINE.fullmatch(line)) and line.count("(") == line.count(")") and line.count("[") == line.count("]")
