"""The published presets against torchvision's own models."""

import gc

import pytest
import torch
import torchvision
from torch import nn

import cnngen
from cnngen.plan import make_plan
from cnngen.runtime.training.pretrained import Transfer, read_weights
from tests.support import build_model, import_source, spec_of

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
NOISE = torch.randn(2**20 + 7, generator=torch.Generator().manual_seed(0))


def imagenet_spec(name, **model):
    return spec_of({"preset": name, **model}, input=[3, 224, 224], classes=1000)


def without_init(make):
    """A model whose weights are yet to be filled: drawing 140 million of them takes seconds."""
    with torch.device("meta"):
        model = make()
    return model.to_empty(device="cpu")


@torch.no_grad()
def lively_reference(name, images):
    """Fresh weights give outputs near 0, which would agree with anything. These keep every layer at work."""
    torch.manual_seed(0)
    model = without_init(getattr(torchvision.models, name))
    for key, weight in model.named_parameters():
        if key.endswith("bias"):
            weight.normal_(0, 0.1)
        elif weight.ndim in (1, 3):
            weight.uniform_(0.5, 1.0)
        else:
            for piece in weight.view(-1).split(2**20 - 5000):
                piece.copy_(NOISE[torch.randint(5000, ()) :][: len(piece)] * (2 / weight[0].numel()) ** 0.5)
    for norm in (module for module in model.modules() if isinstance(module, nn.BatchNorm2d)):
        norm.reset_running_stats()
        norm.momentum = 1
    if "bn" in name or name not in (*VGGS, "alexnet"):
        model.train()(images)
    return model.eval()


def loaded_through_weights(spec, path):
    transfer = make_plan(spec, "model").transfer
    model = without_init(lambda: build_model(spec))
    modules = (
        transfer.last_stage,
        transfer.head,
        transfer.output,
        transfer.new,
        transfer.first_conv,
        transfer.in_order,
    )
    assert Transfer("none", *modules).load(model, read_weights(path), classes=[]) == []
    return model.eval()


@torch.no_grad()
def relative_error(model, images, expected):
    return ((model(images) - expected).abs().max() / expected.abs().max()).item()


@pytest.mark.parametrize("name", RESNETS + VGGS + OTHERS)
def test_counts_and_outputs_are_torchvisions(name, tmp_path):
    images = torch.randn(2, 3, 224, 224, generator=torch.Generator().manual_seed(1))
    reference, path = lively_reference(name, images), tmp_path / "weights.pth"
    count = sum(weight.numel() for weight in reference.parameters())
    assert cnngen.explain(imagenet_spec(name))["parameters"] == count == KNOWN_COUNTS.get(name, count)
    torch.save(reference.state_dict(), path)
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
    ("name", "channels"), [("resnet18", 3), ("resnet18", 1), ("squeezenet1_1", 4), ("convnext_tiny", 3)]
)
def test_the_lines_in_the_docstring_load_the_weights(name, channels, tmp_path):
    images = torch.randn(2, 1, 64, 64)
    reference, path = lively_reference(name, images.expand(-1, 3, -1, -1)), tmp_path / "it's mine.pth"
    torch.save(reference.state_dict(), path)
    spec = spec_of({"preset": name, "weights": str(path)}, input=[channels, 64, 64], classes=1000)
    module = import_source(cnngen.render(spec)["model.py"])
    assert "start random" in module.__doc__
    assert "mean" in module.__doc__
    exec("\n".join(line[4:] for line in module.__doc__.splitlines() if line.startswith("    ")), module.__dict__)
    by_runtime = loaded_through_weights(spec, path)
    output = make_plan(spec, "model").transfer.output[0]
    module.model.set_submodule(output, by_runtime.get_submodule(output))
    with torch.no_grad():
        expected = reference(images.expand(-1, 3, -1, -1))
    for model in (module.model.eval(), by_runtime):
        assert relative_error(model, images.expand(-1, channels, -1, -1), expected) < 1e-4
