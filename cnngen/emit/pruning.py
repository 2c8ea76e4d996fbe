"""Cuts from a runtime module what a spec does not use.

The runtime is written, and tested, with every feature on. A comment such as `# only: group or rename` marks the
statement below it, or inside brackets the line below it, as needed by those features alone. `# only: not torchrun`
marks a stand-in for a feature, which must do no harm beside it. `# when: signal` marks an `if` that those features
always take and others never do, so a project gets one branch. runtime_files.py then drops what nothing refers to.
"""

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from .text import INDENT, LINE_LENGTH

MARK = re.compile(r" *# only: (.+)")
BRANCH_MARK = re.compile(r" *# when: (.+)")
DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)


def with_features(source: str, features: Collection[str]) -> str:
    """The source without its marks, and without the marked code of other features."""
    source = with_branches_taken(source, features)
    lines: list[str | None] = list(source.splitlines())
    marks = {number: mark[1] for number, line in enumerate(lines) if (mark := MARK.fullmatch(line or ""))}
    if not marks:
        return source
    unwanted = {number for number, condition in marks.items() if not holds(condition, features)}
    text, statements = source.splitlines(), set()
    for block in blocks_of(ast.parse(source)):
        dropped = [node for node in block if unwanted & set(comments_above(node, text))]
        statements |= {number for node in dropped for number in comments_above(node, text)}
        remove_statements(lines, text, block, dropped)
        if marks.keys() & {number for node in block for number in comments_above(node, text)}:
            return_directly(lines, text, [node for node in block if node not in dropped])
    for number in unwanted - statements:
        lines[number + 1] = None
    return joined([line for number, line in enumerate(lines) if number not in marks])


def return_directly(lines: list[str | None], text: Sequence[str], block: list[ast.stmt]) -> None:
    """Makes `x = f()` and `return x` one statement, since the name was only there for marked code."""
    match block[-2:]:
        case [ast.Assign([ast.Name(name)]) as first, ast.Return(ast.Name(returned)) as last] if name == returned:
            line = (lines[first.lineno - 1] or "").replace(f"{name} = ", "return ", 1)
            if 0 < len(line) <= LINE_LENGTH and not comments_above(last, text) and "#" not in text[last.lineno - 1]:
                lines[first.lineno - 1] = line
                lines[first.end_lineno : last.lineno] = [None] * (last.lineno - (first.end_lineno or 0))


def with_branches_taken(source: str, features: Collection[str]) -> str:
    """Puts one branch in the place of each marked `if`. What follows a branch that never falls through goes too."""
    lines = source.splitlines()
    marks = [(number, mark[1]) for number, line in enumerate(lines) if (mark := BRANCH_MARK.fullmatch(line))]
    if not marks:
        return source
    number, condition = marks[0]
    block, node = next(
        (block, node)
        for block in blocks_of(ast.parse(source))
        for node in block
        if isinstance(node, ast.If) and node.lineno == number + 2
    )
    branch = node.body if holds(condition, features) else node.orelse
    kept = lines[comments_above(branch[0], lines).start : branch[-1].end_lineno] if branch else []
    last = block[-1] if branch and isinstance(branch[-1], (ast.Return, ast.Raise, ast.While)) else node
    lines[number : last.end_lineno] = [line.removeprefix(INDENT) for line in kept]
    return with_branches_taken(joined([*lines]), features)


def holds(condition: str, features: Collection[str]) -> bool:
    return any((term.removeprefix("not ") in features) != term.startswith("not ") for term in condition.split(" or "))


def with_names(source: str, tree: ast.Module, names: Collection[str]) -> str:
    """The module with only those of its top-level definitions and imports that bind one of `names`."""
    text = source.splitlines()
    lines: list[str | None] = list(text)
    dropped = [node for node in tree.body if (bound := names_bound(node)) and not any(name in names for name in bound)]
    for node in tree.body:
        if isinstance(node, ast.ImportFrom) and not all(name in names for name in names_bound(node)):
            kept = [alias for alias in node.names if (alias.asname or alias.name) in names]
            span = range(node.lineno - 1, node.end_lineno or node.lineno)
            lines[span.start : span.stop] = [import_source(node, kept), *[None] * (len(span) - 1)]
    remove_statements(lines, text, tree.body, dropped)
    return joined(lines)


def names_bound(node: ast.stmt) -> list[str]:
    """The names that a statement imports, defines or assigns."""
    if isinstance(node, IMPORTS):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, DEFINITIONS):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return [each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)]


def import_source(node: ast.ImportFrom, aliases: list[ast.alias]) -> str:
    start, names = f"from {'.' * node.level}{node.module or ''} import ", [ast.unparse(alias) for alias in aliases]
    line = start + ", ".join(names)
    return line if len(line) <= LINE_LENGTH else "\n".join([f"{start}(", *(f"{INDENT}{name}," for name in names), ")"])


def blocks_of(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """Every list of statements in and below `node`."""
    for field in ("body", "orelse", "finalbody", "handlers"):
        if block := getattr(node, field, None):
            yield block
            for child in block:
                yield from blocks_of(child)


def comments_above(node: ast.stmt, text: Sequence[str]) -> range:
    """The numbers, from 0, of the comment lines that lead a statement. Its own first line is the range's `stop`."""
    start = stop = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])]) - 1
    while start and text[start - 1].lstrip().startswith("#"):
        start -= 1
    return range(start, stop)


def remove_statements(
    lines: list[str | None], text: Sequence[str], block: list[ast.stmt], dropped: Collection[ast.stmt]
) -> None:
    """Sets the dropped statements' lines to None, and leaves the blank lines that black would."""
    previous, blanks = None, list[range]()
    for node in block if dropped else ():
        start = first = comments_above(node, text).start
        while start and not text[start - 1]:
            start -= 1
        blanks.append(range(start, first))
        if node in dropped:
            lines[start : node.end_lineno] = [None] * ((node.end_lineno or start) - start)
            continue
        if len(blanks) > 1:
            widest = max(blanks, key=len) if previous else range(0)
            if isinstance(previous, IMPORTS) and not isinstance(node, DEFINITIONS):
                widest = widest[:1]
            lines[start:first] = [None] * (first - start)
            lines[widest.start : widest.stop] = [""] * len(widest)
        previous, blanks = node, []


def joined(lines: list[str | None]) -> str:
    return "".join(f"{line}\n" for line in lines if line is not None)
