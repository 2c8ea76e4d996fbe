"""Applies [output] to finished Python: another line length, and a header.

black reformats the code, but never shortens a comment, a docstring or a string. Those are done here.
"""

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from itertools import count

from black.strings import str_width

from ..emit.formatting import formatted
from ..emit.text import INDENT, LINE_LENGTH
from .prose import header_comment, rewrapped, rewrapped_docstring, split_literal, wrapped

MAX_PASSES = 8
NOQA = "  # noqa: E501"
PRAGMA = re.compile(r"\s*# (?:noqa|type:|fmt:|pragma:).*")


def styled(source: str, line_length: int, header: str | None) -> str:
    if line_length != LINE_LENGTH:
        source = at_length(source, line_length)
    return f"{header_comment(header, line_length)}\n{source}".rstrip() + "\n" if header else source


def at_length(source: str, length: int) -> str:
    """When black splits a statement it indents the comments and strings inside, so this repeats until all fit."""
    source = formatted(fit_prose(source, length), length)
    for _ in range(MAX_PASSES):
        fitted = split_strings(fit_prose(source, length), length)
        if fitted == source and (fitted := add_noqa(source, length)) == source:
            break
        source = formatted(fitted, length)
    return source


def tokens(source: str, kind: int) -> Iterator[tokenize.TokenInfo]:
    """The comments or the strings. From Python 3.12 on an f-string is several tokens, which are joined here."""
    starts = []
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if tokenize.tok_name[token.type] == "FSTRING_START":
            starts.append(token.start)
        elif tokenize.tok_name[token.type] == "FSTRING_END":
            token = token._replace(type=tokenize.STRING, start=starts.pop())
        if token.type == kind and not starts:
            yield token


def is_string(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def indent_of(line: str) -> str:
    return line.removesuffix(line.lstrip())


def overflows(line: str, length: int) -> bool:
    return str_width(PRAGMA.sub("", line)) > length


def fit_prose(source: str, length: int) -> str:
    """Rewraps docstrings and comments. A trailing comment that does not fit moves to the line above."""
    lines = source.split("\n")
    comments = {token.start[0] - 1: token.string for token in tokens(source, tokenize.COMMENT)}
    comment_indents = {row: indent_of(lines[row]) for row in comments if lines[row].strip() == comments[row]}
    statements = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Expr))
    docstrings = {node.lineno - 1: node.end_lineno or 0 for node in statements if is_string(node.value)}
    string_ends = {token.end[0] - 1 for token in tokens(source, tokenize.STRING) if token.start[0] < token.end[0]}
    for row in sorted(comments.keys() | docstrings.keys(), reverse=True):  # from the bottom, so rows keep their numbers
        line, indent = lines[row], indent_of(lines[row])
        if row in docstrings:
            if docstrings[row] - 1 not in comments:
                lines[row : docstrings[row]] = rewrapped_docstring(lines[row : docstrings[row]], indent, length)
        elif row in comment_indents:
            if comment_indents.get(row - 1) != indent:  # the first line of a block
                end = next(end for end in count(row) if comment_indents.get(end) != indent)
                lines[row:end] = rewrapped(lines[row:end], f"{indent}# ", length)
        elif overflows(line, length) and not PRAGMA.match(comments[row]) and row not in string_ends:
            gap = [""] if row - 1 in comment_indents else []  # or it would read as part of the comment above
            above = wrapped(comments[row].removeprefix("# "), f"{indent}# ", length)
            lines[row : row + 1] = [*gap, *above, line.removesuffix(comments[row]).rstrip()]
    return "\n".join(lines)


def split_strings(source: str, length: int) -> str:
    """Splits the longest string of each overflowing line into pieces, which black then gives a line each."""
    lines = source.split("\n")
    strings = [token for token in tokens(source, tokenize.STRING) if token.start[0] == token.end[0]]
    strings.sort(key=lambda token: token.end[1] - token.start[1])
    for row, (start, end) in {token.start[0] - 1: (token.start[1], token.end[1]) for token in strings}.items():
        line = lines[row]
        if overflows(line, length) and not PRAGMA.search(line):
            alone = line.strip() == line[start:end]
            pieces = split_literal(line[start:end], length - len(indent_of(line) + ("" if alone else INDENT)))
            joined = " ".join(pieces) if alone or len(pieces) == 1 else f"({' '.join(pieces)})"
            lines[row] = line[:start] + joined + line[end:]
    return "\n".join(lines)


def add_noqa(source: str, length: int) -> str:
    """Marks the lines that nothing can shorten. ruff already excuses a line that is a single word."""
    lines = source.split("\n")
    # For a line inside a string, the mark goes where the string ends.
    ends = {
        row: token.end[0] for token in tokens(source, tokenize.STRING) for row in range(token.start[0], token.end[0])
    }
    too_long = [row for row, line in enumerate(lines, 1) if overflows(line, length) and re.match(r" *[^#\s]\S* ", line)]
    for row in {ends.get(row, row) for row in too_long}:
        lines[row - 1] = lines[row - 1].removesuffix(NOQA) + NOQA
    return "\n".join(lines)
