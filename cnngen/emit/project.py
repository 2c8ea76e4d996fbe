"""A whole project: the model, its scripts, and the runtime modules that they import."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..plan import Plan
from ..spec.problems import Problem
from .deployment import deployment_values
from .features import features_of
from .formatting import fill
from .model import model_source
from .runtime_files import job_of, runtime_files, top_level_names
from .settings import TASK_ARGUMENTS, augment_keys, constant, sections, task_keys

JOBS = {
    "model.py": "The network. It imports only torch, so it can be used alone.",
    "train.py": "Every setting with its reason, and the training loop.",
    "predict.py": "Runs a checkpoint on images; its `Predictor` does the same from Python.",
    "evaluate.py": "Scores a checkpoint on any split, or on other data.",
    "export.py": "Writes a checkpoint as one ONNX file, and checks it against torch.",
    "test_model.py": "Checks the shapes, the parameter count, the gradients, and that one batch can be learned.",
    "requirements.txt": "The libraries that these files import.",
    "README.md": "This page.",
}


def project_files(plan: Plan, out: Path, package: bool, owned_scripts: list[str]) -> dict[str, str]:
    """The text of each file, by its path in the project. runtime/ serves the user's `owned_scripts` too."""
    network, task = plan.network, plan.spec.task
    shared = {
        "name": plan.spec.name,
        "task": task,
        "task_class": task.capitalize(),
        "input": network.input,
        "parameters": network.parameters,
        "root": "." if package else "",
        "python": "python -m PACKAGE." if package else "python ",
        "suffix": "" if package else ".py",
        "data_flag": "" if plan.spec.data.path else " --data DATA",
        "reader": plan.data.format.value,
        "task_options": task_options(plan),
        **{extra: extra in plan.spec.output.extras for extra in ("report", "find_lr", "export")},
        **deployment_values(plan),
    }
    scripts = {
        "train.py": fill("train.py", **shared, **training_values(plan, out)),
        "predict.py": fill("predict.py", **shared),
        "evaluate.py": fill(
            "evaluate.py", **shared, imported=sorted(["DATA", "DATA_OPTIONS", *task_options(plan).values()])
        ),
        **({"export.py": fill("export.py", **shared)} if shared["export"] else {}),
        "test_model.py": fill("test_model.py", **shared, **test_values(plan)),
    }
    check_name_is_free(plan, scripts)
    runtime, requirements = runtime_files([*scripts.values(), *owned_scripts], features_of(plan))
    marker = {"__init__.py": f'"""{plan.spec.name}, with the scripts that train and run it."""\n'} if package else {}
    jobs = {path: JOBS[path] for path in ("model.py", *scripts, "requirements.txt", "README.md")}
    jobs |= {path: job_of(text) for path, text in (marker | runtime).items()}
    return {
        **marker,
        "model.py": model_source(plan),
        **scripts,
        "README.md": fill("README.md", **shared, jobs=jobs, onnx_script=fill("run_onnx.py", **shared)),
        "requirements.txt": fill("requirements.txt", requirements=requirements),
        **runtime,
    }


def check_name_is_free(plan: Plan, scripts: dict[str, str]) -> None:
    """Each script imports the model's class, and must not give its name to anything else."""
    name = plan.spec.name
    for path, text in scripts.items():
        if top_level_names(text).count(name) > 1:
            message = f"`{name}` cannot be the model's name: {path} already uses it"
            raise plan.source.error([Problem(("name",), message, "Choose another name.")])


def task_options(plan: Plan) -> dict[str, str]:
    """The task's arguments, each with the constant in train.py that holds it."""
    options = {TASK_ARGUMENTS[key]: constant(key) for key in task_keys(plan)}
    return {"grids": "GRIDS", **options} if plan.network.grids else options


def training_values(plan: Plan, out: Path) -> dict[str, Any]:
    parts, least = plan.train.accumulate.value, plan.network.min_batch
    return {
        "sections": sections(plan, out),
        "transfer": plan.transfer,
        "reorder": has_relu_before_pool(plan),
        "augment": [f"{key}={constant(key)}" for key in augment_keys(plan)],
        "optimizer": plan.train.optimizer.value,
        "stepped": plan.train.schedule.value == "step",
        "patience": plan.train.patience.value,
        "clip": plan.train.clip.value,
        "accumulate": parts > 1,
        "least": least if parts == 1 else "ACCUMULATE" if least == 1 else f"{least} * ACCUMULATE",
    }


def has_relu_before_pool(plan: Plan) -> bool:
    """In a `features` that runs whole; a decoder's skips read between the two."""
    network = plan.network
    kinds = [op.kind for op in network.ops if re.fullmatch(r"features\.\d+", network.paths[op.id])]
    return not plan.task.dense and ("relu", "max_pool") in pairwise(kinds)


def test_values(plan: Plan) -> dict[str, Any]:
    network = plan.network
    return {
        "output": network.output,
        "grids": network.grids,
        "softmax": plan.spec.task == "classification" and not plan.architecture.single_score,
        "uncounted": tuple(f"{network.paths[op.id]}." for op in network.ops if op.kind == "module" and not op.weights),
        "rate": "1e-3" if network.parameters < 5_000_000 else "1e-4",  # wide layers overshoot at the usual rate
    }
