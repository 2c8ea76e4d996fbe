"""The layers that a project swaps in on a CPU give what torch's own do."""

import copy

import pytest
import torch
from torch import nn

import cnngen
from cnngen.runtime.training.channels_last import use_channels_last
from cnngen.runtime.training.depthwise import Depthwise, speed_up_depthwise
from tests.support import build_model, spec_of


def outputs_and_gradients(model, inputs):
    outputs = model(inputs)
    loss = (outputs * torch.arange(outputs.numel()).view(outputs.shape).sin()).sum()
    return outputs, *torch.autograd.grad(loss, (inputs, *model.parameters()))


@pytest.mark.parametrize("size", [(9, 12), (2, 1)])
@pytest.mark.parametrize(("side", "stride"), [(3, 2), (5, 1), (5, 2), (7, 1), (7, 3)])
def test_depthwise_gradients_are_torchs(side, stride, size):
    conv = nn.Conv2d(4, 4, side, stride, side // 2, groups=4).double()
    maps = torch.randn(3, 4, *size).double().contiguous(memory_format=torch.channels_last).requires_grad_()
    expected = outputs_and_gradients(conv, maps)
    conv.forward = lambda maps: Depthwise.apply(maps, conv.weight, conv.bias, stride)
    torch.testing.assert_close(outputs_and_gradients(conv, maps), expected)


@pytest.mark.parametrize(
    ("options", "is_replaced"),
    [
        ({}, True),
        ({"bias": False, "stride": 2}, True),
        ({"padding": 1}, False),
        ({"dilation": 2}, False),
        ({"stride": (1, 2)}, False),
        ({"out_channels": 16}, False),
        ({"padding_mode": "reflect"}, False),
    ],
    ids=str,
)
def test_only_plain_depthwise_layers_are_replaced(options, is_replaced):
    plain = nn.Conv2d(**{"in_channels": 8, "out_channels": 8, "kernel_size": 5, "padding": 2, "groups": 8} | options)
    maps = torch.randn(2, 8, 10, 10, requires_grad=True)
    speed_up_depthwise(faster := copy.deepcopy(plain))
    with torch.autocast("cpu"):
        expected, found = (outputs_and_gradients(layer, maps) for layer in (plain, copy.deepcopy(faster)))
    assert ("Depthwise" in found[0].grad_fn.name()) == is_replaced
    assert all((ours - theirs).norm() < 0.02 * theirs.norm() for ours, theirs in zip(found, expected, strict=True))


@pytest.mark.parametrize(
    "model",
    [
        {"preset": "inception_time"},
        {"preset": "standard", "norm": "group"},
        {"layers": [{"conv": 6, "stride": 2, "dilation": 3}, {"max_pool": 3}, {"depthwise": 5}, {"fc": 5}]},
    ],
    ids=["inception_time", "group norm", "odd layers"],
)
def test_a_signal_network_is_the_same_channels_last(model):
    plain = build_model(spec_of(model, input=[2, 50])).double()
    use_channels_last(faster := copy.deepcopy(plain))
    signals, results = torch.randn(3, 2, 50).double().requires_grad_(), []
    for each in (plain, faster):
        torch.manual_seed(0)
        results.append((outputs_and_gradients(each, signals), each.state_dict(), each.eval()(signals)))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(
    ("model", "has_it"),
    [
        ({"preset": "resnet18"}, False),
        ({"preset": "efficientnet_b0"}, True),
        ({"preset": "efficientnet_b0", "weights": "imagenet", "freeze": "all"}, False),
    ],
)
def test_only_a_project_that_trains_such_layers_has_the_code(model, has_it, tmp_path):
    files = cnngen.render(spec_of(model, data={"size": 100}, output={"extras": []}), tmp_path / "project")
    assert ("runtime/training/depthwise.py" in files) == has_it
