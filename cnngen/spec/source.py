"""A spec's text: parsing it, and showing problems beside their lines."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .lines import STRING, find_lines
from .problems import MAX_SHOWN, Problem, SpecError

MAX_BYTES = 1_000_000
MAX_NESTING = 64
MAX_DIGITS = 100  # an error quotes the number, and Python refuses to print one of a few thousand digits
DEEP_KEY = re.compile(rf"(?:^|[\[{{,]) (?: [\t ]* (?:[\w-]++|{STRING}) [\t ]* \. ){{{MAX_NESTING}}}", re.X | re.M)
BACKSLASH_FIX = "A backslash in double quotes starts an escape. Write forward slashes, or use single quotes."


@dataclass(frozen=True)
class Source:
    """A spec as it was given: its parsed values, and its text if it came from a file."""

    name: str  # what errors call it
    folder: Path  # what its paths are relative to
    values: dict[str, Any]
    text: str = ""

    def error(self, problems: Iterable[Problem]) -> SpecError:
        found = list(dict.fromkeys(problems))
        listed = found[:MAX_SHOWN]
        places = [problem.place for problem in listed]
        lines = find_lines(self.text, self.values, places) if self.text else {}  # without text, keys stand in for lines
        listed.sort(key=lambda problem: lines.get(problem.place, 0))
        reports = [report(self.name, self.text, lines.get(problem.place), problem) for problem in listed]
        if len(found) > MAX_SHOWN:
            reports.append("... and more.")
        return SpecError("\n".join(reports), listed)


def read_source(spec: str | Path | Mapping[str, Any]) -> Source:
    source = Source("spec", Path(), dict(spec)) if isinstance(spec, Mapping) else read_file(Path(spec))
    too_long = 10**MAX_DIGITS
    for depth, level in enumerate(levels(source.values)):
        if depth == MAX_NESTING:
            raise too_deep(source.name)
        if any(isinstance(value, int) and abs(value) >= too_long for value in level):
            raise SpecError(f"{source.name}: a number is longer than the limit of {MAX_DIGITS} digits")
    return source


def read_file(path: Path) -> Source:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SpecError(f"{path}: the file is larger than the limit of {MAX_BYTES:,} bytes for a spec")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SpecError(f"{path}: cannot read the spec: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SpecError(f"{path}: the file is not UTF-8 text\n  Save it as UTF-8.") from None
    if DEEP_KEY.search(text):  # tomllib's time and memory grow with the square of a key's parts
        raise too_deep(path)
    try:
        return Source(str(path), path.parent, tomllib.loads(text), text)
    except ValueError as error:
        raise syntax_error(str(path), text, str(error)) from None
    except RecursionError:
        raise too_deep(path) from None


def too_deep(name: str | Path) -> SpecError:
    return SpecError(f"{name}: tables and lists nest deeper than the limit of {MAX_NESTING}")


def levels(values: Any) -> Iterator[list[Any]]:
    """The values at each depth of nesting, without recursion."""
    level = [values]
    while level:
        yield level
        containers = [item for item in level if isinstance(item, dict | list | tuple)]
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]


def syntax_error(name: str, text: str, message: str) -> SpecError:
    position = re.search(r"at line (\d+)", message)
    line = int(position[1]) if position else text.rstrip().count("\n") + 1
    quoted = text.split("\n")[line - 1]
    if "\\" in quoted:
        fix = BACKSLASH_FIX
    elif re.search("[\u2018\u2019\u201c\u201d\u00a0]", quoted):
        fix = "The line has curly quotes or a no-break space, as word processors write. Retype them."
    else:
        fix = "Text needs quotes, numbers a decimal point, items commas between them; a key or table stands once."
    problem = Problem((), f"not valid TOML: {message.split(' (at ')[0]}", fix)
    return SpecError(report(name, text, line, problem), [problem])


def report(name: str, text: str, line: int | None, problem: Problem) -> str:
    if line:
        quoted = text.split("\n")[line - 1]
        parts = [f"{name}:{line}: {problem.message}", f"{line:>5} | {quoted[:200]}"]
    else:
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in problem.place).lstrip(".")
        parts = [f"{name}: {path}: {problem.message}" if path and not text else f"{name}: {problem.message}"]
    return "\n".join([*parts, f"  {problem.fix}"] if problem.fix else parts)
