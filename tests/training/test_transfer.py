"""Starting from trained weights."""

import pytest
import torch
import torchvision
from safetensors.torch import save_file
from torch import nn

import cnngen
from cnngen.runtime.common.errors import InputError
from cnngen.runtime.training.published import download_weights
from tests.support import build_model, cli, spec_of
from tests.training.conftest import SMALL_NET

THIN = {"preset": "resnet18", "width": 0.125}


@pytest.fixture
def stored(tmp_path):
    """A thin resnet18 of 1,000 classes, as a file and as tensors."""
    tensors = build_model(spec_of(THIN, classes=1000)).state_dict()
    for key in tensors:
        if key.endswith("running_mean"):
            tensors[key].normal_(0, 0.1)
    torch.save(tensors, tmp_path / "thin.pt")
    return str(tmp_path / "thin.pt"), tensors


def trained(made, run):
    made.train(run, "--epochs", 1)
    return torch.load(run / "last.pt", weights_only=True)


def moved_modules(before, after):
    keys = [key for key in before if key in after and "num_batches" not in key]
    return {key.split(".")[0] for key in keys if not torch.equal(before[key], after[key])}


@pytest.mark.parametrize(
    ("freeze", "moved"),
    [
        ("all", {"fc"}),
        ("partial", {"fc", "layer4"}),
        ("none", {"fc", "layer4", "layer3", "layer2", "layer1", "bn1", "conv1"}),
    ],
)
def test_frozen_weights_and_statistics_do_not_move(freeze, moved, project, stored, tmp_path):
    made = project(model=THIN | {"weights": stored[0], "freeze": freeze})
    last = trained(made, tmp_path / "run")
    assert moved_modules(stored[1], last["model"]) == moved
    assert last["preprocessing"]["mean"] == [0.485, 0.456, 0.406]
    counts = [
        t.numel() for key, t in last["model"].items() if key.split(".")[0] in moved and key.endswith(("weight", "bias"))
    ]
    assert cnngen.explain(made.spec)["trainable"] == sum(counts)


def test_the_three_rates_keep_their_ratios(project, stored):
    made = project(model=THIN | {"weights": stored[0], "freeze": "none"})
    script = made.module("train")
    model = script.Net()
    groups = script.TRANSFER.parameter_groups(model, script.read_weights(script.WEIGHTS), "none", 0.002)
    rates = {
        key: group["lr"]
        for key, weight in model.named_parameters()
        for group in groups
        if weight in set(group["params"])
    }
    assert [rates[key] for key in ("fc.bias", "layer4.0.bn1.bias", "layer3.1.bn2.bias")] == pytest.approx(
        [2e-3, 2e-4, 2e-5]
    )


def test_the_last_stage_of_a_plain_list_is_its_last_convolution(project, stored):
    transfer = project(model={"preset": "standard", "weights": stored[0]}).module("train").TRANSFER
    assert (transfer.last_stage, transfer.head, transfer.output) == (
        ["features.12", "features.13"],
        ["classifier"],
        ["classifier.7"],
    )


def test_grey_input_keeps_the_first_layer_frozen_and_invented_channels_train(project, stored, tmp_path):
    grey = trained(project(model=THIN | {"weights": stored[0]}, input=[1, 32, 32]), tmp_path / "grey")["model"]
    torch.testing.assert_close(grey["conv1.weight"], stored[1]["conv1.weight"].sum(1, keepdim=True))
    made = project(model=THIN | {"weights": stored[0]}, input=[4, 32, 32])
    four = trained(made, tmp_path / "four")["model"]
    assert moved_modules(stored[1], four) == {"fc", "layer4", "conv1"}
    assert not torch.equal(four["conv1.weight"][:, 0], four["conv1.weight"][:, 3])


@pytest.mark.parametrize("task", ["segmentation", "detection"])
def test_a_decoder_trains_on_a_frozen_backbone(task, project, stored, tmp_path):
    last = trained(project(task, model=THIN | {"weights": stored[0], "freeze": "all"}), tmp_path / "run")
    assert moved_modules(stored[1], last["model"]) <= {"fc"}


@pytest.mark.parametrize(
    ("classes", "kept"), [(["circle", "square", "triangle"], True), (["square", "circle", "triangle"], False)]
)
def test_an_earlier_run_keeps_its_output_layer_only_for_the_same_classes(classes, kept, project, tmp_path):
    earlier = trained(project(), tmp_path / "first")
    made = project(model=SMALL_NET | {"weights": str(tmp_path / "first/last.pt")}, classes=classes, train={"lr": 1e-12})
    later = trained(made, tmp_path / "second")
    assert torch.allclose(later["model"]["classifier.1.weight"], earlier["model"]["classifier.1.weight"]) == kept
    assert later["preprocessing"] == earlier["preprocessing"]


def test_weights_that_do_not_fit_are_an_error(project, stored, tmp_path):
    def refusal(model, **top):
        return project(model=model, **top).refusal(tmp_path / "run")

    assert "conv1.weight is [8, 3, 7, 7], not [64, 3, 7, 7]" in refusal({"preset": "resnet18", "weights": stored[0]})
    assert "is missing" in refusal(THIN | {"preset": "resnet34", "weights": stored[0]})
    assert "layer2.1.conv1.weight has no place" in refusal(
        THIN | {"weights": stored[0]}, params={"depths": [2, 1, 2, 2]}
    )
    assert "cannot read" in refusal(THIN | {"weights": str(tmp_path / "absent.pt")})
    torch.save(nn.Linear(1, 1), tmp_path / "pickled.pt")
    assert "more than tensors" in refusal(THIN | {"weights": str(tmp_path / "pickled.pt")})
    torch.save(torchvision.models.squeezenet1_0().state_dict(), tmp_path / "other.pth")
    assert "do not fit" in refusal({"preset": "squeezenet1_1", "weights": str(tmp_path / "other.pth")})
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("key", ["conv1.bias", "layer1.0.se.fc1.weight", "layer4.1.bn3.running_mean"])
def test_no_part_of_a_stored_layer_is_dropped_silently(key, project, stored, tmp_path):
    torch.save(stored[1] | {key: torch.ones(8)}, stored[0])
    assert f"{key} has no place" in project(model=THIN | {"weights": stored[0]}).refusal(tmp_path / "run")


def test_weights_of_which_nothing_is_used_are_an_error(project, stored, tmp_path):
    made = project(model={"layers": ["max_pool"], "weights": stored[0]})
    assert "none of the weights" in made.refusal(tmp_path / "run")


@pytest.mark.parametrize("task", ["classification", "multilabel", "regression", "segmentation", "detection"])
def test_a_resumed_run_ends_as_an_unbroken_one(task, project, stored, tmp_path):
    made = project(task, model=THIN | {"weights": stored[0]}, train={"recipe": "fast"})
    made.train(tmp_path / "unbroken", "--smoke", "--device", "cpu")
    with made.interrupted_after(1):
        made.train(tmp_path / "broken", "--smoke", "--device", "cpu")
    made.train(tmp_path / "broken", "--resume", "--device", "cpu")
    ends = [torch.load(tmp_path / run / "last.pt")["model"] for run in ("unbroken", "broken")]
    torch.testing.assert_close(*ends, rtol=0, atol=0)


def test_a_safetensors_file_loads_by_key(project, tmp_path):
    tensors = build_model(spec_of(SMALL_NET)).state_dict()
    save_file(tensors, tmp_path / "small.safetensors")
    made = project(model=SMALL_NET | {"weights": str(tmp_path / "small.safetensors"), "freeze": "all"})
    assert moved_modules(tensors, trained(made, tmp_path / "run")["model"]) == {"classifier"}


def test_published_weights_fit_their_preset(project, tmp_path):
    try:
        tensors = download_weights("timm/resnet18.a1_in1k").tensors
    except InputError as error:
        pytest.skip(f"needs Hugging Face: {error}")
    made = project(model={"preset": "resnet18", "weights": "imagenet", "freeze": "all"})
    assert moved_modules(tensors, trained(made, tmp_path / "run")["model"]) == {"fc"}


def test_a_model_alone_says_that_its_weights_are_random(tmp_path):
    (tmp_path / "spec.toml").write_text(
        'input = [3, 64, 64]\nclasses = 5\n[model]\npreset = "resnet18"\nweights = "imagenet"'
    )
    said = cli("render", tmp_path / "spec.toml", "-o", tmp_path / "model.py").stderr
    for text in (said, (tmp_path / "model.py").read_text()):
        assert "start random" in text
        assert '"timm/resnet18.a1_in1k", "491b427b' in text
        assert "Apache-2.0" in text
        assert "[0.485, 0.456, 0.406]" in text
