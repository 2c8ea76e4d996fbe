"""Applies changes: all of them or none."""

import glob
import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from .changes import Change

KEEP_OR_FORCE = (
    "--keep-edited writes the other files and shows how these differ; --force replaces these too.\n"
    "  To take a file over for good, list it in `own` under [output]."
)


class OutputError(Exception):
    """The output cannot be written. Nothing was changed."""


def refuse_to_lose_work(changes: Sequence[Change], fix: str = KEEP_OR_FORCE) -> None:
    if at_risk := [change for change in changes if change.loses_work]:
        raise OutputError("\n".join([*map(str, at_risk), f"  Nothing was written. {fix}"]))


def apply_changes(changes: Sequence[Change]) -> None:
    """New text is written beside its file first, so a full disk is met before anything is replaced."""
    targets = [Path(os.path.realpath(change.path)) for change in changes]  # a link stays a link
    with ExitStack() as undo:
        for step in (stage, swap):
            for change, target in zip(changes, targets, strict=True):
                try:
                    step(change, target, undo)
                except OSError as error:
                    fix = "Nothing was written. Fix that, or name another place with -o."
                    raise OutputError(f"{change.path} cannot be written: {error.strerror}\n  {fix}") from None
        undo.pop_all()
    for change, target in zip(changes, targets, strict=True):
        with suppress(OSError):
            beside(target, "old").unlink(missing_ok=True)
            if change.new is None:
                remove_traces(target)


def remove_traces(deleted: Path) -> None:
    """Removes a deleted module's bytecode, and then each folder above it that is left empty."""
    cache = deleted.parent / "__pycache__"
    for bytecode in cache.glob(f"{glob.escape(deleted.stem)}.*.pyc"):
        bytecode.unlink()
    os.removedirs(cache if cache.is_dir() else deleted.parent)


def create_files(files: Mapping[Path, bytes]) -> None:
    """Writes files that do not exist yet."""
    with ExitStack() as undo:
        for path, content in files.items():
            create(path, content, undo)
        undo.pop_all()


def create(path: Path, content: bytes, undo: ExitStack) -> None:
    for folder in reversed([folder for folder in path.parents if not folder.exists()]):
        folder.mkdir()
        undo.callback(folder.rmdir)
    with path.open("wb") as file:
        undo.callback(path.unlink, missing_ok=True)
        file.write(content)


def stage(change: Change, target: Path, undo: ExitStack) -> None:
    if change.new is None:
        return
    create(beside(target, "new"), change.new.encode(), undo)
    if change.old is not None:
        beside(target, "new").chmod(stat.S_IMODE(target.stat().st_mode))


def swap(change: Change, target: Path, undo: ExitStack) -> None:
    if change.old is not None:
        target.replace(beside(target, "old"))
        undo.callback(beside(target, "old").replace, target)
    if change.new is not None:
        beside(target, "new").replace(target)
        undo.callback(target.unlink)


def beside(path: Path, purpose: str) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.{purpose}")
