"""What a checkpoint depends on in a model: its keys, their shapes and order, and what it computes from them."""

import hashlib

import torch

from tests.support import build_model


def waves(tensor, phase):
    """Values that vary like random ones, but are the same under every version of torch."""
    return (torch.arange(tensor.numel(), dtype=torch.float64) ** 2 * 0.37 + phase).sin().view(tensor.shape)


def keys_digest(spec):
    with torch.device("meta"):
        shapes = [(key, tuple(tensor.shape)) for key, tensor in build_model(spec).state_dict().items()]
    return hashlib.sha256(repr(shapes).encode()).hexdigest()[:16]


@torch.no_grad()
def output_sum(spec):
    """A weighted sum of the outputs, for fixed weights and a fixed image."""
    model = build_model(spec).double().eval()
    for phase, (key, tensor) in enumerate(model.state_dict().items()):
        if tensor.ndim > 1:
            tensor.copy_(waves(tensor, phase) * 2 / tensor[0].numel() ** 0.5)
        elif tensor.ndim == 1:
            tensor.copy_(waves(tensor, phase) * 0.2 + key.endswith(("weight", "running_var")))
    outputs = model(waves(torch.empty(1, *spec["input"]), 0.5))
    return (outputs * waves(outputs, 1.5)).sum().item()
