"""A whole project: the model, its scripts, and the runtime modules that they import."""

from functools import partial
from pathlib import Path
from typing import Any

from ..plan import Plan
from ..spec.inputs import IMAGE
from ..spec.problems import Problem
from .deployment import deployment_values
from .features import features_of
from .formatting import environment, fill, formatted
from .inlining import inlined
from .model import model_source
from .pruning import with_features
from .runtime_files import job_of, runtime_files, top_level_names, without_unused_names
from .text import commented
from .training import training_values
from .wording import with_sorted_imports

SCRIPTS = {  # each with the optional part that it belongs to, and its job
    "train.py": (None, "Every setting with its reason, and the training loop."),
    "predict.py": (None, "Runs a checkpoint on images; its `Predictor` does the same from Python."),
    "evaluate.py": ("evaluate", "Scores a checkpoint on any split, or on other data."),
    "export.py": ("export", "Writes a checkpoint as one ONNX file, and checks it against torch."),
    "run_onnx.py": ("export", "Runs an exported file on images, without torch."),
    "test_model.py": (
        "tests",
        "Checks the shapes, the parameter count, the gradients, and that a batch can be learned.",
    ),
}
PHOTOS = ("photo.jpg", "more_photos")  # a file and a folder, for the commands in the docs
EXAMPLES = {"series": ("signals.csv", "more_signals"), "nifti": ("scan.nii.gz", "more_scans")}
OTHER_JOBS = {
    "model.py": "The network. It imports only torch, so it can be used alone.",
    "constants.py": "The input's shape, how images are fitted to it, and the classes.",
    "requirements.txt": "The libraries that these files import.",
    "README.md": "This page.",
}


def project_files(plan: Plan, out: Path, package: bool, owned_scripts: list[str]) -> dict[str, str]:
    """The text of each file, by its path in the project. runtime/ serves the user's `owned_scripts` too."""
    features, kind = features_of(plan), plan.network.input_kind
    values = shared_values(plan, package, features) | deployment_values(plan) | test_values(plan)
    values |= training_values(plan, out)
    values["own"] = environment(kind).get_template(f"tasks/{plan.spec.task}.jinja").make_module(values)
    scripts = {path: script(path, values) for path, (extra, _) in SCRIPTS.items() if extra in (None, *features)}
    check_name_is_free(plan, scripts)
    runtime, requirements = runtime_files([*scripts.values(), *owned_scripts], features)
    if kind is not IMAGE:
        scripts, runtime = ({path: with_sorted_imports(each[path]) for path in each} for each in (scripts, runtime))
    marker = {"__init__.py": f'"""{plan.spec.name}, with the scripts that train and run it."""\n'} if package else {}
    jobs = {path: kind.worded(job) for path, job in (OTHER_JOBS | {path: SCRIPTS[path][1] for path in scripts}).items()}
    jobs |= {path: job_of(text) for path, text in (marker | runtime).items()}
    return {
        **marker,
        "model.py": model_source(plan, in_project=True),
        "constants.py": fill("constants.py", **values),
        **scripts,
        "README.md": fill("README.md", **values, jobs=jobs),
        "requirements.txt": fill("requirements.txt", requirements=requirements),
        **runtime,
    }


def script(path: str, values: dict[str, Any]) -> str:
    """A template lists every import and constant that it might need, and keeps those that it does."""
    text = environment(values["worded_for"]).get_template(f"{path}.jinja").render(values)
    return formatted(without_unused_names(with_features(text, values["features"])))


def shared_values(plan: Plan, package: bool, features: set[str]) -> dict[str, Any]:
    task, spec, kind = plan.spec.task, plan.spec, plan.network.input_kind
    return {
        "features": features,
        "worded_for": kind,
        "is_2d": kind is IMAGE,
        "examples": EXAMPLES.get(plan.data.format.value) or (PHOTOS if kind is IMAGE else ("one.npy", "more")),
        "inlined": partial(inlined, features),
        "tile": "tile" in features,
        "name": spec.name,
        "task": task,
        "Task": task.capitalize(),
        "input": plan.network.input,
        "fit": commented(f"FIT = {plan.data.fit.value!r}", plan.data.fit.reason),
        "classes": repr(spec.label_names or spec.labels),
        "parameters": plan.network.parameters,
        "root": "." if package else "",
        "python": "python -m PACKAGE." if package else "python ",
        "suffix": "" if package else ".py",
        "data_flag": "" if spec.data.path else " --data DATA",
        "reader": plan.data.format.value,
        "network": "network" if {"torchrun", "folding"} & features else "head" if "views" in features else "model",
        "inputs": "features" if "views" in features else f"{kind.name}s",
        "train_set": "patches" if "tile" in features else "larger" if "crop" in features else 'data.splits["train"]',
        "report_imports": sorted([f"{task} import {task.capitalize()}Report", "range_test import range_test"]),
    }


def check_name_is_free(plan: Plan, scripts: dict[str, str]) -> None:
    """Each script imports the model's class, and must not give its name to anything else."""
    name = plan.spec.name
    for path, text in scripts.items():
        if top_level_names(text).count(name) > 1:
            message = f"`{name}` cannot be the model's name: {path} already uses it"
            raise plan.source.error([Problem(("name",), message, "Choose another name.")])


def test_values(plan: Plan) -> dict[str, Any]:
    network = plan.network
    return {
        "output": network.output,
        "grids": network.grids,
        "uncounted": tuple(f"{network.paths[op.id]}." for op in network.ops if op.kind == "module" and not op.weights),
        "rate": "1e-3" if network.parameters < 5_000_000 else "1e-4",  # wide layers overshoot at the usual rate
    }
