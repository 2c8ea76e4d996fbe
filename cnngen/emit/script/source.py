"""A script's text: the model's classes from model.py, then the template of its task."""

import ast
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...plan import Plan
from ...runtime.images import IGNORED
from ...spec.inputs import IMAGE
from ...spec.problems import Place, Problem
from ..formatting import fill
from ..model import model_source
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


@dataclass(frozen=True)
class ModelParts:
    """model.py, taken apart."""

    docstring: list[str]  # its lines as they stand in the source, with the quotes
    imports: list[str]  # of torch and the standard library
    own_imports: list[str]  # of the user's modules, as lines
    classes: str


def script_source(plan: Plan, out: Path) -> str:
    """For a plan that `limits` has passed."""
    model, task, kind = model_parts(model_source(plan)), plan.spec.task, plan.network.input_kind
    values: dict[str, Any] = {
        "name": plan.architecture.name,
        "task": task,
        "format": CHECKPOINT_FORMAT,
        "docstring": docstring(plan, model),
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
        "data_default": training.data_default(plan, out),
    }
    text = fill(f"script/{task}.py", **values)
    check_names_are_free(plan, text)
    return text


def docstring(plan: Plan, model: ModelParts) -> str:
    """model.py's, without its advice on loading weights, which the script follows itself."""
    summary, rest = model.docstring[0].strip('"'), [] if plan.transfer else model.docstring[1:]
    if len(f'"""{summary} {INVITATION}"""') <= LINE_LENGTH:
        summary += f" {INVITATION}"
    return "\n".join([f'"""{summary}', *rest]) if rest else f'"""{summary}"""'


def model_parts(source: str) -> ModelParts:
    tree, lines = ast.parse(source), source.splitlines()
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    first, last = imports[0].lineno - 1, imports[-1].end_lineno or 0
    shared = [node for node in imports if module_of(node).partition(".")[0] in {"torch", *sys.stdlib_module_names}]
    return ModelParts(
        docstring=lines[: tree.body[0].end_lineno],
        imports=[ast.unparse(node) for node in shared],
        own_imports=lines[shared[-1].end_lineno or first : last],
        classes="\n".join(lines[last:]),
    )


def module_of(node: ast.stmt) -> str:
    assert isinstance(node, ast.Import | ast.ImportFrom)
    return node.module or "" if isinstance(node, ast.ImportFrom) else node.names[0].name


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
