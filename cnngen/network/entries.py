"""Reads lists of layers as written, and checks all that does not depend on numbers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from ..spec.model_table import Block
from ..spec.names import check_class_name, check_layer_name, check_variable_name
from ..spec.problems import MAX_SHOWN, Fault, Place, Problem, shown, suggest
from .expressions import names_in
from .kinds import KINDS
from .limits import MAX_PARAMS, MAX_REPEAT
from .options import Condition, Flag, Option, Text, Whole

CHANNEL_NAMES = {"in_channels", "width", "channels", "out_channels", "filters", "planes"}
JOINS = {
    "add": "Sums maps, projecting one whose channels or stride differ.",
    "multiply": "Multiplies maps; a map of one cell is broadcast.",
    "concat": "Stacks the channels of maps.",
}
COMMON: dict[str, Option] = {
    "name": Text("The layer's attribute, and so its checkpoint key; joins and `like` refer to it."),
    "repeat": Whole("How many copies to stack. Only the first gets `stride`.", 0, MAX_REPEAT),
    "when": Condition("A condition without which the layer is left out."),
    "note": Text("A comment for model.py and `explain`."),
}
PROJECT = Flag("Whether `add` may pass a map through a 1x1 convolution to make it fit.", default=True)
OTHER_NAMES = {
    "kernel_size": "kernel",
    "linear": "fc",
    "dense": "fc",
    **dict.fromkeys(("conv1d", "conv2d", "conv3d"), "conv"),
    "pool": "max_pool",
    "ceil_mode": "ceil",
    "cat": "concat",
    "gap": "global_avg_pool",
    "bn": "batch_norm",
    "gn": "group_norm",
}


@dataclass(frozen=True)
class Entry:
    """One item of a `layers` list."""

    kind: str  # "" if it could not be read
    place: Place
    keys: Mapping[str, Any] = field(default_factory=dict)  # as written; the kind's own key holds its value
    branches: tuple[tuple["Entry", ...], ...] = ()

    @property
    def name(self) -> str | None:
        return self.keys.get("name")

    @property
    def options(self) -> Mapping[str, Option]:
        """What its keys may hold, apart from the common ones."""
        if self.kind == "block":
            return {key: Option("") for key in self.keys if key != "block" and key not in COMMON}
        if self.kind in JOINS:
            return {"project": PROJECT}
        kind = KINDS[self.kind]
        return {kind.name: kind.value, **kind.options} if kind.value else kind.options

    @property
    def certain_copies(self) -> int:
        """How many copies there are at least, without working out any expression."""
        count = self.keys.get("repeat", 1)
        return count if type(count) is int and 0 < count <= MAX_REPEAT and "when" not in self.keys else 0

    def uses(self, name: str) -> bool:
        """Whether one of its expressions mentions `name`. Conditions do not count."""
        own = [value for key, value in self.keys.items() if key not in COMMON]
        return mentions(own, name) or any(entry.uses(name) for branch in self.branches for entry in branch)


def mentions(value: Any, name: str) -> bool:
    if isinstance(value, list | dict):
        return any(mentions(item, name) for item in (value.values() if isinstance(value, dict) else value))
    try:
        return isinstance(value, str) and name in value and name in names_in(value)
    except Fault:
        return False


@dataclass(frozen=True)
class BlockDefinition:
    """A block as the spec defines it, before any use gives it numbers."""

    place: Place
    params: Mapping[str, Any]
    entries: tuple[Entry, ...]
    note: str | None = None  # its class's docstring

    @cached_property
    def channel_params(self) -> frozenset[str]:
        """The parameters that `width` scales, so that the block's conditions and its convolutions agree."""
        values = [entry.keys.get(entry.kind) for entry in self.entries if entry.kind in ("conv", "up_conv")]
        return frozenset(name for name in self.params if name in CHANNEL_NAMES or name in values)


class EntryReader:
    """Turns `layers` lists into Entries, and adds what is wrong with them to `problems`."""

    def __init__(self, blocks: Mapping[str, Block], problems: list[Problem]) -> None:
        self.blocks, self.problems = blocks, problems

    def block(self, name: str, place: Place) -> BlockDefinition:
        block = self.blocks[name]
        try:
            check_class_name(name)
        except Fault as fault:
            self.problems.append(fault.at(place))
        self.problems += check_params(block.params, (*place, "params"), {"block", *COMMON})
        params = dict(islice(block.params.items(), MAX_PARAMS))
        return BlockDefinition(place, params, self.layers(block.layers, (*place, "layers")), block.note)

    def layers(self, layers: list[Any], place: Place) -> tuple[Entry, ...]:
        entries = []
        for index, raw in enumerate(layers):
            if len(self.problems) > MAX_SHOWN:
                return (Entry("", place),)
            try:
                entries.append(self.entry(raw, (*place, index)))
            except Fault as fault:
                self.problems.append(fault.at((*place, index)))
                entries.append(Entry("", (*place, index)))
        return tuple(entries)

    def entry(self, raw: Any, place: Place) -> Entry:
        if not isinstance(raw, str | dict) or not raw:
            raise Fault(
                f"{shown(raw)} is not a layer", 'Write a string such as "relu", or a table such as { conv = 32 }.'
            )
        keys: dict[str, Any] = {raw.lower(): True} if isinstance(raw, str) else dict(raw)
        kind = self.kind_of(keys)
        value = keys[kind]
        branches: tuple[tuple[Entry, ...], ...] = ()
        if kind == "block":
            if not isinstance(value, str) or value not in self.blocks:
                fix = suggest(value, self.blocks, "The blocks are") or "Define it under [blocks.Name]."
                raise Fault(f"there is no block called {shown(value)}", fix, kind)
            allowed = list(self.blocks[value].params)
        elif kind in JOINS:
            allowed = ["project"] if kind == "add" else []
            branches = self.branches(kind, keys.pop(kind) if isinstance(value, list) else value, place)
        else:
            allowed, option = list(KINDS[kind].options), KINDS[kind].value
            if value is True and KINDS[kind].stands_alone:
                del keys[kind]
            elif option is None:
                raise Fault(f"`{kind}` takes no value", f'Write "{kind}", or {{ {kind} = true }} to add options.', kind)
            elif isinstance(raw, str):
                raise Fault(f"`{kind}` needs a value", f"Write {{ {kind} = ... }}. {option.help}")
        self.drop_bad_keys(kind, keys, allowed, place)
        return Entry(kind, place, keys, branches)

    def kind_of(self, keys: dict[str, Any]) -> str:
        first, *others = keys
        kinds = [*KINDS, "block", *JOINS]
        later = [key for key in others if key in kinds and key not in ("activation", "norm", "dropout")]
        misplaced = first in KINDS and not KINDS[first].options and later
        if first in kinds and not misplaced:
            return first
        if later:
            raise Fault(
                f"a layer's first key names its kind, and this one starts with `{first}`", f"Put `{later[0]}` first."
            )
        if blocks := [name for name in self.blocks if name.lower() == first.lower()]:
            raise Fault(f"`{blocks[0]}` is a block, not a layer kind", f'Write {{ block = "{blocks[0]}" }}.')
        if first.lower() in ("softmax", "log_softmax"):
            raise Fault(f"`{first}` is not a layer", "Remove it: `forward` gives raw scores, and `predict` applies it.")
        raise Fault(
            f"unknown layer kind `{first}`", suggest(OTHER_NAMES.get(first.lower(), first), kinds, "The kinds are")
        )

    def branches(self, kind: str, value: Any, place: Place) -> tuple[tuple[Entry, ...], ...]:
        if isinstance(value, str):
            return ()
        if isinstance(value, list) and len(value) >= 2 and all(isinstance(branch, list) for branch in value):
            return tuple(self.layers(branch, (*place, kind, index)) for index, branch in enumerate(value))
        fix = 'Write "input", the name of an earlier layer, or two or more lists of layers: [[...], []].'
        raise Fault(f"`{kind}` cannot join {shown(value)}", fix, kind)

    def drop_bad_keys(self, kind: str, keys: dict[str, Any], allowed: list[str], place: Place) -> None:
        for key, value in list(keys.items()):
            try:
                if key not in (kind, *allowed, *COMMON):
                    owner = f"block {keys[kind]}" if kind == "block" else kind
                    fix = suggest(OTHER_NAMES.get(key, key), [*allowed, *COMMON], "It takes")
                    if key == "kernel" and kind in ("depthwise", "max_pool", "avg_pool"):
                        fix = f"The kernel is the kind's own value: {{ {kind} = {shown(value)} }}."
                    raise Fault(f"{owner} has no option `{key}`", fix)
                if key == "name":
                    check_layer_name(value)
                if key == "note" and not isinstance(value, str):
                    raise Fault("`note` should be text in quotes", COMMON[key].help)
            except Fault as fault:
                self.problems.append(fault.at((*place, key)))
                del keys[key]


def check_params(params: Mapping[str, Any], place: Place, taken: set[str]) -> Iterator[Problem]:
    if len(params) > MAX_PARAMS:
        yield Problem(place, f"there are more parameters than the limit of {MAX_PARAMS}", "Gather some in lists.")
    for name in params:
        try:
            check_variable_name(name, "a parameter's name")
            if name in taken or name in ("true", "false"):
                raise Fault(f"`{name}` cannot be a parameter's name: it already has a meaning here", "Choose another.")
        except Fault as fault:
            yield fault.at((*place, name))
