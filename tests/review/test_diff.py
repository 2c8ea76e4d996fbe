import json
import random
import re

import pytest
import tomlkit
import torch

from cnngen.plan import make_plan
from cnngen.review.diff import comparison
from tests.support import build_model, cli, spec_of

BLOCKS = {
    "Residual": {
        "params": {"width": 8, "stride": 1},
        "layers": [{"conv": "width", "stride": "stride"}, {"conv": "width", "activation": "none"}, {"add": "input"}],
    }
}
SETTINGS = {"activation": ["relu", "gelu"], "norm": ["batch", "layer", "none"], "head": ["flatten", "global_avg_pool"]}


@pytest.fixture
def diff(tmp_path):
    def run(old, new, *flags):
        for name, spec in {"old": old, "new": new}.items():
            (tmp_path / f"{name}.toml").write_text(tomlkit.dumps(spec))
        result = cli("diff", tmp_path / "old.toml", tmp_path / "new.toml", *flags)
        return json.loads(result.stdout) if "--json" in flags else result

    return run


def random_layer(rng):
    channels = rng.choice([8, 16])
    return rng.choice(
        [
            {"conv": channels, "kernel": rng.choice([1, 2, 3]), "stride": rng.choice([1, 2])},
            {"conv": channels, "bias": True, "name": f"layer{rng.randrange(10**6)}"},
            {"block": "Residual", "width": channels, "stride": rng.choice([1, 2]), "repeat": rng.choice([1, 2])},
            {"max_pool": 2, "optional": True},
            *({kind: True} for kind in ("batch_norm", "layer_norm", "relu", "depthwise")),
            {"scale": 1.0},
        ]
    )


def random_pair(rng):
    """The second spec is one step from the first, so that many pairs do load."""
    old = {"layers": [random_layer(rng) for _ in range(rng.randint(1, 4))]}
    old |= {key: rng.choice(values) for key, values in SETTINGS.items()}
    new, layers, key = dict(old), list(old["layers"]), rng.choice(list(SETTINGS))
    position = rng.randrange(len(layers))
    if rng.random() < 0.5:
        layers[position : position + rng.randint(0, 1)] = [random_layer(rng)]
        new["layers"] = layers
    else:
        new[key] = rng.choice(SETTINGS[key])
    for model in (old, new):
        model["layers"] = [{"conv": 8}, *model["layers"]]  # so that every setting reaches a layer
    return spec_of(old, blocks=BLOCKS), spec_of(new, blocks=BLOCKS, classes=rng.choice([10, 10, 10, 2]))


def keys_after(heading, error):
    return set(re.findall(r'"([^"]+)"', "".join(re.findall(rf"{heading} key\(s\).*", error))))


def test_the_verdict_is_what_load_state_dict_does(diff):
    rng, verdicts = random.Random(0), []
    for _ in range(120):
        old, new = random_pair(rng)
        fit = diff(old, new, "--json")["checkpoints"]
        try:
            build_model(new).load_state_dict(build_model(old).state_dict())
            error = ""
        except RuntimeError as failure:
            error = str(failure)
        assert fit["loads"] == (not error), (old, new)
        assert set(fit["missing"]) == keys_after("Missing", error), (old, new)
        assert set(fit["unexpected"]) == keys_after("Unexpected", error), (old, new)
        assert set(fit["resized"]) == set(re.findall(r"size mismatch for (\S+):", error)), (old, new)
        verdicts.append(fit["loads"])
    assert 30 < sum(verdicts) < 90


def test_layers_are_matched_across_renumbering(diff):
    old = spec_of([{"conv": 8}, {"conv": 16}, {"dropout": 0.1}, {"conv": 32}, {"fc": 64}])
    new = spec_of([{"conv": 8}, {"depthwise": 5}, {"conv": 16}, {"conv": 32, "activation": "gelu"}, {"fc": 32}])
    found = diff(old, new, "--json")
    assert [(each["change"], (each["new"] or each["old"])["kind"]) for each in found["layers"]] == [
        ("added", "depthwise 5x5, batch norm, ReLU"),
        ("removed", "dropout 0.1"),
        ("changed", "conv 3x3, batch norm, GELU"),
        ("resized", "fc, ReLU"),
        ("resized", "fc"),
    ]
    with torch.device("meta"):
        counts = [sum(weight.numel() for weight in build_model(spec).parameters()) for spec in (old, new)]
    assert list(found["parameters"].values()) == counts
    assert found["receptive_field"] == {"old": [7, 7], "new": [11, 11]}


def test_a_decision_that_changed_comes_with_its_reason(diff):
    result = diff(spec_of(data={"size": 900}), spec_of(data={"size": 20_000}))
    assert result.exit_code == 0
    assert re.search(r"optimizer +sgd -> adam +Adam suits 10,000 images", result.stdout)
    assert "Layers\n  the same" in result.stdout and "Old checkpoints load into the new model." in result.stdout


def test_keys_that_do_not_load_are_named(diff):
    assert re.search(
        r"resized +fc.weight +10x512 -> 3x512", diff(spec_of("resnet"), spec_of("resnet", classes=3)).stdout
    )
    assert "mean something else" in diff(spec_of(classes=list("abc")), spec_of(classes=list("cba"))).stdout


def test_imported_modules_make_the_verdict_unknown(diff):
    old, new = (spec_of([{"conv": 8}, {"module": "ours.Gate", "args": [size]}]) for size in (1, 2))
    assert diff(old, old, "--json")["checkpoints"]["loads"] is True
    assert diff(old, new, "--json")["checkpoints"]["loads"] is None


def test_the_faults_of_both_specs_come_at_once(diff):
    result = diff(spec_of("nope"), spec_of(classes=0))
    assert result.exit_code == 2 and "old.toml:" in result.stderr and "new.toml:" in result.stderr


def test_very_long_lists_are_matched_by_their_common_ends(monkeypatch):
    monkeypatch.setattr("cnngen.review.diff.MAX_SEARCH", 2)
    convs = [{"conv": 8}] * 5
    old, new = (make_plan(spec_of(layers), "explain") for layers in (convs * 2, [*convs, "gelu", *convs]))
    (change,) = comparison(old, new)["layers"]
    assert (change["change"], change["new"]["name"]) == ("added", "features.15")
