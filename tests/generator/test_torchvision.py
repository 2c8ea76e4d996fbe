"""The published presets against torchvision's own models."""

import copy
import gc
import pickle
import re

import pytest
import torch
import torchvision
from torch import nn

import cnngen
from cnngen.plan import make_plan
from cnngen.runtime.common.errors import InputError
from cnngen.runtime.training.pretrained import Weights
from tests.generator.references import (
    by_the_docstring,
    fresh_keys,
    imagenet_spec,
    lively,
    loaded_through_weights,
    relative_error,
    transfer_of,
)
from tests.support import build_model, spec_of

RESNETS = ["resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "resnext50_32x4d", "wide_resnet50_2"]
VGGS = [f"vgg{depth}{norm}" for depth in (11, 13, 16, 19) for norm in ("", "_bn")]
OTHERS = ["alexnet", "densenet121", "squeezenet1_1", "mobilenet_v2", "efficientnet_b0", "convnext_tiny"]
KNOWN_COUNTS = {
    "resnet50": 25_557_032,
    "mobilenet_v2": 3_504_872,
    "densenet121": 7_978_856,
    "efficientnet_b0": 5_288_548,
    "convnext_tiny": 28_589_128,
    "lenet5": 61_706,
}


def lively_reference(name, images):
    return lively(getattr(torchvision.models, name), images)


@pytest.mark.parametrize("name", RESNETS + VGGS + OTHERS)
def test_counts_and_outputs_are_torchvisions(name, tmp_path):
    images = torch.randn(2, 3, 224, 224, generator=torch.Generator().manual_seed(1))
    reference, path = lively_reference(name, images), tmp_path / "weights.pth"
    count = sum(weight.numel() for weight in reference.parameters())
    assert cnngen.explain(imagenet_spec(name))["parameters"] == count == KNOWN_COUNTS.get(name, count)
    torch.save(dict(reversed(reference.state_dict().items())), path)  # only the keys may matter
    model = loaded_through_weights(imagenet_spec(name, weights=str(path)), path)
    path.unlink()
    if name in RESNETS:
        assert list(model.state_dict()) == list(reference.state_dict())
    with torch.no_grad():
        expected = reference(images[:1])
    assert expected.abs().max() > 0.1
    assert relative_error(model, images[:1], expected) < 1e-4

    activations = nn.ReLU | nn.ReLU6 | nn.SiLU | nn.GELU
    swapped = [path for path, module in model.named_modules() if isinstance(module, activations)]
    model.set_submodule(swapped[len(swapped) // 2], nn.Mish())
    assert relative_error(model, images[:1], expected) > 1e-3
    gc.collect()


def test_lenet5_has_its_published_count():
    assert cnngen.explain(spec_of("lenet5", input=[1, 32, 32]))["parameters"] == KNOWN_COUNTS["lenet5"]


@pytest.mark.parametrize(
    ("name", "channels"),
    [
        ("resnet18", 3),
        ("resnet18", 1),
        ("squeezenet1_1", 4),
        ("convnext_tiny", 3),
        ("densenet121", 3),
        ("efficientnet_b0", 3),
    ],
)
def test_the_lines_in_the_docstring_load_the_weights(name, channels, tmp_path):
    images = torch.randn(2, 1, 64, 64)
    reference, path = lively_reference(name, images.expand(-1, 3, -1, -1)), tmp_path / "it's mine.pth"
    torch.save(reference.state_dict(), path)
    spec = spec_of({"preset": name, "weights": str(path)}, input=[channels, 64, 64], classes=1000)
    module = by_the_docstring(spec)
    assert "start random" in module.__doc__
    assert "mean" in module.__doc__
    by_runtime = loaded_through_weights(spec, path)
    output = make_plan(spec, "model").transfer.output[0]
    module.model.set_submodule(output, by_runtime.get_submodule(output))
    with torch.no_grad():
        expected = reference(images.expand(-1, 3, -1, -1))
    for model in (module.model.eval(), by_runtime):
        assert relative_error(model, images.expand(-1, channels, -1, -1), expected) < 1e-4


def shapes_only(name):
    with torch.device("meta"):
        return getattr(torchvision.models, name)().state_dict()


@pytest.mark.parametrize("name", [*OTHERS, "vgg11"])
def test_torchvisions_keys_are_found_under_another_head(name):
    tensors = shapes_only(name)
    for task in ("segmentation", "detection"):
        assert all(key.startswith(("decode", "classifier", "fc", "head")) for key in fresh_keys(tensors, name, task))
    if name != "squeezenet1_1":
        assert all(key.startswith(("classifier", "fc")) for key in fresh_keys(tensors, name, fc=[64]))


@pytest.mark.parametrize("name", ["convnext_small", "convnext_base", "convnext_large"])
def test_the_larger_convnexts_take_torchvisions_keys(name):
    assert fresh_keys(shapes_only(name), name) == []


def test_keys_that_an_option_moves_are_still_found():
    assert fresh_keys(shapes_only("vgg11"), "vgg11", dropout=0) == []
    assert fresh_keys(shapes_only("alexnet"), "alexnet", dropout=0.1) == []
    assert fresh_keys(shapes_only("mobilenet_v2"), "mobilenet_v2", activation="none") == []


def test_densenet_loads_with_the_old_keys_of_its_published_file():
    dotted = {re.sub(r"(layer\d+\.(norm|conv))", r"\1.", key): t for key, t in shapes_only("densenet121").items()}
    assert "features.denseblock1.denselayer1.norm.1.weight" in dotted
    assert fresh_keys(dotted, "densenet121") == []


def test_tensors_of_the_right_shapes_under_unknown_keys_are_refused():
    numbered = {f"tensor{index}": tensor for index, tensor in enumerate(shapes_only("mobilenet_v2").values())}
    with pytest.raises(InputError, match=r"features.0.weight is missing"):
        fresh_keys(numbered, "mobilenet_v2")


@pytest.mark.parametrize(
    ("deeper", "name"), [("efficientnet_b1", "efficientnet_b0"), ("convnext_small", "convnext_tiny")]
)
def test_a_deeper_relative_is_refused(deeper, name):
    with pytest.raises(InputError, match="has no place"):
        fresh_keys(shapes_only(deeper), name)


def test_frozen_batch_norm_stays_in_eval_mode_in_copies_too():
    transfer, weights = transfer_of(imagenet_spec("resnet18", weights="imagenet")), Weights("", {})
    model = torchvision.models.resnet18()
    transfer.parameter_groups(model, weights, "partial", 1.0)
    for each in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        each.train()
        assert (each.bn1.training, each.layer4[0].bn1.training) == (False, True)
        assert each.bn1.train() is each.bn1
    transfer.parameter_groups(model, weights, "none", 1.0)
    assert model.train().bn1.training
    with pytest.raises(InputError, match="all, partial, none"):
        transfer.parameter_groups(model, weights, "some", 1.0)


@pytest.mark.parametrize("name", ["efficientnet_b0", "convnext_tiny"])
def test_stochastic_depth_is_torchvisions(name):
    with torch.device("meta"):
        model, reference = build_model(imagenet_spec(name)), getattr(torchvision.models, name)()
    blocks = [module for module in reference.modules() if hasattr(module, "stochastic_depth")]
    expected = [block.stochastic_depth.p for block in blocks if getattr(block, "use_res_connect", True)]
    for each in (model, build_model(imagenet_spec(name, width=0.25) | {"task": "segmentation"})):
        rates = [module.rate for module in each.modules() if hasattr(module, "rate")]
        assert rates[-1] == pytest.approx(expected[-1])
    assert [module.rate for module in model.modules() if hasattr(module, "rate")] == pytest.approx(expected, abs=5e-5)
