"""Rewraps the words in Python source: comments, docstrings, strings and the licence header."""

import re
import textwrap

from ..emit.text import LINE_LENGTH, printable

NEARLY_FULL = LINE_LENGTH - 10  # a paragraph goes on where the next word would not have fitted within this
QUOTES = '"""'
LITERAL = re.compile(r"""([rbf]*)(["'])(?!\2)(.+)\2""")  # one that is neither empty nor triple-quoted
FIELD = re.compile(r"\{(?:[^{}]|\{[^{}]*\})*\}")  # of an f-string, with any field in its format


def wrapped(text: str, prefix: str, length: int) -> list[str]:
    lines = textwrap.wrap(text, max(length - len(prefix), 1), break_long_words=False, break_on_hyphens=False)
    return [prefix + line for line in lines] or [prefix.rstrip()]


def rewrapped(lines: list[str], prefix: str, length: int) -> list[str]:
    """Refills each paragraph that overflows. Lines indented past `prefix` are examples, and stay as they are."""

    def is_prose(line: str) -> bool:
        return bool(re.match(rf"{prefix}\S", line))

    paragraphs: list[list[str]] = []
    for line in lines:
        last = paragraphs[-1][-1] if paragraphs else ""
        if is_prose(last) and is_prose(line) and len(last) + len(line[len(prefix) :].split()[0]) > NEARLY_FULL:
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    result = []
    for paragraph in paragraphs:
        if is_prose(paragraph[0]) and max(map(len, paragraph)) > length:
            paragraph = wrapped(" ".join(line.removeprefix(prefix) for line in paragraph), prefix, length)
        result += paragraph
    return result


def rewrapped_docstring(lines: list[str], indent: str, length: int) -> list[str]:
    """A docstring of several lines ends with its quotes on a line of their own."""
    if lines[-1] == indent + QUOTES:
        return [*rewrapped(lines[:-1], indent, length), lines[-1]]
    *above, last = rewrapped(lines, indent, length)
    return [*above, last.removesuffix(QUOTES), indent + QUOTES] if above else [last]


def split_literal(literal: str, length: int) -> list[str]:
    """Literals that join to the same string, cut after spaces, and never inside an f-string's field."""
    if not (parts := LITERAL.fullmatch(literal)):
        return [literal]
    prefix, quote, text = parts.groups()
    room = max(min(length - len(prefix) - 2, len(text) - 1), 1)  # its line overflows, so even a short one is cut
    masked = FIELD.sub(lambda field: "_" * len(field[0]), text) if "f" in prefix else text
    # As many words as fit, or else one that is too long.
    pieces = [text[slice(*piece.span())] for piece in re.finditer(rf".{{0,{room - 1}}}(?: |.$)|[^ ]+ ?", masked)]
    plain = prefix.replace("f", "")
    return [f"{prefix if set(piece) & set('{}') else plain}{quote}{piece}{quote}" for piece in pieces]


def header_comment(header: str, length: int) -> str:
    """The header as a comment, whatever it holds. Its line breaks and indents are kept."""
    lines = header.strip("\r\n").splitlines()
    if all(line.startswith("#") for line in lines if line):
        lines = [re.sub("^# ?", "", line) for line in lines]
    comment = ["#"]  # Python would take a "coding:" in the second line of the file for its encoding
    for line in lines:
        indent = min(len(line) - len(line.lstrip(" ")), length // 2)
        comment += wrapped(printable(line), "# " + " " * indent, length)
    return "\n".join(comment) + "\n"
