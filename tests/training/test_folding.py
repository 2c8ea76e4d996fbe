"""Folding frozen layers changes speed and nothing else."""

import copy

import pytest
import torch
from torch import nn

from cnngen.runtime.training.folding import Folded, folded
from cnngen.runtime.training.pretrained import freeze_statistics
from tests.support import build_model
from tests.training.test_views import CPU, LAYERS, with_frozen


def trained(model):
    """Gives each norm statistics and weights that folding could get wrong."""
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                tensor.data.uniform_(0.5, 1.5)
    return model


def assert_same_step(network, model, reference, images):
    results = []
    for forward, owner in ((network, model), (reference, reference)):
        torch.manual_seed(1)
        outputs = forward(images)
        gradients = torch.autograd.grad(outputs.square().mean(), [w for w in owner.parameters() if w.requires_grad])
        results.append([outputs, torch.cat([each.flatten() for each in gradients])])
    for found, expected in zip(*results, strict=True):
        assert (found - expected).norm() < 1e-3 * expected.norm()
    torch.testing.assert_close(model.state_dict(), reference.state_dict(), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("task", "model", "modules", "norms_left"),
    [
        ("classification", {"preset": "resnet18", "width": 0.125}, ("conv1", "bn1", "layer1", "layer2", "layer3"), 5),
        ("classification", {"preset": "resnet18", "width": 0.125, "drop_path": 0.5}, ("layer",), 1),
        ("classification", {"layers": LAYERS}, ("features.0", "features.4"), 4),
        ("segmentation", {"layers": LAYERS}, ("features",), None),
    ],
)
def test_outputs_gradients_and_statistics_are_the_models(task, model, modules, norms_left):
    model = trained(with_frozen({"task": task, "input": [3, 48, 48], "classes": 3, "model": model}, modules)).train()
    assert_same_step(Folded(model), model, copy.deepcopy(model), torch.randn(6, 3, 48, 48))
    left = [layer for layer in folded(model, torch.float32).modules() if isinstance(layer, nn.BatchNorm2d)]
    assert len(left) == norms_left if norms_left else all(norm.weight.requires_grad for norm in left)


class Odd(nn.Module):
    def __init__(self, run):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 3, 1).requires_grad_(False), nn.BatchNorm2d(3).requires_grad_(False)
        self.head, self.run = nn.Conv2d(3, 1, 1), run

    def forward(self, x):
        return self.head(self.run(self, x))


@pytest.mark.parametrize(
    "run",
    [
        lambda self, x: self.norm(y := self.conv(x)) + y,
        lambda self, x: self.conv(self.norm(self.conv(x))),
        lambda self, x: self.norm(self.conv(self.norm(x))),
        lambda self, x: self.norm(self.conv(x)) * self.conv.weight.sum(),
        lambda self, x: self.norm(self.conv(x if x.sum() > 0 else -x)),
    ],
    ids=["output read twice", "convolution used twice", "norm used twice", "weight read", "cannot be traced"],
)
def test_what_cannot_be_folded_is_left(run):
    model = trained(Odd(run)).eval()
    assert_same_step(Folded(model), model, copy.deepcopy(model), torch.randn(2, 3, 4, 4))


def test_it_follows_loading_unfreezing_and_autocast():
    model, images = trained(Odd(lambda self, x: self.norm(self.conv(x)))), torch.randn(2, 3, 4, 4)
    freeze_statistics(model)
    network = Folded(model)
    for change in (
        lambda: model.load_state_dict(trained(Odd(None)).state_dict()),
        lambda: model.conv.requires_grad_(),
        lambda: nn.Module.train(model.norm),
    ):
        with torch.autocast("cpu"):
            assert network(images).dtype == torch.bfloat16
        network(images)
        change()
        assert_same_step(network, model, copy.deepcopy(model), images)


def test_a_project_saves_the_checkpoint_that_it_would_without_folding(project, tmp_path, monkeypatch):
    start = trained(build_model({"input": [3, 16, 16], "classes": 2, "model": {"layers": LAYERS}}))
    torch.save({k: v for k, v in start.state_dict().items() if k.startswith("features")}, tmp_path / "start.pth")
    model = {"layers": LAYERS, "weights": str(tmp_path / "start.pth"), "freeze": "all"}
    made, flags = project(input=[3, 16, 16], model=model), ("--epochs", 1, "--batch-size", 48, *CPU)
    made.train(tmp_path / "folded", *flags)
    monkeypatch.setattr(made.module("train"), "Folded", lambda model: model)
    made.train(tmp_path / "plain", *flags)
    found, expected = (torch.load(tmp_path / run / "last.pt") for run in ("folded", "plain"))
    torch.testing.assert_close(found["model"], expected["model"], rtol=1e-3, atol=1e-4)
    assert found["layers"] == expected["layers"]
