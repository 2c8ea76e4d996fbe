"""Folds batch norm into the convolution before it, which saves prediction a pass over each map."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval
from torch.overrides import TorchFunctionMode

from ..images.geometry import Shape


class Trace(TorchFunctionMode):
    """Watches a forward pass. The order of the modules would not show that a skip also reads a convolution's map."""

    def __init__(self) -> None:
        super().__init__()
        self.reads: Counter[Tensor] = Counter()
        self.filters: dict[Tensor, Tensor] = {}  # by the map that they made
        self.normalised: dict[Tensor, Tensor] = {}  # the map that each running mean was applied to

    def __torch_function__(self, func: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func not in (Tensor.dim, Tensor.size) and not isinstance(result, torch.Size):
            for given in (*args, *(kwargs or {}).values()):
                self.reads.update(filter(torch.is_tensor, given if isinstance(given, list | tuple) else [given]))
        if func is F.conv2d and len(args) > 1:
            self.filters[result] = args[1]
        elif func is F.batch_norm:
            self.normalised[args[1]] = args[0]
        return result


def fold_batch_norm(model: nn.Module, shape: Shape) -> None:
    """Changes a model in evaluation mode, on the CPU, into a faster one with the same outputs."""
    with torch.no_grad(), Trace() as trace:
        model(torch.zeros(1, *shape))
    convs = {module.weight: name for name, module in model.named_modules() if type(module) is nn.Conv2d}
    for name, norm in list(model.named_modules()):
        if type(norm) is not nn.BatchNorm2d or norm.running_mean is None:
            continue
        between = trace.normalised.get(norm.running_mean)
        if between not in trace.filters or (weight := trace.filters[between]) not in convs:
            continue
        if trace.reads[between] == trace.reads[weight] == trace.reads[norm.running_mean] == 1:
            conv: Any = model.get_submodule(convs[weight])
            model.set_submodule(convs[weight], fuse_conv_bn_eval(conv, norm))
            model.set_submodule(name, nn.Identity())
