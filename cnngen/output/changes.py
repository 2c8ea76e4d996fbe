"""How the files on disk differ from those that the spec gives."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from .stamps import body_of, is_untouched, stamp_of

# Only these, and runtime/, can be left over: any other generated file in the folder is another spec's model.
PROJECT_MODULES = (
    "__init__.py",
    "constants.py",
    "train.py",
    "predict.py",
    "evaluate.py",
    "export.py",
    "run_onnx.py",
    "test_model.py",
)


class Cause(Enum):
    """Why a file differs. Each value completes a sentence that starts with the file's path."""

    MISSING = "is missing"
    OUTDATED = "is out of date: the spec, or cnngen's version, changed"
    UNSTAMPED = "is right but for the hash in its first line"
    LEFT_OVER = "is no longer generated"
    EDITED = "was edited by hand"
    EDITED_AND_OUTDATED = "was edited by hand, and the spec, or cnngen's version, changed too"
    EDITED_AND_LEFT_OVER = "was edited by hand, and is no longer generated: delete its first line to keep it"
    FOREIGN = "was not written by cnngen"
    IN_PROJECT = "is part of a project that `cnngen render` wrote"
    DIAGRAM = "is a diagram that `cnngen draw` wrote"


SAFE_TO_APPLY = (Cause.MISSING, Cause.OUTDATED, Cause.UNSTAMPED, Cause.LEFT_OVER)


@dataclass(frozen=True)
class Change:
    """A file that is not what the spec gives. `old` is None if it is missing, and `new` if it is to be deleted."""

    path: Path
    cause: Cause
    old: str | None
    new: str | None

    @property
    def loses_work(self) -> bool:
        return self.cause not in SAFE_TO_APPLY

    def __str__(self) -> str:
        return f"{self.path} {self.cause.value}"

    def diff(self) -> str:
        if self.old is None or self.new is None:
            return ""
        old, new = (body_of(text).splitlines(keepends=True) for text in (self.old, self.new))
        name = self.path.as_posix()
        lines = difflib.unified_diff(old, new, name, name, "(on disk)", "(from the spec)")
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def find_changes(files: Mapping[str, str], folder: Path, is_project: bool, owned: Collection[str] = ()) -> list[Change]:
    """What would make `folder` hold `files`. An `owned` file is only ever written where it is missing."""
    names = dict.fromkeys([*files, *(earlier_files(folder) if is_project else ())])
    changes = []
    for name in names:
        path, new = folder / name, files.get(name)
        old = text_of(path)
        if (name in owned and old is not None) or not (cause := cause_of(old, new)):
            continue
        if cause is Cause.OUTDATED and old and new:
            cause = other_output(path, old, new, is_project) or cause
        changes.append(Change(path, cause, old, new))
    return changes


def text_of(path: Path) -> str | None:
    # Reading turns CRLF into LF, so a checkout that changed the line ends has edited nothing.
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else None


def other_output(path: Path, old: str, new: str, is_project: bool) -> Cause | None:
    """A valid hash shows that cnngen wrote a file, but not that it is an older version of this one."""
    if is_diagram(old) != is_diagram(new):
        return Cause.DIAGRAM if is_diagram(old) else Cause.IN_PROJECT
    return Cause.IN_PROJECT if not is_project and is_in_project(path) else None


def is_diagram(text: str) -> bool:
    return body_of(text).startswith(("<svg", "**"))  # a Mermaid page starts with a bold title, a README with a heading


def is_in_project(path: Path) -> bool:
    """Whether a project needs this module. Its model.py may be rendered alone."""
    path = path.resolve()
    projects = (folder for folder in path.parents if stamp_of(text_of(folder / "runtime/__init__.py") or ""))
    return any(path.relative_to(folder).parts[0] in (*PROJECT_MODULES, "runtime") for folder in projects)


def earlier_files(folder: Path) -> list[str]:
    """What an earlier rendering may have left. Whatever lies behind a link may serve another project too."""
    paths = [*(folder / name for name in PROJECT_MODULES), *sorted(folder.glob("runtime/**/*.py"))]
    names = [path.relative_to(folder).as_posix() for path in paths if path.is_file()]
    return [name for name in names if (folder / name).resolve() == folder.resolve() / name]


def cause_of(old: str | None, new: str | None) -> Cause | None:
    if old == new:
        return None
    if not old:  # an empty file, such as a package's __init__.py, holds nobody's work
        return Cause.MISSING if new else None
    if new is None:
        return None if not stamp_of(old) else Cause.LEFT_OVER if is_untouched(old) else Cause.EDITED_AND_LEFT_OVER
    if body_of(old) == body_of(new):
        return Cause.UNSTAMPED
    if is_untouched(old):
        return Cause.OUTDATED
    if not stamp_of(old):
        return Cause.FOREIGN
    return Cause.EDITED if stamp_of(old) == stamp_of(new) else Cause.EDITED_AND_OUTDATED
