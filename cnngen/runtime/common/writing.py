"""Writes files without losing what was there, and CSV in which text stays text."""

import csv
import io
import os
import secrets
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .errors import InputError


def write_atomically(path: Path, content: str | bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"cannot write {path}: {error.strerror}. What was saved before is intact") from None


def refuse_foreign_file(path: Path, signature: str) -> None:
    """A script may replace only its own earlier output, which it knows by a piece of text."""
    if path.exists() and signature.encode() not in path.read_bytes():
        raise InputError(f"{path} exists, and this script did not write it. Move it, or choose another --out")


def new_folder(parent: Path, prefix: str = "") -> Path:
    """The random ending keeps apart runs that start in the same second, as those of a sweep do."""
    return parent / f"{prefix}{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def csv_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = value.encode(errors="backslashreplace").decode()  # a file's name need not be valid text
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(csv_cell, row) for row in rows)
    return text.getvalue()
