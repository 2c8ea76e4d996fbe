"""Follows the scripts' references to the runtime code, and the libraries, that a project needs."""

import ast
import sys
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

from .pruning import IMPORTS, names_bound, with_features, with_names
from .wording import kind_among, reworded

PACKAGE = Path(__file__).parent.parent
OWN_MODULES = {"constants", "model", "predict", "runtime", "train"}
REQUIREMENTS = {  # where pip's name or the minimum version says more than the import does
    "torch": "torch>=2.9",
    "numpy": "numpy>=1.26",
    "PIL": "pillow>=11.3",  # the first whose wheels read AVIF
    "nibabel": "nibabel>=5",
    "yaml": "pyyaml",
}

Dotted = tuple[str, ...]  # as ("runtime", "common", "files", "walk")


class Module:
    """A script or a runtime module, and which of its top-level names are in use."""

    def __init__(self, source: str, package: Dotted) -> None:
        self.source, self.package, self.tree = source, package, ast.parse(source)
        self.statements = {name: node for node in self.tree.body for name in names_bound(node)}
        self.used: set[str] = set()

    def use(self, name: str, attributes: Dotted = ()) -> Iterator[Dotted]:
        """Marks a name, and all that it refers to, as used. Yields what those import."""
        if (node := self.statements.get(name)) is None:
            return
        is_new = name not in self.used
        self.used.add(name)
        if isinstance(node, IMPORTS):
            yield (*self.imported(node)[name], *attributes)
        elif is_new:
            yield from self.follow(node)

    def follow(self, statement: ast.AST) -> Iterator[Dotted]:
        for node in ast.walk(statement):
            if isinstance(node, ast.Name):
                yield from self.use(node.id)
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                yield from self.use(node.value.id, (node.attr,))  # it may be a name in a module that was imported whole
            elif isinstance(node, IMPORTS):
                yield from self.imported(node).values()

    def imported(self, node: ast.Import | ast.ImportFrom) -> dict[str, Dotted]:
        base: Dotted = ()
        if isinstance(node, ast.ImportFrom):
            base = self.package[: len(self.package) - node.level + 1] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
        aliases = zip(names_bound(node), node.names, strict=True)
        return {name: (*base, *alias.name.split(".")) for name, alias in aliases}


def runtime_files(scripts: Iterable[str], features: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """The runtime code that the scripts reach, by path; and the lines of requirements.txt."""
    modules: dict[str, Module] = {}
    pending = [dotted for script in (Module(text, ()) for text in scripts) for dotted in script.follow(script.tree)]
    seen, kind = set[Dotted](), kind_among(features)
    while pending:
        if (dotted := pending.pop()) in seen:
            continue
        seen.add(dotted)
        for original, rest in files_along(tuple("images" if part == f"{kind.name}s" else part for part in dotted)):
            if (path := reworded(original, kind)) not in modules:
                source = reworded(with_features((PACKAGE / original).read_text(encoding="utf-8"), features), kind)
                modules[path] = module = Module(source, tuple(path.split("/")[:-1]))
                pending += [each for node in module.tree.body if not names_bound(node) for each in module.follow(node)]
            pending += modules[path].use(rest[0], rest[1:]) if rest else ()
    files = {path: with_names(module.source, module.tree, module.used) for path, module in sorted(modules.items())}
    libraries = {dotted[0] for dotted in seen} - sys.stdlib_module_names - OWN_MODULES
    libraries |= {"tensorboard"} if any("tensorboard" in dotted[:3] for dotted in seen) else set()  # torch imports it
    return files, sorted(REQUIREMENTS.get(name, name) for name in libraries)


def without_unused_names(script: str) -> str:
    """The script without the imports and constants that its functions, classes and statements do not use."""
    module = Module(script, ())
    for node in module.tree.body:
        if not isinstance(node, (*IMPORTS, ast.Assign)):
            module.used.update(names_bound(node))
            list(module.follow(node))
    return with_names(script, module.tree, module.used)


def files_along(dotted: Dotted) -> Iterator[tuple[str, Dotted]]:
    """The runtime's files that importing a name runs, each with the rest of the name."""
    for length in range(1, len(dotted) + 1):
        stem = "/".join(dotted[:length])
        yield from ((path, dotted[length:]) for path in (f"{stem}/__init__.py", f"{stem}.py") if path in all_paths())


@cache
def all_paths() -> set[str]:
    """Names are compared exactly, since on some systems `Run.py` would be found where only `run.py` exists."""
    return {path.relative_to(PACKAGE).as_posix() for path in (PACKAGE / "runtime").rglob("*.py")}


def job_of(text: str) -> str:
    """The first line of a module's docstring."""
    return text.partition("\n")[0].strip('"')


def top_level_names(text: str) -> list[str]:
    """What a module imports, defines or assigns, once for each time."""
    return [name for node in ast.parse(text).body for name in names_bound(node)]
