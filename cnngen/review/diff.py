"""What changed from one plan to another, as plain values: what `diff --json` prints."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import asdict
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import Any

from ..plan import Plan
from .compatibility import compatibility
from .memory import training_memory
from .notes import feature_field
from .outline import Layer, arguments_of, layers_of

MAX_SEARCH = 1_500  # layers
Pair = tuple[Layer | None, Layer | None]


def comparison(old: Plan, new: Plan) -> dict[str, Any]:
    before, after = totals(old), totals(new)
    layers = [list(layers_of(plan.network.root, plan.network)) for plan in (old, new)]
    pairs = paired(layers[0], layers[1], MATCH_KEYS)
    return {
        **{key: {"old": before[key], "new": after[key]} for key in before},
        "layers": [change for pair in pairs if (change := layer_change(*pair))],
        "decisions": changed_settings(old, new),
        "checkpoints": asdict(compatibility(old.network, new.network)),
    }


def totals(plan: Plan) -> dict[str, Any]:
    network = plan.network
    return {
        "input": list(network.input),
        "output": list(network.output),
        "parameters": network.parameters,
        "macs": network.macs,
        "receptive_field": list(feature_field(plan)),
        "memory": training_memory(plan).total,
    }


def construction(layer: Layer) -> Hashable:
    """What the layer calls, and with which arguments."""
    return tuple((op.callee or op.forward, op.kind, op.reads, *arguments_of(op).items()) for op in layer.ops)


# Layers are matched by the first of these, what is left between the matches by the second, and so on. A name alone
# says little, since one new layer renumbers all that follow it.
MATCH_KEYS: list[Callable[[Layer], Hashable]] = [
    lambda layer: (layer.name, construction(layer), layer.output),
    lambda layer: (construction(layer), layer.output),
    construction,
    lambda layer: (layer.main.kind, layer.output[0]),
    lambda layer: (layer.main.kind, layer.name),
    lambda layer: layer.main.kind,
]


def paired(old: Sequence[Layer], new: Sequence[Layer], keys: Sequence[Callable]) -> Iterator[Pair]:
    if not keys or not old or not new:
        yield from [*((layer, None) for layer in old), *((None, layer) for layer in new)]
        return
    before, after = ([keys[0](layer) for layer in layers] for layers in (old, new))
    for tag, start, end, new_start, new_end in opcodes(before, after):
        parts = old[start:end], new[new_start:new_end]
        yield from zip(*parts, strict=True) if tag == "equal" else paired(*parts, keys[1:])


def opcodes(before: list[Hashable], after: list[Hashable]) -> Sequence[tuple[str, int, int, int, int]]:
    """difflib's opcodes. Its search is quadratic, so very long lists are matched only by their common start and end."""
    if len(before) * len(after) <= MAX_SEARCH**2:
        return SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    start = common_length(before, after)
    tail = common_length(before[start:][::-1], after[start:][::-1])
    end, new_end = len(before) - tail, len(after) - tail
    middle = ("replace", start, end, start, new_end)
    return [("equal", 0, start, 0, start), middle, ("equal", end, len(before), new_end, len(after))]


def common_length(first: list[Hashable], second: list[Hashable]) -> int:
    return sum(takewhile(bool, map(eq, first, second)))


def layer_change(old: Layer | None, new: Layer | None) -> dict[str, Any] | None:
    if old is None or new is None:
        change = "added" if old is None else "removed"
    elif (old.output, old.parameters) != (new.output, new.parameters):
        change = "resized"
    elif construction(old) != construction(new):
        change = "changed"
    else:
        return None
    return {"change": change, "old": old and described(old), "new": new and described(new)}


def described(layer: Layer) -> dict[str, Any]:
    kind = ", ".join(layer.words)
    return {"name": layer.name, "kind": kind, "output": list(layer.output), "parameters": layer.parameters}


def changed_settings(old: Plan, new: Plan) -> dict[str, Any]:
    before, after = settings(old), settings(new)
    pairs = {key: (before.get(key), after.get(key)) for key in before | after}
    return {
        key: {"old": first, "new": second}
        for key, (first, second) in pairs.items()
        if (first and first["value"]) != (second and second["value"])
    }


def settings(plan: Plan) -> dict[str, dict[str, Any]]:
    """Every decision, and the keys that need none since only the spec sets them."""
    spec = plan.spec
    given = spec.model_dump(include={"name", "task", "classes", "targets"}, exclude_none=True)
    given |= spec.data.model_dump(exclude_none=True) | spec.output.model_dump()
    if spec.data.header:
        given["data.header"] = spec.data.header  # [output] has a `header` too
    own = {key: {"value": value, "source": "spec", "reason": "from the spec"} for key, value in given.items()}
    return own | {key: asdict(decision) for key, decision in plan.decisions.items()}
