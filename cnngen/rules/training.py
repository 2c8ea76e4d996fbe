"""The optimizer, schedule, batch size, loss and stopping."""

from collections.abc import Mapping

from ..runtime.training.config import SHORT_RUN, default_step_size
from ..runtime.training.freezing import needs_new_filters
from ..spec.problems import Problem, shown, suggest
from ..spec.schema import Spec
from ..spec.tasks import TASKS
from .data import is_tiled
from .decisions import Decider, Decision, Rule
from .weights import SUFFIXES

DEFAULT_EPOCHS = 100
ADAM_FROM = 10_000  # training images
BATCH_SIZES = ((1_000, 16), (10_000, 32), (100_000, 64))  # under this many images, this batch
MAX_BATCH = 128
LEARNING_RATES = {"sgd": 0.01, "adam": 0.001, "adamw": 0.004, "muon": 0.002}
WEIGHT_DECAYS = {"sgd": 5e-4, "adam": 1e-4, "adamw": 0.05, "muon": 0.05}
OPTIMIZER_NAMES = {"sgd": "SGD with momentum", "adam": "Adam", "adamw": "AdamW", "muon": "the AdamW beside Muon"}


def has_single_score(spec: Spec) -> bool:
    """Whether two classes share one logit, for binary cross-entropy."""
    return spec.task == "classification" and spec.label_count == 2 and spec.train.loss != "cross_entropy"


def decide_training(
    spec: Spec, min_batch: int, recipe: Mapping[str, Rule], problems: list[Problem]
) -> dict[str, Decision]:
    """Without `[data] size`, what depends on it is left undecided."""
    train = Decider("train", spec.train, problems, recipe)
    train.decide("recipe", "rules", "the default")
    decide_optimizer(train, spec)
    decide_batch_size(train, spec.data.size, min_batch, is_tiled(spec))
    decide_fine_tuning(train, spec)
    decide_schedule(train)
    decide_loss(train, spec)
    metrics = TASKS[spec.task].metrics + (("auc",) if spec.task == "classification" and spec.label_count == 2 else ())
    if train.decide("monitor", metrics[0], "picks best.pt; ties go to the lower loss") not in (*metrics, "loss"):
        train.refuse(
            "monitor",
            f"{spec.task} has no metric {shown(spec.train.monitor)}",
            suggest(spec.train.monitor, [*metrics, "loss"]),
        )
    train.decide("clip", 1.0, "by norm, which keeps the gradient's direction")
    train.decide("seed", 0, "any fixed seed makes runs repeatable")
    return train.decisions


def has_new_decoder(spec: Spec) -> bool:
    """Published weights are a backbone's alone. A file may hold a trained decoder too."""
    return TASKS[spec.task].dense and not (spec.model.weights or "").lower().endswith(SUFFIXES)


def decide_optimizer(train: Decider, spec: Spec) -> None:
    size, pretrained = spec.data.size, spec.model.weights is not None
    if pretrained:
        optimizer = train.decide("optimizer", "adam", "Adam with three rates fine-tunes pretrained weights")
    elif size is None and not train.given("optimizer"):
        return
    elif size and size < ADAM_FROM:
        optimizer = train.decide("optimizer", "sgd", f"SGD with momentum suits fewer than {ADAM_FROM:,} images")
    else:
        optimizer = train.decide("optimizer", "adam", f"Adam suits {ADAM_FROM:,} images and more")
    name = OPTIMIZER_NAMES[optimizer]
    if pretrained:
        if optimizer == "muon" and not has_new_decoder(spec):
            train.refuse("optimizer", "Muon rescales filters, which would wreck `weights`", "Remove `optimizer`.")
        rate = LEARNING_RATES["sgd" if optimizer == "sgd" else "adam"]
        others = (
            ""
            if train.is_chosen("backbone_share")
            else "; the last stage gets a tenth of it, earlier layers a hundredth"
        )
        train.decide("lr", rate, f"the head's rate{others}")
        train.decide("weight_decay", 0.0, "decay would pull pretrained weights towards 0")
    else:
        train.decide("lr", LEARNING_RATES[optimizer], f"the usual rate for {name}")
        train.decide("weight_decay", WEIGHT_DECAYS[optimizer], f"the usual decay for {name}")
    why = "" if train.given("optimizer") else f", which the rules chose ({train.decisions['optimizer'].reason})"
    if optimizer == "sgd":
        train.decide("momentum", 0.9, "the usual momentum")
        train.refuse_unused("betas", f"with sgd{why}", 'set `optimizer = "adam"`')
    else:
        train.decide("betas", [0.9, 0.999], "Adam's usual decay rates")
        train.refuse_unused("momentum", f"with {optimizer}{why}", 'set `optimizer = "sgd"`')


def decide_batch_size(train: Decider, size: int | None, min_batch: int, has_tiles: bool) -> None:
    if size is None and not train.given("batch_size"):
        return
    images = size or 0
    fitting = ((batch, f"under {limit:,}") for limit, batch in BATCH_SIZES if images < limit)
    batch, size_range = next(fitting, (MAX_BATCH, f"{BATCH_SIZES[-1][0]:,} and more"))
    batch = train.decide("batch_size", batch, f"{images:,} training images: {size_range}")
    parts = train.decide("accumulate", 1, "each batch goes through the network whole")
    if batch < parts:
        train.refuse("accumulate", f"a batch of {batch} cannot be split into {parts} parts", "Lower `accumulate`.")
    elif batch < min_batch * parts:
        message = "batch norm would get a single value for each channel, on which it cannot train"
        train.refuse("batch_size", message, f"Use a batch of {2 * parts} or more, or a larger `input`.")
    elif size and size < batch and not has_tiles:
        train.guard("batch_size", max(size, min_batch * parts), f"there are only {size} training images")


def decide_fine_tuning(train: Decider, spec: Spec) -> None:
    """The plain rules have neither setting."""
    if spec.model.weights is None:
        for key in ("backbone_share", "views"):
            train.refuse_unused(key, "without `weights`", "say which weights to start from")
        return
    if spec.model.freeze == "all" and not needs_new_filters(spec.input[0], 3):
        train.refuse_unused("backbone_share", 'with `freeze = "all"`')
    elif train.is_chosen("backbone_share"):
        train.decide("backbone_share", None, "")
    if train.is_chosen("views") and train.decide("views", False, "") and (obstacle := why_no_views(spec)):
        train.refuse("views", f"the features cannot be computed once, since {obstacle}", "Remove `views`.")


def why_no_views(spec: Spec) -> str | None:
    if spec.model.freeze == "none":
        return "no layer is frozen"
    if needs_new_filters(spec.input[0], 3) and not str(spec.model.weights).lower().endswith(".pt"):
        return f"the first layer must learn {spec.input[0]} channels"
    return "each epoch draws new tiles" if spec.data.fit == "tile" else None


def decide_schedule(train: Decider) -> None:
    if train.is_chosen("min_steps"):
        train.decide("min_steps", 1, "")
    epochs = train.decide("epochs", DEFAULT_EPOCHS, "the default; early stopping may end the run sooner")
    schedule = train.decide("schedule", "step", "the rate drops in steps")
    if schedule == "step":
        short = f"below {SHORT_RUN} epochs the rate drops once, after 80% of the run"
        train.decide("step_size", default_step_size(epochs), short if epochs < SHORT_RUN else "30% of the run")
        train.decide("gamma", 0.1, "each drop divides the rate by 10")
        train.decide("patience", 10, "epochs without a better score, counted from the rate's first drop")
    else:
        for key in ("step_size", "gamma"):
            train.refuse_unused(key, f"with the {schedule} schedule", 'set `schedule = "step"`')
        if schedule == "constant":
            train.decide("patience", 10, "epochs without a better score")
        else:
            train.decide("patience", False, "a smooth schedule does its best work at the end, so the run is never cut")


def decide_loss(train: Decider, spec: Spec) -> None:
    choices = TASKS[spec.task].losses
    if has_single_score(spec):
        loss = train.decide("loss", "bce", "two classes need one output: the second class's score")
    else:
        loss = train.decide("loss", choices[0], TASKS[spec.task].loss_reason)
    if loss not in choices:
        train.refuse("loss", f"{spec.task} cannot use the loss `{loss}`", f"Choose from {', '.join(choices)}.")
    elif loss == "bce" and spec.task == "classification" and (spec.label_count or 2) > 2:
        fix = 'Use "cross_entropy", or `task = "multilabel"` if an image can have several classes.'
        train.refuse("loss", f"`bce` tells two classes apart, and there are {spec.label_count}", fix)
    if spec.task == "classification":
        train.decide("label_smoothing", 0.0, "labels are taken as they are")
    else:
        train.refuse_unused("label_smoothing", f"for {spec.task}")
    if not TASKS[spec.task].has_classes:
        train.refuse_unused("class_weights", f"for {spec.task}, which has no classes")
        return
    weights = train.decide("class_weights", None, "every class counts the same")
    if isinstance(weights, list) and spec.label_count and (len(weights) != spec.label_count or not any(weights)):
        message = f"`class_weights` is {shown(weights)}, and there are {spec.label_count} classes"
        train.refuse("class_weights", message, "Give one weight for each class, in their order, not all 0.")
