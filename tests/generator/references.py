"""For comparing a preset with another library's model."""

import torch
from torch import nn

import cnngen
from cnngen.emit.transfer import transfer_constant
from cnngen.plan import make_plan
from cnngen.runtime.training.pretrained import Transfer, Weights, read_weights
from tests.support import build_model, import_source, spec_of

NOISE = torch.randn(2**20 + 7, generator=torch.Generator().manual_seed(0))


def imagenet_spec(name, **model):
    return spec_of({"preset": name, **model}, input=[3, 224, 224], classes=1000)


def without_init(make):
    """A model whose weights are yet to be filled: drawing 140 million of them takes seconds."""
    with torch.device("meta"):
        model = make()
    return model.to_empty(device="cpu")


@torch.no_grad()
def lively(make, images):
    """Fresh weights give outputs near 0, which would agree with anything. These keep every layer at work."""
    torch.manual_seed(0)
    model = without_init(make)
    for key, weight in model.named_parameters():
        if key.endswith("bias"):
            weight.normal_(0, 0.1)
        elif weight.ndim in (1, 3):
            weight.uniform_(0.5, 1.0)
        else:
            for piece in weight.view(-1).split(2**20 - 5000):
                piece.copy_(NOISE[torch.randint(5000, ()) :][: len(piece)] * (2 / weight[0].numel()) ** 0.5)
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = 1
    if norms:
        model.train()(images)
    return model.eval()


def transfer_of(spec):
    """The TRANSFER constant of the spec's train.py."""
    names = {"Transfer": Transfer}
    exec("\n".join(transfer_constant(make_plan(spec, "model"))), names)
    return names["TRANSFER"]


def loaded_through_weights(spec, path):
    model = without_init(lambda: build_model(spec))
    assert transfer_of(spec).load(model, read_weights(path), classes=[]) == []
    return model.eval()


def by_the_docstring(spec):
    module = import_source(cnngen.render(spec)["model.py"])
    exec("\n".join(line[4:] for line in module.__doc__.splitlines() if line.startswith("    ")), module.__dict__)
    return module


@torch.no_grad()
def relative_error(model, images, expected):
    return ((model(images) - expected).abs().max() / expected.abs().max()).item()


def fresh_keys(tensors, name, task="classification", weights="weights.pth", **model):
    """What stays random after loading, judged by keys and shapes alone."""
    spec = imagenet_spec(name, weights=weights, **model) | {"task": task}
    with torch.device("meta"):
        return transfer_of(spec).load(build_model(spec), Weights("the file", tensors), classes=[])
