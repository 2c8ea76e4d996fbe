import subprocess
import sys
import tomllib

import pytest
import torch
import torchvision
from safetensors.torch import load_file
from torch import nn

from tests.review import models
from tests.support import build_model, cli

FILE = models.__file__


def round_trip(model, target, folder, side, *flags, squash=lambda scores: scores):
    """Imports the model with its weights, and holds the rendered spec to its outputs."""
    shape = (3, side, side) if isinstance(side, int) else side
    images = torch.randn(4, *shape, generator=torch.Generator().manual_seed(0))
    for norm in (module for module in model.modules() if hasattr(module, "running_mean")):
        norm.momentum = 1.0  # one batch gives it real statistics, without which deep outputs vanish
    with torch.no_grad():
        model.train()(images)
        torch.save(model.state_dict(), folder / "old.pt")
        files = ["-o", folder / "spec.toml", "--weights", folder / "old.pt", "--weights-out", folder / "new.pt"]
        result = cli("import", target, "--input", ",".join(map(str, shape)), *files, *flags)
        assert result.exit_code == 0, result.output
        spec = tomllib.loads((folder / "spec.toml").read_text())
        with torch.device("meta"):
            rendered = build_model(spec)
        rendered.load_state_dict(torch.load(folder / "new.pt"), assign=True)
        expected = model.eval()(images)
        assert expected.std(dim=0).mean() > 1e-4
        torch.testing.assert_close(squash(rendered.eval()(images)), expected)
    for name in ("old.pt", "new.pt"):
        (folder / name).unlink()
    return spec


@pytest.mark.parametrize("name", ["resnet18", "vgg11_bn", "squeezenet1_1", "mobilenet_v2"])
def test_torchvision(tmp_path, name):
    options = {"init_weights": False} if name == "vgg11_bn" else {}  # drawing its weights twice is slow
    flags = [f"--arg={key}={value}" for key, value in options.items()]
    spec = round_trip(getattr(torchvision.models, name)(**options), f"torchvision.models:{name}", tmp_path, 64, *flags)
    expected = {
        "resnet18": {"add": "max_pool1"},
        "vgg11_bn": {"conv": 512, "bias": True, "repeat": 2},
        "squeezenet1_1": {"concat": [[{"conv": 64, "kernel": 1}], [{"conv": 64}]]},
        "mobilenet_v2": {"depthwise": 3, "stride": 2},
    }
    assert expected[name] in spec["model"]["layers"]


def test_a_tutorial_net(tmp_path):
    assert round_trip(models.Tutorial(), f"{FILE}:Tutorial", tmp_path, 32)["model"]["layers"] == [
        {"conv": 6, "kernel": 5, "padding": "valid"},
        {"max_pool": 2},
        {"conv": 16, "kernel": 5, "padding": "valid", "activation": "none"},
        {"max_pool": 2},
        "relu",
        "flatten",
        {"fc": 20, "dropout": 0.5},
        {"fc": "outputs"},
    ]


@pytest.mark.parametrize("outputs", [1, 2])
def test_one_or_two_outputs_are_two_classes(tmp_path, outputs):
    spec = round_trip(models.Tutorial(outputs), f"{FILE}:Tutorial", tmp_path, 32, "--arg", f"classes={outputs}")
    assert spec["classes"] == 2


def test_python_on_sizes_and_a_last_softmax(tmp_path):
    round_trip(models.Sizes(), f"{FILE}:Sizes", tmp_path, 32, squash=lambda scores: scores.log_softmax(1))


def test_a_unet_is_segmentation(tmp_path):
    assert round_trip(models.UNet(), f"{FILE}:UNet", tmp_path, 16)["task"] == "segmentation"


def test_resizing_to_another_map_becomes_like(tmp_path):
    layers = round_trip(models.Resizing(), f"{FILE}:Resizing", tmp_path, 17)["model"]["layers"]
    assert [layer["like"] for layer in layers if "like" in layer] == ["conv1", "input"]


def test_joins_and_changes_in_place(tmp_path):
    spec = round_trip(models.Joins(), f"{FILE}:Joins", tmp_path, 8, "--task", "regression")
    assert spec["targets"] == 4 and spec["model"]["norm_eps"] == 1e-3


def test_a_wrapped_checkpoint_becomes_safetensors(tmp_path):
    model = models.Tutorial()
    torch.save({"epoch": 3, "state_dict": nn.DataParallel(model).state_dict()}, tmp_path / "old.pt")
    weights = ["--weights", tmp_path / "old.pt", "--weights-out", tmp_path / "new.safetensors"]
    result = cli("import", f"{FILE}:Tutorial", "--input", "3,32,32", *weights)
    rendered = build_model(result.stdout)
    rendered.load_state_dict(load_file(tmp_path / "new.safetensors"))
    assert torch.equal(rendered.features[0].weight, model.conv1.weight.cpu())

    weights[-1] = tmp_path / "other.pt"
    result = cli("import", f"{FILE}:Tutorial", "--input", "3,32,32", "--arg", "classes=3", *weights)
    assert result.exit_code == 2 and "of another shape: fc2.weight, fc2.bias" in result.stderr


@pytest.mark.parametrize(
    ("name", "fault", "error"),
    [
        ("Odd", "operations", "flip, in forward\n  sin, in forward\n  mul with a constant"),
        ("Odd", "padding", "Conv2d with padding_mode='reflect', in conv"),
        ("Odd", "shared", "its weights are shared"),
        ("Odd", "branch", "branches on a tensor's values"),
        ("Odd", "crossing", "cross"),
        ("Odd", "tuple", "does not return one tensor"),
        ("Odd", "hook", "different outputs"),
        ("Odd", None, "--arg"),
        ("Tutorial", None, "fails on an input of 3x16x16"),
        ("Tutorials", None, "Did you mean `Tutorial`?"),
        ("", None, "FILE.py:CLASS"),
    ],
)
def test_what_cannot_be_imported(tmp_path, name, fault, error):
    arguments = ["--arg", f"fault={fault}"] if fault else []
    result = cli("import", f"{FILE}:{name}", "--input", "3,16,16", "-o", tmp_path / "spec.toml", *arguments)
    assert result.exit_code == 2 and error in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_network_for_signals(tmp_path):
    spec = round_trip(models.Heartbeat(), f"{FILE}:Heartbeat", tmp_path, (12, 40))
    assert (spec["input"], spec["input_kind"], spec["classes"]) == ([12, 40], "signal", 5)


def test_a_network_for_volumes(tmp_path):
    spec = round_trip(models.Scan(), f"{FILE}:Scan", tmp_path, (1, 6, 8, 8))
    assert spec["task"] == "segmentation" and "input_kind" not in spec


def test_a_network_without_a_head(tmp_path):
    assert "--task features" in cli("import", f"{FILE}:encoder", "--input", "2,16").stderr
    spec = round_trip(models.encoder(), f"{FILE}:encoder", tmp_path, (2, 16), "--task", "features")
    assert "classes" not in spec


@pytest.mark.parametrize("shape", ["32,32", "8,3,32,32"])
def test_an_input_with_other_axes_than_the_models_is_refused(shape):
    result = cli("import", f"{FILE}:Tutorial", "--input", shape)
    assert result.exit_code == 2 and "Give --input as channels,height,width" in result.stderr


def test_a_file_runs_as_a_script_would(tmp_path):
    (tmp_path / "their_sizes.py").write_text("CLASSES = 7\n")
    script = "import argparse, their_sizes\nfrom torch import nn\nprint(argparse.ArgumentParser().parse_args())\n"
    model = "model = nn.Sequential(nn.Flatten(), nn.Linear(25, their_sizes.CLASSES), nn.Sigmoid())\n"
    (tmp_path / "net.py").write_text(script + model)
    spec = tomllib.loads(cli("import", f"{tmp_path / 'net.py'}:model", "--input", "1,5,5").stdout)
    assert (spec["task"], spec["classes"]) == ("multilabel", 7)

    (tmp_path / "net.py").write_text("raise SystemExit('no data')")
    result = cli("import", f"{tmp_path / 'net.py'}:model", "--input", "1,5,5")
    assert result.exit_code == 2 and "failed to run: SystemExit: no data" in result.stderr


NO_TORCH = """
import sys
sys.modules["torch"] = None
from cnngen.cli import main
for line in ("--help", "render s.toml", "explain s.toml", "diff s.toml s.toml", "draw s.toml", "schema", "import -h"):
    main(line.split(), standalone_mode=False)
main("import net.py:Net --input 3,8,8".split())
"""


def test_only_import_needs_torch_and_its_help_says_that_it_runs_the_file(tmp_path):
    (tmp_path / "s.toml").write_text("input = [3, 8, 8]\nclasses = 3\n")
    result = subprocess.run([sys.executable, "-c", NO_TORCH], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert result.returncode == 2 and "pip install torch" in result.stderr and "RUNS the file" in result.stdout
