"""Reads checkpoints, which hold only tensors and plain values, and checks that a model is the one that was trained."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..common.errors import InputError, first_few
from ..images.geometry import Shape
from .device import inference

FORMAT = 1
OTHER_PROJECT = "Use the project that trained it; two in one process need `cnngen render --package`"


def read_tensors(path: Path) -> Any:
    """Whatever torch.save stored. No code in the file is run."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception:  # a damaged file raises all sorts
        raise InputError(f"{path} is damaged, or holds more than tensors and plain values") from None


def layers_of(model: nn.Module) -> list[str]:
    return sorted(repr(module) for module in model.modules() if not any(module.children()))


def probe(model: nn.Module, shape: Shape) -> Tensor:
    """Some of the model's outputs for a fixed image. They tell apart models whose weights have the same shapes."""
    device = next(model.parameters()).device
    image = (torch.arange(math.prod(shape)) ** 2 % 101 / 25 - 2).view(1, *shape)
    with inference(device):
        outputs = model.eval()(image.to(device)).flatten()
    return outputs[:: len(outputs) // 251 + 1].cpu().clone()


def load_weights(model: nn.Module, checkpoint: dict[str, Any], path: Path) -> None:
    """Refuses a model that would compute something other than the one that was trained."""
    try:
        model.load_state_dict(checkpoint["model"])
        if (expected := checkpoint.get("probe")) is not None:
            difference = (probe(model, checkpoint["preprocessing"]["input"]) - expected).abs().max()
            if difference > 1e-3 * expected.abs().max() + 1e-5:
                raise RuntimeError(f"It gives other outputs. {changed_layers(model, checkpoint)}")
    except RuntimeError as error:
        raise InputError(f"{path} was trained with another model. {OTHER_PROJECT}. {str(error)[:1000]}") from None


def changed_layers(model: nn.Module, checkpoint: dict[str, Any]) -> str:
    now = Counter(layers_of(model))
    before = Counter(checkpoint.get("layers", now))
    was, has = (first_few(layers, 3) or "nothing" for layers in (before - now, now - before))
    return "" if before == now else f"The model had {was} where it now has {has}"
