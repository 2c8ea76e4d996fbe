"""Copies runtime functions into a script that has to stand alone, so that their logic is still written once."""

import ast
from collections.abc import Collection
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from .pruning import IMPORTS
from .runtime_files import runtime_files


def inlined(features: Collection[str], *names: str) -> str:
    """The definitions of `names`, as "images.decoding.load", and of all that they use. The script has the imports."""
    parts = [name.rpartition(".") for name in names]
    wanted = "".join(f"from runtime.{module} import {name}\n{name}\n" for module, _, name in parts)
    files = {
        path.removesuffix(".py").replace("/", "."): text for path, text in runtime_files([wanted], features)[0].items()
    }
    needs, bodies = {}, {}
    for module, text in files.items():
        head = [node for node in ast.parse(text).body if isinstance(node, (ast.Expr, *IMPORTS))]
        relative = [
            "." * node.level + (node.module or "")
            for node in head
            if getattr(node, "level", 0) and isinstance(node, ast.ImportFrom)
        ]
        needs[module] = [resolve_name(name, module.rpartition(".")[0]) for name in relative]
        bodies[module] = "\n".join(text.splitlines()[head[-1].end_lineno :]).strip()
    return "\n\n\n".join(filter(None, map(bodies.get, TopologicalSorter(needs).static_order())))
