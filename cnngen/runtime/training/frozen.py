"""Splits a model into its frozen layers and the rest, so that the frozen ones need not run at every step."""

from typing import Any

import torch
from torch import Tensor, fx, nn

from ..common.errors import InputError
from ..engine.device import inference
from ..images.geometry import Shape
from .folding import folded


class PartTracer(fx.Tracer):
    """Looks only into the modules that are partly frozen, so the others keep their training and eval modes."""

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return len({weight.requires_grad for weight in module.parameters()}) < 2


class Head(nn.Module):
    """The layers of a model that train. `head(head.features(images))` is `model(images)`, and they share weights."""

    def __init__(self, model: nn.Module, shape: Shape, bf16: bool, dropout: float = 0) -> None:
        super().__init__()
        self.model, self.shape, self.bf16 = model, shape, bf16
        self.dropout = dropout  # the share of each cached map's channels that is dropped in training
        self.interpreter = fx.Interpreter(model, garbage_collect_values=False, graph=PartTracer().trace(model))
        self.input, *nodes = self.interpreter.graph.nodes
        self.frozen = {self.input}
        for node in nodes:
            if self.frozen.issuperset(node.all_input_nodes) and self.is_fixed(node):
                self.frozen.add(node)
        self.rest = [node for node in nodes if node not in self.frozen]
        self.outputs = [node for node in nodes if node in self.frozen and not self.frozen.issuperset(node.users)]
        if not self.outputs:
            raise InputError("the first layer trains, so there is nothing to cache. Set `views = false` under [train]")
        cheaper = folded(model.eval(), torch.bfloat16 if bf16 else torch.float32)
        self.backbone = fx.Interpreter(cheaper, garbage_collect_values=False, graph=self.interpreter.graph)
        self.width = self.features(next(model.parameters()).new_zeros(1, *shape)).shape[1]

    def is_fixed(self, node: fx.Node) -> bool:
        """Whether a node gives the same tensor at every step."""
        if node.op != "call_module":
            return node.op in ("call_function", "call_method") and node.target is not getattr
        module = self.model.get_submodule(str(node.target))
        return "Dropout" not in type(module).__name__ and not any(each.requires_grad for each in module.parameters())

    def features(self, images: Tensor) -> Tensor:
        """What the frozen layers pass on for normalised images, as one bf16 row for each."""
        self.model.eval()
        with inference(images.device, self.bf16):
            self.backbone.run(images, initial_env=dict.fromkeys(self.rest))
        maps = [self.backbone.env[node].movedim(1, -1) for node in self.outputs]
        self.shapes = [each.shape[1:] for each in maps]
        return torch.cat([each.bfloat16().flatten(1) for each in maps], dim=1)

    def forward(self, features: Tensor) -> Tensor:
        features = features if self.bf16 and torch.is_autocast_enabled(features.device.type) else features.float()
        known: dict[fx.Node, Any] = dict.fromkeys(self.frozen)
        known[self.input] = torch.empty(len(features), *self.shape, device="meta")  # a decoder reads only its size
        parts = features.split([shape.numel() for shape in self.shapes], dim=1)
        for node, part, shape in zip(self.outputs, parts, self.shapes, strict=True):
            known[node] = part.contiguous().view(-1, *shape).movedim(-1, 1)
            if self.dropout:
                known[node] = nn.functional.dropout2d(known[node], self.dropout, self.model.training)
        outputs = self.interpreter.run(initial_env=known)
        known.clear()  # it holds every map of this step
        return outputs
