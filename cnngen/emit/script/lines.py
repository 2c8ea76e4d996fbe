"""Statements with their reasons, laid out for a script's templates."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...plan import Plan
from ...rules.decisions import Decision
from ..paths import path_source
from ..text import INDENT, LINE_LENGTH, commented, indented


def block(lines: Iterable[str], depth: int = 1) -> str:
    return "\n".join(indented(lines, depth))


def explained(code: str, reason: str | None, depth: int = 1) -> str:
    return block(commented(code, reason, depth), depth)


def reasons(**decisions: Decision[Any]) -> str:
    """Why the named arguments of one call have their values. Those that the spec gives are named together."""
    given = [name for name, decision in decisions.items() if decision.source == "spec"]
    ruled = [decision.reason for decision in decisions.values() if decision.source == "rule"]
    return "; ".join(dict.fromkeys([*ruled, *([f"{', '.join(given)} from the spec"] if given else [])]))


def listed(plan: Plan, target: str, items: Iterable[str], depth: int = 0, closing: str = "]") -> str:
    """`target` ends in an opening bracket. A long list fills its lines, where black would give each item its own."""
    items = list(items)
    line = f"{INDENT * depth}{target}{', '.join(items)}{closing}"
    if len(line) <= LINE_LENGTH or plan.spec.output.line_length != LINE_LENGTH:  # other lengths are left to black
        return line
    rows = [""]
    for item in items:
        if rows[-1] and len(f"{INDENT * (depth + 1)}{rows[-1]} {item},") > LINE_LENGTH:
            rows.append("")
        rows[-1] = f"{rows[-1]} {item},".lstrip()
    return block([target, *indented(rows), f"{closing}  # fmt: skip"], depth)


def location(path: str, plan: Plan, out: Path) -> str:
    """A path that the spec gives relative to itself, as the script `out` finds it from any working directory."""
    return path_source(path, plan, out.parent, here="Path(__file__).parent")
