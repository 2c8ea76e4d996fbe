"""The presets' key maps against timm's own models. Nothing is downloaded."""

from functools import cache, partial

import pytest
import timm
import torch

from cnngen.presets import all_presets
from cnngen.runtime.common.errors import InputError
from cnngen.runtime.training.pretrained import Weights
from tests.generator.references import fresh_keys, imagenet_spec, lively, relative_error, transfer_of, without_init
from tests.support import build_model

IN_TIMM = [name for name, preset in all_presets().items() if preset.timm]
ONE_OF_EACH_MAP = [
    *("convnext_atto", "convnext_tiny"),  # timm builds the first with 1x1 convolutions, the second with linear layers
    *("efficientnet_b0", "mobilenet_v2", "mobilenet_v3_large", "mobilenet_v3_small"),
    *("densenet121", "resnet18"),
]


def hub_name(name):
    return f"timm/{all_presets()[name].timm}.any"


@cache
def shapes_only(name):
    with torch.device("meta"):
        return timm.create_model(all_presets()[name].timm).state_dict()


@pytest.mark.parametrize("name", IN_TIMM)
def test_every_tensor_of_the_preset_is_found(name):
    assert fresh_keys(shapes_only(name), name, weights=hub_name(name)) == []


@pytest.mark.parametrize("name", ONE_OF_EACH_MAP)
def test_outputs_are_timms(name):
    images = torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(1))
    reference = lively(partial(timm.create_model, all_presets()[name].timm), images)
    spec = imagenet_spec(name, weights=hub_name(name))
    model = without_init(lambda: build_model(spec)).eval()
    transfer_of(spec).load(model, Weights("timm", dict(reversed(reference.state_dict().items()))), classes=[])
    with torch.no_grad():
        expected = reference(images[:1])
    assert expected.abs().max() > 0.1
    assert relative_error(model, images[:1], expected) < 1e-4


@pytest.mark.parametrize("name", ["convnext_atto", "efficientnet_b0", "mobilenet_v3_small", "vgg11"])
def test_the_backbone_loads_under_another_head(name):
    load = partial(fresh_keys, shapes_only(name), name, weights=hub_name(name))
    for fresh in (load("segmentation"), load("detection"), load(fc=[64])):
        assert fresh
        assert not any(key.startswith(("features", "layer", "dense", "conv1")) for key in fresh)


def test_a_file_may_have_timms_keys_and_a_deeper_one_is_refused():
    assert fresh_keys(shapes_only("convnext_tiny"), "convnext_tiny", weights="model.safetensors") == []
    with pytest.raises(InputError, match=r"stages.2.blocks.9.conv_dw.weight has no place"):
        fresh_keys(shapes_only("convnext_small"), "convnext_tiny", weights="model.safetensors")
