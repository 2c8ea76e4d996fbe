"""The fields of train.py's Config: each setting as a literal, with its reason."""

from pathlib import Path
from typing import Any

from ..plan import Plan
from ..rules.augmentation import CHANGES, OFF
from ..rules.decisions import Decision
from ..spec.inputs import IMAGE
from .paths import path_source
from .text import comment_lines, commented

AUGMENT_KEYS = ("flip", "quarter_turns", *CHANGES[1:])
TILE_FIELDS = [
    "patches: int | None = None  # in an epoch; None covers the images once, with at least 512 and at most 8,192",
    "object_share: float = 0.5  # of the patches are placed on an object, so that rare ones are seen",
]
VOLUME_FIELDS = [
    "patches: int | None = None  # in an epoch; None covers the volumes once, with at least 128 and at most 512",
    TILE_FIELDS[1],
]


def config_sections(plan: Plan, out: Path) -> list[list[str]]:
    """The lines of each group of fields."""
    train = plan.train
    run = [*field("epochs", train.epochs), *field("batch_size", train.batch_size), *field("seed", train.seed)]
    run += field("accumulate", train.accumulate) if train.accumulate.value > 1 else []
    run += (TILE_FIELDS if plan.network.input_kind is IMAGE else VOLUME_FIELDS) if plan.data.fit.value == "tile" else []
    if "folds" in plan.spec.output.extras:
        run += ["folds: int | None = None  # cross-validate, with a run for each of so many folds"]
    freezes = ["partial", "all"] if train.views.value else ["none", "partial", "all"]  # views need frozen layers
    run += field("freeze", plan.model.freeze, f"Literal{freezes}")
    run += field("views", train.views) if train.views.value else []
    run += field("min_steps", train.min_steps) if train.min_steps.value > 1 else []
    optimizer = [
        *field("lr", train.lr, "float"),
        *field("backbone_share", train.backbone_share, "float"),
        *field("momentum", train.momentum, "float"),
        *field("betas", train.betas, "tuple[float, float]"),
        *field("weight_decay", train.weight_decay, "float"),
        *(field("clip", train.clip, "float") if train.clip.value else []),
        *(field("label_smoothing", train.label_smoothing, "float") if train.label_smoothing.value else []),
        *(field("class_weights", train.class_weights) if train.class_weights.value else []),
    ]
    if "find_lr" in plan.spec.output.extras:
        optimizer += ["find_lr: bool = False  # in place of training, plot the loss at rising rates"]
    sections = [folder_fields(plan, out), run, optimizer, schedule_fields(plan), augment_fields(plan)]
    return [section for section in sections if section]


def field(name: str, decision: Decision[Any], annotation: str | None = None) -> list[str]:
    """Nothing where the setting does not apply."""
    if not decision.applies:
        return []
    value = tuple(decision.value) if isinstance(decision.value, list) else decision.value
    annotation = annotation or ("tuple[float, ...]" if isinstance(value, tuple) else type(value).__name__)
    return commented(f"{name}: {annotation} = {value!r}", decision.reason, depth=1)


def folder_fields(plan: Plan, out: Path) -> list[str]:
    path = plan.spec.data.path
    data = f"= {path_source(path, plan, out)}" if path else "= None  # the spec has no `path`, so pass --data"
    return [f"data: Path | None {data}", "out: Path | None = None  # by default a new folder under runs/"]


def schedule_fields(plan: Plan) -> list[str]:
    train, step_size = plan.train, plan.train.step_size
    if step_size.source == "rule":
        reason = f"epochs between drops; None follows the run's length, which gives {step_size.value} here"
        step_size = Decision(None, "rule", reason)
    no_stopping = comment_lines(f"No early stopping: {train.patience.reason}", depth=1)
    return [
        *field("step_size", step_size, "int | None"),
        *field("gamma", train.gamma, "float"),
        *field("monitor", train.monitor),
        *(field("patience", train.patience) if train.patience.value else no_stopping),
    ]


def augment_fields(plan: Plan) -> list[str]:
    """A change that a guard turned off gets a remark, since a reader would expect it."""
    lines, remarks = [], []
    for key in AUGMENT_KEYS:
        decision: Decision[Any] = getattr(plan.augment, key)
        if decision.value:
            lines += field(key, decision, 'Literal["horizontal", "vertical", "both"]' if key == "flip" else None)
        elif decision.applies and decision.reason != OFF:
            remarks += comment_lines(f"No {key}: {decision.reason}", depth=1)
    return lines + remarks


def augment_keys(plan: Plan) -> list[str]:
    return [key for key in AUGMENT_KEYS if getattr(plan.augment, key).value]
