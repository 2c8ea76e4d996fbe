"""The text of a script, and the specs that it refuses."""

import argparse
import ast
import random
import subprocess
import sys

import pytest

import cnngen
from cnngen.emit.script.limits import script_plan
from cnngen.spec.schema import Spec
from tests.golden import ROOT
from tests.script.helpers import LAYERS, TASKS, imported, lines_beyond_model, small_spec, text_of
from tests.support import build_model, cli

# A value for each key that differs from what the rules choose for `small_spec`, with the keys that it needs.
CHANGES = {
    "data": {
        **{"path": "photos", "size": 20_000, "format": "table", "images": "a", "labels": "b", "val": 0.3, "test": 0.1},
        **{"group": "g", "columns": "c", "header": ["h"], "rename": {"a": "b"}, "drop": "a", "ignore": 9, "fit": "pad"},
        **{
            "separator": ";",
            "skip": ["x"],
            "threshold": 1,
            "high_depth": True,
            "normalize": "each",
            "spacing": [1, 1, 1],
        },
    },
    "train": {
        **{
            "recipe": "fast",
            "optimizer": "adamw",
            "lr": 0.5,
            "momentum": 0.5,
            "betas": [0.5, 0.6],
            "weight_decay": 0.2,
        },
        **{
            "schedule": "cosine",
            "step_size": 7,
            "gamma": 0.5,
            "batch_size": 6,
            "accumulate": 2,
            "epochs": 3,
            "seed": 5,
        },
        **{"loss": "huber", "label_smoothing": 0.1, "patience": 2, "monitor": "loss", "clip": 3.0},
        **{"class_weights": [1, 2, 3], "backbone_share": 0.5, "views": 2, "min_steps": 9},
    },
    "augment": {
        **{"enabled": False, "content": "overhead", "flip": "vertical", "rotate": 5.0},
        **{"shift": 0.2, "zoom": 0.2, "crop": 0.8},
        **{"brightness": 0.5, "contrast": 0.5, "saturation": 0.5, "mosaic": 0.5, "gain": 0.5, "noise": 0.5},
    },
    "output": {"line_length": 80, "header": "Copyright", "extras": ["report"], "omit": ["cache"], "own": ["other.py"]},
}
SMALL = 'input = [3, 16, 16]\nclasses = 3\n[model]\npreset = "shallow"\n[data]\nsize = 40\n'


def code_of(spec):
    """Without the comments, where a key could be mentioned and yet not followed."""
    text = text_of(spec)
    return text if "output" in spec else ast.dump(ast.parse(text))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("table", CHANGES)
def test_every_key_changes_the_code_or_is_refused(task, table):
    assert CHANGES[table].keys() == Spec.model_fields[table].annotation.model_fields.keys()
    for key, value in CHANGES[table].items():
        needed = {"optimizer": "adam"} if key == "betas" else {}
        try:
            changed = code_of(small_spec(task, **{table: needed | {key: value}}))
        except cnngen.SpecError as error:
            assert all(problem.fix for problem in error.problems)
            assert {problem.place[:2] for problem in error.problems} & {(table, key)}, key
        else:
            assert changed != code_of(small_spec(task, **{table: needed})), key


def test_the_other_keys_belong_to_the_model():
    of_model = {"name", "task", "input", "input_kind", "classes", "targets", "model", "params", "variants", "blocks"}
    assert Spec.model_fields.keys() == of_model | CHANGES.keys()
    spec = small_spec(model={"preset": "resnet", "activation": "gelu"})
    model = cnngen.render(spec)["model.py"]
    assert model[model.index("\nclass ") :] in text_of(spec)
    assert imported(spec).Net().state_dict().keys() == build_model(spec).state_dict().keys()


def varied_spec(seed, task):
    """Most options at once, which makes the longest scripts."""
    pick = random.Random(seed).choice
    folders, everything = task == "classification", seed < 2
    weights = ["imagenet", "runs/best.pt"][seed] if everything else pick([None, "imagenet", "w.pth"])
    presets = ["resnet18"] if weights == "imagenet" else ["resnet18", "vgg11_bn", "efficientnet_b0", "deep"]
    model = {"preset": pick(presets)} | ({"weights": weights} if weights else {})
    model |= {"freeze": pick(["all", "partial", "none"])} if weights and not everything else {}
    train = {"recipe": pick(["fast", "rules"]), "accumulate": 2, "patience": 3, "clip": pick([2.0, False])}
    train |= {"schedule": pick(["step", "cosine", "linear", "constant"])}
    train |= {"recipe": "fast", "schedule": "step", "clip": 2.0} if everything else {}
    train |= {"class_weights": "balanced" if everything else pick(["balanced", [1, 2]])} if task != "regression" else {}
    train |= {"loss": pick(["dice", "cross_entropy"])} if task == "segmentation" and not everything else {}
    data = {"path": "../data/photos"} | ({"test": 0.1} if folders else {})
    data |= {"fit": pick(["crop", "pad"])} if task != "segmentation" else {}
    augment = {"content": "overhead", "rotate": 10, "shift": 0.1}
    augment = augment if everything else pick([augment, {"enabled": False}, {"zoom": 0.25}])
    labels = 2 if everything else pick([2, ["a", 'b"""\n']])
    return small_spec(task, labels, input=[pick([1, 3]), 64, 64], model=model, train=train, data=data, augment=augment)


def test_scripts_are_short_and_pass_black_ruff_and_mypy(tmp_path):
    for task in TASKS:
        for seed, spec in enumerate([*(varied_spec(seed, task) for seed in range(6)), small_spec(task)]):
            assert lines_beyond_model(spec) <= 150, spec
            cnngen.render(spec, tmp_path / f"{task}_{seed}.py", script=True)
        for shape in ([1, 40], [2, 8, 8, 8]):
            train = {"recipe": "fast", "schedule": "step", "accumulate": 2} | (
                {} if task == "regression" else {"class_weights": "balanced"}
            )
            spec = small_spec(task, 1 + shape[0], input=shape, train=train)
            assert lines_beyond_model(spec) <= 150
            cnngen.render(spec, tmp_path / f"{task}_{len(shape)}_axes.py", script=True)
    own = [*LAYERS, {"module": "torch.nn.modules.activation:Softplus"}]
    cnngen.render(
        small_spec(labels=[f"z{i}" for i in range(60, 0, -1)], model={"layers": own}), tmp_path / "a.py", script=True
    )
    narrow = small_spec("multilabel", [f"label {i}" for i in range(40)], output={"line_length": 72})
    assert max(map(len, text_of(narrow).split("\nCLASSES")[1].split("]")[0].splitlines())) <= 72
    settings = ROOT / "pyproject.toml"
    for tool in (
        ["black", "--check", "--config", settings],
        ["ruff", "check", "--no-cache", "--config", settings],
        ["mypy", "--config-file", settings, "--cache-dir", ROOT / ".mypy_cache"],
    ):
        result = subprocess.run([sys.executable, "-m", *tool, "."], capture_output=True, text=True, cwd=tmp_path)
        assert result.returncode == 0, result.stdout + result.stderr


def test_a_long_last_stage_stays_within_the_limit():
    spec = varied_spec(1, "classification")
    assert lines_beyond_model(spec | {"model": spec["model"] | {"preset": "efficientnet_b0"}}) <= 150


def test_a_thousand_class_folders_add_no_lines():
    assert lines_beyond_model(small_spec(labels=[f"kind {i}" for i in range(1000)])) == lines_beyond_model(small_spec())


@pytest.mark.parametrize("task", TASKS)
def test_a_script_imports_torch_and_torchvision_alone(task):
    nodes = list(ast.walk(ast.parse(text_of(varied_spec(0, task)))))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [node.names[0].name for node in nodes if isinstance(node, ast.Import)]
    assert {name.partition(".")[0] for name in modules} - sys.stdlib_module_names == {"torch", "torchvision", "PIL"}


@pytest.mark.parametrize(
    ("spec", "place"),
    [
        (small_spec("detection", model={}, input=[3, 64, 64]), ("task",)),
        (small_spec(input=[5, 32, 32]), ("input",)),
        (small_spec(train={"optimizer": "muon"}), ("train", "optimizer")),
        (small_spec(data={"val": "held"}), ("data", "val")),
        (small_spec("segmentation", {"sky": 0, "road": 128}), ("classes",)),
        (small_spec(model={"preset": "resnet18", "weights": "w.safetensors"}), ("model", "weights")),
        (small_spec(name="Image"), ("name",)),
        (small_spec(model={"layers": [{"block": "Path"}]}, blocks={"Path": {"layers": LAYERS}}), ("blocks", "Path")),
    ],
)
def test_what_a_script_cannot_express_is_refused(spec, place):
    with pytest.raises(cnngen.SpecError) as caught:
        text_of(spec)
    assert [problem.place for problem in caught.value.problems] == [place]


def test_a_refusal_shows_the_line(tmp_path):
    (tmp_path / "spec.toml").write_text(f'{SMALL}group = "x"\n')
    result = cli("render", tmp_path / "spec.toml", "-o", tmp_path / "train.py", "--script")
    assert result.exit_code != 0 and "spec.toml:7: a script cannot follow `group`" in result.stderr
    assert not (tmp_path / "train.py").exists()


def test_data_for_load_data_may_have_any_layout(tmp_path):
    (tmp_path / "scans.bin").write_bytes(b"mine")
    assert str(tmp_path) in text_of(small_spec("regression", data={"path": str(tmp_path)}))


def test_what_is_read_from_the_data_can_be_pinned(tmp_path):
    cli("sample", tmp_path / "data", "--task", "regression")
    spec, top = tmp_path / "spec.toml", 'task = "regression"\ninput = [3, 32, 32]\n'
    spec.write_text(f'{top}[data]\npath = "data"\n')
    first = cli("render", spec, "--script")
    pins = first.stderr.partition("\n\n")[2]
    spec.write_text(f'{top}{pins}path = "data"\n')
    assert cli("render", spec, "--script").stdout == first.stdout != ""


def test_the_recipes_muon_gets_a_stated_substitute(tmp_path):
    (tmp_path / "spec.toml").write_text(f'{SMALL}[train]\nrecipe = "fast"\n')
    result = cli("render", tmp_path / "spec.toml", "--script")
    assert "AdamW stands in" in result.stderr and "AdamW stands in" in result.stdout
    assert "optim.AdamW(" in result.stdout and "LR = 0.004" in result.stdout


def test_a_script_is_checked_and_kept_like_other_output(tmp_path):
    spec, out = tmp_path / "spec.toml", tmp_path / "train.py"
    spec.write_text(f'{SMALL}[output]\nline_length = 88\nheader = "Copyright"\n')
    command = ["render", spec, "-o", out, "--script"]
    assert [cli(*command, *flags).exit_code for flags in (["--check"], [], ["--check"])] == [1, 0, 0]
    text = out.read_text()
    assert "# Copyright" in text and all(
        len(line) <= 88 for line in text.splitlines() if "noqa" not in line and "type: ignore" not in line
    )
    out.write_text(edited := text.replace("SEED = 0", "SEED = 1"))
    assert cli(*command).exit_code != 0 and out.read_text() == edited
    assert "Name a .py file" in cli("render", spec, "-o", tmp_path / "folder", "--script").stderr


def test_a_pretrained_script_gets_the_rates_of_a_spec_that_asks_for_adamw():
    def rates(**train):
        model = {"preset": "resnet18", "weights": "imagenet", "freeze": "none"}
        spec = small_spec("segmentation", input=[3, 64, 64], model=model, train={"recipe": "fast", **train})
        plan = script_plan(spec)[0]
        return plan.train.optimizer.value, plan.train.lr.value, plan.train.backbone_share.value

    assert rates() == rates(optimizer="adamw")
    assert rates(lr=0.02) == rates(lr=0.02, optimizer="adamw")


@pytest.mark.parametrize(("side", "device"), [(4, "cpu"), (10, "cpu"), (14, "mps"), (1, "mps")])
def test_a_mac_trains_on_its_cpu_only_where_mps_cannot_pool(side, device, monkeypatch):
    monkeypatch.setattr("torch.accelerator.current_accelerator", lambda _: "mps")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    layers = [{"conv": 4}, {"max_pool": 2}, {"adaptive_avg_pool": 7}]
    spec = small_spec(input=[3, 2 * side, 2 * side], model={"layers": layers})
    (line,) = (line for line in text_of(spec).splitlines() if '"--device"' in line)
    parser = argparse.ArgumentParser()
    exec(line.strip(), vars(imported(spec)) | {"parser": parser})
    assert parser.parse_args([]).device.type == device
