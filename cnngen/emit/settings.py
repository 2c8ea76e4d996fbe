"""The settings at the top of train.py: each a literal, with its reason."""

from pathlib import Path
from typing import Any

from ..pinning import data_options
from ..plan import Plan
from ..rules.augmentation import CHANGES, OFF
from .paths import path_source
from .text import comment_lines, commented
from .transfer import transfer_lines

NAMES = {"lr": "LEARNING_RATE"}
TASK_ARGUMENTS = {"label_smoothing": "smoothing", "loss": "loss", "class_weights": "class_weights"}


def constant(key: str) -> str:
    return NAMES.get(key, key.upper())


def setting(plan: Plan, key: str, value: Any = ..., reason: str | None = None) -> list[str]:
    """Nothing where the key does not apply."""
    if key not in plan.decisions:
        return []
    value = plan.decisions[key].value if value is ... else value
    value = tuple(value) if isinstance(value, list) else None if value is False else value
    return commented(f"{constant(key)} = {value!r}", reason or plan.decisions[key].reason)


def augment_keys(plan: Plan) -> list[str]:
    return [key for key in ("flip", "quarter_turns", *CHANGES[1:]) if getattr(plan.augment, key).value]


def task_keys(plan: Plan) -> list[str]:
    has_choice = plan.spec.task in ("regression", "segmentation")
    return [key for key in TASK_ARGUMENTS if getattr(plan.train, key).value and (key != "loss" or has_choice)]


def sections(plan: Plan, out: Path) -> list[list[str]]:
    def settings(*keys: str) -> list[str]:
        return [line for key in keys for line in setting(plan, key)]

    def remark(key: str, text: str) -> list[str]:
        return comment_lines(f"{text}: {plan.decisions[key].reason}")

    path = plan.spec.data.path
    options = ", ".join(f"{name}={value!r}" for name, value in data_options(plan.spec).items())
    data = [
        f"DATA = {path_source(path, plan, out)}" if path else "DATA = None  # the spec has no `path`, so pass --data",
        *([] if plan.spec.data.val else comment_lines(plan.data.val.reason.capitalize())),
        f"DATA_OPTIONS = DataOptions({options})",
        f"INPUT = {plan.network.input}  # channels, height, width",
        *settings("fit"),
    ]
    loss = [*settings(*task_keys(plan)), *([f"GRIDS = {plan.network.grids}"] if plan.network.grids else [])]
    if "loss" not in task_keys(plan):
        loss = [*remark("loss", f"The loss is {plan.train.loss.value}"), *loss]
    batch = [*settings("epochs", "batch_size"), *(settings("accumulate") if plan.train.accumulate.value > 1 else [])]
    optimizer = [
        *remark("optimizer", f"The optimizer is {plan.train.optimizer.value}"),
        *settings("lr", "momentum", "betas", "weight_decay"),
        *(settings("clip") if plan.train.clip.value else []),
    ]
    follows = plan.train.step_size.source == "rule"
    rule = f"follows --epochs: 30% of the run, or 80% below 30 epochs; here {plan.train.step_size.value}"
    schedule = [
        *settings("schedule"),
        *(setting(plan, "step_size", None, rule) if follows else settings("step_size")),
        *settings("gamma", "monitor"),
        *(settings("patience") if plan.train.patience.value else remark("patience", "No early stopping")),
    ]
    skipped = [key for key in CHANGES if key in plan.decisions and not plan.decisions[key].value]
    augment = settings(*augment_keys(plan))
    augment += [line for key in skipped if plan.decisions[key].reason != OFF for line in remark(key, f"No {key}")]
    found = [data, transfer_lines(plan, out), [*batch, *settings("seed")], [*loss, *optimizer], schedule, augment]
    return [section for section in found if section]
