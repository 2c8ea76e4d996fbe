"""What every task has, and how a checkpoint gives one: its classes, its preprocessing and its cut-offs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import nn

from ..common.errors import InputError
from ..engine.checkpoints import FORMAT, OTHER_PROJECT, load_weights, read_tensors
from ..engine.preprocessing import Preprocessing


@dataclass
class Task:
    """All that prediction needs besides the model. A checkpoint keeps every field, those of a subclass too."""

    name: ClassVar[str]
    classes: list[str]  # or the names of a regression's targets
    preprocessing: Preprocessing


def load_trained(path: Path, model: nn.Module, kind: type[Task], classes: Any, preprocessing: Preprocessing) -> Any:
    """Readies `model` for inference, and returns its task. Only a bare state dict takes the last two arguments."""
    stored = getattr(model, "as_checkpoint", None) or read_tensors(path)  # a stand-in for the model brings its own
    if isinstance(stored, dict) and all(map(torch.is_tensor, stored.values())):
        # when: signal or volume
        if len(preprocessing.input) != 3:
            raise InputError(f"{path} is a bare state dict, and does not say how to scale images. Give a run's best.pt")
        if not len(preprocessing.mean) == len(preprocessing.std) == preprocessing.input[0] or 0 in preprocessing.std:
            raise InputError(f"{path} is a bare state dict. Give the --mean and --std that it was trained with")
        names = [str(number) for number in range(classes)] if isinstance(classes, int) else classes
        stored, task = {"model": stored}, kind(names, preprocessing)
    elif not isinstance(stored, dict) or stored.get("format") not in range(1, FORMAT + 1):
        raise InputError(f"{path} is neither a state dict nor a checkpoint that this code knows. Give a run's best.pt")
    elif stored["task"] != kind.name:
        raise InputError(f"{path} was trained for {stored['task']}, not {kind.name}. {OTHER_PROJECT}")
    elif preprocessing.mean or preprocessing.std:
        raise InputError(f"{path} has its own mean and std. Leave out --mean and --std")
    else:
        # only: signal or volume
        if len(stored["preprocessing"]["input"]) != len(preprocessing.input):
            raise InputError(f"{path} was trained on another kind of input. {OTHER_PROJECT}")
        state = {name: value for name, value in stored["task_state"].items() if hasattr(kind, name)}
        task = kind(stored["classes"], Preprocessing(**stored["preprocessing"]), **state)
    # only: not high_depth
    # only: image
    if task.preprocessing.range and not hasattr(task.preprocessing, "to_bytes_scale"):
        raise InputError(f"{path} was trained on images of over 8 bits. Set `high_depth = true` in the spec")
    # only: segmentation or detection
    if task.preprocessing.fit != preprocessing.fit and "tile" in (task.preprocessing.fit, preprocessing.fit):
        raise InputError(f'{path} needs `fit = "{task.preprocessing.fit}"` in the spec. Set it, and render again')
    # only: detection
    if kind.name == "detection" and (shape := tuple(task.preprocessing.input)) != preprocessing.input:
        raise InputError(f"{path} was trained with the input {shape}, and this detector's is {preprocessing.input}")
    load_weights(model.eval().requires_grad_(False), stored, path)
    return task
