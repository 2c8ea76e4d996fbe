"""A script's text: the model's classes, as in model.py, then the template of its task."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

from ...plan import Plan
from ...runtime.images import IGNORED
from ...spec.inputs import IMAGE
from ...spec.problems import Place, Problem
from ..formatting import fill
from ..model import ModelParts, docstring, model_parts, origin, summary
from ..runtime_files import top_level_names
from ..text import LINE_LENGTH
from . import data, training
from .criterion import criterion
from .limits import reads_folders
from .pretrained import pretrained_values

CHECKPOINT_FORMAT = 1  # a script goes on writing this one, which every later project must open
INVITATION = "Run this file to train it."
IMPORTS = """
import argparse
import json
import math
import time
from functools import partial
from pathlib import Path
import torch
from torch.utils.data import DataLoader, default_collate
""".strip().splitlines()
IMAGE_IMPORTS = [
    "from PIL import Image, ImageOps",
    "from torchvision.transforms import v2  # type: ignore[import-untyped]",
]
TASK_IMPORTS = {  # for images
    "classification": ["import re", "import zlib", "from glob import glob"],
    "segmentation": ["from torchvision.tv_tensors import Mask  # type: ignore[import-untyped]"],
}


def script_source(plan: Plan, out: Path) -> str:
    """For a plan that `limits` has passed."""
    model, task, kind = model_parts(plan), plan.spec.task, plan.network.input_kind
    values: dict[str, Any] = {
        "name": plan.architecture.name,
        "task": task,
        "format": CHECKPOINT_FORMAT,
        "docstring": script_docstring(plan),
        "model": model,
        "imports": imports(plan, model),
        "input": plan.network.input,
        "kind": kind,
        "inputs": f"{kind.name}s",
        "is_image": kind is IMAGE,
        "ignored": IGNORED,
        "two_classes": plan.spec.label_count == 2,
        **(data.image_values(plan) if kind is IMAGE else {"moves": False}),
        **(data.folder_values(plan) if reads_folders(plan) else data.dataset_values(plan)),
        "pretrained": pretrained_values(plan, out),
        "network": training.network(plan),
        "balanced": plan.train.class_weights.value == "balanced",
        "criterion": criterion(plan),
        "optimizer": training.optimizer(plan),
        "step": training.step(plan),
        "rank": training.rank(plan),
        "early_stopping": training.early_stopping(plan),
        "settings": training.settings(plan),
        "suits_mps": training.suits_mps(plan),
        "data_default": training.data_default(plan, out),
    }
    text = fill(f"script/{task}.py", **values)
    check_names_are_free(plan, text)
    return text


def script_docstring(plan: Plan) -> str:
    """model.py's, without its advice on loading weights, which the script follows itself."""
    first = summary(plan)
    if len(f'"""{first} {INVITATION}"""') <= LINE_LENGTH:
        first += f" {INVITATION}"
    return docstring([first, *([] if plan.transfer else origin(plan))])


def imports(plan: Plan, model: ModelParts) -> str:
    """In isort's order: the standard library, then the rest, each with `import` before `from`; then the user's own."""
    hub = "hub, " if plan.transfer and plan.transfer.repository else ""
    for_images = [*IMAGE_IMPORTS, *TASK_IMPORTS.get(plan.spec.task, ())] if plan.network.input_kind is IMAGE else []
    lines = {*IMPORTS, *for_images, *model.imports} - {"from torch import Tensor, nn"}
    lines.add(f"from torch import Tensor, {hub}nn, optim")
    ordered = sorted(lines, key=lambda line: (line.startswith("from"), line.split()[1].lower(), line))
    standard = [line for line in ordered if line.split()[1].partition(".")[0] in sys.stdlib_module_names]
    return "\n".join([*standard, "", *(line for line in ordered if line not in standard), *model.own_imports])


def check_names_are_free(plan: Plan, text: str) -> None:
    """The model's classes and imports share the file with the names of the training code."""
    places: dict[str, Place] = {name: ("blocks", name) for name in plan.spec.blocks}
    places[plan.spec.name] = ("name",)
    problems = [
        Problem(places.get(name, ("model",)), f"the script already uses the name `{name}`", "Choose another name.")
        for name, count in Counter(top_level_names(text)).items()
        if count > 1
    ]
    if problems:
        raise plan.source.error(problems)
