"""The edits of docs/editing.md, applied to a rendered project."""

import json
import logging
import re
import shutil
import sys
import tomllib
from unittest import mock

import pytest
import torch
from PIL import Image

from tests.golden import ROOT
from tests.support import Project, epoch_rows
from tests.training.test_runs import CPU, assert_same_run

PAGE = (ROOT / "docs/editing.md").read_text(encoding="utf-8")
EDITS = dict(re.findall(r"^## ([^\n]+)\n(?:(?!^## ).)*?^```diff\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))
FLAGS = ("--epochs", 3, *CPU)


@pytest.fixture(scope="module")
def data(sample, tmp_path_factory):
    root = tmp_path_factory.mktemp("editing")
    for split, start, stop in (("train", 0, 16), ("val", 16, 22)):
        for folder in sample("classification").iterdir():
            (root / split / folder.name).mkdir(parents=True)
            for file in sorted(folder.iterdir())[start:stop]:
                shutil.copy(file, root / split / folder.name)
    return root


def edited(title, data, folder, **tables):
    spec = tomllib.loads((ROOT / "examples/classification.toml").read_text(encoding="utf-8"))
    made = Project(spec | {"input": [3, 16, 16], "data": spec["data"] | {"path": str(data)}} | tables, folder)
    script = made.folder / "train.py"
    source = script.read_text(encoding="utf-8")
    for hunk in EDITS[title].replace("from runtime", "from .runtime").split("@@\n") if title else ():
        old, new = ("".join(line[1:] for line in hunk.splitlines(True) if line[0] != sign) for sign in "+-")
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    script.write_text(source, encoding="utf-8")
    return made


def trained(made, folder):
    """Trains once without a break, and checks that a run that is stopped and resumed ends the same."""
    summary = made.train(folder / "run", *FLAGS)
    with made.interrupted_after(1):
        made.train(folder / "broken", *FLAGS)
    made.train(folder / "broken", "--resume")
    assert_same_run(folder / "run", folder / "broken")
    return summary


def evaluated(made, run):
    with mock.patch.object(sys, "argv", ["evaluate.py", str(run / "best.pt"), "--out", str(run / "again")]):
        made.module("evaluate").main()
    return json.loads((run / "again/summary.json").read_text(encoding="utf-8"))["val"]


def predicted(made, run, data):
    """The probability that predict.py gives to the true class of each validation image."""
    results = made.module("predict").Predictor(run / "best.pt", "cpu")(data / "val")
    return torch.tensor([each["probabilities"][each["file"].split("/")[-2]] for each in results])


def batches_seen(made, monkeypatch):
    """Fills a list with what `step` is given."""
    seen, script = [], made.module("train")
    monkeypatch.setattr(script, "graphed", lambda step, *_: lambda *batch: seen.append(batch) or step(*batch))
    return seen


def test_the_page_has_six_short_edits():
    assert len(EDITS) == 6
    assert max(sum(line.startswith("+") for line in diff.splitlines()) for diff in EDITS.values()) <= 10


def test_another_loss(data, tmp_path):
    made = edited("Another loss", data, tmp_path)
    summary, right = trained(made, tmp_path), predicted(made, tmp_path / "run", data)
    assert summary["val"]["loss"] == pytest.approx(((1 - right) ** 2 * -right.log()).mean().item(), rel=1e-4)
    assert evaluated(made, tmp_path / "run") == summary["val"]
    assert epoch_rows(tmp_path / "run")[0]["train_loss"] < 0.7  # cross-entropy starts at 1.1


def test_mixup(data, tmp_path, monkeypatch):
    made = edited("MixUp", data, tmp_path)
    seen, summary = batches_seen(made, monkeypatch), trained(made, tmp_path)
    assert len(seen) == 2 * 9 and all(targets.shape == (16, 3) for _, targets in seen)
    assert len({targets.max(1).values.min().item() for _, targets in seen}) > 6
    assert summary["val"]["loss"] == pytest.approx(
        -predicted(made, tmp_path / "run", data).log().mean().item(), rel=1e-4
    )


def test_a_torchvision_transform(data, tmp_path, monkeypatch):
    made = edited("A torchvision transform", data, tmp_path)
    seen, summary = batches_seen(made, monkeypatch), trained(made, tmp_path)
    erased = torch.stack([(images == 0).all(1).flatten(1).any(1) for images, _ in seen]).float()
    assert 0.3 < erased.mean() < 0.7 and erased.std(1).min() > 0
    assert summary["val"]["loss"] == pytest.approx(
        -predicted(made, tmp_path / "run", data).log().mean().item(), rel=1e-4
    )


@pytest.mark.parametrize("optimizer", ["sgd", "muon"])
def test_a_torch_scheduler(optimizer, data, tmp_path):
    trained(edited("A torch scheduler", data, tmp_path, train={"optimizer": optimizer, "lr": 0.004}), tmp_path)
    reference = torch.optim.SGD([torch.zeros(1)])
    scheduler, rates = torch.optim.lr_scheduler.OneCycleLR(reference, 0.004, 9), []
    for _ in range(9):
        rates += scheduler.get_last_lr()
        reference.step()
        scheduler.step()
    assert [row["lr"] for row in epoch_rows(tmp_path / "broken")] == pytest.approx(rates[2::3])


def test_your_own_dataset(data, tmp_path):
    data = shutil.copytree(data, tmp_path / "data")
    made, run = edited("Your own Dataset", data, tmp_path), tmp_path / "run"
    summary = trained(made, tmp_path)
    assert torch.load(run / "best.pt")["preprocessing"]["mean"] == [0.5] * 3
    assert summary["val"]["loss"] == pytest.approx(-predicted(made, run, data).log().mean().item(), rel=1e-4)
    assert evaluated(made, run) == summary["val"]
    assert "A training batch" in (run / "report.html").read_text(encoding="utf-8")
    for file in data.glob("val/*/*"):
        Image.new("RGB", (64, 64)).save(file)
    assert evaluated(made, run)["accuracy"] == pytest.approx(1 / 3)


def test_a_logger(data, tmp_path, caplog):
    caplog.set_level(logging.INFO, "shapes")
    trained(edited("A logger", data, tmp_path), tmp_path)
    logged = [record.msg for record in caplog.records if record.name == "shapes"]
    assert logged[:3] == epoch_rows(tmp_path / "run")
    assert logged[-2:] == epoch_rows(tmp_path / "broken")[1:]


def test_a_field_that_was_added_since_does_not_block_resuming(data, tmp_path):
    plain = edited(None, data, tmp_path)
    with plain.interrupted_after(1):
        plain.train(tmp_path / "run", *FLAGS)
    assert edited("A logger", data, tmp_path).train(tmp_path / "run", "--resume", "--project", "x")["epochs"] == 3


@pytest.mark.parametrize(
    ("pattern", "new"),
    [
        (r"torch\.optim\.SGD\([^)]*\)[^)]*\)", "torch.optim.NAdam(model.parameters(), 0.002)"),
        (r"ShuffledLoader\(.*", 'torch.utils.data.DataLoader(data.splits["train"], 20, shuffle=True)'),
    ],
    ids=["NAdam", "DataLoader"],
)
def test_another_optimizer_or_loader_trains_and_resumes(pattern, new, data, tmp_path):
    made = edited(None, data, tmp_path)
    source, count = re.subn(pattern, new, (made.folder / "train.py").read_text(encoding="utf-8"))
    (made.folder / "train.py").write_text(source, encoding="utf-8")
    trained(made, tmp_path)
    losses = [row["train_loss"] for row in epoch_rows(tmp_path / "run")]
    assert count == 1 and losses[-1] < losses[0]


def test_train_is_a_function_that_reads_no_command_line(data, tmp_path, monkeypatch):
    script = edited(None, data, tmp_path).module("train")
    monkeypatch.setattr(sys, "argv", ["ipykernel_launcher.py", "-f", "kernel.json"])
    summaries = [script.train(script.Config(data=str(data), out=str(tmp_path / run), epochs=2)) for run in "ab"]
    assert summaries[0] == json.loads((tmp_path / "a/summary.json").read_text(encoding="utf-8"))
    assert summaries[0]["val"] == summaries[1]["val"]
    assert script.train(script.Config(out=tmp_path / "a", resume=True))["val"] == summaries[0]["val"]


@pytest.mark.parametrize("task", ["multilabel", "regression", "segmentation", "detection"])
def test_every_task_takes_a_plain_dataset(task, project, tmp_path, monkeypatch):
    made = project(task, input=[3, 64, 64], output={"extras": ["report"]})
    script, expected = made.module("train"), made.train(tmp_path / "own", "--smoke", *CPU)
    load_data = script.load_data

    def as_lists(config):
        data = load_data(config)
        return script.Data(data.task, {name: [each[n] for n in range(len(each))] for name, each in data.splits.items()})

    monkeypatch.setattr(script, "load_data", as_lists)
    monkeypatch.setattr(made.module("runtime.training.dataset"), "DataLoader", seeded_apart)
    found = made.train(tmp_path / "plain", "--smoke", *CPU)
    assert found["val"].pop("per_class").keys() == expected["val"].pop("per_class").keys()
    assert found["val"].pop("intervals").keys() == expected["val"].pop("intervals").keys()
    assert found["val"].pop("at_cutoff", {}) == pytest.approx(expected["val"].pop("at_cutoff", {}), abs=1e-3)
    assert found["val"] == pytest.approx(expected["val"], abs=1e-3)


def seeded_apart(*arguments, **options):
    """A DataLoader that leaves the global generator alone, so that both runs augment alike."""
    return torch.utils.data.DataLoader(*arguments, **options, generator=torch.Generator())
