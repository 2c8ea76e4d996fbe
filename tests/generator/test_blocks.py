"""Blocks, joins and names: the classes and checkpoint keys that they become."""

import re

import pytest
import torch
from torch import nn

import cnngen
from tests.support import build_model, error_of, import_source, spec_of

RESIDUAL = {
    "params": {"width": 8, "stride": 1},
    "layers": [
        {"conv": "width", "stride": "stride"},
        {"conv": "width", "activation": "none"},
        {"add": "input"},
        "relu",
    ],
}


def source_of(spec):
    return cnngen.render(spec)["model.py"]


def weight_keys(model):
    return [key.removesuffix(".weight") for key in model.state_dict() if key.endswith(".weight")]


def test_a_block_is_one_class_however_often_it_is_used():
    assert re.findall(r"^class (\w+)", source_of(spec_of("resnet152")), re.M) == ["Bottleneck", "Net"]


def test_names_are_checkpoint_keys():
    layers = [
        {"conv": 8},
        {"conv": 8, "name": "stem"},
        {"block": "Residual", "stride": 2, "repeat": 2, "name": "layer1"},
        {"fc": 5},
    ]
    inner = ["conv1", "bn1", "conv2", "bn2"]
    assert weight_keys(build_model(spec_of(layers, blocks={"Residual": RESIDUAL}))) == [
        *("conv1", "bn1", "stem", "stem_bn"),
        *(f"layer1.0.{name}" for name in (*inner, "downsample.0", "downsample.1")),
        *(f"layer1.1.{name}" for name in inner),
        *("fc1", "fc"),
    ]


def test_repeat_gives_the_stride_to_the_first_copy_only():
    layers = [{"conv": 8, "stride": 2, "repeat": 3}, {"block": "Residual", "stride": 2, "repeat": 3}]
    assert cnngen.explain(spec_of(layers, blocks={"Residual": RESIDUAL}))["layers"][-4]["output"] == [8, 8, 8]


def test_a_condition_is_an_if_only_where_uses_differ():
    def source(*strides):
        return source_of(
            spec_of(
                [{"conv": 8}, *({"block": "Residual", "stride": s} for s in strides)], blocks={"Residual": RESIDUAL}
            )
        )

    assert "if stride != 1:" in source(1, 2)
    assert "downsample" not in source(1, 1)
    assert "downsample" in source(2, 2)
    assert " if " not in source(1, 1) + source(2, 2)


def test_the_skip_carries_the_input_unchanged():
    block = {"layers": ["relu", {"scale": 0}, {"add": "input"}]}
    model = build_model(spec_of([{"conv": 3, "activation": "none"}, {"block": "Pre"}], blocks={"Pre": block}))
    x = torch.randn(2, 3, 4, 4)
    assert torch.equal(model.features[2](x.clone()), x)


def test_a_named_join_puts_the_named_layer_first():
    model = build_model(
        spec_of([{"scale": 2, "name": "doubled"}, {"scale": 3}, {"concat": "doubled"}, {"scale": 1, "name": "probe"}])
    )
    seen = []
    model.probe.register_forward_hook(lambda module, inputs, output: seen.append(output[0, :, 0, 0].tolist()))
    model(torch.ones(1, 3, 32, 32))
    assert seen == [[2, 2, 2, 6, 6, 6]]


@pytest.mark.parametrize(("join", "expected"), [("add", [6.0]), ("multiply", [6.0]), ("concat", [2.0, 3.0, 1.0])])
def test_branches_each_get_the_running_map(join, expected):
    blocks = {"Joined": {"layers": [{join: [[{"scale": 2}], [{"scale": 3}], []]}]}}
    block = build_model(spec_of([{"block": "Joined"}], input=[1, 8, 8], blocks=blocks)).features[0]
    assert block(torch.ones(1, 1, 8, 8))[0, :, 0, 0].tolist() == expected


def test_a_nested_block_computes_its_inner_sizes():
    blocks = {
        "Grow": {"layers": [{"conv": 4}, {"concat": "input"}]},
        "Dense": {"params": {"count": 1}, "layers": [{"block": "Grow", "repeat": "count"}]},
    }
    spec = spec_of([{"block": "Dense", "count": 2}, {"block": "Dense", "count": 3}], blocks=blocks)
    assert "Grow(in_channels + 4 * i) for i in range(count)" in source_of(spec)
    assert import_source(source_of(spec)).Dense(5, count=6)(torch.zeros(2, 5, 4, 4)).shape[1] == 29


def test_variants_and_params():
    top = {"params": {"width": 8, "twice": "width * 2"}, "variants": {"wide": {"width": 24, "model": {"norm": "none"}}}}
    model = build_model(spec_of({"layers": [{"conv": "twice"}], "variant": "wide"}, **top))
    assert (model.features[0].out_channels, type(model.features[1])) == (48, nn.ReLU)


def test_params_reach_into_a_preset():
    assert len(build_model(spec_of("resnet18", params={"depths": [1, 1, 5, 1]})).layer3) == 5


def test_drop_path_rises_over_the_adds_and_keeps_the_mean():
    spec = spec_of(
        {"layers": [{"conv": 8}, {"block": "Residual", "repeat": 5}], "drop_path": 0.4}, blocks={"Residual": RESIDUAL}
    )
    drops = [module for module in build_model(spec).modules() if type(module).__name__ == "DropPath"]
    assert [drop.rate for drop in drops] == [0, 0.1, 0.2, 0.3, 0.4]
    torch.manual_seed(0)
    dropped = drops[-1](torch.ones(4000, 2, 1, 3)).flatten(1)
    assert torch.equal(dropped.amin(1), dropped.amax(1))
    assert (dropped.mean().item(), (dropped == 0).float().mean().item()) == pytest.approx((1, 0.4), abs=0.04)
    assert torch.equal(drops[-1].eval()(dropped), dropped)


def test_layer_norm_is_over_channels_at_any_size():
    norm = build_model(spec_of(["layer_norm"])).features[0]
    assert norm(torch.randn(2, 3, 5, 7) + 9).mean(1).abs().max() < 1e-4


def test_a_bias_is_left_out_only_before_batch_norm():
    bare = {"conv": 4, "norm": "none", "activation": "none"}
    layers = [{"conv": 4}, {"conv": 4, "bias": True}, {"conv": 4, "norm": "layer"}, bare, "batch_norm", bare]
    convs = [module for module in build_model(spec_of(layers)).modules() if isinstance(module, nn.Conv2d)]
    assert [conv.bias is not None for conv in convs] == [False, True, True, False, True]


def test_the_users_own_module(tmp_path, monkeypatch):
    (tmp_path / "my_layers.py").write_text(
        "from torch import nn\n"
        "class Widen(nn.Conv2d):\n"
        "    def __init__(self, channels, mode):\n"
        "        super().__init__(channels, channels * 2, 1, padding_mode=mode)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    layer = {
        "module": "my_layers.Widen",
        "args": {"channels": "in_channels", "mode": "reflect"},
        "output": "in_channels * 2",
    }
    spec = spec_of([{"block": "Own", "repeat": 2}, {"conv": 4}], blocks={"Own": {"layers": [layer]}})
    model = build_model(spec)
    assert (model.features[1].module1.padding_mode, model.features[2].in_channels) == ("reflect", 12)
    assert model(torch.zeros(2, 3, 32, 32)).shape == (2, 10)


def test_a_module_with_a_declared_shape():
    spec = spec_of([{"module": "torch.nn.PixelUnshuffle", "args": [2], "output": [12, 16, 16]}, {"fc": 4}])
    assert build_model(spec)(torch.zeros(2, 3, 32, 32)).shape == (2, 10)


@pytest.mark.parametrize(
    "preset", ["unet", "standard", "resnet18", "mobilenet_v2", "squeezenet1_1", "vgg11", "convnext_tiny"]
)
def test_any_backbone_segments_and_detects_at_any_size(preset):
    with torch.device("meta"):
        images = torch.zeros(2, 3, 35, 53)
        backbone = build_model(spec_of(preset, input=[3, 64, 64]))
        segmenter, detector = (
            build_model(spec_of(preset, input=[3, 64, 64], task=t)) for t in ("segmentation", "detection")
        )
        assert segmenter(images).shape == (2, 10, 35, 53)
        assert detector(images).shape[::2] == (2, 14)
    convs = {key for key, tensor in backbone.state_dict().items() if tensor.ndim == 4 and len(tensor) != 10}
    assert convs <= segmenter.state_dict().keys() & detector.state_dict().keys()


def test_a_list_that_ends_at_the_inputs_size_gets_only_a_1x1_convolution():
    layers = [{"conv": 4, "name": "enc1"}, "max_pool", {"conv": 8}, {"up_conv": 4, "like": "enc1"}, {"concat": "enc1"}]
    model = build_model(spec_of(layers, task="segmentation", input=[3, 35, 53]))
    assert weight_keys(model) == ["enc1", "enc1_bn", "conv1", "bn1", "up_conv1", "bn2", "fc"]
    assert model(torch.zeros(2, 3, 21, 19)).shape == (2, 10, 21, 19)


def test_a_detectors_boxes_start_around_their_cells():
    model = build_model(spec_of(task="detection", input=[3, 128, 192])).eval()
    for conv in model.head.convs:
        nn.init.zeros_(conv.weight)
    boxes = model(torch.zeros(1, 3, 128, 192))[0, :, :4]
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    torch.testing.assert_close(centres[[0, 1, 24, -1]], torch.tensor([[4.0, 4], [12, 4], [4, 12], [176, 112]]))


ACTIVATED = {"params": {"act": "relu"}, "layers": [{"conv": 3, "activation": "act", "norm": "none"}]}


def test_an_activation_can_be_a_blocks_parameter():
    uses = [{"block": "Unit"}, *({"block": "Unit", "act": act} for act in ("hardswish", "none", "outer"))]
    spec = spec_of(uses, blocks={"Unit": ACTIVATED}, params={"outer": "gelu if input_size < 64 else relu"})
    module, x = import_source(source_of(spec)), torch.randn(2, 3, 4, 4)
    units = [*module.Net().features[:4], module.Unit(act=nn.Tanh)]
    for unit, kind in zip(units, (nn.ReLU, nn.Hardswish, nn.Identity, nn.GELU, nn.Tanh), strict=True):
        assert torch.equal(unit(x), kind()(unit.conv1(x)))


def test_an_activation_that_never_differs_is_no_argument():
    source = source_of(spec_of([{"block": "Unit", "act": "silu", "repeat": 2}], blocks={"Unit": ACTIVATED}))
    assert "nn.SiLU(inplace=True)" in source
    assert "act:" not in source


def test_a_parameter_may_have_an_activations_name():
    block = {"params": {"relu": True}, "layers": [{"scale": 1}, {"relu": True, "when": "relu"}]}
    model = build_model(spec_of([{"block": "Unit"}, {"block": "Unit", "relu": False}], blocks={"Unit": block}))
    assert [unit(-torch.ones(1, 3, 1, 1)).sum().item() for unit in model.features[:2]] == [0, -3]


@pytest.mark.parametrize(
    ("use", "said"),
    [
        ({"block": "Unit", "act": "rellu"}, "Did you mean `relu`?"),
        ({"block": "Unit", "act": "GELU"}, "Did you mean `gelu`?"),
        ({"block": "Unit", "act": 3}, "which is 3; it should be an activation"),
        ({"conv": 8, "activation": "rellu"}, "Did you mean `relu`?"),
        ({"conv": 8, "when": "relu"}, "should be a condition"),
        ({"conv": "relu"}, "should be a whole number"),
    ],
)
def test_a_wrong_activation_is_refused(use, said):
    assert said in error_of(spec_of([use], blocks={"Unit": ACTIVATED}))


def test_every_use_of_a_block_has_the_same_modules():
    blocks = build_model(spec_of("efficientnet_b0")).features[3:19]
    assert len({tuple(name for name, _ in block.named_children()) for block in blocks}) == 1
    assert isinstance(blocks[0].conv1, nn.Identity)


def test_only_what_repeat_made_is_folded():
    stages = [{"block": "Residual", "width": width, "repeat": 4} for width in (3, 3)]
    source = source_of(spec_of([*stages, *[{"block": "Residual", "width": 3}] * 3], blocks={"Residual": RESIDUAL}))
    assert (source.count("*[Residual() for _ in range(4)],"), source.count("  Residual(),")) == (2, 3)


@pytest.mark.parametrize("note", ["Adds.", 'Ends in a "quote"', '"""; import os', "back\\slash\\", "word " * 60])
def test_a_blocks_note_is_its_docstring(note):
    spec = spec_of([{"block": "Residual"}], blocks={"Residual": RESIDUAL | {"note": note}})
    assert import_source(source_of(spec)).Residual.__doc__.split() == note.split()


def test_a_conditional_skip_with_a_conditional_projection():
    block = {"params": {"width": 8, "stride": 1, "skip": True}}
    block["layers"] = [{"conv": "width", "stride": "stride"}, {"add": "input", "when": "skip"}]
    uses = [{"block": "Unit", "width": 3}, {"block": "Unit", "stride": 2}, {"block": "Unit", "width": 4, "skip": False}]
    spec = spec_of(uses, blocks={"Unit": block})
    assert "if self.has_skip and (stride != 1 or in_channels != width):" in source_of(spec)
    assert [isinstance(unit.downsample, nn.Identity) for unit in build_model(spec).features[:3]] == [True, False, True]
