"""Checkpoints: tensors and plain values only, each written whole or not at all."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..common.errors import InputError
from ..common.messages import itemised

FORMAT = 1


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"cannot write {path}: {error.strerror}. What was saved before is intact") from None


def save(path: Path, checkpoint: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()  # torch.save would report a full disk in words of its own
    torch.save({"format": FORMAT, **checkpoint}, buffer)
    write_atomically(path, buffer.getbuffer())


def read_tensors(path: Path) -> Any:
    """Whatever torch.save stored. No code in the file is run."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception:  # a damaged file raises all sorts
        raise InputError(f"{path} is damaged, or holds more than tensors and plain values") from None


def load(path: Path) -> dict[str, Any]:
    checkpoint = read_tensors(path)
    if not isinstance(checkpoint, dict) or not isinstance(checkpoint.get("format"), int) or "model" not in checkpoint:
        raise InputError(f"{path} is not a checkpoint from train.py. Give a run's best.pt")
    if checkpoint["format"] > FORMAT:
        raise InputError(f"{path} has format {checkpoint['format']}, newer than this code. Render the project again")
    return checkpoint


def on_cpu(tensors: Mapping[str, Any]) -> dict[str, Tensor]:
    """Copies that later steps leave alone, laid out plainly."""
    values = {name: tensor for name, tensor in tensors.items() if torch.is_tensor(tensor)}
    return {name: t.detach().to("cpu", memory_format=torch.contiguous_format, copy=True) for name, t in values.items()}


def load_weights(model: nn.Module, weights: Mapping[str, Tensor], source: Path) -> None:
    own = model.state_dict()
    faults = [f"{key} is missing" for key in own if key not in weights]
    faults += [f"{key} is not in the model" for key in weights if key not in own]
    faults += [
        f"{key} is {list(weights[key].shape)}, but the model's is {list(own[key].shape)}"
        for key in own
        if key in weights and weights[key].shape != own[key].shape
    ]
    if faults:
        raise InputError(itemised(f"{source} was trained with another model than model.py's:", faults))
    model.load_state_dict(weights)
