"""Starts a model from trained weights, and decides which of its layers learn at what rate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..common.errors import InputError
from ..common.messages import itemised
from ..engine.checkpoints import read_tensors
from ..engine.preprocessing import Preprocessing
from .imagenet import IMAGENET_MEAN, IMAGENET_STD, statistics_for

LAST_STAGE_RATE, EARLIER_RATE = 0.1, 0.01  # times the head's
COUNTER = "num_batches_tracked"  # older files lack it, and nothing here reads it


@dataclass(frozen=True)
class Stored:
    source: str
    tensors: dict[str, Tensor]
    classes: list[str] | None = None
    mean: Sequence[float] = IMAGENET_MEAN
    std: Sequence[float] = IMAGENET_STD


def read_weights(path: Path) -> Stored:
    """A .safetensors file, a state dict, or a checkpoint of train.py."""
    if path.suffix.lower() == ".safetensors":
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        try:
            return Stored(str(path), load_file(path))
        except (OSError, SafetensorError) as error:
            raise InputError(f"cannot read the weights in {path}: {error}") from None
    content = read_tensors(path)
    if isinstance(content, dict) and content.keys() >= {"format", "model", "classes", "preprocessing"}:
        statistics = content["preprocessing"]
        return Stored(str(path), content["model"], content["classes"], statistics["mean"], statistics["std"])
    if isinstance(content, dict):  # other trainers' checkpoints wrap theirs, and DataParallel prefixes the keys
        content = next((content[key] for key in ("model", "state_dict", "model_state_dict") if key in content), content)
    if not isinstance(content, dict) or not content or not all(map(torch.is_tensor, content.values())):
        raise InputError(f"{path} holds no state dict. Save one with torch.save(model.state_dict(), ...)")
    return Stored(str(path), {key.removeprefix("module."): tensor for key, tensor in content.items()})


@dataclass(frozen=True)
class Transfer:
    """Modules are named by their paths in the model."""

    freeze: str  # all, partial or none
    last_stage: Sequence[str]
    head: Sequence[str]
    output: Sequence[str]  # is kept only if its shape and its classes fit
    new: Sequence[str]  # may be missing from the weights
    first_conv: str | None = None  # is adapted to the input's channels
    in_order: bool = False  # weights under other keys may be read in their stored order

    def load(self, model: nn.Module, stored: Stored, classes: Sequence[str]) -> list[str]:
        """Copies the weights into the model. Returns the keys that were left at their random start."""
        own = {key: tensor for key, tensor in model.state_dict().items() if not key.endswith(COUNTER)}
        tensors = {key: tensor for key, tensor in stored.tensors.items() if not key.endswith(COUNTER)}
        needed = [key for key in own if not within(key, self.new)]
        ordered = self.in_order and stored.classes is None and not stored.source.lower().endswith(".safetensors")
        if ordered and not set(needed) <= tensors.keys():
            tensors = by_order(own, tensors, needed)
        if (first := f"{self.first_conv}.weight") in tensors:
            tensors[first] = adapted(tensors[first], own[first].shape[1])
        fitting = {key: t.reshape(own[key].shape) for key, t in tensors.items() if key in own and fits(t, own[key])}
        layers = {layer_of(key) for key in own if not within(key, self.head)}
        faults = [mismatch(key, own[key], tensors.get(key)) for key in needed if key not in fitting]
        faults += [
            f"{key} has no place" for key, t in tensors.items() if key not in own and is_backbone(key, t, layers)
        ]
        if faults:
            raise InputError(itemised(f"the weights in {stored.source} do not fit this model:", faults))
        # A new layer is loaded whole or not at all, and other classes' scores are worth nothing.
        replaced = [module for module in self.new if any(within(key, [module]) and key not in fitting for key in own)]
        replaced += self.output if stored.classes not in (None, list(classes)) else []
        fresh = [key for key in own if within(key, replaced)]
        if len(fresh) == len(own):
            raise InputError(f"none of the weights in {stored.source} can be used in this model")
        model.load_state_dict({key: tensor for key, tensor in fitting.items() if key not in fresh}, strict=False)
        return fresh

    def parameter_groups(self, model: nn.Module, stored: Stored, lr: float) -> list[dict[str, Any]]:
        """Freezes what must not train, and returns the rest by rate, the head first."""
        last_stage = [*self.last_stage, *([self.first_conv] if self.invents_channels(model, stored) else [])]
        groups: list[dict[str, Any]] = [{"params": [], "lr": lr * rate} for rate in (1, LAST_STAGE_RATE, EARLIER_RATE)]
        trained = {"all": 1, "partial": 2, "none": 3}[self.freeze]
        for key, parameter in model.named_parameters():
            group = 0 if within(key, self.head) else 1 if within(key, last_stage) else 2
            parameter.requires_grad_(group < trained)
            groups[group]["params"].append(parameter)
        for norm in (module for module in model.modules() if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d)):
            if norm.affine and not norm.weight.requires_grad:
                norm.eval().train = module_as_it_is(norm)  # type: ignore[method-assign]
        return [group for group in groups[:trained] if group["params"]]

    def invents_channels(self, model: nn.Module, stored: Stored) -> bool:
        """Grey input loses nothing by summed filters; other channel counts get filters that were never trained."""
        if self.first_conv is None:
            return False
        return model.get_parameter(f"{self.first_conv}.weight").shape[1] not in (1, len(stored.mean))


def with_statistics(preprocessing: Preprocessing, stored: Stored) -> Preprocessing:
    """Inputs must be normalised as they were when the weights were trained."""
    mean, std = (statistics_for(tuple(values), preprocessing.input[0]) for values in (stored.mean, stored.std))
    return replace(preprocessing, mean=mean, std=std)


def module_as_it_is(module: nn.Module) -> Any:
    """Stands in for `train`, so that a frozen batch norm keeps its statistics through `model.train()`."""
    return lambda mode=True: module


def within(key: str, modules: Sequence[str | None]) -> bool:
    return any(key.startswith(f"{module}.") for module in modules)


def fits(tensor: Tensor, own: Tensor) -> bool:
    """A linear layer's weight also fits a 1x1 convolution."""
    return own.shape in (tensor.shape, (*tensor.shape, 1, 1))


def layer_of(key: str) -> str:
    """The top-level layer or block that holds a tensor, such as `conv1` or `layer1.0`."""
    root, _, rest = key.partition(".")
    return f"{root}.{index}" if (index := rest.partition(".")[0]).isdecimal() else root


def is_backbone(key: str, tensor: Tensor, layers: set[str]) -> bool:
    """A dropped classifier may be left over, but not a part of one of `layers`, or a deeper network's convolution."""
    is_spatial = tensor.ndim == 4 and tensor.shape[2:] != (1, 1)
    return layer_of(key) in layers or (is_spatial and any(within(layer, [key.partition(".")[0]]) for layer in layers))


def mismatch(key: str, own: Tensor, tensor: Tensor | None) -> str:
    return f"{key} is missing" if tensor is None else f"{key} is {list(tensor.shape)}, not {list(own.shape)}"


def by_order(own: Mapping[str, Tensor], tensors: Mapping[str, Tensor], needed: Sequence[str]) -> dict[str, Tensor]:
    """Pairs tensors by position. New layers are included only if the counts agree, as they do for the same head."""
    keys = list(own) if len(own) == len(tensors) else list(needed)
    # torchvision stores a block's layer scale before its layers, so those are paired apart from the rest.
    keys.sort(key=lambda key: own[key].ndim != 3)
    names = sorted(tensors, key=lambda name: tensors[name].ndim != 3)
    paired = {name: tensors[name] for name in names[len(keys) :] if name not in own}
    return paired | {key: tensors[name] for key, name in zip(keys, names, strict=False)}


def adapted(filters: Tensor, channels: int) -> Tensor:
    """First-layer filters for another number of channels, which answer a grey image as before."""
    if filters.ndim != 4 or filters.shape[1] == channels:
        return filters
    return filters.sum(1, keepdim=True).repeat(1, channels, 1, 1) / channels
