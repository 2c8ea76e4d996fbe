"""Rendering into the working directory."""

import os
from pathlib import Path

from tests.support import cli

SPEC = 'input = [3, 16, 16]\nclasses = 3\n[data]\nsize = 100\nformat = "folders"\n[train]\nepochs = 40\n'


def snapshot(folder=Path()):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def change(path, old, new):
    text = Path(path).read_text(encoding="utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new), encoding="utf-8")


def render(*flags, out="out", status=0):
    before = snapshot()
    result = cli("render", "spec.toml", "-o", out, *flags)
    assert result.exit_code == status, result.output
    if status or "--check" in flags:
        assert snapshot() == before
    return result.output.replace(os.sep, "/")
