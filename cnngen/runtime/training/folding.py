"""Makes frozen layers cheaper: each batch norm is folded into its convolution, and weights are cast only once."""

import copy
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn.utils import fuse_conv_bn_weights

CONVS, NORMS = (nn.Conv1d, nn.Conv2d, nn.Conv3d), (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


class Folded(nn.Module):
    """Computes what the model does, and trains its weights. On a CPU, its frozen layers take less time."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model, self.state = model, list[Any]()

    def forward(self, images: Tensor) -> Tensor:
        if not images.is_cpu or torch.compiler.is_compiling():
            return self.model(images)
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32
        # It folds again if weights have been loaded or unfrozen, or a layer has changed its mode.
        versions = [None if weight.requires_grad else weight._version for weight in self.model.parameters()]
        if (state := [dtype, versions, [layer.training for layer in self.model.modules()]]) != self.state:
            self.state, self.run = state, folded(self.model, dtype).forward
        return self.run(images)


@torch.no_grad()
def folded(model: nn.Module, dtype: torch.dtype) -> nn.Module:
    """A copy with its own frozen convolutions and linear layers, in `dtype`. It shares all else with the model."""
    layers = [layer for layer in model.modules() if not any(layer.children())]
    copies: dict[int, Any] = {id(each): each for each in (*layers, *model.parameters(), *model.buffers())}
    norms = dict(conv_norm_pairs(model))
    for layer in layers:
        if type(layer) in (*CONVS, nn.Linear) and is_frozen(layer):
            cheaper: Any = copy.deepcopy(layer)
            if (norm := norms.get(layer)) and is_frozen(norm) and not norm.training:
                statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
                cheaper.weight, cheaper.bias = fuse_conv_bn_weights(cheaper.weight, cheaper.bias, *statistics)
                copies[id(norm)] = nn.Identity()
            copies[id(layer)] = cheaper.requires_grad_(False).to(dtype)
    return copy.deepcopy(model, copies)


def is_frozen(layer: nn.Module) -> bool:
    return not any(weight.requires_grad for weight in layer.parameters())


class LayerTracer(fx.Tracer):
    """Looks into every module that holds others."""

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return not any(module.children())


def conv_norm_pairs(model: nn.Module) -> Iterator[tuple[nn.Module, Any]]:
    """Each convolution that only feeds a batch norm, with that norm, where neither is used twice."""
    calls: dict[fx.Node, nn.Module] = {}
    with suppress(Exception):  # a model that torch.fx cannot trace keeps its norms
        for node in LayerTracer().trace(copy.copy(model)).nodes:
            if node.op in ("call_module", "get_attr"):  # to read a layer's weight is to use it too
                path = node.target.rpartition(".")[0] if node.op == "get_attr" else node.target
                calls[node] = model.get_submodule(path)
    uses = Counter(calls.values())
    calls = {node: layer for node, layer in calls.items() if uses[layer] == 1}
    for node, conv in calls.items():
        norm = calls.get(next(iter(node.users))) if len(node.users) == 1 else None
        if type(conv) in CONVS and isinstance(norm, NORMS) and norm.track_running_stats:
            yield conv, norm
