"""Group and instance norm, against torch's and torchvision's own."""

import copy

import pytest
import torch
import torchvision
from torch import nn

import cnngen
from cnngen.importing.convert import import_model
from cnngen.network.kinds.norm import default_groups
from cnngen.plan import make_plan
from tests.support import build_model, error_of, import_source, spec_of


def modules_of(model, kind):
    return [module for module in model.modules() if isinstance(module, kind)]


def test_groups_are_the_most_up_to_32_that_hold_two_channels():
    expected = {1: 1, 3: 1, 8: 4, 24: 12, 32: 16, 35: 7, 64: 32, 96: 32, 144: 24, 1280: 32}
    assert {channels: default_groups(channels) for channels in expected} == expected
    make = import_source(cnngen.render(spec_of({"norm": "group"}))["model.py"]).make_group_norm
    assert all(make(channels).num_groups == default_groups(channels) for channels in range(1, 300))


@pytest.mark.parametrize(
    ("norm", "layer"),
    [
        ("group", lambda count: nn.GroupNorm(32, count)),
        ("instance", lambda count: nn.InstanceNorm2d(count, affine=True)),
    ],
)
def test_a_resnet_is_torchvisions_with_that_norm(norm, layer):
    spec = spec_of({"preset": "resnet18", "norm": norm}, input=[3, 64, 64])
    model, reference = build_model(spec), torchvision.models.resnet18(num_classes=10, norm_layer=layer)
    model.load_state_dict(dict(zip(model.state_dict(), reference.state_dict().values(), strict=True)))
    images = torch.randn(1, 3, 64, 64)
    torch.testing.assert_close(model(images), reference(images))
    assert cnngen.explain(spec)["parameters"] == sum(weight.numel() for weight in reference.parameters())


@pytest.mark.parametrize("norm", ["group", "instance"])
@pytest.mark.parametrize("task", ["segmentation", "detection"])
def test_the_decoder_needs_no_batch_either(task, norm):
    model = build_model(spec_of({"norm": norm, "width": 0.25}, task=task, input=[3, 64, 64]))
    images = torch.randn(2, 3, 64, 64)
    assert not modules_of(model, nn.BatchNorm2d)
    torch.testing.assert_close(model.train()(images)[:1], model.eval()(images[:1]), atol=1e-3, rtol=1e-3)


def test_only_batch_norm_needs_two_images():
    plans = {norm: make_plan(spec_of([{"fc": 8, "norm": norm}]), "model") for norm in ("batch", "group")}
    assert {norm: plan.network.min_batch for norm, plan in plans.items()} == {"batch": 2, "group": 1}


def test_the_layer_before_has_no_bias():
    bare = {"conv": 4, "norm": "none", "activation": "none"}
    layers = [{"conv": 4, "norm": "group"}, {"conv": 4, "norm": "instance"}, bare, {"group_norm": 1}, bare]
    model = build_model(spec_of(layers))
    assert [conv.bias is not None for conv in modules_of(model, nn.Conv2d)] == [False, False, False, True]
    assert [norm.num_groups for norm in modules_of(model, nn.GroupNorm)] == [2, 1]


@pytest.mark.parametrize(
    ("model", "said"),
    [
        ({"preset": "resnet18", "norm": "instance"}, "instance norm gets a 1x1 map"),
        ([{"fc": 8, "norm": "instance"}], "instance norm gets a vector"),
        ([{"conv": 8}, "global_avg_pool", {"group_norm": 8}], "single values"),
        ([{"conv": 8}, {"group_norm": 3}], "3 groups do not divide the 8 channels"),
    ],
)
def test_a_norm_that_cannot_work_is_refused(model, said):
    assert said in error_of(spec_of(model))


def test_the_smallest_input_leaves_instance_norm_two_values():
    spec = spec_of({"preset": "resnet18", "norm": "instance"}, input=[3, 64, 64])
    smallest = make_plan(spec, "model").network.min_input
    assert smallest == (3, 33, 1)
    assert build_model(spec)(torch.randn(1, *smallest)).shape == (1, 10)


def test_models_with_these_norms_import():
    norms = [nn.GroupNorm(4, 8), nn.GroupNorm(2, 8), nn.InstanceNorm2d(8), nn.InstanceNorm2d(8, affine=True)]
    layers = [layer for norm in norms for layer in (nn.Conv2d(8, 8, 3, bias=False), norm, nn.ReLU())]
    original = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5)).eval()
    imported = import_model(copy.deepcopy(original), "test", (8, 16, 16), None)
    model, images = build_model(imported.text), torch.randn(2, 8, 16, 16)
    model.load_state_dict(imported.weights)
    torch.testing.assert_close(model(images), original(images))
    assert "bias" not in imported.text
