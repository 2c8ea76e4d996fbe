"""The device that a model runs on, the precision that it computes in, and the layout that is fastest there."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar, cast

import torch
from torch import nn

from ..common.errors import InputError
from ..images.geometry import Shape

Module = TypeVar("Module", bound=nn.Module)


def find_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else the fastest."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    choices = [*gpus, *["mps"] * torch.mps.device_count(), "cpu"]
    name = str(name or choices[0].partition(":")[0]).replace("mps:0", "mps").replace("cpu:0", "cpu")
    name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" else name
    if name not in choices:
        raise InputError(f"there is no device {name} here. Give --device one of {', '.join(choices)}")
    if name in gpus:
        torch.cuda.set_device(name)
        # only: fast_cuda
        try:
            torch.ones(1, device=name)  # fails if this build of torch has no kernels for the card
        except RuntimeError as error:
            raise InputError(f"{str(error).splitlines()[0]}. Try another --device, or a torch built for it") from None
    return torch.device(name)


def to_device(model: Module, device: torch.device) -> Module:
    """Moves a model, with its filters channels-last. Apple's backend gains nothing from that, and has had faults."""
    # only: signal
    model.to(device)
    # only: not signal
    for parameter in model.to(device).parameters():
        # only: volume
        if parameter.ndim == 5 and device.type != "mps":
            parameter.data = parameter.data.to(memory_format=torch.channels_last_3d)
        # only: image
        if parameter.ndim == 4 and device.type != "mps":
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
    # only: adaptive_pool
    for layer in model.modules() if device.type == "mps" else ():
        if isinstance(layer, nn.AdaptiveAvgPool1d | nn.AdaptiveAvgPool2d) and layer.output_size != 1:
            vars(layer)["forward"] = partial(pool_by_products, layer.output_size)
    return model


def pool_by_products(size: Any, maps: torch.Tensor) -> torch.Tensor:
    """Adaptive average pooling for MPS, whose own refuses sizes that do not divide, such as 4x4 to 7x7."""
    for axis, side in enumerate([size] * (maps.ndim - 2) if isinstance(size, int) else size, start=2):
        shares = nn.functional.adaptive_avg_pool1d(torch.eye(maps.shape[axis]), side or maps.shape[axis])
        maps = (maps.movedim(axis, -1) @ shares.to(maps)).movedim(-1, axis)
    return maps.contiguous()


def uses_bf16(device: torch.device, precision: str) -> bool:
    """The precision "auto" is bf16 only where that is native, since emulating it is slower than fp32."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":  # ROCm claims it for every card, but Vega and RDNA 1 and 2 lack it
        chip = torch.cuda.get_device_properties(device).gcnArchName if torch.version.hip else ""
        return torch.cuda.is_bf16_supported(False) and not chip.startswith(("gfx900", "gfx906", "gfx90c", "gfx10"))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def loss_scaler(optimizer: torch.optim.Optimizer, device: torch.device, precision: str) -> torch.amp.GradScaler:
    """It is enabled for fp16, which "auto" is on GPUs without bf16. A GTX, or a card before the V100, gains nothing."""
    if precision == "auto" and device.type == "cuda" and not uses_bf16(device, precision):
        card = torch.cuda.get_device_properties(device)
        precision = "fp16" if card.major >= 7 and "GTX" not in card.name else "fp32"
    # If a fused SGD had to skip its first step, its momentum would start as whatever was in memory.
    for group in optimizer.param_groups if precision == "fp16" and isinstance(optimizer, torch.optim.SGD) else ():
        optimizer.state |= {weight: {"momentum_buffer": torch.zeros_like(weight)} for weight in group["params"]}
    return torch.amp.GradScaler(device.type, enabled=precision == "fp16")


@contextmanager
def inference(device: torch.device, bf16: bool = False) -> Iterator[None]:
    """No gradients, no autotuning, and either bf16 or true fp32, in place of the TF32 that CUDA would use."""
    cudnn, matmul = cast(Any, torch.backends.cudnn), torch.backends.cuda.matmul
    before = cudnn.benchmark, cudnn.conv.fp32_precision, matmul.fp32_precision
    cudnn.benchmark, cudnn.conv.fp32_precision, matmul.fp32_precision = False, "ieee", "ieee"
    try:
        with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            yield
    finally:
        cudnn.benchmark, cudnn.conv.fp32_precision, matmul.fp32_precision = before


def inference_batch_size(model: nn.Module, shape: Shape) -> int:
    """A CPU is fastest while the maps fit its cache, but it rearranges a large model's weights for every batch."""
    pixels = 2**16 if next(model.parameters()).is_cpu else 2**20
    is_large = sum(weight.numel() for weight in model.parameters()) > 8_000_000
    return max(pixels // torch.Size(shape[1:]).numel(), 8 if is_large else 1)


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, so each step on a CPU would fault all its pages in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option in (-1, -3):  # M_TRIM_THRESHOLD and M_MMAP_THRESHOLD
            mallopt(option, 2**31 - 1)


def pool_before_relu(layers: nn.Sequential) -> None:
    """Puts max pools before their ReLUs. Outputs, gradients and keys stay the same, and a ReLU has less to do."""
    for index in range(len(layers) - 1):
        if isinstance(layers[index], nn.ReLU) and isinstance(layers[index + 1], nn.MaxPool2d):
            layers[index], layers[index + 1] = layers[index + 1], layers[index]
