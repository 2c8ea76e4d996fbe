"""Chooses the preset, its parameters and the defaults of its layers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import islice
from typing import Any

from .network.build import GIVEN_NAMES, Architecture
from .network.entries import BlockDefinition, Entry, EntryReader, check_params
from .network.heads import without_classifier
from .network.layer import Defaults
from .network.limits import MAX_PARAMS
from .presets import all_presets, find_preset
from .rules.decisions import Decider, Decision, Rule
from .rules.training import has_single_score
from .spec.inputs import IMAGE, InputKind, kind_of
from .spec.load import load_spec
from .spec.model_table import Pattern
from .spec.names import check_class_name
from .spec.problems import Fault, Place, Problem, shown, suggest
from .spec.schema import Spec
from .spec.tasks import TASKS

PRESET: Place = ("preset",)  # stands before the place of anything in a preset's file
SOURCES = ("preset", "layers", "pattern")  # each describes a whole network
SHALLOW_BELOW, DEEP_FROM = 1_000, 100_000  # training images, for "auto"
PATTERN_UNITS = 128
STAND_IN_CLASSES = 12  # where `classes` is missing, so that the layers' own faults are still found
VARIANT_KEYS = (*(field.name for field in fields(Defaults)), "init")
LAYER_RULES: dict[str, Rule] = {
    "activation": ("relu", "the usual activation"),
    "norm": ("batch", "batch norm steadies training"),
    "init": ("default", "PyTorch's own"),
}


@dataclass(frozen=True)
class Choice:
    """The network to build, and the [model] decisions that led to it."""

    architecture: Architecture
    preset: str | None
    decisions: dict[str, Decision]


def choose(spec: Spec, problems: list[Problem]) -> Choice:
    model = Decider("model", spec.model, problems)
    given = [key for key in SOURCES if model.given(key) is not None]
    for key in given[1:]:
        model.refuse(key, f"`{given[0]}` and `{key}` each describe the whole network", "Keep one of them.")
    name = choose_preset(spec, model) if given[:1] in ([], ["preset"]) else None
    preset = find_preset(name) if name else None
    # A preset's file is a spec without an `input`. Any one will do, since only its layers and parameters are read.
    values = with_notes_for(kind_of(spec.input), preset.values) if preset else {}
    base = load_spec({**values, "input": [3, 224, 224]}, problems) if preset else spec
    params, variant_model = choose_params(spec, base, preset.variant if preset else None, problems)
    inherited = base.model.model_dump(exclude_unset=True, exclude={*SOURCES, "variant"}) | variant_model
    defaults = decide_defaults(spec, model, inherited, f"the {name} preset's" if name else "from the variant")

    reader = EntryReader({**base.blocks, **spec.blocks}, problems)
    blocks = {
        block: reader.block(block, (*(() if block in spec.blocks else PRESET), "blocks", block))
        for block in reader.blocks
    }
    if preset:
        entries = reader.layers(base.model.layers or [], (*PRESET, "model", "layers"))
    elif spec.model.pattern and spec.model.layers is None:
        entries = pattern_entries(spec.model.pattern)
    else:
        entries = reader.layers(spec.model.layers or [], ("model", "layers"))
    if preset and not TASKS[spec.task].trains:
        entries = tuple(without_classifier(entries))
    if spec.model.layers is None:
        problems += unused_blocks(spec, blocks, entries)
    if spec.model.fc is not None:
        entries = with_hidden_layers(entries, spec.model.fc, model)
    if TASKS[spec.task].dense:
        model.decisions.pop("head", None)
        for key in ("head", "fc"):
            model.refuse_unused(key, f"for {spec.task}, which keeps its maps")
    problems += check_name(spec.name, blocks)
    architecture = Architecture(
        name=spec.name,
        task=spec.task,
        input=tuple(spec.input),
        labels=spec.label_count or STAND_IN_CLASSES,
        single_score=has_single_score(spec),
        pretrained=spec.model.weights is not None,
        entries=entries,
        blocks=blocks,
        params=dict(islice(params.items(), MAX_PARAMS)),
        defaults=defaults,
        preset=name,
    )
    return Choice(architecture, name, model.decisions)


def with_notes_for(kind: InputKind, values: Any) -> Any:
    """A preset's values, with its notes in the words that suit the input."""
    if isinstance(values, list):
        return [with_notes_for(kind, item) for item in values]
    if isinstance(values, dict):
        return {key: kind.worded(item) if key == "note" else with_notes_for(kind, item) for key, item in values.items()}
    return values


def decide_defaults(spec: Spec, model: Decider, inherited: Mapping[str, Any], inherited_from: str) -> Defaults:
    """What each layer gets unless it says otherwise. The spec wins, then the preset or variant, then the rules."""
    for key, rule in LAYER_RULES.items():
        model.decide(key, *rule)
    if spec.model.pattern:
        model.decide("head", "global_avg_pool", "few parameters, and any input size")
    for key, value in inherited.items():
        model.decide(key, value, inherited_from)
    # The spec's other keys are listed too. rules/transfer.py decides `weights` and `freeze`.
    for key, value in spec.model.model_dump(exclude_none=True, exclude={*SOURCES, "weights", "freeze"}).items():
        model.decide(key, value, "from the spec")
    keys = (field.name for field in fields(Defaults))
    return Defaults(**{key: model.decisions[key].value for key in keys if key in model.decisions})


def check_name(name: str, blocks: Collection[str]) -> Iterator[Problem]:
    try:
        check_class_name(name)
        if name in blocks:
            raise Fault(f"the model and a block are both called `{name}`", "Rename one of them.")
    except Fault as fault:
        yield fault.at(("name",))


def choose_preset(spec: Spec, model: Decider) -> str:
    usual = TASKS[spec.task].preset
    name, size = model.decide("preset", usual, f"the default for {spec.task}"), spec.data.size
    if name == "auto":
        if TASKS[spec.task].head != "linear":
            name, reason = usual, f"auto: the default for {spec.task}"
        elif size is None:
            kind = kind_of(spec.input)
            fix = f"Set {'`size` or `path`' if kind is IMAGE else '`size`'} under [data]."
            model.refuse("preset", f'"auto" chooses by the number of training {kind.name}s', fix)
            return usual
        elif size < SHALLOW_BELOW:
            name, reason = "shallow", f"auto: {size:,} training images, under {SHALLOW_BELOW:,}"
        elif size < DEEP_FROM:
            name, reason = "standard", f"auto: {size:,} training images, under {DEEP_FROM:,}"
        else:
            name, reason = "deep", f"auto: {size:,} training images, {DEEP_FROM:,} and more"
        model.decisions["preset"] = Decision(name, "rule", reason)
    elif not find_preset(name):
        model.refuse("preset", f"there is no preset called {shown(name)}", suggest(name, ["auto", *all_presets()]))
        return usual
    return name


def choose_params(
    spec: Spec, base: Spec, variant: str | None, problems: list[Problem]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The top-level parameters, and the [model] keys that the variant sets."""
    variants = {**base.variants, **spec.variants}
    variant = spec.model.variant or variant
    if variant is not None and variant not in variants:
        fix = suggest(variant, variants) or "Define it under [variants]."
        problems.append(Problem(("model", "variant"), f"there is no variant called {shown(variant)}", fix))
    elif spec.variants and variant is None:
        problems.append(
            Problem(("variants",), "[variants] does nothing unless one is chosen", "Set `variant` under [model].")
        )
    chosen = dict(variants.get(variant or "", {}))
    found: list[Problem] = []
    model = load_spec({"input": [3, 224, 224], "model": chosen.pop("model", {})}, found).model
    problems += [Problem(("variants", str(variant), *item.place), item.message, item.fix) for item in found]
    problems += check_params(spec.params, ("params",), GIVEN_NAMES)
    own = spec.params if base is not spec else {}
    for place, names in ((("params",), own), (("variants", str(variant)), chosen)):
        for name in sorted(names.keys() - base.params.keys() - (spec.params.keys() if names is chosen else set())):
            fix = suggest(name, base.params, "The parameters are") or "Remove it."
            problems.append(Problem((*place, name), f"`{name}` does nothing: the network has no such parameter", fix))
    keys = model.model_dump(exclude_unset=True, include=set(VARIANT_KEYS))
    for key in sorted(model.model_fields_set - keys.keys()):
        fix = f"Write it under [model]. A variant can set {', '.join(VARIANT_KEYS)}."
        problems.append(Problem(("variants", str(variant), "model", key), f"`{key}` does nothing in a variant", fix))
    return {**base.params, **chosen, **own}, keys


def unused_blocks(spec: Spec, blocks: Mapping[str, BlockDefinition], entries: Sequence[Entry]) -> Iterator[Problem]:
    """Beside a preset or a pattern, a block can only replace one of the preset's, or serve one that does."""
    pending, used = [*entries, *(entry for block in blocks.values() for entry in block.entries)], set()
    while pending:
        entry = pending.pop()
        used.add(entry.keys.get("block") if entry.kind == "block" else None)
        pending += (inner for branch in entry.branches for inner in branch)
    own = [name for name in blocks if name not in spec.blocks]
    for name in (name for name in spec.blocks if name not in used):
        fix = suggest(name, own, "The preset's blocks are") or "Use it in `layers` under [model], or remove it."
        yield Problem(("blocks", name), f"block {name} does nothing: no layer uses it", fix)


def pattern_entries(pattern: Pattern) -> tuple[Entry, ...]:
    place = ("model", "pattern")
    stage = [Entry("conv", place, {"conv": "auto", "repeat": pattern.convs})]
    if pattern.pool != "none":
        stage.append(Entry(f"{pattern.pool}_pool", place, {"optional": True}))
    hidden = Entry("fc", place, {"fc": PATTERN_UNITS, "repeat": pattern.fcs})
    return (*stage * pattern.stages, hidden)


def with_hidden_layers(entries: tuple[Entry, ...], units: list[int], model: Decider) -> tuple[Entry, ...]:
    if any(entry.uses("outputs") for entry in entries):
        model.refuse_unused("fc", "where the list supplies its own last layer")
        return entries
    kept = tuple(entry for entry in entries if entry.kind != "fc")
    if model.given("layers") and len(kept) < len(entries):
        model.refuse("fc", "`fc` and the fc entries of `layers` each give the hidden layers", "Keep one of them.")
    return (*kept, *(Entry("fc", ("model", "fc"), {"fc": count}) for count in units))
