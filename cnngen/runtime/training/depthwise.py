"""A faster backward pass for depthwise convolutions in bf16 on a CPU.

torch has slow kernels there for the gradient of filters larger than 3x3, and for that of a strided layer's input. Both
are convolutions themselves, which the fast forward kernel can compute. In fp32, torch's own are as fast.
"""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight


def speed_up_depthwise(model: nn.Module) -> None:
    """Outputs, gradients and keys stay the same."""
    for layer in model.modules():
        if type(layer) is nn.Conv2d and 1 < layer.groups == layer.in_channels == layer.out_channels:
            side, step = layer.kernel_size[0], layer.stride[0]
            is_plain = (layer.kernel_size, layer.stride, layer.dilation) == ((side, side), (step, step), (1, 1))
            is_centred = side % 2 and layer.padding == (side // 2, side // 2) and layer.padding_mode == "zeros"
            if is_plain and is_centred and (side > 3 or step > 1):
                vars(layer)["forward"] = partial(forward, layer)


def forward(layer: nn.Conv2d, maps: Tensor) -> Tensor:
    has_slow_backward = maps.is_cpu and torch.is_autocast_enabled("cpu") and torch.is_grad_enabled()
    if not has_slow_backward or torch.compiler.is_compiling():
        return nn.Conv2d.forward(layer, maps)
    dtype = torch.get_autocast_dtype("cpu")
    bias = None if layer.bias is None else layer.bias.to(dtype)
    return Depthwise.apply(maps.to(dtype), layer.weight.to(dtype), bias, layer.stride[0])


class Depthwise(torch.autograd.Function):
    """A convolution with one square filter of odd size for each channel, padded by half of it."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, filters: Tensor, bias: Tensor | None, stride: int) -> Tensor:
        ctx.save_for_backward(maps, filters)
        ctx.stride = stride
        return F.conv2d(maps, filters, bias, stride, filters.shape[-1] // 2, groups=len(filters))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (maps, filters), (grad,) = ctx.saved_tensors, grads
        needs_maps, needs_filters, needs_bias, _ = ctx.needs_input_grad
        return (
            input_gradient(maps, filters, grad, ctx.stride) if needs_maps else None,
            filter_gradient(maps, filters, grad, ctx.stride) if needs_filters else None,
            grad.sum((0, 2, 3)) if needs_bias else None,
            None,
        )


def input_gradient(maps: Tensor, filters: Tensor, grad: Tensor, stride: int) -> Tensor:
    """The flipped filters run over the output's gradient, with zeros where the stride skipped."""
    if stride > 1:
        sparse, grad = grad, torch.zeros_like(maps)
        grad[..., ::stride, ::stride] = sparse
    return F.conv2d(grad, filters.flip(2, 3), padding=filters.shape[-1] // 2, groups=len(filters))


def filter_gradient(maps: Tensor, filters: Tensor, grad: Tensor, stride: int) -> Tensor:
    """Each map of the output's gradient runs, as a filter, over its map of the input."""
    side = filters.shape[-1]
    if side <= 3:
        return conv2d_weight(maps, filters.shape, grad, stride, side // 2, groups=len(filters))
    as_one_image = maps.permute(2, 3, 0, 1).flatten(2)[None].permute(0, 3, 1, 2)  # (1, N * C, H, W), channels-last
    as_filters = grad.flatten(0, 1)[:, None]
    each = F.conv2d(as_one_image, as_filters, padding=side // 2, dilation=stride, groups=len(as_filters))
    return each[..., :side, :side].reshape(len(maps), *filters.shape).sum(0)
