"""The figures of the rules' own presets."""

import tomllib

import pytest
import torch
from torch import nn

import cnngen
from cnngen.presets import all_presets
from tests.support import build_model, cli, error_of, spec_of

LARGE = [3, 224, 224]


def counted(model, size=224, **top):
    spec = spec_of(model, input=[3, size, size], **top)
    with torch.device("meta"):
        real = sum(weight.numel() for weight in build_model(spec).parameters())
    assert cnngen.explain(spec)["parameters"] == real
    return real


def outline(spec):
    words = {"max_pool": "P", "avg_pool": "A"}
    layers = [layer for layer in cnngen.explain(spec)["layers"] if layer["kind"] in ("conv", "fc", *words)]
    return " ".join(words.get(layer["kind"], str(layer["output"][0])) for layer in layers)


@pytest.mark.parametrize(
    ("preset", "layers", "dropout", "parameters", "with_bias"),
    [
        ("shallow", "32 P 64 P 128 10", 0.3, 29_098, 29_194),
        ("standard", "32 P 64 P 128 P 256 P 512 256 10", 0.5, 654_378, 654_858),
        ("deep", "64 P 64 P 128 P 128 P 256 P 256 P 512 P 1024 512 256 10", 0.5, 3_510_986, 3_512_394),
        ("vgg", "64 64 P 128 128 P 256 256 P 512 10", 0.5, 1_283_018, 1_283_914),
        ("simple", "64 P 128 P 256 128 10", 0.5, 405_450, 405_898),
    ],
)
def test_sequential_presets(preset, layers, dropout, parameters, with_bias):
    assert outline(spec_of(preset, input=LARGE)) == layers
    assert (counted(preset), counted({"preset": preset, "bias": True})) == (parameters, with_bias)
    model = build_model(spec_of(preset))
    assert [name for name, _ in model.named_children()] == ["features", "classifier"]
    assert {module.p for module in model.modules() if isinstance(module, nn.Dropout)} == {dropout}


def test_the_classic_vgg():
    assert counted({"preset": "vgg", "norm": "none", "head": "flatten", "dropout": 0}) == 103_911_498


@pytest.mark.parametrize(("size", "parameters"), [(224, 11_181_642), (65, 11_181_642), (64, 11_173_962)])
def test_resnet_has_a_small_stem_up_to_64_pixels(size, parameters):
    assert counted("resnet", size) == parameters


def test_pretrained_resnet_keeps_its_stem():
    assert counted({"preset": "resnet", "weights": "imagenet"}, 32) == 11_181_642


def test_deep_pools_less_below_128_pixels():
    assert outline(spec_of("deep", input=[3, 128, 128])).count("P") == 7
    spec = spec_of("deep", input=[3, 127, 200])
    assert outline(spec).startswith("64 64 P 128 128 P 256 256 P 512 P 1024")
    assert "pools follow convolutions 2, 4, 6 and 7" in cnngen.render(spec)["model.py"]


def test_a_pool_that_would_empty_the_map_is_left_out():
    spec = spec_of("standard", input=[3, 8, 30])
    assert outline(spec).startswith("32 P 64 P 128 P 256 512")
    assert "left out" in cnngen.explain(spec)["decisions"]["pools"]["reason"]


@pytest.mark.parametrize(
    ("size", "preset"), [(999, "shallow"), (1000, "standard"), (99_999, "standard"), (100_000, "deep")]
)
def test_auto_follows_the_training_size(size, preset):
    decision = cnngen.explain(spec_of("auto", data={"size": size}))["decisions"]["preset"]
    assert (decision["value"], decision["source"]) == (preset, "rule")


def test_auto_needs_a_size():
    assert "`size` or `path`" in error_of(spec_of("auto"))


def test_two_lines_give_standard():
    assert cnngen.explain({"input": LARGE, "classes": 10})["parameters"] == 654_378


@pytest.mark.parametrize(
    ("pool", "layers"), [("max", "32 32 P 64 64 P"), ("avg", "32 32 A 64 64 A"), ("none", "32 32 32 32")]
)
def test_pattern(pool, layers):
    assert outline(spec_of({"pattern": {"convs": 2, "stages": 2, "fcs": 2, "pool": pool}})) == f"{layers} 128 128 10"


def test_the_textbook_pattern():
    model = build_model(spec_of({"pattern": {"convs": 1, "stages": 1, "fcs": 1}, "norm": "none", "head": "flatten"}))
    kinds = [type(module).__name__ for module in (*model.features, *model.classifier)]
    assert kinds == ["Conv2d", "ReLU", "MaxPool2d", "Flatten", "Linear", "ReLU", "Linear"]


@pytest.mark.parametrize(
    ("preset", "fc", "ending"), [("standard", [20], "P 20 10"), ("standard", [], "P 10"), ("resnet", [7], "512 7 10")]
)
def test_fc_replaces_the_hidden_layers(preset, fc, ending):
    assert outline(spec_of({"preset": preset, "fc": fc})).endswith(ending)


def test_width_scales_channels_to_multiples_of_8():
    assert outline(spec_of({"preset": "standard", "width": 0.3})) == "8 P 16 P 40 P 80 P 512 256 10"


def test_width_does_not_scale_what_follows_from_scaled_channels():
    assert outline(spec_of({"preset": "mobilenet_v2", "width": 0.5})).startswith("16 8 48 16 96 16")


@pytest.mark.parametrize("preset", ["mobilenet_v2", "efficientnet_b0", "resnet50", "densenet121", "convnext_tiny"])
def test_width_changes_no_skip(preset):
    def kinds(width):
        return [layer["kind"] for layer in cnngen.explain(spec_of({"preset": preset, "width": width}))["layers"]]

    assert kinds(2) == kinds(1)


def test_model_defaults_reach_inside_blocks():
    model = build_model(spec_of({"preset": "resnet", "activation": "gelu", "norm": "layer"}))
    assert not any(isinstance(module, nn.ReLU | nn.BatchNorm2d) for module in model.modules())


@pytest.mark.parametrize("name", all_presets())
def test_a_printed_preset_is_a_spec_for_the_same_model(name):
    printed = tomllib.loads(cli("presets", name).output)
    assert "preset" not in printed["model"]
    named = spec_of(name, input=all_presets()[name].input)
    own, preset = (cnngen.render(spec)["model.py"].split('"""', 2) for spec in (printed, named))
    assert own[2] == preset[2]
    assert f"the {name} preset" in preset[1]
    assert name in cli("presets").output


def test_an_unknown_preset_gets_a_suggestion():
    result = cli("presets", "resnet5")
    assert result.exit_code == 2
    assert "Did you mean `resnet50`?" in result.stderr
