"""Signals and volumes. test_random_specs.py checks their layers against torch."""

import re

import pytest
import torch

import cnngen
from tests.generator.compiling import check_traces_and_scripts, import_as_file
from tests.support import build_model, cli, error_of, spec_of

SIGNAL, VOLUME = [2, 256], [1, 64, 64, 64]


@pytest.mark.parametrize("shape", [SIGNAL, VOLUME], ids=str)
@pytest.mark.parametrize("name", ["deep", "resnet", "convnext_tiny", "squeezenet1_1", "lenet5", "inception_time"])
def test_a_preset_takes_every_kind(name, shape):
    spec = spec_of(name, input=shape)
    with torch.device("meta"):
        model = build_model(spec).eval()
        assert model(torch.zeros(1, *shape)).shape == (1, 10)
    assert sum(weight.numel() for weight in model.parameters()) == cnngen.explain(spec)["parameters"]
    assert not re.search(r"[a-z]2d\b|image|pixel|[ (](\d)x\1[ ,]", cnngen.render(spec)["model.py"].split('"""', 2)[2])


@pytest.mark.parametrize("shape", [[2, 50], [1, 9, 20, 17]], ids=str)
def test_a_decoder_gives_a_score_for_every_cell(shape, tmp_path):
    spec = spec_of({"preset": "unet", "width": 0.25, "norm": "layer"}, input=shape, task="segmentation", classes=3)
    model, inputs = import_as_file(cnngen.render(spec)["model.py"], tmp_path).Net(), torch.randn(2, *shape)
    assert model(inputs).shape == (2, 3, *shape[1:])
    check_traces_and_scripts(model, inputs)


@pytest.mark.parametrize("shape", [(4, 5), (4, 3, 5, 6)])
def test_layer_norm_is_over_the_channels(shape):
    model = build_model(
        {
            "task": "features",
            "input": shape,
            "input_kind": ["signal", "volume"][len(shape) // 4],
            "model": {"layers": ["layer_norm"]},
        }
    )
    inputs = torch.randn(2, *shape)
    variance, mean = torch.var_mean(inputs, 1, correction=0, keepdim=True)
    torch.testing.assert_close(model(inputs), (inputs - mean) / (variance + 1e-5).sqrt())


@pytest.mark.parametrize(("model", "count"), [({"preset": "fcn", "bias": True}, 264_704), ("inception_time", 420_192)])
def test_the_presets_for_signals_have_the_published_sizes(model, count):
    assert cnngen.explain(spec_of(model, input=[1, 500]))["parameters"] == count + 128 * 10 + 10


@pytest.mark.parametrize(
    ("shape", "kind", "fix"),
    [
        ([224, 224], "signal", "[3, 224, 224]"),
        ([28, 28], "signal", "[1, 28, 28]"),
        ([480, 640], "signal", "[3, 480, 640]"),
        ([1000, 12], "signal", "write [12, 1000]"),
        ([224, 224, 3], "image", "write [3, 224, 224]"),
        ([8, 3, 224, 224], "volume", "write [3, 224, 224]"),
        ([1, 1, 28, 28], "volume", "write [1, 28, 28]"),
        ([8, 224, 224, 3], "volume", "write [3, 224, 224]"),
        ([64, 64, 32, 1], "volume", "write [1, 64, 64, 32]"),
    ],
    ids=str,
)
def test_a_likely_mistake_is_refused_until_the_spec_confirms_it(shape, kind, fix):
    error = error_of(spec_of(input=shape))
    assert fix in error and f'input_kind = "{kind}"' in error
    assert cnngen.explain(spec_of(input=shape, input_kind=kind))["input"] == shape


@pytest.mark.parametrize(
    "shape", [[1, 8], [3, 32], [12, 1000], [64, 640], [1, 160_000], [1, 28, 28, 28], [4, 16, 96, 96]], ids=str
)
def test_usual_signals_and_volumes_need_no_confirmation(shape):
    assert cnngen.explain(spec_of(input=shape))["input"] == shape


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (spec_of(input=[64, 64, 64], input_kind="volume"), "[channels, depth, height, width]"),
        (spec_of(input=[3, 20_000, 64]), "limit of 16,384"),
        (spec_of([{"conv": 8, "kernel": [3, 3]}], input=SIGNAL), "or [length]"),
        (spec_of([{"max_pool": [2, 2]}], input=VOLUME), "or [depth, height, width]"),
        (spec_of([{"conv": 8, "kernel": [3, 3, 3]}]), "or [height, width]"),
        (spec_of([{"max_pool": 100, "repeat": 3}], input=SIGNAL), "must be at least 1000000; it is 256"),
        (spec_of([{"avg_pool": 3, "padding": 1}], input=[1, 2, 8, 8]), "must be at least 3x3x3"),
        (spec_of(input=VOLUME, task="detection"), "detection finds boxes in images"),
        (spec_of({"preset": "resnet18", "weights": "imagenet"}, input=SIGNAL), "only networks for images"),
        (spec_of(input=SIGNAL, augment={"rotate": 5}), "does nothing for signals"),
    ],
)
def test_errors(spec, message):
    assert message in error_of(spec)


def test_a_project_that_segments_signals_is_refused_with_the_other_outputs(tmp_path):
    with pytest.raises(cnngen.SpecError, match=r"--script.*-o model\.py"):
        cnngen.render({"task": "segmentation", "input": [1, 64], "classes": 2}, tmp_path / "project")
    assert not any(tmp_path.iterdir())


def test_a_budget_holds():
    found = cnngen.explain(spec_of({"preset": "resnet18", "max_macs": 10**9}, input=VOLUME))
    assert 0.7 * 10**9 < found["macs"] <= 10**9


def test_explain_diff_and_draw_name_each_axis(tmp_path):
    old, new = tmp_path / "old.toml", tmp_path / "new.toml"
    text = "input = [1, 9, 16, 16]\nclasses = 3\n[model]\nlayers = [{ conv = 8, kernel = KERNEL }, { max_pool = 2 }]\n"
    old.write_text(text.replace("KERNEL", "3"))
    new.write_text(text.replace("KERNEL", "[1, 3, 3]"))
    explained = cli("explain", new, "--math").stdout
    assert all(part in explained for part in ("depth: floor((9 + 2*0 - 1)", "8x4x8x8", "last 1 slice unread"))
    assert "image" not in explained
    assert "8x1x3x3x3 -> 8x1x1x3x3" in cli("diff", old, new).stdout
    cli("draw", new, "-o", tmp_path / "net.svg")
    assert "channels x depth x height x width".replace(" x ", " \N{MULTIPLICATION SIGN} ") in (
        tmp_path / "net.svg"
    ).read_text(encoding="utf-8")
