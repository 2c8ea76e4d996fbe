"""The training, augmentation and output rules, at both sides of each threshold."""

import dataclasses
import typing

import pydantic
import pytest
import torch

import cnngen
from cnngen.plan import make_plan
from cnngen.spec.tasks import TASKS, TRAINED_TASKS
from tests.support import build_model, error_of, spec_of


def decided(size=500, model=None, **top):
    found = cnngen.explain(spec_of(model, data={"size": size, **top.pop("data", {})}, **top))["decisions"]
    assert all(decision["reason"] for decision in found.values())
    return {key: decision["value"] for key, decision in found.items()}


def subset(values, expected):
    return {key: values.get(key) for key in expected}


SGD = {"optimizer": "sgd", "lr": 0.01, "momentum": 0.9, "weight_decay": 5e-4, "betas": None}
ADAM = {"optimizer": "adam", "lr": 0.001, "betas": [0.9, 0.999], "weight_decay": 1e-4, "momentum": None}


@pytest.mark.parametrize(
    ("size", "optimizer", "batch"),
    [(999, SGD, 16), (1000, SGD, 32), (9999, SGD, 32), (10_000, ADAM, 64), (99_999, ADAM, 64), (100_000, ADAM, 128)],
)
def test_optimizer_and_batch_follow_the_size(size, optimizer, batch):
    expected = {**optimizer, "batch_size": batch}
    assert subset(decided(size), expected) == expected


def test_the_other_defaults():
    expected = {
        **{"epochs": 100, "schedule": "step", "step_size": 30, "gamma": 0.1, "patience": 10, "clip": 1.0},
        **{"loss": "cross_entropy", "monitor": "accuracy", "fit": "crop", "val": 0.2, "recipe": "rules"},
        **{"flip": "horizontal", "rotate": 15, "brightness": 0.2, "contrast": 0.2, "saturation": 0, "zoom": 0},
    }
    assert subset(decided(), expected) == expected


def test_the_spec_wins_and_the_rest_follows():
    found = cnngen.explain(spec_of(data={"size": 500}, train={"lr": 1e-4}))["decisions"]
    assert (found["lr"]["value"], found["lr"]["source"]) == (1e-4, "spec")
    assert (found["optimizer"]["value"], found["optimizer"]["source"]) == ("sgd", "rule")
    assert subset(decided(train={"optimizer": "Adam"}), ADAM) == ADAM


@pytest.mark.parametrize(
    ("epochs", "drops"), [(100, [30, 60, 90]), (40, [12, 24, 36]), (30, [9, 18, 27]), (29, [23]), (10, [8]), (1, [])]
)
def test_the_step_follows_the_epochs(epochs, drops):
    assert decided(train={"epochs": epochs})["step_size"] == (drops or [1])[0]


def test_a_smooth_schedule_stops_early_only_if_asked():
    assert decided(train={"schedule": "cosine"})["patience"] is False
    assert decided(train={"schedule": "cosine", "patience": 5})["patience"] == 5


def test_false_turns_clipping_and_stopping_off(tmp_path):
    files = cnngen.render(spec_of(data={"size": 500}, train={"clip": False, "patience": False}), tmp_path)
    assert "clip_grad" not in files["train.py"]
    assert "config.patience" not in files["train.py"]


@pytest.mark.parametrize("size", [500, 50_000])
def test_each_setting_stands_in_train_py_with_its_reason(size, tmp_path):
    spec = spec_of(data={"size": size})
    source, found = cnngen.render(spec, tmp_path)["train.py"], cnngen.explain(spec)["decisions"]
    for key in ("epochs", "batch_size", "weight_decay", "clip", "gamma", "patience", "rotate", "contrast"):
        assert f"{key}: {type(value := found[key]['value']).__name__} = {value}  # {found[key]['reason']}\n" in source
    for key in ("optimizer", "lr", "loss", "flip", "schedule"):
        assert found[key]["reason"].lower() in source.lower()
    assert found["fit"]["reason"] in (tmp_path / "constants.py").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ({"augment": {"content": "text"}}, {"flip": False, "rotate": 15}),
        ({"augment": {"content": "overhead"}}, {"flip": "both", "quarter_turns": True}),
        ({"augment": {"content": "overhead"}, "input": [3, 32, 48]}, {"flip": "both", "quarter_turns": False}),
        ({"augment": {"enabled": False}}, {"flip": None, "rotate": None, "brightness": None}),
        ({"input": [1, 32, 32]}, {"brightness": 0.2}),
        ({"input": [4, 32, 32]}, {"brightness": 0, "contrast": 0}),
        (
            {"task": "detection"},
            {"rotate": 0, "flip": "horizontal", "fit": "pad", "loss": "multitask", "preset": "detector"},
        ),
        ({"task": "segmentation"}, {"rotate": 15, "fit": "stretch", "loss": "cross_entropy", "preset": "unet"}),
        ({"task": "multilabel"}, {"loss": "bce", "monitor": "mean_ap", "fit": "stretch"}),
        ({"task": "regression", "targets": 1}, {"rotate": 0, "flip": False, "loss": "mse"}),
        ({"task": "regression", "targets": 1, "augment": {"flip": "both"}}, {"rotate": 0, "flip": "both"}),
        ({"train": {"recipe": "fast"}, "augment": {"content": "text"}}, {"flip": False, "optimizer": "muon"}),
        (
            {"train": {"recipe": "fast"}, "input": [4, 8, 8], "model": [{"conv": 8, "groups": 4}]},
            {"optimizer": "adamw"},
        ),
        ({"train": {"recipe": "fast"}, "model": {"norm": "none"}}, {"optimizer": "adamw"}),
        ({"train": {"recipe": "fast"}, "input": [5, 32, 32]}, {"brightness": 0}),
    ],
    ids=str,
)
def test_guards(top, expected):
    assert subset(decided(**top), expected) == expected


@pytest.mark.parametrize("recipe", ["rules", "fast"])
@pytest.mark.parametrize("task", TRAINED_TASKS)
def test_text_only_takes_changes_away(task, recipe):
    top = {"task": task, TASKS[task].labels_key: 3, "train": {"recipe": recipe}}
    assert decided(augment={"content": "text"}, **top) == decided(**top) | {"content": "text", "flip": False}


@pytest.mark.parametrize("train", [{}, {"recipe": "fast", "clip": False}, {"optimizer": "adam", "lr": 1}], ids=str)
@pytest.mark.parametrize("task", TRAINED_TASKS)
def test_each_decision_has_its_declared_type(task, train):
    plan = make_plan(spec_of(task=task, train=train, data={"size": 500}, **{TASKS[task].labels_key: 3}), "project")
    typed = set()
    for settings in (plan.model, plan.data, plan.train, plan.augment):
        for field in dataclasses.fields(settings):
            (value_type,) = typing.get_args(field.type)
            pydantic.TypeAdapter(value_type).validate_python(getattr(settings, field.name).value, strict=True)
            typed.add(field.name)
    assert {*type(plan.spec.train).model_fields, *type(plan.spec.augment).model_fields} <= typed


@pytest.mark.parametrize(
    ("size", "side", "batch"), [(450, 32, 16), (4000, 32, 32), (45_000, 32, 512), (45_000, 224, 64)]
)
def test_the_fast_batch_grows_with_the_data_and_shrinks_with_the_image(size, side, batch):
    assert decided(size, input=[3, side, side], train={"recipe": "fast"})["batch_size"] == batch


@pytest.mark.parametrize(("recipe", "optimizer", "decay"), [("rules", "adam", 0), ("fast", "adamw", 0.05)])
def test_neither_recipe_fine_tunes_with_muon(recipe, optimizer, decay):
    expected = {"optimizer": optimizer, "lr": 0.001, "weight_decay": decay, "freeze": "partial"}
    assert (
        subset(decided(model={"preset": "resnet18", "weights": "imagenet"}, train={"recipe": recipe}), expected)
        == expected
    )


@pytest.mark.parametrize("task", ["segmentation", "detection"])
def test_explain_says_where_the_rules_do_badly(task):
    def warns(recipe):
        return any(
            'recipe = "fast"' in note for note in cnngen.explain(spec_of(task=task, train={"recipe": recipe}))["notes"]
        )

    assert (warns("rules"), warns("fast")) == (True, False)


def test_batch_norm_never_gets_a_single_value():
    layers = [{"conv": 4, "kernel": 32, "padding": "valid"}]
    assert "single value" in error_of(spec_of(layers, train={"batch_size": 1}))
    assert decided(1, layers)["batch_size"] == 2
    assert decided(5)["batch_size"] == 5


@pytest.mark.parametrize(
    ("train", "loss", "outputs"), [({}, "bce", 1), ({"loss": "cross_entropy"}, "cross_entropy", 2)]
)
def test_two_classes(train, loss, outputs):
    assert decided(classes=2, train=train)["loss"] == loss
    model, images = build_model(spec_of(classes=2, train=train)).eval(), torch.randn(3, 3, 32, 32)
    logits, probabilities = model(images), model.predict(images)
    assert logits.shape == (3, outputs)
    torch.testing.assert_close(probabilities.sum(1), torch.ones(3))
    torch.testing.assert_close(probabilities[:, 1], logits[:, 0].sigmoid() if outputs == 1 else logits.softmax(1)[:, 1])


@pytest.mark.parametrize(
    ("top", "activation"),
    [
        ({}, lambda x: x.softmax(1)),
        ({"task": "multilabel"}, torch.sigmoid),
        ({"task": "regression", "targets": 10}, lambda x: x),
        ({"task": "segmentation"}, lambda x: x.softmax(1)),
        ({"task": "detection"}, lambda x: torch.cat([x[..., :4], x[..., 4:].sigmoid()], -1)),
    ],
)
def test_forward_is_raw_and_predict_applies_the_activation(top, activation):
    model, images = build_model(spec_of("shallow", **top)).eval(), torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(model.predict(images), activation(model(images)))
