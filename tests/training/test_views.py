"""Training on the cached features of frozen layers."""

import numpy as np
import pytest
import torch
from torch import nn

import cnngen
from cnngen.runtime.common.errors import InputError
from cnngen.runtime.training.frozen import Head
from cnngen.runtime.training.muon import Muon
from cnngen.runtime.training.pretrained import Transfer, Weights, freeze_statistics
from tests.support import build_model

CPU = ("--device", "cpu", "--precision", "fp32")
LAYERS = [{"conv": 12}, {"conv": 16, "stride": 2}, {"conv": 24, "stride": 2}, {"conv": 32, "stride": 2}]
TASKS = ("classification", "multilabel", "regression", "segmentation", "detection")


def with_frozen(spec, modules):
    torch.manual_seed(0)
    model = build_model(spec)
    for name, weight in model.named_parameters():
        weight.requires_grad_(not name.startswith(modules))
    freeze_statistics(model)
    return model


@pytest.mark.parametrize(
    ("task", "model", "modules"),
    [
        ("classification", {"preset": "resnet18"}, ("conv1", "bn1", "layer1", "layer2", "layer3", "layer4.0")),
        ("classification", {"layers": LAYERS}, ("features",)),
        ("segmentation", {"layers": LAYERS}, ("features",)),
        ("detection", {"layers": LAYERS, "neck": 16}, ("features.0", "features.1", "features.3", "features.4")),
    ],
)
def test_the_head_gives_the_models_outputs_and_gradients(task, model, modules):
    model = with_frozen({"task": task, "input": [3, 40, 48], "classes": 3, "model": model}, modules).eval()
    head, images = Head(model, (3, 40, 48), bf16=False), torch.randn(3, 3, 40, 48)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    expected, found = model(images), head(head.features(images))
    assert (found - expected).norm() < 0.01 * expected.norm()  # features are rounded to bf16
    gradients = [
        torch.cat([g.flatten() for g in torch.autograd.grad(y.square().sum(), weights)]) for y in (expected, found)
    ]
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99


def test_dropout_after_the_frozen_layers_still_draws():
    model = nn.Sequential(nn.Conv2d(3, 8, 1).requires_grad_(False), nn.Flatten(), nn.Dropout(), nn.Linear(32, 2))
    head = Head(model, (3, 2, 2), bf16=False)
    features = head.features(torch.randn(4, 3, 2, 2))
    assert torch.equal(head(features), head(features))
    assert not torch.equal(head.train()(features), head(features))


def test_nothing_frozen_is_an_error():
    with pytest.raises(InputError, match="views = false"):
        Head(nn.Sequential(nn.Conv2d(3, 8, 1), nn.ReLU()), (3, 2, 2), bf16=False)


@pytest.fixture
def cached(project, tmp_path):
    """A project whose backbone is frozen at random weights."""

    def make(task, **keys):
        torch.manual_seed(0)
        labels = {"targets": 2} if task == "regression" else {"classes": 2}
        start = build_model({"task": task, "input": [3, 32, 32], **labels, "model": {"layers": LAYERS}})
        torch.save({k: v for k, v in start.state_dict().items() if k.startswith("features")}, tmp_path / "start.pth")
        model = {"layers": LAYERS, "weights": str(tmp_path / "start.pth"), "freeze": "all"}
        return project(task, model=model, train={"recipe": "fast", "views": 2, "min_steps": 1}, **keys)

    return make


@pytest.mark.parametrize("task", TASKS)
def test_frozen_layers_run_once_for_each_view(task, cached, tmp_path, monkeypatch):
    made, seen = cached(task), []
    head = made.module("runtime.training.frozen").Head
    features = head.features
    monkeypatch.setattr(head, "features", lambda self, images: seen.append(len(images)) or features(self, images))
    summary = made.train(tmp_path / "run", "--epochs", 3, *CPU)
    assert sum(seen) == 1 + 2 * 288 + 72
    rows = np.genfromtxt(tmp_path / "run/metrics.csv", delimiter=",", names=True)
    assert rows["train_loss"][-1] < rows["train_loss"][0]
    assert rows["val_loss"][summary["best_epoch"] - 1] == pytest.approx(summary["val"]["loss"], rel=0.02)


def test_a_resumed_run_ends_as_an_unbroken_one(cached, tmp_path):
    made = cached("classification")
    made.train(tmp_path / "whole", "--epochs", 2, *CPU)
    with made.interrupted_after(1):
        made.train(tmp_path / "broken", "--epochs", 2, *CPU)
    made.train(tmp_path / "broken", "--resume", *CPU)
    whole, resumed = (torch.load(tmp_path / name / "last.pt")["model"] for name in ("whole", "broken"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"model": {"preset": "resnet18"}}, "without `weights`"),
        ({"model": {"preset": "resnet18", "weights": "imagenet", "freeze": "none"}}, "no layer is frozen"),
        ({"model": {"preset": "resnet18", "weights": "imagenet"}, "input": [5, 64, 64]}, "must learn 5 channels"),
    ],
)
def test_views_are_refused_where_nothing_can_be_cached(keys, said):
    with pytest.raises(cnngen.SpecError, match=said):
        cnngen.explain({"input": [3, 64, 64], "classes": 3, "train": {"views": 2}} | keys)


def test_few_images_still_get_enough_updates(project, tmp_path, monkeypatch):
    decisions = cnngen.explain({"input": [3, 8, 8], "classes": 3, "data": {"size": 16}, "train": {"recipe": "fast"}})
    assert decisions["decisions"]["epochs"]["value"] * decisions["decisions"]["min_steps"]["value"] == 300
    loader = project(train={"min_steps": 5}).module("runtime.training.dataset").ShuffledLoader
    dataset = torch.utils.data.TensorDataset(torch.arange(10), torch.arange(10))
    drawn = torch.cat([images for images, _ in loader(dataset, 4, torch.device("cpu"), min_steps=5)])
    assert drawn.bincount().tolist() == [2] * 10


@pytest.mark.parametrize("freeze", ["all", "none"])
def test_muon_leaves_pretrained_filters_to_adamw(freeze):
    model = with_frozen({"task": "detection", "input": [3, 32, 32], "classes": 2, "model": {"layers": LAYERS}}, ())
    backbone = list(model.features.requires_grad_(freeze == "none").parameters())
    before = [weight.clone() for weight in backbone]
    optimizer = Muon(model, 0.004, (0.9, 0.999), 0, pretrained=[{"params": backbone, "lr": 1e-4}] * (freeze == "none"))
    model(torch.randn(2, 3, 32, 32)).square().mean().backward()
    optimizer.step()
    moved = max((new - old).abs().max().item() for new, old in zip(backbone, before, strict=True))
    assert moved == pytest.approx(1e-4 if freeze == "none" else 0, rel=0.01)  # Adam's first step is its rate
    assert len(optimizer.param_groups[1]["params"]) == 4


def test_folds_share_their_views(cached, tmp_path, monkeypatch):
    made, seen = cached("classification", output={"extras": ["folds"], "omit": ["cache"]}), []
    head = made.module("runtime.training.frozen").Head
    features = head.features
    monkeypatch.setattr(head, "features", lambda self, images: seen.append(len(images)) or features(self, images))
    made.train(tmp_path / "run", "--epochs", 1, "--folds", 3, *CPU)
    assert sum(seen) == 3 + (2 + 1) * 360


def test_each_fold_trains_on_targets_in_its_own_scale(cached, tmp_path, monkeypatch):
    made, errors = cached("regression", output={"extras": ["folds"], "omit": ["cache"]}), []
    script = made.module("train")

    def loader(views, *arguments, original=script.ShuffledLoader, **options):
        dataset = views.dataset
        errors.append(max((views[n][1] - dataset[n][1]).abs().max().item() for n in range(0, len(views), 9)))
        return original(views, *arguments, **options)

    monkeypatch.setattr(script, "ShuffledLoader", loader)
    made.train(tmp_path / "run", "--smoke", "--folds", 3, *CPU)
    assert errors == [0, 0, 0]


def test_folds_do_not_share_views_that_may_mix_images(cached):
    made = cached("classification", output={"extras": ["folds"], "omit": ["cache"]})
    script = made.module("train")
    data, model = script.load_data(script.Config(smoke=True)), script.Net()
    model.features.requires_grad_(False)

    def mix(images, targets):
        return images.lerp(images.roll(1, 0), 0.5), targets

    head = script.Head(model, script.INPUT, False)
    data.splits["train"].prepared.shared_views = {}
    subclass = type("MixUp", (script.Augment,), {"__call__": staticmethod(mix)})
    for augment, is_shared in ((script.Augment(flip="both"), True), (mix, False), (subclass(), False)):
        first, second = (script.CachedViews(data.splits["train"], head, 1, nn.Identity(), augment) for _ in range(2))
        assert (first.views[0] is second.views[0]) == is_shared


def test_the_range_test_runs_in_training_mode(cached, monkeypatch):
    script = cached("segmentation", output={"extras": ["find_lr"], "omit": ["cache"]}).module("train")
    monkeypatch.setattr(script, "range_test", lambda step, loader, *_: loader.dataset.head.model)
    model = script.train(script.Config(find_lr=True, smoke=True, device="cpu", precision="fp32"))
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    assert [norm.training for norm in norms] == [norm.weight.requires_grad for norm in norms]


def test_a_decoder_takes_cached_features_in_fp16():
    spec = {"task": "segmentation", "input": [3, 16, 16], "classes": 3, "model": {"layers": LAYERS}}
    model = with_frozen(spec, ("features",))
    head, images = Head(model, (3, 16, 16), bf16=False), torch.randn(2, 3, 16, 16)
    features = head.features(images)
    with torch.autocast("cpu", torch.float16):
        found = head(features)
    assert (found - model(images)).norm() < 0.02 * found.norm()


def test_the_head_has_its_own_group_at_the_backbones_rate():
    model = nn.Sequential(nn.Conv3d(1, 4, 3), nn.BatchNorm3d(4), nn.Conv3d(4, 4, 3), nn.Conv3d(4, 2, 1))
    transfer = Transfer(last_stage=["2"], head=["3"], output=["3"], new=["3"])
    groups = transfer.parameter_groups(model, Weights("", {}), "partial", 0.01, backbone_share=1.0)
    assert [set(group["params"]) for group in groups] == [set(model[n].parameters()) for n in (3, 2)]
    assert not model.train()[1].training
