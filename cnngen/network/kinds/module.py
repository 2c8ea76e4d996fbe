"""The user's own nn.Module, by import path. cnngen never imports it, so its output is declared."""

import keyword as python_keywords
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...spec.problems import Fault, shown
from ..expressions import names_in
from ..graph import MISMATCH, Argument
from ..layer import Kind, Layer, ShapeFault, Slot, keyword
from ..options import Option, Spatial, Text, Whole, read_value
from ..terms import Scope, Term, derive

IMPORT_PATH = re.compile(r"(\.*[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)[.:]([A-Z]\w*)", re.ASCII)


@dataclass(frozen=True)
class Arguments(Option):
    """A table of keyword arguments or a list of positional ones."""

    def read(self, key: str, raw: Any, scope: Scope) -> Term:
        try:
            return self.arguments(key, raw, scope)
        except Fault as fault:
            raise Fault(fault.message, fault.fix, key) from None

    def arguments(self, key: str, raw: Any, scope: Scope) -> Term:
        if isinstance(raw, list):
            items = [Argument(f"argument{n}", argument(item, scope), positional=True) for n, item in enumerate(raw, 1)]
            return Term(tuple(items))
        if isinstance(raw, dict) and all(map(is_keyword_name, raw)):
            return Term(tuple(keyword(name, argument(item, scope)) for name, item in raw.items()))
        raise Fault(f"`{key}` should be a list, or a table whose keys are Python names", self.help)


def is_keyword_name(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not python_keywords.iskeyword(name) and name != "__debug__"


def argument(raw: Any, scope: Scope) -> Term:
    """A string is an expression if it uses a name that the spec has. Otherwise it is text."""
    if isinstance(raw, str):
        try:
            names = names_in(raw)
        except Fault:
            return Term(raw)
        if not any(name in scope.terms or name in scope.outside or name == "in_channels" for name in names):
            return Term(raw)
    return read_value(raw, scope)


@dataclass(frozen=True)
class Output(Spatial):
    """The channels or the whole shape that a module is declared to return."""

    def checked(self, term: Term) -> Term | None:
        sizes = term.value if isinstance(term.value, tuple) else (term.value,)
        is_whole = all(type(size) is int and size > 0 for size in sizes)
        return term if is_whole and len(sizes) in (1, 1 + len(self.input.axes)) else None

    def wanted(self) -> str:
        return f"channels, [channels, {', '.join(self.input.axes)}] or [features]"


def module(layer: Layer) -> None:
    path = IMPORT_PATH.fullmatch(layer.value.value)
    if not path or any(map(python_keywords.iskeyword, re.split("[.:]", path[0]))):
        raise Fault(f"{shown(layer.value.value)} is not an import path", 'Write "package.module.ClassName".', "module")
    source, declared = layer.map, layer.options.get("output", layer.map.channels)
    resize = None
    if not isinstance(declared.value, tuple):
        output = replace(source, shape=(declared.value, *source.shape[1:]), channels=declared)
    elif len(declared.value) > 1 and not source.is_spatial:
        raise ShapeFault("a module cannot turn a vector back into a map", "Declare `output = [features]`.", "output")
    else:
        resized = layer.rescaled(declared.value[1:]) if len(declared.value) > 1 else source
        output = replace(resized, shape=declared.value, channels=derive("shape[0]", shape=declared))

        def resize(axis: int, sizes: Sequence[int]) -> int:  # all that is known is its answer to one size
            needed = source.shape[axis + 1] if source.is_spatial else 1
            result = output.shape[axis + 1] if output.is_spatial else 1
            return result if sizes[0] == needed else MISMATCH if sizes[0] > needed else 0

    count = layer.options.get("parameters")
    layer.add(
        Slot.MAIN,
        "module",
        output,
        callee=f"{path[1]}:{path[2]}",
        arguments=layer.options["args"].value if "args" in layer.options else (),
        weights={"*": (count.value,)} if count else {},
        resize=None if output.shape[1:] == source.shape[1:] else resize,
        fresh=False,
    )


OPTIONS = {
    "args": Arguments(
        "The constructor's arguments: a table by name, or a list. Text that uses a parameter is an expression."
    ),
    "output": Output("The output's channels, or its whole shape; the input's if unset."),
    "parameters": Whole("Its parameter count, for the totals.", 0, 10**12),
}
KINDS = [Kind("module", "Your own nn.Module.", module, Text('Its import path, as "package.module.Class".'), OPTIONS)]
