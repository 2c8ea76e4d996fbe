"""What the loop needs of an optimizer, and how its state is stored."""

from typing import Any, Protocol

import torch
from torch import Tensor

from ..engine.checkpoints import on_cpu


class Optimizer(Protocol):
    param_groups: list[dict[str, Any]]
    state: Any  # for each weight, its tensors by name

    def zero_grad(self) -> None: ...

    def step(self) -> Any: ...


def optimizer_state(optimizer: Optimizer) -> list[dict[str, Tensor]]:
    return [on_cpu(optimizer.state.get(weight, {})) for group in optimizer.param_groups for weight in group["params"]]


def load_optimizer_state(optimizer: Optimizer, states: list[dict[str, Tensor]]) -> None:
    """Each tensor takes its weight's memory layout: a fused optimizer silently goes wrong on any other."""
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    for weight, state in zip(weights, states, strict=True):
        optimizer.state[weight] = {
            name: torch.empty_like(weight).copy_(tensor) if name != "step" else tensor.to(weight.device)
            for name, tensor in state.items()
        }
