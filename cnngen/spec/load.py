"""Turns parsed TOML into a Spec. A bad value is reported and left out, so that later stages find their faults too."""

import copy
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from . import schema
from .fields import CONTROL_CHARACTER
from .inputs import check_input
from .model_table import Pattern
from .problems import Fault, Place, Problem, did_you_mean, shown, suggest
from .schema import Spec
from .source import BACKSLASH_FIX
from .tasks import TASKS

STAND_IN_INPUT = [3, 256, 256]
TABLES: dict[Place, type[schema.Table]] = {
    (): Spec,
    ("model",): schema.Model,
    ("model", "pattern"): Pattern,
    ("data",): schema.Data,
    ("train",): schema.Train,
    ("augment",): schema.Augment,
    ("output",): schema.Output,
}
OTHER_NAMES = {"learning_rate": "lr", "num_classes": "classes", "input_shape": "input", "scheduler": "schedule"}


def load_spec(values: dict[str, Any], problems: list[Problem]) -> Spec:
    values = with_lists(values)
    while True:
        try:
            spec = Spec.model_validate(values)
            break
        except ValidationError as failure:
            by_key: dict[Place, list[ErrorDetails]] = {}
            for error in failure.errors():
                by_key.setdefault(key_of(error["loc"]), []).append(error)
            problems += [describe(place, errors, values) for place, errors in by_key.items()]
            for place in by_key:
                leave_out(values, place)
    problems += check_labels(spec)
    try:
        check_input(spec.input, spec.input_kind)
    except Fault as fault:
        problems.append(fault.at(("input",)))
        spec = spec.model_copy(update={"input": STAND_IN_INPUT})
    return spec


def with_lists(value: Any) -> Any:
    """A deep copy with tuples, which Python callers write, as lists, and paths as text."""
    if isinstance(value, dict):
        return {str(key): with_lists(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_lists(item) for item in value]
    return value.__fspath__() if hasattr(value, "__fspath__") else value


def table_at(place: Place) -> type[schema.Table] | None:
    return schema.Block if len(place) == 2 and place[0] == "blocks" else TABLES.get(place)


def key_of(location: Place) -> Place:
    """Cuts pydantic's location, which goes on into lists and union members, at the spec's own key."""
    return next(location[: depth + 1] for depth in range(len(location), -1, -1) if table_at(location[:depth]))


def leave_out(values: dict[str, Any], place: Place) -> None:
    """Removes a bad value, or replaces it where the key is required."""
    parent: Any = values
    for key in place[:-1]:
        parent = parent[key]
    if place == ("input",):
        parent["input"] = copy.copy(STAND_IN_INPUT)
    elif place[0] == "blocks" and place[2:] == ("layers",):
        parent["layers"] = []
    else:
        del parent[place[-1]]


def describe(place: Place, errors: list[ErrorDetails], values: Any) -> Problem:
    name, table = str(place[-1]), table_at(place[:-1])
    field = table.model_fields.get(name) if table else None
    meaning = field.description or "" if field else "A block is a table with `layers`."
    if errors[0]["type"] == "extra_forbidden":
        return Problem(place, f"unknown key `{name}`", where_it_belongs(name, place[:-1]))
    if errors[0]["type"] == "missing":
        return Problem(place, f"`{name}` is missing", meaning)
    for error in errors:
        if error["type"] == CONTROL_CHARACTER:
            return Problem(place, f"`{name}` {error['msg']}", BACKSLASH_FIX)
    for key in place:
        values = values[key]
    # Where the value has the type of one member of a union, the other members' complaints are noise.
    errors = [error for error in errors if not error["type"].endswith("_type")] or errors
    wanted = " or ".join(dict.fromkeys(map(expectation, errors)))
    choices = re.findall(r"'([^']+)'", wanted)
    fix = did_you_mean(values, choices) if isinstance(values, str) else ""
    return Problem(place, f"`{name}` is {shown(values)}; it should {wanted}", fix or meaning)


def expectation(error: ErrorDetails) -> str:
    """What pydantic wanted, in TOML's terms, to follow "it should"."""
    if error["type"] in ("model_type", "dict_type"):
        return "be a table"
    text = re.sub(r"^\w+ should |\bvalid | after validation", "", error["msg"])
    return text.replace("a integer", "a whole number").replace("False", "false").replace("a boolean", "true or false")


def where_it_belongs(name: str, place: Place) -> str:
    table = table_at(place)
    assert table
    meant = OTHER_NAMES.get(name.lower(), name.lower())
    if meant not in table.model_fields:
        for other, owner in TABLES.items():
            if meant in owner.model_fields:
                where = f"under [{'.'.join(map(str, other))}]" if other else "at the top, before any [table]"
                return f"`{meant}` belongs {where}."
    return suggest(meant, table.model_fields, "The keys here are")


def check_labels(spec: Spec) -> Iterator[Problem]:
    if not TASKS[spec.task].trains:
        for name in (name for name in ("classes", "targets") if getattr(spec, name) is not None):
            yield Problem((name,), f"`{name}` does nothing for {spec.task}", "Remove it, or change `task`.")
        return
    own, other = ("classes", "targets") if TASKS[spec.task].has_classes else ("targets", "classes")
    if getattr(spec, other) is not None:
        yield Problem((other,), f"`{other}` does nothing for {spec.task}", f"Write `{own}`, or change `task`.")
    for name, count in Counter(spec.label_names or ()).items():
        if count > 1:
            yield Problem((own,), f"{shown(name)} is listed {count} times", "Give each a name of its own.")
    if isinstance(spec.labels, dict):
        values = [str(value).lower() for value in spec.labels.values()]
        if spec.task != "segmentation":
            yield Problem((own,), "only segmentation ties classes to mask values", "List the names alone.")
        elif len(set(values)) < len(values):
            yield Problem((own,), "two classes have the same mask value", "Give each a value of its own.")
    if spec.label_count == 1 and TASKS[spec.task].exclusive:
        fix = 'Count the "other" or background class too: `classes = 2`.'
        yield Problem((own,), f"{spec.task} needs at least two classes", fix)
