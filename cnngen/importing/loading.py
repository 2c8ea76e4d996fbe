"""Runs the user's file for its model, and reads its checkpoint."""

import importlib
import importlib.util
import io
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

from ..runtime.common.errors import InputError, first_few
from ..spec.problems import suggest

WRAPPERS = ("model", "state_dict", "model_state_dict")  # keys under which checkpoints keep their weights
PREFIXES = ("module.", "_orig_mod.")  # from DataParallel and torch.compile


@contextmanager
def users_code(failure: str, fix: str) -> Iterator[None]:
    """Whatever their code raises is bad input; whatever it prints stays out of a spec on standard output."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        first_line = str(error).strip().partition("\n")[0]
        raise InputError(f"{failure}: {type(error).__name__}: {first_line}\n  {fix}") from None


def load_model(target: str, arguments: Mapping[str, Any]) -> nn.Module:
    """`target` is FILE.py:NAME or package.module:NAME, and NAME a class, a function or a model."""
    place, _, name = target.rpartition(":")
    if not place or not name.isidentifier():
        raise InputError(f"{target} does not name a model\n  Write FILE.py:CLASS, such as net.py:Net.")
    with users_code(
        f"{place} failed to run", 'Keep scripts under `if __name__ == "__main__":`, and check its imports.'
    ):
        module = run_file(Path(place)) if place.endswith(".py") else importlib.import_module(place)
    if not hasattr(module, name):
        models = [
            key for key, value in vars(module).items() if isinstance(value, type) and issubclass(value, nn.Module)
        ]
        raise InputError(f"{place} has no `{name}`\n  {suggest(name, models, 'Its models are') or 'Define it there.'}")
    model = getattr(module, name)
    if not isinstance(model, nn.Module):
        with users_code(f"{name}() failed", "Give its arguments with --arg, such as --arg num_classes=10."):
            model = model(**arguments)
    if not isinstance(model, nn.Module):
        raise InputError(
            f"{name}() gives a {type(model).__name__}\n  Name a class or function that makes an nn.Module."
        )
    return model.cpu().eval()


def run_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    spec = importlib.util.spec_from_file_location(f"imported_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # As when it runs as a script: it finds its neighbours, and none of cnngen's arguments.
    with mock.patch.multiple(sys, path=[str(path.resolve().parent), *sys.path], argv=[str(path)]):
        spec.loader.exec_module(module)
    return module


def load_weights(model: nn.Module, path: Path) -> None:
    stored = read_weights(path)
    shapes = {key: value.shape for key, value in model.state_dict().items()}
    for prefix in PREFIXES:
        if not stored.keys() & shapes.keys():
            stored = {key.removeprefix(prefix): value for key, value in stored.items()}
    faults = {
        "missing": [key for key in shapes if key not in stored and not key.endswith("num_batches_tracked")],
        "unexpected": [key for key in stored if key not in shapes],
        "of another shape": [key for key, value in stored.items() if shapes.get(key, value.shape) != value.shape],
    }
    if found := [f"{cause}: {first_few(keys, 5)}" for cause, keys in faults.items() if keys]:
        fix = "Check that it was saved from this class, and give the same arguments with --arg."
        raise InputError("\n  ".join([f"{path} does not fit the model", *found, fix]))
    model.load_state_dict(stored)


def read_weights(path: Path) -> dict[str, Tensor]:
    with users_code(f"{path} cannot be read", "Save it with `torch.save(model.state_dict(), path)`."):
        if path.suffix == ".safetensors":
            from safetensors.torch import load_file

            return load_file(path)
        stored = torch.load(path, map_location="cpu", weights_only=True)
        stored = next((stored[key] for key in WRAPPERS if isinstance(stored.get(key), Mapping)), stored)
        return {key: value for key, value in stored.items() if isinstance(value, Tensor)}


def weights_bytes(weights: Mapping[str, Tensor], suffix: str) -> bytes:
    if suffix == ".safetensors":
        with users_code("safetensors cannot write the weights", "Install it, or name a .pt file."):
            from safetensors.torch import save

            return save({key: value.contiguous() for key, value in weights.items()})
    buffer = io.BytesIO()
    torch.save(dict(weights), buffer)
    return buffer.getvalue()
