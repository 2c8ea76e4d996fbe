"""Weights from Hugging Face: how a spec names them, and how projects, scripts and lone models fetch them."""

import json
import shutil
from pathlib import Path
from unittest import mock

import pytest
import timm
import torch
from safetensors.torch import save_file

import cnngen
from cnngen.plan import make_plan
from cnngen.presets import all_presets
from cnngen.runtime.common.errors import InputError
from cnngen.runtime.training.pretrained import read_weights
from cnngen.runtime.training.published import download_weights
from tests.generator.references import by_the_docstring, lively, relative_error
from tests.script.helpers import imported, small_spec
from tests.support import error_of, spec_of

UNLISTED = {"preset": "mobilenet_v3_small", "weights": "timm/mobilenetv3_small_100.other@v2"}
INPUTS = {"mean": [0.5, 0.5, 0.5], "std": [0.25, 0.25, 0.25]}
IMAGES = torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A folder with timm's two files, and what their model gives for IMAGES."""
    folder, model = tmp_path_factory.mktemp("repository"), lively(timm.models.mobilenetv3_small_100, IMAGES)
    save_file(model.state_dict(), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"pretrained_cfg": INPUTS}))
    return folder, model(IMAGES).detach()


@pytest.fixture
def hub(repository, monkeypatch):
    download = mock.Mock(side_effect=lambda _, file, revision: str(repository[0] / file))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return download


def checkpoint_of(**model):
    return make_plan(spec_of(model, input=[3, 64, 64]), "model").transfer.checkpoint


def test_every_listed_checkpoint_is_pinned_and_documented():
    page = (Path(__file__).parents[2] / "docs/pretrained.md").read_text(encoding="utf-8")
    for preset in all_presets().values():
        assert preset.imagenet in (None, *preset.checkpoints)
        for name, checkpoint in preset.checkpoints.items():
            assert len(checkpoint.revision) == 40
            assert any(name in line and checkpoint.licence in line for line in page.splitlines())


def test_a_listed_name_is_pinned_unless_the_spec_has_another_revision():
    name = "timm/resnet18.a1_in1k"
    assert checkpoint_of(preset="resnet18", weights=name) == checkpoint_of(preset="resnet18", weights="ImageNet")
    other = checkpoint_of(preset="resnet18", weights=f"{name}@abc")
    assert (other.repository, other.revision, other.licence) == (name, "abc", None)
    assert checkpoint_of(preset="resnet18", weights="timm/resnet18.safetensors") is None


def test_a_variant_gets_its_own_weights():
    assert checkpoint_of(preset="convnext_tiny", variant="convnext_atto", weights="imagenet").repository.count("atto")


@pytest.mark.parametrize(
    ("preset", "weights", "advice"),
    [
        ("resnet18", "timm/convnext_tiny.fb_in1k", 'Write `preset = "convnext_tiny"`'),
        ("standard", "timm/resnet18.a1_in1k", 'Write `preset = "resnet18"`'),
        ("resnet18", "timm/resnet18d.ra2_in1k", "No preset has that network"),
        ("mobilenet_v2", "timm/mobilenetv2_100", '"timm/mobilenetv2_100.ra_in1k"'),
        ("convnext_nano", "imagenet", '`weights = "timm/convnext_nano.TAG"`'),
        ("resnet18", "microsoft/resnet-18", "neither"),
        ("resnet18", 'timm/resnet18.a"b', "neither"),
        ("resnet18", "timm/resnet18.a1_in1k@..", "neither"),
    ],
)
def test_a_name_that_cannot_work_is_refused(preset, weights, advice):
    assert advice in error_of(spec_of({"preset": preset, "weights": weights}, input=[3, 64, 64]))


def test_a_project_trains_with_the_checkpoints_own_statistics(project, hub, tmp_path):
    project(model=UNLISTED).train(tmp_path / "run", "--epochs", 1)
    hub.assert_called_with("timm/mobilenetv3_small_100.other", "model.safetensors", revision="v2")
    assert INPUTS.items() <= torch.load(tmp_path / "run/best.pt")["preprocessing"].items()


def test_offline_the_error_names_a_way_that_works(repository, monkeypatch):
    monkeypatch.setattr("cnngen.runtime.training.published.hf_hub_download", mock.Mock(side_effect=OSError("no route")))
    with pytest.raises(InputError, match=r"(?s)no route.*config.json and model.safetensors.*timm/a.b/tree/v2"):
        download_weights("timm/a.b@v2")
    assert read_weights(repository[0] / "model.safetensors").std == INPUTS["std"]


def test_a_damaged_config_is_named(repository, tmp_path):
    shutil.copy(repository[0] / "model.safetensors", tmp_path)
    (tmp_path / "config.json").write_text("<!doctype html>")
    with pytest.raises(InputError, match=r"config.json"):
        read_weights(tmp_path / "model.safetensors")


def test_a_lone_model_loads_by_its_docstring_at_any_number_of_classes(repository, hub):
    module = by_the_docstring(spec_of(UNLISTED, input=[3, 64, 64], classes=1000))
    assert relative_error(module.model.eval(), IMAGES, repository[1]) < 1e-4
    fewer = module.Net(num_classes=5)
    fewer.load_pretrained(module.weights)
    assert torch.equal(fewer.classifier[1].weight, module.weights["conv_head.weight"].flatten(1))
    assert "config.json" in module.__doc__


def test_a_projects_model_leaves_loading_to_train_py(tmp_path):
    source = cnngen.render(spec_of(UNLISTED, data={"size": 100}), tmp_path)["model.py"]
    assert "train.py loads" in source
    assert "load_pretrained" not in source


def test_a_script_says_where_to_put_what_it_cannot_download(repository, tmp_path):
    script = imported(small_spec(labels=1000, input=[3, 64, 64], model=UNLISTED))
    model, offline = script.Net().eval(), mock.Mock(side_effect=OSError("no route"))
    with mock.patch.multiple(torch.hub, download_url_to_file=offline, get_dir=lambda: tmp_path):
        for file in ("config.json", "model.safetensors"):
            with pytest.raises(SystemExit, match=f"other/resolve/v2/{file}: no route") as stop:
                script.load_pretrained(model)
            shutil.copy(repository[0] / file, str(stop.value).partition("save it as ")[2])
        assert script.load_pretrained(model).std == INPUTS["std"]
    assert relative_error(model, IMAGES, repository[1]) < 1e-4


def test_published_weights_give_timms_outputs():
    checkpoint = checkpoint_of(preset="mobilenet_v3_small", weights="imagenet")
    try:
        weights = download_weights(f"{checkpoint.repository}@{checkpoint.revision}")
    except InputError as error:
        pytest.skip(f"needs Hugging Face: {error}")
    assert (weights.mean, weights.std) == (checkpoint.mean, checkpoint.std)
    reference = timm.create_model("mobilenetv3_small_100").eval()
    reference.load_state_dict(weights.tensors)
    spec = spec_of({"preset": "mobilenet_v3_small", "weights": "imagenet"}, input=[3, 64, 64], classes=1000)
    assert relative_error(by_the_docstring(spec).model.eval(), IMAGES, reference(IMAGES).detach()) < 1e-4
