"""`task = "features"`: the layers as written."""

import pytest
import torch
import torchvision

import cnngen
from tests.support import build_model, error_of, spec_of

AUTOENCODER = [{"conv": 8, "stride": 2}, {"up_conv": 2}]


def features(model, shape=(2, 16), **top):
    return {key: value for key, value in spec_of(model, input=shape, task="features").items() if key != "classes"} | top


@pytest.mark.parametrize("shape", [(2, 16), (2, 8, 12), (2, 6, 8, 8)])
def test_nothing_is_added_to_the_list(shape):
    spec = features([*AUTOENCODER[:1], {"up_conv": 2, "norm": "none", "activation": "none"}], shape)
    model = build_model(spec)
    assert len(model.features) == 4 and not hasattr(model, "predict")
    outputs = model(torch.randn(3, *shape))
    assert outputs.shape == (3, *shape) and outputs.min() < 0
    found = cnngen.explain(spec)
    assert found["notes"] == [] and "epochs" not in found["decisions"]


def test_a_reconstruction_that_ends_in_a_relu_gets_a_note():
    assert "a ReLU keeps it from going below 0" in cnngen.explain(features(AUTOENCODER))["notes"][0]


def test_a_list_may_end_on_a_vector():
    assert build_model(features([{"conv": 4}, {"fc": 5}]))(torch.zeros(2, 2, 16)).shape == (2, 5)


@pytest.mark.parametrize("preset", ["standard", "resnet18", "squeezenet1_1"])
def test_a_preset_gives_its_backbone_under_the_classifiers_keys(preset):
    with torch.device("meta"):
        backbone, classifier = build_model(features(preset, (3, 32, 32))), build_model(spec_of(preset))
        assert backbone(torch.zeros(2, 3, 32, 32)).ndim == 4
    assert backbone.state_dict().keys() < classifier.state_dict().keys()


def test_a_backbone_loads_all_of_its_pretrained_layers():
    reference, images = torchvision.models.resnet18().eval(), torch.randn(1, 3, 32, 32)
    model = build_model(features({"preset": "resnet18", "weights": "resnet18.pth"}, (3, 32, 32))).eval()
    model.load_pretrained(reference.state_dict())
    torch.testing.assert_close(model(images), torch.nn.Sequential(*list(reference.children())[:-2])(images))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (features(AUTOENCODER, classes=3), "`classes` does nothing"),
        (features(AUTOENCODER, train={"epochs": 3}), "`epochs` does nothing"),
        (features({"layers": AUTOENCODER, "head": "flatten"}), "`head` does nothing"),
        (features([{"conv": "outputs"}]), "unknown name `outputs`"),
        (features([]), "at least one layer"),
    ],
)
def test_errors(spec, message):
    assert message in error_of(spec)


@pytest.mark.parametrize(("out", "script"), [("project", False), ("train.py", True)])
def test_only_the_model_can_be_rendered(tmp_path, out, script):
    with pytest.raises(cnngen.SpecError, match=r"-o model\.py"):
        cnngen.render(features(AUTOENCODER), tmp_path / out, script=script)
