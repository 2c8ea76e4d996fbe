"""The optimizer, schedule, batch size, loss and stopping."""

from collections.abc import Mapping

from ..runtime.training.schedule import DEFAULT_EPOCHS, SHORT_RUN, step_size_for
from ..spec.problems import Problem, shown, suggest
from ..spec.schema import Spec
from .decisions import Decider, Decision, Rule

ADAM_FROM = 10_000
BATCH_SIZES = ((1_000, 16), (10_000, 32), (100_000, 64))  # under this many images, this batch
LARGEST_BATCH = 128
RATES = {"sgd": 0.01, "adam": 0.001, "adamw": 0.004, "muon": 0.002}
WEIGHT_DECAYS = {"sgd": 5e-4, "adam": 1e-4, "adamw": 0.05, "muon": 0.05}
OPTIMIZER_NAMES = {"sgd": "SGD with momentum", "adam": "Adam", "adamw": "AdamW", "muon": "the AdamW beside Muon"}
LOSSES = {
    "classification": ("cross_entropy", "bce"),
    "multilabel": ("bce",),
    "regression": ("mse", "l1", "huber"),
    "segmentation": ("cross_entropy", "dice", "cross_entropy+dice"),
    "detection": ("multitask",),
}
LOSS_REASONS = {
    "classification": "one class for each image",
    "multilabel": "each label is a yes or no of its own",
    "regression": "squared error, on standardised targets",
    "segmentation": "one class for each pixel",
    "detection": "classification plus box regression",
}
METRICS = {  # the main one first
    "classification": ("accuracy",),
    "multilabel": ("mean_ap",),
    "regression": ("mae", "r2"),
    "segmentation": ("miou",),
    "detection": ("map", "map50"),
}


def has_single_score(spec: Spec) -> bool:
    return spec.task == "classification" and spec.label_count == 2 and spec.train.loss != "cross_entropy"


def decide_training(
    spec: Spec, min_batch: int, recipe: Mapping[str, Rule], problems: list[Problem]
) -> dict[str, Decision]:
    """Without `[data] size`, what depends on it is left undecided."""
    train = Decider("train", spec.train, problems, recipe)
    train.settle("recipe", "rules", "the default")
    decide_optimizer(train, spec.data.size, pretrained=spec.model.weights is not None)
    decide_batch_size(train, spec.data.size, min_batch)
    decide_schedule(train)
    decide_loss(train, spec)
    metrics = METRICS[spec.task]
    if train.settle("monitor", metrics[0], "picks best.pt; ties go to the lower loss") not in (*metrics, "loss"):
        train.refuse(
            "monitor",
            f"{spec.task} has no metric {shown(spec.train.monitor)}",
            suggest(spec.train.monitor, [*metrics, "loss"]),
        )
    train.settle("clip", 1.0, "by norm, which keeps the gradient's direction")
    train.settle("seed", 0, "any fixed seed makes runs repeatable")
    return train.decisions


def decide_optimizer(train: Decider, size: int | None, pretrained: bool) -> None:
    if pretrained:
        optimizer = train.insist("optimizer", "adam", "Adam with three rates fine-tunes pretrained weights")
    elif size is None and not train.given("optimizer"):
        return
    elif size and size < ADAM_FROM:
        optimizer = train.settle("optimizer", "sgd", f"SGD with momentum suits fewer than {ADAM_FROM:,} images")
    else:
        optimizer = train.settle("optimizer", "adam", f"Adam suits {ADAM_FROM:,} images and more")
    name = OPTIMIZER_NAMES[optimizer]
    if pretrained:
        if optimizer == "muon":
            train.refuse("optimizer", "Muon rescales filters, which would wreck `weights`", "Remove `optimizer`.")
        rate = RATES["sgd" if optimizer == "sgd" else "adam"]
        train.insist("lr", rate, "the head's rate; the last stage gets a tenth of it, earlier layers a hundredth")
        train.insist("weight_decay", 0.0, "decay would pull pretrained weights towards 0")
    else:
        train.settle("lr", RATES[optimizer], f"the usual rate for {name}")
        train.settle("weight_decay", WEIGHT_DECAYS[optimizer], f"the usual decay for {name}")
    why = "" if train.given("optimizer") else f", which the rules chose ({train.decisions['optimizer'].reason})"
    if optimizer == "sgd":
        train.settle("momentum", 0.9, "the usual momentum")
        train.idle("betas", f"with sgd{why}", 'set `optimizer = "adam"`')
    else:
        train.settle("betas", [0.9, 0.999], "Adam's usual decay rates")
        train.idle("momentum", f"with {optimizer}{why}", 'set `optimizer = "sgd"`')


def decide_batch_size(train: Decider, size: int | None, min_batch: int) -> None:
    if size is None and not train.given("batch_size"):
        return
    images = size or 0
    tiers = [(batch, f"under {limit:,}") for limit, batch in BATCH_SIZES if images < limit]
    batch, tier = tiers[0] if tiers else (LARGEST_BATCH, f"{BATCH_SIZES[-1][0]:,} and more")
    batch = train.settle("batch_size", batch, f"{images:,} training images: {tier}")
    parts = train.settle("accumulate", 1, "each batch goes through the network whole")
    if batch < parts:
        train.refuse("accumulate", f"a batch of {batch} cannot be split into {parts} parts", "Lower `accumulate`.")
    elif batch < min_batch * parts:
        message = "batch norm would get a single value for each channel, on which it cannot train"
        train.refuse("batch_size", message, f"Use a batch of {2 * parts} or more, or a larger `input`.")
    elif size and size < batch:
        train.insist("batch_size", max(size, min_batch * parts), f"there are only {size} training images")


def decide_schedule(train: Decider) -> None:
    epochs = train.settle("epochs", DEFAULT_EPOCHS, "the default; early stopping may end the run sooner")
    schedule = train.settle("schedule", "step", "the rate drops in steps")
    if schedule == "step":
        short = f"below {SHORT_RUN} epochs the rate drops once, after 80% of the run"
        train.settle("step_size", step_size_for(epochs), short if epochs < SHORT_RUN else "30% of the run")
        train.settle("gamma", 0.1, "each drop divides the rate by 10")
        train.settle("patience", 10, "epochs without a better score, counted from the rate's first drop")
    else:
        for key in ("step_size", "gamma"):
            train.idle(key, f"with the {schedule} schedule", 'set `schedule = "step"`')
        if schedule == "constant":
            train.settle("patience", 10, "epochs without a better score")
        else:
            train.settle("patience", False, "a smooth schedule does its best work at the end, so the run is never cut")


def decide_loss(train: Decider, spec: Spec) -> None:
    choices = LOSSES[spec.task]
    if has_single_score(spec):
        loss = train.settle("loss", "bce", "two classes need one output: the second class's score")
    else:
        loss = train.settle("loss", choices[0], LOSS_REASONS[spec.task])
    if loss not in choices:
        train.refuse("loss", f"{spec.task} cannot use the loss `{loss}`", f"Choose from {', '.join(choices)}.")
    elif loss == "bce" and spec.task == "classification" and (spec.label_count or 2) > 2:
        fix = 'Use "cross_entropy", or `task = "multilabel"` if an image can have several classes.'
        train.refuse("loss", f"`bce` tells two classes apart, and there are {spec.label_count}", fix)
    if spec.task == "classification":
        train.settle("label_smoothing", 0.0, "labels are taken as they are")
    else:
        train.idle("label_smoothing", f"for {spec.task}")
    if spec.task == "regression":
        train.idle("class_weights", "for regression, which has no classes")
        return
    weights = train.settle("class_weights", None, "every class counts the same")
    if isinstance(weights, list) and spec.label_count and (len(weights) != spec.label_count or not any(weights)):
        message = f"`class_weights` is {shown(weights)}, and there are {spec.label_count} classes"
        train.refuse("class_weights", message, "Give one weight for each class, in their order, not all 0.")
