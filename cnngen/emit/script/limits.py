"""What a script cannot express: an error where the spec asks for it, a substitute where the recipe chose it."""

from collections.abc import Iterator
from dataclasses import replace

from ...plan import Plan, SpecLike, make_plan
from ...rules.fine_tuning import rates
from ...rules.reach import reads_data
from ...rules.settings import TrainSettings
from ...rules.training import decide_training
from ...spec.inputs import IMAGE
from ...spec.problems import Problem

# The keys that a script obeys. Any other is refused, so one that is added to the schema is never ignored.
EXPRESSED = {
    "data": {"path", "size", "format", "val", "test", "fit", "high_depth"},
    "train": {
        *("recipe", "optimizer", "lr", "momentum", "betas", "weight_decay", "schedule", "step_size", "gamma", "epochs"),
        *("batch_size", "accumulate", "loss", "label_smoothing", "class_weights"),
        *("patience", "monitor", "clip", "seed", "backbone_share"),
    },
    "augment": {
        *("enabled", "content", "flip", "rotate", "shift", "zoom", "crop"),
        *("brightness", "contrast", "saturation"),
    },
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
        kept = {key: value for key, value in plan.pins.data.items() if key != "format"}
        plan = replace(plan, pins=replace(plan.pins, data=kept))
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
    return [*unsupported_keys(plan), *unsupported_data(plan), *unsupported_model(plan)]


def or_project(plan: Plan, fix: str) -> str:
    """Offers a project as the other way out, if there is one for this task and kind of input."""
    return f"{fix}, or render a project, without --script." if reads_data(plan.spec, "project") else f"{fix}."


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
        yield Problem(("train", "optimizer"), "a script has no Muon", or_project(plan, 'Write "adamw"'))


def removal(plan: Plan, table: str) -> str:
    if table == "data" and not reads_folders(plan):
        return or_project(plan, "Remove it and read the data in the script's `load_data`")
    return or_project(plan, "Remove it")


def unsupported_data(plan: Plan) -> Iterator[Problem]:
    spec, layout = plan.spec, plan.data.format
    if spec.task != "classification" and layout.source == "spec":
        yield Problem(("data", "format"), f"a script reads no {layout.value} layout", removal(plan, "data"))
    elif reads_folders(plan) and layout.value != "folders":
        message = f"a script reads class folders, not the {layout.value} layout"
        fix = or_project(plan, "Sort the images into a folder for each class")
        yield Problem(("data", "format" if layout.source == "spec" else "path"), message, fix)
    for split, place in (("val", spec.data.val), ("test", spec.data.test)):
        if place and spec.task != "classification":
            yield Problem(("data", split), f"a script for {spec.task} does not split the data", removal(plan, "data"))
        elif isinstance(place, str):
            fix = or_project(plan, f"Name the folder {split}/ and remove the key")
            yield Problem(("data", split), f"in a script, `{split}` can only be a share to hold out", fix)
    if spec.data.high_depth:
        fix = or_project(plan, "Convert the images and remove `high_depth`")
        yield Problem(("data", "high_depth"), "a script cannot read images of over 8 bits a value", fix)
    if plan.data.fit.value == "tile":
        fix = or_project(plan, "Remove `fit` to shrink the images to `input`")
        yield Problem(("data", "fit"), "a script cannot draw patches or slide windows", fix)
    elif plan.task.dense and plan.data.fit.applies and plan.data.fit.value != "stretch":
        yield Problem(("data", "fit"), "a script can only stretch masks", or_project(plan, "Remove it"))
    if isinstance(spec.classes, dict) and list(spec.classes.values()) != list(range(len(spec.classes))):
        fix = or_project(plan, "List the names alone and have `load_data` give masks of indices")
        yield Problem(("classes",), "a script's masks hold class indices, not other values or colours", fix)


def unsupported_model(plan: Plan) -> Iterator[Problem]:
    if plan.network.input_kind is IMAGE and plan.spec.input[0] not in (1, 3):
        yield Problem(("input",), "a script reads grey or RGB images only", or_project(plan, "Use 1 or 3 channels"))
    if (plan.spec.model.weights or "").lower().endswith(".safetensors"):
        fix = or_project(plan, "Make a .pth file of it with `torch.save(safetensors.torch.load_file(OLD), NEW)`")
        yield Problem(("model", "weights"), "a script reads weights with `torch.load`", fix)
    for path in plan.network.imported:
        if path.startswith("."):
            message = f"a script is in no package, so it cannot import `{path}`"
            yield Problem(("model", "layers"), message, "Give the module's full name, without the leading dot.")


def with_adamw(plan: Plan) -> Plan:
    """With the rates that the rules give a spec that asks for AdamW."""
    spec = plan.spec.model_copy(update={"train": plan.spec.train.model_copy(update={"optimizer": "adamw"})})
    recipe = rates(spec, plan.network) if plan.transfer else {}
    adamw = TrainSettings.pick(decide_training(spec, plan.network.min_batch, recipe, []))
    optimizer = replace(adamw.optimizer, source="rule", reason="AdamW stands in for Muon")
    decay = plan.train.weight_decay if plan.transfer else adamw.weight_decay  # fine-tuning has one decay for both
    train = replace(plan.train, optimizer=optimizer, lr=adamw.lr, backbone_share=adamw.backbone_share)
    return replace(plan, train=replace(train, weight_decay=decay))


def with_more_epochs(plan: Plan) -> Plan:
    """As many updates as `min_steps` would give."""
    train = plan.train
    steps = max((plan.spec.data.size or 0) // train.batch_size.value, 1)
    epochs = replace(train.epochs, value=train.epochs.value * train.min_steps.value // steps, reason=FOR_MIN_STEPS)
    return replace(plan, train=replace(train, epochs=epochs))
