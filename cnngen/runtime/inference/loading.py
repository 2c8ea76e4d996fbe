"""Brings a checkpoint back to life: its weights, its classes, its preprocessing and its cut-offs."""

from pathlib import Path
from typing import Any, TypeVar

from torch import nn

from ..common.errors import InputError
from ..engine import checkpoints
from ..engine.preprocessing import Preprocessing
from ..tasks.base import Task

Kind = TypeVar("Kind", bound=Task)


def load_trained(path: Path, model: nn.Module, kind: type[Kind], **options: Any) -> Kind:
    """Loads the weights into `model`, readies it for inference, and returns the task that reads its outputs."""
    stored = checkpoints.load(path)
    if stored["task"] != kind.name:
        raise InputError(f"{path} was trained for {stored['task']}, and this project is for {kind.name}")
    checkpoints.load_weights(model, stored["model"], path)
    model.eval().requires_grad_(False)
    task = kind(stored["classes"], Preprocessing(**stored["preprocessing"]), **options)
    task.restore(stored["task_state"])
    return task


def override(task: Task, **cutoffs: float | None) -> None:
    """Replaces the checkpoint's cut-offs with those that are not None."""
    task.restore({name: value for name, value in cutoffs.items() if value is not None})
