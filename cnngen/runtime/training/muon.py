"""Muon for convolution filters, with AdamW for the rest.

Muon (Jordan et al., 2024) steps along the orthogonal matrix nearest to a filter bank's momentum, so that rare
directions learn as fast as common ones. torch.optim.Muon takes 2-D weights only.
"""

from collections import defaultdict
from collections.abc import Sequence
from inspect import unwrap
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.adamw import adamw

FILTER_RATE = 37.5  # times AdamW's
MOMENTUM = 0.7
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
ITERATIONS = 4


class Muon(Optimizer):
    """Takes a model, since only its layers show which weights are filters. The first parameter group is AdamW's."""

    # only: fast_cuda
    _step_supports_amp_scaling = True  # a GradScaler then sets `grad_scale` and `found_inf`, and waits for no device

    # Optimizer wraps these to hide them from torch.compile, whose import would add seconds to every run.
    add_param_group, zero_grad = unwrap(Optimizer.add_param_group), unwrap(Optimizer.zero_grad)
    state_dict, load_state_dict = unwrap(Optimizer.state_dict), unwrap(Optimizer.load_state_dict)

    def __init__(
        self,
        model: nn.Module,
        lr: float,
        betas: tuple[float, float],
        weight_decay: float,
        bf16: bool = False,
        # only: transfer
        pretrained: Sequence[dict[str, Any]] = (),  # parameter groups that AdamW trains, at their own rates
    ) -> None:
        # A convolution without a bias feeds a norm, so the size of its filters is free to be fixed.
        convs = [module for module in model.modules() if isinstance(module, nn.Conv1d | nn.Conv2d | nn.Conv3d)]
        own = dict.fromkeys(model.parameters())
        # only: transfer
        kept = {weight for group in pretrained for weight in group["params"]}
        # only: transfer
        own = {weight: None for weight in own if weight.requires_grad and weight not in kept}
        filters = {conv.weight: None for conv in convs if conv.bias is None and conv.groups == 1 and conv.weight in own}
        others = [weight for weight in own if weight not in filters]
        groups: list[dict[str, Any]] = [{"params": others}, {"params": list(filters), "lr": lr * FILTER_RATE}]
        # only: transfer
        groups += pretrained
        super().__init__(groups, {"lr": lr, "betas": tuple(betas), "weight_decay": weight_decay, "fused": True})
        self.dtype = torch.bfloat16 if bf16 else torch.float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        loss = torch.enable_grad()(closure)() if closure else None
        for number, group in enumerate(self.param_groups):
            update = self.update_filters if number == 1 else self.update_others
            update({weight: weight.grad for weight in group["params"] if weight.grad is not None}, group)
        return loss

    def update_others(self, gradients: dict[Tensor, Tensor], group: dict[str, Any]) -> None:
        for weight in gradients:
            if not self.state[weight]:
                mean, square = torch.zeros_like(weight), torch.zeros_like(weight)
                self.state[weight] = {"mean": mean, "square": square, "step": weight.new_zeros(())}
        means, squares, steps = ([self.state[each][name] for each in gradients] for name in ("mean", "square", "step"))
        adamw(
            list(gradients),
            list(gradients.values()),
            means,
            squares,
            [],
            steps,
            fused=True,
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            # only: fast_cuda
            grad_scale=getattr(self, "grad_scale", None),
            # only: fast_cuda
            found_inf=getattr(self, "found_inf", None),
        )

    def update_filters(self, gradients: dict[Tensor, Tensor], group: dict[str, Any]) -> None:
        by_shape: dict[torch.Size, dict[Tensor, Tensor]] = defaultdict(dict)
        # only: fast_cuda
        overflowed, scale = getattr(self, "found_inf", None), getattr(self, "grad_scale", None)
        for weight, gradient in gradients.items():
            if not self.state[weight]:
                self.state[weight] = {"momentum": torch.zeros_like(weight)}
            momentum = self.state[weight]["momentum"]
            # only: fast_cuda
            if overflowed is not None:  # the stand-in for a gradient that overflowed leaves the momentum as it is
                gradient = gradient if scale is None else gradient / scale
                gradient = torch.where(overflowed > 0, momentum * (1 - MOMENTUM), gradient)
            torch.add(gradient, momentum, alpha=MOMENTUM, out=momentum)
            by_shape[weight.shape][weight] = as_rows(gradient.add(momentum, alpha=MOMENTUM)).flatten(1)  # Nesterov's
        for directions in by_shape.values():  # filter banks of one shape are orthogonalised together
            updates = orthogonal(torch.stack(list(directions.values())).to(self.dtype)) * group["lr"]
            # only: fast_cuda
            updates = updates if overflowed is None else updates * (overflowed == 0)
            for weight, update in zip(directions, updates, strict=True):
                weight.mul_(len(weight) ** 0.5 / weight.norm())
                as_rows(weight).sub_(update.reshape(as_rows(weight).shape))


def as_rows(filters: Tensor) -> Tensor:
    """A view in the order in which channels-last filters lie in memory."""
    return filters.movedim(1, -1)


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
