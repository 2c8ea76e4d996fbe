"""What a script cannot express: an error where the spec asks for it, a substitute where the recipe chose it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...plan import Plan, SpecLike, make_plan
from ...rules.reach import reads_data
from ...rules.settings import TrainSettings
from ...rules.training import decide_training
from ...spec.inputs import IMAGE
from ...spec.problems import Problem

PROJECT = "render a project, without --script"
# The keys that a script obeys. Any other is refused, so one that is added to the schema is never ignored.
EXPRESSED = {
    "data": {"path", "size", "format", "val", "test", "fit", "high_depth"},
    "train": {
        *("recipe", "optimizer", "lr", "momentum", "betas", "weight_decay", "schedule", "step_size", "gamma", "epochs"),
        *("batch_size", "accumulate", "loss", "label_smoothing", "class_weights"),
        *("patience", "monitor", "clip", "seed", "backbone_share"),
    },
    "augment": {"enabled", "content", "flip", "rotate", "shift", "zoom", "brightness", "contrast", "saturation"},
    "output": {"line_length", "header", "own"},
}
TASKS = ("classification", "multilabel", "regression", "segmentation")
FOR_MUON = "AdamW stands in for the recipe's Muon, which only a project has"
FOR_VIEWS = "The frozen layers run at every step, since only a project caches their features"
FOR_MIN_STEPS = "More epochs stand in for the recipe's longer ones, so that few images still get enough updates"


def reads_folders(plan: Plan) -> bool:
    """Whether the script reads the data itself. Otherwise the user fills in `load_data`."""
    return plan.spec.task == "classification" and plan.network.input_kind is IMAGE


def script_plan(spec: SpecLike) -> tuple[Plan, tuple[str, ...]]:
    """The plan that a script follows, and a sentence for each setting that was replaced."""
    plan = make_plan(spec, "model")  # which reads no data that it can do without: the user's may have any layout
    if reads_folders(plan) or plan.spec.data.size is None or plan.network.input_kind is not IMAGE:
        plan = make_plan(spec, "script")
    if problems := unsupported(plan):
        raise plan.source.error(problems)
    if not reads_folders(plan):  # do not advise a key that is then refused
        plan = replace(plan, pins=re.sub(r"(?m)^format = .*\n", "", plan.pins))
    substitutes = []
    if plan.train.optimizer.value == "muon":
        plan = with_adamw(plan)
        substitutes.append(FOR_MUON)
    if plan.train.views.value:
        substitutes.append(FOR_VIEWS)
    if plan.train.min_steps.value > 1 and plan.train.epochs.source == "rule":
        plan = with_more_epochs(plan)
        substitutes.append(FOR_MIN_STEPS)
    return plan, tuple(substitutes)


def unsupported(plan: Plan) -> list[Problem]:
    if plan.spec.task not in TASKS:
        message = f"a script cannot train {plan.spec.task}"
        return [Problem(("task",), message, "Render a project, without --script.")]
    problems = [*unsupported_keys(plan), *unsupported_data(plan), *unsupported_model(plan)]
    if reads_data(plan.spec, "project"):
        return problems
    return [replace(problem, fix=problem.fix.replace(f", or {PROJECT}", "")) for problem in problems]  # there is none


def unsupported_keys(plan: Plan) -> Iterator[Problem]:
    for name, expressed in EXPRESSED.items():
        table = getattr(plan.spec, name)
        expressed = expressed | ({"views"} if plan.train.recipe.value == "fast" else set())  # it gets a substitute
        for key in sorted(table.model_fields_set - expressed):
            if getattr(table, key) not in (None, [], {}):  # these ask for nothing
                yield Problem((name, key), f"a script cannot follow `{key}`", removal(plan, name))
    if (monitor := plan.spec.train.monitor) in ("auc", "dice"):
        yield Problem(("train", "monitor"), f"a script does not compute `{monitor}`", removal(plan, "train"))
    if plan.spec.train.optimizer == "muon":
        yield Problem(("train", "optimizer"), "a script has no Muon", f'Write "adamw", or {PROJECT}.')


def removal(plan: Plan, table: str) -> str:
    if table == "data" and not reads_folders(plan):
        return f"Remove it and read the data in the script's `load_data`, or {PROJECT}."
    return f"Remove it, or {PROJECT}."


def unsupported_data(plan: Plan) -> Iterator[Problem]:
    spec, layout = plan.spec, plan.data.format
    if spec.task != "classification" and layout.source == "spec":
        yield Problem(("data", "format"), f"a script reads no {layout.value} layout", removal(plan, "data"))
    elif reads_folders(plan) and layout.value != "folders":
        message = f"a script reads class folders, not the {layout.value} layout"
        fix = f"Sort the images into a folder for each class, or {PROJECT}."
        yield Problem(("data", "format" if layout.source == "spec" else "path"), message, fix)
    for split, place in (("val", spec.data.val), ("test", spec.data.test)):
        if place and spec.task != "classification":
            yield Problem(("data", split), f"a script for {spec.task} does not split the data", removal(plan, "data"))
        elif isinstance(place, str):
            fix = f"Name the folder {split}/ and remove the key, or {PROJECT}."
            yield Problem(("data", split), f"in a script, `{split}` can only be a share to hold out", fix)
    if spec.data.high_depth:
        fix = f"Convert the images and remove `high_depth`, or {PROJECT}."
        yield Problem(("data", "high_depth"), "a script cannot read images of over 8 bits a value", fix)
    if plan.data.fit.value == "tile":
        fix = f"Remove `fit` to shrink the images to `input`, or {PROJECT}."
        yield Problem(("data", "fit"), "a script cannot draw patches or slide windows", fix)
    elif plan.task.dense and plan.data.fit.applies and plan.data.fit.value != "stretch":
        yield Problem(("data", "fit"), "a script can only stretch masks", f"Remove it, or {PROJECT}.")
    if isinstance(spec.classes, dict) and list(spec.classes.values()) != list(range(len(spec.classes))):
        fix = f"List the names alone and have `load_data` give masks of indices, or {PROJECT}."
        yield Problem(("classes",), "a script's masks hold class indices, not other values or colours", fix)


def unsupported_model(plan: Plan) -> Iterator[Problem]:
    if plan.network.input_kind is IMAGE and plan.spec.input[0] not in (1, 3):
        yield Problem(("input",), "a script reads grey or RGB images only", f"Use 1 or 3 channels, or {PROJECT}.")
    if (plan.spec.model.weights or "").lower().endswith(".safetensors"):
        fix = f"Make a .pth file of it with `torch.save(safetensors.torch.load_file(OLD), NEW)`, or {PROJECT}."
        yield Problem(("model", "weights"), "a script reads weights with `torch.load`", fix)
    for path in plan.network.imported:
        if path.startswith("."):
            message = f"a script is in no package, so it cannot import `{path}`"
            yield Problem(("model", "layers"), message, "Give the module's full name, without the leading dot.")


def with_adamw(plan: Plan) -> Plan:
    """With the rate and the decay that the rules give a spec that asks for AdamW."""
    spec = plan.spec.model_copy(update={"train": plan.spec.train.model_copy(update={"optimizer": "adamw"})})
    adamw = TrainSettings.pick(decide_training(spec, plan.network.min_batch, {}, []))
    optimizer = replace(adamw.optimizer, source="rule", reason="AdamW stands in for Muon")
    if plan.transfer:  # the pretrained layers keep their own rate, since AdamW trained them anyway
        share = replace(plan.train.backbone_share, value=2 * (plan.train.backbone_share.value or 0))
        rates: dict[str, Any] = {"lr": replace(plan.train.lr, value=plan.train.lr.value / 2), "backbone_share": share}
        by_rule = {key: rate for key, rate in rates.items() if plan.train.lr.source == rate.source == "rule"}
        return replace(plan, train=replace(plan.train, optimizer=optimizer, **by_rule))
    train = replace(plan.train, optimizer=optimizer, lr=adamw.lr, weight_decay=adamw.weight_decay)
    return replace(plan, train=train)


def with_more_epochs(plan: Plan) -> Plan:
    """As many updates as `min_steps` would give."""
    train = plan.train
    steps = max((plan.spec.data.size or 0) // train.batch_size.value, 1)
    epochs = replace(train.epochs, value=train.epochs.value * train.min_steps.value // steps, reason=FOR_MIN_STEPS)
    return replace(plan, train=replace(train, epochs=epochs))
