"""Muon for convolution filters, with AdamW for the rest.

Muon (Jordan et al., 2024) steps along the orthogonal matrix nearest to a filter bank's momentum, so that rare
directions learn as fast as common ones. torch.optim.Muon takes 2-D weights only.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

FILTER_RATE = 37.5  # times AdamW's
MOMENTUM = 0.7
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
ITERATIONS = 4


class Muon:
    """Used like a torch.optim.Optimizer. It is not one, because making any of those imports the compiler: seconds."""

    def __init__(
        self, model: nn.Module, lr: float, betas: tuple[float, float], weight_decay: float, bf16: bool
    ) -> None:
        # A convolution without a bias feeds a norm, so the size of its filters is free to be fixed.
        convs = [module for module in model.modules() if isinstance(module, nn.Conv2d)]
        filters = {conv.weight: None for conv in convs if conv.bias is None and conv.groups == 1}
        others = [parameter for parameter in model.parameters() if parameter not in filters]
        self.param_groups: list[dict[str, Any]] = [
            {"params": others, "lr": lr},
            {"params": list(filters), "lr": lr * FILTER_RATE},
        ]
        self.state: dict[Tensor, dict[str, Tensor]] = {
            weight: {"momentum": torch.zeros_like(weight)} for weight in filters
        }
        for weight in others:
            mean, square = torch.zeros_like(weight), torch.zeros_like(weight)
            self.state[weight] = {"mean": mean, "square": square, "step": weight.new_zeros(())}
        self.betas, self.weight_decay = betas, weight_decay
        self.dtype = torch.bfloat16 if bf16 else torch.float32

    def zero_grad(self) -> None:
        for weight in self.state:
            weight.grad = None

    @torch.no_grad()
    def step(self) -> None:
        for group, update in zip(self.param_groups, (self.update_others, self.update_filters), strict=True):
            update({weight: weight.grad for weight in group["params"] if weight.grad is not None}, group["lr"])

    def update_others(self, gradients: dict[Tensor, Tensor], lr: float | Tensor) -> None:
        means, squares, steps = (
            [self.state[weight][name] for weight in gradients] for name in ("mean", "square", "step")
        )
        adamw(
            list(gradients),
            list(gradients.values()),
            means,
            squares,
            [],
            steps,
            fused=True,
            lr=lr,
            beta1=self.betas[0],
            beta2=self.betas[1],
            weight_decay=self.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )

    def update_filters(self, gradients: dict[Tensor, Tensor], lr: float | Tensor) -> None:
        by_shape: dict[torch.Size, dict[Tensor, Tensor]] = defaultdict(dict)
        for weight, gradient in gradients.items():
            momentum = self.state[weight]["momentum"]
            torch.add(gradient, momentum, alpha=MOMENTUM, out=momentum)
            by_shape[weight.shape][weight] = as_rows(gradient.add(momentum, alpha=MOMENTUM)).flatten(1)  # Nesterov's
        for directions in by_shape.values():  # filter banks of one shape are orthogonalised together
            updates = orthogonal(torch.stack(list(directions.values())).to(self.dtype)) * lr
            for weight, update in zip(directions, updates, strict=True):
                weight.mul_(len(weight) ** 0.5 / weight.norm())
                as_rows(weight).sub_(update.reshape(as_rows(weight).shape))


def as_rows(filters: Tensor) -> Tensor:
    """A view in the order in which channels-last filters lie in memory."""
    return filters.permute(0, 2, 3, 1)


def orthogonal(matrices: Tensor) -> Tensor:
    """Pushes the singular values of (N, rows, columns) matrices towards 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x.mT if tall else x
