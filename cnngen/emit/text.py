"""Small pieces of Python source. Users' text goes through here, so that it can never become code."""

import re
import textwrap
from collections.abc import Iterable

LINE_LENGTH = 120
INDENT = "    "
DIRECTIVE = re.compile(r"^type:|\b(?:fmt|yapf):")  # mypy or black would obey such a comment, but not with a capital


def indented(lines: Iterable[str], levels: int = 1) -> list[str]:
    return [INDENT * levels + line if line else line for line in lines]


def printable(text: str) -> str:
    """One line, without the control characters that could end a comment or hide code."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def comment_lines(text: str | None, depth: int = 0) -> list[str]:
    width = LINE_LENGTH - len(INDENT) * depth - 2
    lines = textwrap.wrap(printable(text or ""), width)
    return [f"# {DIRECTIVE.sub(lambda found: found[0].capitalize(), line)}" for line in lines]


def commented(code: str, comment: str | None, depth: int = 0) -> list[str]:
    """black would split a statement whose trailing comment overflows, so such a comment goes on the line above."""
    if not comment:
        return [code]
    line = f"{code}  # {printable(comment)}"
    return [line] if len(INDENT) * depth + len(line) <= LINE_LENGTH else [*comment_lines(comment, depth), code]


def in_docstring(code: str) -> str:
    return code.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')


def quoted(text: str) -> str:
    """A string literal in double quotes."""
    escaped = "".join(
        character if character.isprintable() and character != "\\" else ascii(character)[1:-1] for character in text
    )
    return '"' + escaped.replace('"', '\\"') + '"'
