"""Starts a model from trained weights, and decides which of its layers learn at what rate."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..common.errors import InputError, itemised
from ..engine.checkpoints import read_tensors
from ..engine.preprocessing import Preprocessing
from .freezing import RATES, needs_new_filters, rate_share, rate_shares, within
from .imagenet import IMAGENET_MEAN, IMAGENET_STD, statistics_for

COUNTER = "num_batches_tracked"  # older files lack it, and nothing here reads it


@dataclass(frozen=True)
class Weights:
    """Trained tensors by key, with what their file says about the data that they were trained on."""

    source: str
    tensors: dict[str, Tensor]
    classes: list[str] | None = None  # known only for a checkpoint of train.py
    mean: Sequence[float] = IMAGENET_MEAN
    std: Sequence[float] = IMAGENET_STD
    trained_on: Tensor | None = None  # the keys of a checkpoint's training images


def read_weights(path: Path | str) -> Weights:
    """A .safetensors file, a state dict, or a checkpoint of train.py."""
    path = Path(path)
    if path.suffix.lower() == ".safetensors":
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        try:
            return Weights(str(path), load_file(path), **timm_statistics(path))
        except (OSError, SafetensorError) as error:
            raise InputError(f"cannot read the weights in {path}: {error}") from None
    content = read_tensors(path)
    if isinstance(content, dict) and content.keys() >= {"format", "model", "classes", "preprocessing"}:
        mean, std = content["preprocessing"]["mean"], content["preprocessing"]["std"]
        trained_on = content.get("splits", {}).get("train")
        return Weights(str(path), content["model"], content["classes"], mean, std, trained_on)
    if isinstance(content, dict):  # other trainers' checkpoints wrap theirs, and DataParallel prefixes the keys
        content = next((content[key] for key in ("model", "state_dict", "model_state_dict") if key in content), content)
    if not isinstance(content, dict) or not content or not all(map(torch.is_tensor, content.values())):
        raise InputError(f"{path} holds no state dict. Save one with torch.save(model.state_dict(), ...)")
    return Weights(str(path), {key.removeprefix("module."): tensor for key, tensor in content.items()})


def timm_statistics(path: Path) -> dict[str, Any]:
    """timm keeps the input's mean and std in a config.json, beside its model.safetensors."""
    if path.name != "model.safetensors" or not (config := path.with_name("config.json")).exists():
        return {}
    try:
        inputs = json.loads(config.read_bytes()).get("pretrained_cfg", {})
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"cannot read the input statistics in {config}: {error}") from None
    return {key: inputs[key] for key in ("mean", "std") if key in inputs}


@dataclass(frozen=True)
class Transfer:
    """How a model takes pretrained weights and is fine-tuned. Modules are named by their paths in the model."""

    last_stage: Sequence[str]
    head: Sequence[str]  # everything after the backbone
    output: Sequence[str]  # keeps its weights only if their shape and their classes fit
    new: Sequence[str]  # may be missing from the weights
    first_conv: str | None = None  # is adapted to the input's channels
    key_map: Mapping[str, str] = field(default_factory=dict)  # another library's paths, to this model's

    def load(self, model: nn.Module, weights: Weights, classes: Sequence[str]) -> list[str]:
        """Copies the weights into the model. Returns the keys that keep their random start."""
        own = {key: tensor for key, tensor in model.state_dict().items() if not key.endswith(COUNTER)}
        stored = {key: tensor for key, tensor in weights.tensors.items() if not key.endswith(COUNTER)}
        mapped = {renamed(key, self.key_map): tensor for key, tensor in stored.items()}
        if len(mapped.keys() & own.keys()) > len(stored.keys() & own.keys()):  # the file has the other library's keys
            stored = mapped
        if (first := f"{self.first_conv}.weight") in stored:
            stored[first] = adapt_filters(stored[first], own[first].shape[1])
        fitting = {key: t.reshape(own[key].shape) for key, t in stored.items() if key in own and fits(t, own[key])}

        missing = [key for key in own if key not in fitting]
        backbone = {layer_of(key) for key in own if not within(key, self.head)}
        roots = {path.partition(".")[0] for path in backbone}  # and the other library's names for them:
        roots |= {theirs.partition(".")[0] for theirs, ours in self.key_map.items() if layer_of(ours) in backbone}
        faults = [mismatch(key, own[key], stored.get(key)) for key in missing if not within(key, self.new)]
        unused = [key for key in stored if key not in own]
        faults += [f"{key} has no place" for key in unused if is_needed(key, stored[key], backbone, roots)]
        if faults:
            raise InputError(itemised(f"the weights in {weights.source} do not fit this model:", faults))

        # A new layer is loaded whole or not at all, and an output layer trained for other classes is of no use.
        replaced = [module for module in self.new if any(within(key, [module]) for key in missing)]
        replaced += self.output if weights.classes not in (None, list(classes)) else []
        fresh = [key for key in own if within(key, replaced)]
        if len(fresh) == len(own):
            raise InputError(f"none of the weights in {weights.source} can be used in this model")
        model.load_state_dict({key: tensor for key, tensor in fitting.items() if key not in fresh}, strict=False)
        return fresh

    def parameter_groups(
        self, model: nn.Module, weights: Weights, freeze: str, lr: float, backbone_share: float | None = None
    ) -> list[dict[str, Any]]:
        """Freezes what must not train, and returns the rest as an optimizer's groups, the head first."""
        if freeze not in RATES:
            raise InputError(f"freeze must be one of {', '.join(RATES)}, not {freeze!r}")
        if backbone_share is not None and not 0 < backbone_share <= 1:
            raise InputError("--backbone-share should be above 0, and at most 1. --freeze all trains only the head")
        last_stage = list(self.last_stage)
        if self.first_conv:
            channels = model.get_parameter(f"{self.first_conv}.weight").shape[1]
            last_stage += [self.first_conv] if needs_new_filters(channels, len(weights.mean)) else []
        groups: dict[tuple[bool, float], list[nn.Parameter]] = {}  # the head stays apart, even at the same rate
        for key, parameter in model.named_parameters():
            share = rate_share(key, rate_shares(freeze, backbone_share), self.head, last_stage)
            parameter.requires_grad_(share > 0)
            groups.setdefault((within(key, self.head), share), []).append(parameter)
        freeze_statistics(model)
        ordered = sorted(groups.items(), reverse=True)
        return [{"params": parameters, "lr": lr * share} for (_, share), parameters in ordered if share > 0]


def with_statistics(preprocessing: Preprocessing, weights: Weights) -> Preprocessing:
    """Inputs must be normalised as they were when the weights were trained."""
    mean, std = (statistics_for(tuple(values), preprocessing.input[0]) for values in (weights.mean, weights.std))
    return replace(preprocessing, mean=mean, std=std)


def freeze_statistics(model: nn.Module) -> None:
    """Keeps each batch norm with frozen weights in eval mode, through `model.train()` too."""
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d) and norm.affine:
            vars(norm).pop("train", None)  # from an earlier call
            if not norm.weight.requires_grad:
                vars(norm)["train"] = partial(stay_in_eval_mode, norm.eval())  # unlike a lambda, this can be pickled


def stay_in_eval_mode(norm: nn.Module, mode: bool = True) -> nn.Module:
    return nn.Module.train(norm, False)


def renamed(key: str, key_map: Mapping[str, str]) -> str:
    """A key map names whole modules, and the odd single tensor."""
    module, dot, tensor = key.rpartition(".")
    return key_map.get(key, key_map.get(module, module) + dot + tensor)


def fits(tensor: Tensor, own: Tensor) -> bool:
    """A linear layer's weight also fits a 1x1 convolution, and filters that cover their input fit a linear layer."""
    return own.shape in (tensor.shape, (*tensor.shape, 1, 1)) or (
        tensor.ndim == 4 and own.shape == tensor.flatten(1).shape
    )


def layer_of(key: str) -> str:
    """The top-level layer or block that holds a tensor, such as `conv1` or `layer1.0`."""
    root, _, rest = key.partition(".")
    return f"{root}.{index}" if (index := rest.partition(".")[0]).isdecimal() else root


def is_needed(key: str, tensor: Tensor, backbone: set[str], roots: set[str]) -> bool:
    """A stored classifier may go unused, but not a part of a backbone layer, or a deeper network's convolution."""
    is_spatial_filter = tensor.ndim == 4 and tensor.shape[2:] != (1, 1)
    return layer_of(key) in backbone or (is_spatial_filter and within(key, roots))


def mismatch(key: str, own: Tensor, tensor: Tensor | None) -> str:
    return f"{key} is missing" if tensor is None else f"{key} is {list(tensor.shape)}, not {list(own.shape)}"


def adapt_filters(filters: Tensor, channels: int) -> Tensor:
    """First-layer filters for another number of channels, which respond to a grey image as before."""
    if filters.ndim != 4 or filters.shape[1] == channels:
        return filters
    return filters.sum(1, keepdim=True).repeat(1, channels, 1, 1) / channels
