"""A comparison as text."""

import textwrap
from collections.abc import Sequence
from typing import Any

from ..network.graph import dimensions
from .text import aligned, as_toml, in_bytes, section

MAX_LINES = 40  # in each list, unless all are asked for
MAX_VALUE_WIDTH = 40
TOTALS = {
    "input": "input",
    "output": "output",
    "parameters": "parameters",
    "macs": "multiply-adds",
    "receptive_field": "receptive field",
    "memory": "training memory",
}


def comparison_text(found: dict[str, Any], unfolded: bool) -> str:
    def limited(lines: Sequence[str]) -> list[str]:
        if unfolded or len(lines) <= MAX_LINES:
            return list(lines)
        return [*lines[:MAX_LINES], f"... and {len(lines) - MAX_LINES:,} more, which --all lists"]

    totals = [("", "old", "new", "change"), *(total_row(key, **found[key]) for key in TOTALS)]
    layers = limited(aligned([layer_row(**change) for change in found["layers"]], left=4))
    settings = aligned([setting_row(key, **change) for key, change in found["decisions"].items()], left=3)
    checkpoints = found["checkpoints"]
    keys = [
        *(("resized", key, " -> ".join(map(dimensions, shapes))) for key, shapes in checkpoints["resized"].items()),
        *((cause, key, "") for cause in ("missing", "unexpected") for key in checkpoints[cause]),
        *(("unknown", path, "an imported module, whose keys cnngen cannot see") for path in checkpoints["unknown"]),
    ]
    return "\n".join(
        [
            *aligned(totals, left=1),
            *section("Layers", layers or ["the same"]),
            *section("Settings", settings or ["the same"]),
            *section("Checkpoints", [verdict(found), *limited(aligned(keys, left=3))]),
        ]
    )


def total_row(key: str, old: Any, new: Any) -> tuple[str, ...]:
    if isinstance(old, list):
        return TOTALS[key], dimensions(old), dimensions(new), ""
    shown = in_bytes if key == "memory" else "{:,}".format
    return TOTALS[key], shown(old), shown(new), f"{new / old - 1:+,.1%}" if old and old != new else ""


def layer_row(change: str, old: dict[str, Any] | None, new: dict[str, Any] | None) -> tuple[str, ...]:
    sides = [
        (layer["name"], layer["kind"], dimensions(layer["output"]), f"{layer['parameters']:,}")
        for layer in (old, new)
        if layer
    ]
    name, kind, output, count = (" -> ".join(dict.fromkeys(values)) for values in zip(*sides, strict=True))
    return change, name, kind, output if count == "0" else f"{output}, {count} parameters"


def setting_row(key: str, old: dict[str, Any] | None, new: dict[str, Any] | None) -> tuple[str, ...]:
    values = (textwrap.shorten(as_toml(side["value"]), MAX_VALUE_WIDTH) if side else "unset" for side in (old, new))
    return key, " -> ".join(values), new["reason"] if new else "no longer applies"


def verdict(found: dict[str, Any]) -> str:
    loads = found["checkpoints"]["loads"]
    if loads is None:
        return "Old checkpoints load only if these modules keep their keys and shapes:"
    if not loads:
        return "Old checkpoints do not load into the new model:"
    if found["decisions"].keys() & {"classes", "targets", "task"}:
        return "Old checkpoints load into the new model, but its outputs mean something else."
    caveat = ", but its layers differ, so its results may too" if found["layers"] else ""
    return f"Old checkpoints load into the new model{caveat}."
