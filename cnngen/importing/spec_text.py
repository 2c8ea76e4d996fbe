"""Writes a listing as a short spec: defaults left out, and identical neighbours as one `repeat`."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ..emit.text import LINE_LENGTH
from ..network.entries import JOINS
from ..network.kinds.norm import BIAS_FREE_NORMS
from .modules import Keys

INDENT = "  "


def usual_settings(layers: Sequence[Keys]) -> Keys:
    """The norm and activation that most layers have, which become the defaults under [model]."""
    layers = [keys for keys in layers if not gives_scores(keys)]
    convolutions = [keys for keys in layers if "bias" in keys and "fc" not in keys]
    norms = Counter(keys["norm"] for keys in convolutions)
    activations = Counter(keys["activation"] for keys in layers if keys.get("activation", "none") != "none")
    return {
        "norm": max(norms, key=norms.__getitem__, default="none"),
        "activation": max(activations, key=activations.__getitem__, default="none"),
    }


def gives_scores(keys: Keys) -> bool:
    return "bias" in keys and next(iter(keys.values())) == "outputs"


def shortened(layers: Sequence[Keys], usual: Keys) -> list[Keys]:
    result: list[Keys] = []
    for keys, following in zip(layers, [*layers[1:], {}], strict=False):
        short = without_defaults(keys, usual, next_kind=next(iter(following), None))
        if result and repeats(short, result[-1]):
            result[-1]["repeat"] = result[-1].get("repeat", 1) + 1
        else:
            result.append(short)
    return result


def without_defaults(keys: Keys, usual: Keys, next_kind: str | None) -> Keys:
    kind = next(iter(keys))
    if kind in JOINS and isinstance(keys[kind], list):
        return keys | {kind: [shortened(branch, usual) for branch in keys[kind]]}
    if "bias" not in keys:
        return dict(keys)
    is_bare = keys["norm"] == keys["activation"] == "none"
    norm = (next_kind or "").removesuffix("_norm") if is_bare else keys["norm"]
    defaults = usual | {"bias": norm not in BIAS_FREE_NORMS}
    defaults |= {"norm": "none"} if kind == "fc" else {}
    defaults |= {"norm": "none", "activation": "none"} if gives_scores(keys) else {}
    return {key: value for key, value in keys.items() if key not in defaults or value != defaults[key]}


def repeats(keys: Keys, previous: Keys) -> bool:
    """`repeat` gives later copies a stride of 1, which only convolutions have when none is written."""
    kind = next(iter(keys))
    once = ("repeat", "stride") if kind in ("conv", "depthwise") else ("repeat",)
    is_plain = kind not in JOINS and not keys.keys() & {"name", "stride"}
    return is_plain and keys == {key: value for key, value in previous.items() if key not in once}


def spec_text(comment: str, top: Keys, model: Keys, layers: Sequence[Keys], train: Keys) -> str:
    lines = [f"# {comment}", *assignments(top), "", "[model]", *assignments(model), f"layers = {as_list(layers, '')}"]
    return "\n".join([*lines, *(["", "[train]", *assignments(train)] if train else [])]) + "\n"


def assignments(values: Keys) -> Iterator[str]:
    return (f"{key} = {json.dumps(value)}" for key, value in values.items())


def as_list(items: Sequence[Any], indent: str) -> str:
    """Layers, or the branches of a join, a line each. A short branch stays on one."""
    inner = indent + INDENT
    texts = [as_list(item, inner) if isinstance(item, list) else as_layer(item, inner) for item in items]
    line = f"[{', '.join(texts)}]"
    if indent and "\n" not in line and len(inner + line) < LINE_LENGTH - len("{ multiply =  },"):
        return line
    return "\n".join(["[", *(f"{inner}{text}," for text in texts), f"{indent}]"])


def as_layer(keys: Keys, indent: str) -> str:
    (kind, value), *options = keys.items()
    if value is True and not options:
        return json.dumps(kind)
    first = as_list(value, indent) if kind in JOINS and isinstance(value, list) else json.dumps(value)
    return f"{{ {', '.join([f'{kind} = {first}', *assignments(dict(options))])} }}"
