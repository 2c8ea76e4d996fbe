"""The presets under torch.fx, TorchScript and ONNX export."""

import pytest
import torch

import cnngen
from cnngen.presets import all_presets
from tests.generator.compiling import check_traces_and_scripts, import_as_file
from tests.golden import PRESET_TASKS
from tests.support import build_model, spec_of


def check(spec, folder):
    torch.manual_seed(0)
    model = import_as_file(cnngen.render(spec)["model.py"], folder).Net()
    check_traces_and_scripts(model, torch.randn(2, *spec["input"]))


@pytest.mark.parametrize("name", all_presets())
def test_a_preset_traces_and_scripts(name, tmp_path):
    # Thin layers give the same code, and are quicker to fill with random numbers.
    thin = {"width": 0.25} if name.startswith(("vgg", "resnet", "wide")) else {}
    thin |= {"fc": [16, 16]} if name.startswith(("vgg", "alexnet")) else {}
    shape = [3, 64, 72][: len(all_presets()[name].input)]
    check(spec_of({"preset": name, **thin}, input=shape, task=PRESET_TASKS.get(name, "classification")), tmp_path)


@pytest.mark.parametrize("task", ["segmentation", "detection"])
def test_a_sequential_backbone_under_a_decoder_traces_and_scripts(task, tmp_path):
    check(spec_of({"preset": "efficientnet_b0", "width": 0.25}, input=[3, 64, 72], task=task), tmp_path)


@pytest.mark.parametrize(
    ("model", "task"),
    [
        ({"preset": "detector", "norm": "group"}, "detection"),
        ({"preset": "shallow", "norm": "instance"}, "segmentation"),
        ({"preset": "efficientnet_b0"}, "classification"),
    ],
)
def test_the_onnx_export_gives_the_same_outputs(model, task):
    network = build_model(spec_of(model | {"width": 0.25}, input=[3, 64, 72], task=task)).eval()
    images = torch.randn(3, 3, 64, 72)
    program = torch.onnx.export(network, (images[:2],), dynamic_shapes=({0: "batch"},), verbose=False)
    torch.testing.assert_close(program(images)[0], network(images), atol=1e-3, rtol=1e-3)
