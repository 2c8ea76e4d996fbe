"""What a checkpoint says about its model, read without torch and without its weights."""

import hashlib
import math
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

STATISTICS = ("running_mean", "running_var", "num_batches_tracked")


class ShapesOnly(pickle.Unpickler):
    """Gives each tensor as its shape. It imports nothing that the file names, so the file can run no code."""

    def find_class(self, module: str, name: str) -> Any:
        if name == "_rebuild_tensor_v2":
            return lambda storage, offset, shape, *rest: shape
        return OrderedDict if name == "OrderedDict" else lambda *arguments: None

    def persistent_load(self, storage: Any) -> None:
        return None


def outline(path: Path) -> dict[str, Any]:
    """The checkpoint's plain values. It is empty if the file was removed or cannot be read."""
    try:
        with zipfile.ZipFile(path) as archive:
            (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            with archive.open(name) as file:
                found = ShapesOnly(file).load()
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, pickle.UnpicklingError):
        return {}
    return found if isinstance(found, dict) and "model" in found else {}


def parameter_count(checkpoint: dict[str, Any]) -> int:
    shapes = checkpoint["model"].items()
    return sum(math.prod(shape) for name, shape in shapes if isinstance(shape, tuple) and not name.endswith(STATISTICS))


def model_settings(best: dict[str, Any], last: dict[str, Any]) -> dict[str, Any]:
    """What the spec chose and settings.json does not hold."""
    found = {key: value for key, value in best.get("preprocessing", {}).items() if key in ("input", "fit")}
    if layers := best.get("layers"):
        found["model"] = f"{len(layers)} layers, #{hashlib.sha256(ascii(layers).encode()).hexdigest()[:4]}"
    if "setup" in last:
        _, optimizer, *others = last["setup"].partition(" by ")[2].split(", ")  # as "(3, 8, 8) by crop, SGD, StepLR"
        found |= {"optimizer": optimizer.lower(), "scheduler": ", ".join(others)}
    return found
