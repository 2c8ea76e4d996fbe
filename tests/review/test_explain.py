"""Memory, notes and the text of `explain`; and the budget."""

import re

import pytest
import tomlkit
import torch
from PIL import Image

import cnngen
from cnngen.runtime.training.muon import Muon
from tests.support import build_model, cli, error_of, spec_of

PRESETS = ["standard", "resnet18", "mobilenet_v2", "efficientnet_b0", "squeezenet1_1", "convnext_tiny", "lenet5"]
TRAINING = {"data": {"size": 100}, "train": {"batch_size": 4}, "input": [3, 64, 64]}


def saved_by_autograd(model, images):
    own = {tensor.untyped_storage().data_ptr() for tensor in model.state_dict().values()}
    saved = {}

    def pack(tensor):
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        model(images)
    return sum(storage.nbytes() for address, storage in saved.items() if address not in own)


@pytest.mark.parametrize(
    "spec",
    [*(spec_of(name) for name in PRESETS), spec_of(task="segmentation"), spec_of(task="detection")],
    ids=[*PRESETS, "segmentation", "detection"],
)
def test_activation_memory_is_what_autograd_saves(spec):
    spec = spec | TRAINING
    actual = saved_by_autograd(build_model(spec), torch.randn(4, 3, 64, 64))
    assert cnngen.explain(spec)["memory"]["activations"] == pytest.approx(actual, rel=0.03)


def test_frozen_layers_save_nothing():
    spec = spec_of({"preset": "resnet18", "weights": "imagenet"}, **TRAINING)
    model, memory = build_model(spec), cnngen.explain(spec)["memory"]
    for name, weight in model.named_parameters():
        weight.requires_grad = name.startswith(("layer4", "fc"))
    assert memory["activations"] == pytest.approx(saved_by_autograd(model, torch.randn(4, 3, 64, 64)), rel=0.1)
    assert memory["gradients"] == sum(weight.nbytes for weight in model.parameters() if weight.requires_grad)


OPTIMIZERS = {
    "sgd": lambda model: torch.optim.SGD(model.parameters(), 0.1, 0.9),
    "adam": lambda model: torch.optim.Adam(model.parameters()),
    "muon": lambda model: Muon(model, 0.01, (0.9, 0.999), 0.0, False),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_the_memory_of_weights_and_optimizer(name):
    layers = [{"conv": 64}, {"conv": 64, "groups": 4}, {"depthwise": 5}, {"conv": 64, "norm": "none"}, {"conv": 64}]
    spec = spec_of(layers, train={"optimizer": name})
    model, memory = build_model(spec), cnngen.explain(spec)["memory"]
    optimizer = OPTIMIZERS[name](model)
    model(torch.randn(2, 3, 32, 32)).sum().backward()
    optimizer.step()
    states = [tensor for state in optimizer.state.values() for tensor in state.values()]
    assert memory["optimizer"] == pytest.approx(sum(tensor.nbytes for tensor in states), rel=1e-3)
    assert memory["weights"] == pytest.approx(sum(tensor.nbytes for tensor in model.state_dict().values()), rel=1e-3)


@pytest.mark.parametrize(
    ("spec", "note"),
    [
        (
            spec_of({"preset": "vgg", "head": "flatten"}, input=[3, 224, 224]),
            "flattening 256x28x28 gives classifier.1 99%",
        ),
        (spec_of("shallow", input=[3, 224, 224]), "the receptive field is 10x10 in a 224x224 image"),
        (spec_of([{"max_pool": 2}], input=[3, 5, 4]), "features.0: its stride leaves the last 1 row unread"),
        (spec_of([{"conv": 8, "kernel": 1, "stride": 2}]), "features.0: its stride steps over pixels"),
        (spec_of([{"conv": 8, "stride": 2, "dilation": 2}]), "features.0: its stride steps over pixels"),
        (spec_of([{"fc": 8, "activation": "none"}]), "classifier.1: no activation stands between it and classifier.2"),
        (spec_of([{"conv": 8, "activation": "none"}, {"conv": 8}]), "no activation stands between it and features.2"),
    ],
)
def test_notes(spec, note):
    assert note in "\n".join(cnngen.explain(spec)["notes"])


@pytest.mark.parametrize("preset", ["resnet50", "mobilenet_v2", "efficientnet_b0", "densenet121", "deep"])
def test_sound_networks_get_no_such_notes(preset):
    notes = cnngen.explain(spec_of(preset, input=[3, 256, 256], data={"size": 100}))["notes"]
    assert not re.search("flattening|receptive|stride|no activation", "\n".join(notes))


def test_repeated_blocks_fold_and_the_rows_still_add_up(tmp_path):
    (tmp_path / "spec.toml").write_text(tomlkit.dumps(spec_of("resnet152", input=[3, 224, 224], classes=1000)))
    heading, *rows, total = cli("explain", tmp_path / "spec.toml").stdout.split("\n\n")[1].splitlines()
    assert len(rows) < 70 and any("34 more like layer3.1" in row for row in rows)
    end = heading.index("parameters") + len("parameters")
    counts = [int(row[end - 10 : end].replace(",", "").strip() or 0) for row in [*rows, total]]
    assert sum(counts[:-1]) == counts[-1] == 60_192_808  # torchvision's figure
    assert "layer3.35.bn3" in cli("explain", tmp_path / "spec.toml", "--all").stdout
    assert "floor((224 + 2*3 - 7) / 2) + 1 = 112" in cli("explain", tmp_path / "spec.toml", "--math").stdout


@pytest.mark.parametrize(
    ("preset", "key", "limit", "step"),
    [
        ("standard", "parameters", 300_000, 0.001),
        ("resnet18", "macs", 100_000_000, 0.001),
        ("mobilenet_v2", "parameters", 1_000_000, 0.001),
        ("resnext50_32x4d", "parameters", 8_000_000, 0.25),  # its groups divide at few widths
    ],
)
def test_a_budget_picks_the_largest_width_that_fits(preset, key, limit, step):
    spec = spec_of({"preset": preset, f"max_{key}": limit})
    found = cnngen.explain(spec)
    width = found["decisions"]["width"]
    assert width["source"] == "rule" and f"{found[key]:,} of {limit:,}" in width["reason"]
    assert found[key] <= limit < cnngen.explain(spec_of({"preset": preset, "width": width["value"] + step}))[key]
    with torch.device("meta"):
        assert sum(weight.numel() for weight in build_model(spec).parameters()) == found["parameters"]


def test_both_budgets_hold_and_render_says_what_it_chose(tmp_path):
    spec = spec_of({"max_parameters": 10**6, "max_macs": 5 * 10**6})
    (tmp_path / "spec.toml").write_text(tomlkit.dumps(spec))
    assert cnngen.explain(spec)["macs"] <= 5 * 10**6
    assert re.match(r"width = 0\.\d+: the largest that fits", cli("render", tmp_path / "spec.toml").stderr)


@pytest.mark.parametrize(
    ("model", "error"),
    [
        ({"max_parameters": 10**6, "width": 0.5}, "`max_parameters` cannot go with `width`"),
        ({"max_macs": 10**9, "preset": "resnet18", "weights": "imagenet"}, "`max_macs` cannot go with `weights`"),
        ({"max_parameters": 100}, "but the narrowest network has 140,"),
        ({"max_parameters": 10**6, "layers": [{"fc": 8}]}, "`max_parameters` does nothing"),
        ({"max_parameters": 10**6, "layers": [{"conv": 0}]}, "`conv` is 0"),
    ],
)
def test_a_budget_that_cannot_work(model, error):
    assert error in error_of(spec_of(model))


@pytest.mark.parametrize("pinned", [{}, {"size": 6, "format": "folders"}])
def test_nothing_is_said_to_be_held_out_of_data_with_a_validation_split(tmp_path, pinned):
    for index, folder in enumerate(["train/a", "train/b"] * 3 + ["val/a", "val/b"]):
        (tmp_path / "data" / folder).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), index).save(tmp_path / "data" / folder / f"{index}.png")
    spec = spec_of(classes=2, data={"path": str(tmp_path / "data"), **pinned})
    val = cnngen.explain(spec)["decisions"]["val"]
    assert val["value"] == 0 and "its own validation split, of 2 images" in val["reason"]

    files = cnngen.render(spec, tmp_path / "out")
    (tmp_path / "data/val").rename(tmp_path / "elsewhere")
    assert cnngen.explain(spec)["decisions"]["val"]["value"] == 0.2
    assert not pinned or cnngen.render(spec, tmp_path / "out") == files


def test_a_pinned_spec_is_explained_without_readable_data(tmp_path):
    spec = spec_of(data={"path": str(tmp_path), "size": 6, "format": "folders"})
    assert cnngen.explain(spec)["decisions"]["val"]["reason"].startswith("without a validation split")
