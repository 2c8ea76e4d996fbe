"""What only a CUDA GPU can show."""

import pytest
import torch

from tests.support import epoch_rows

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
TASKS = ["classification", "multilabel", "regression", "segmentation", "detection"]
GRAPH = "replays as one CUDA graph"
FLAGS = ("--epochs", 2, "--precision", "fp32", "--batch-size", 24)


def losses(run):
    return [row[name] for row in epoch_rows(run) for name in ("train_loss", "val_loss")]


@pytest.fixture(autouse=True)
def true_fp32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.mark.parametrize("train", [{}, {"optimizer": "adam", "accumulate": 2}, {"recipe": "fast"}], ids=str)
@pytest.mark.parametrize("task", TASKS)
def test_graph_replay_matches_eager_steps(task, train, project, tmp_path, capsys):
    weighted = {} if task == "regression" else {"class_weights": "balanced"}
    made = project(task, train=train | weighted)
    made.train(tmp_path / "graph", *FLAGS)
    assert GRAPH in capsys.readouterr().out
    made.train(tmp_path / "eager", *FLAGS, "--no-graph")
    assert losses(tmp_path / "graph") == pytest.approx(losses(tmp_path / "eager"), rel=5e-3)


@pytest.mark.parametrize("task", ["classification", "detection"])
def test_a_long_run_is_compiled_and_learns_the_same(task, project, tmp_path, capsys, monkeypatch):
    made = project(task, augment={"enabled": False})  # compiled code draws other random numbers
    monkeypatch.setattr(made.module("runtime.training.graph"), "COMPILE_FROM_SECONDS", 0)
    made.train(tmp_path / "compiled", *FLAGS)
    said = capsys.readouterr().out
    assert "Compiling" in said and GRAPH in said and "eagerly" not in said
    made.train(tmp_path / "plain", *FLAGS, "--no-compile")
    assert "Compiling" not in capsys.readouterr().out
    assert losses(tmp_path / "compiled") == pytest.approx(losses(tmp_path / "plain"), rel=5e-3)


@pytest.mark.parametrize("task", ["classification", "segmentation"])
def test_the_mapped_tier_feeds_the_same_captured_step(task, project, tmp_path, capsys):
    made = project(task)
    made.train(tmp_path / "resident", *FLAGS)
    assert "kept on the device" in capsys.readouterr().out
    made.train(tmp_path / "mapped", *FLAGS, "--tier", "mapped")
    said = capsys.readouterr().out
    assert "memory-mapped" in said
    assert GRAPH in said
    assert losses(tmp_path / "mapped") == pytest.approx(losses(tmp_path / "resident"), rel=2e-3)


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "muon"])
def test_a_resumed_graph_continues_the_run(optimizer, project, tmp_path, monkeypatch):
    made = project(train={"optimizer": optimizer, "schedule": "cosine"})
    made.train(tmp_path / "unbroken", *FLAGS)
    with made.interrupted_after(1):
        made.train(tmp_path / "broken", *FLAGS)
    made.train(tmp_path / "broken", "--resume")
    assert losses(tmp_path / "broken") == pytest.approx(losses(tmp_path / "unbroken"), rel=5e-3)


def test_a_step_that_reads_the_device_runs_eagerly_and_says_so(project, tmp_path, capsys, monkeypatch):
    (tmp_path / "peeking.py").write_text(
        "from torch import nn\n"
        "class Peek(nn.Module):\n"
        "    def forward(self, x):\n"
        "        return x if x.sum().item() else -x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    made = project(model={"layers": [{"conv": 8}, {"module": "peeking.Peek"}]})
    assert made.train(tmp_path / "run", *FLAGS)["epochs"] == 2
    assert "runs eagerly" in capsys.readouterr().out


def test_bf16_is_the_default_and_drop_path_is_captured(project, tmp_path, capsys):
    summary = project(model={"preset": "efficientnet_b0"}).train(tmp_path / "run", "--epochs", 1)
    assert GRAPH in capsys.readouterr().out
    assert summary["device"].endswith("bf16") == torch.cuda.is_bf16_supported(including_emulation=False)


@pytest.mark.parametrize("train", [{}, {"optimizer": "adam"}, {"recipe": "fast"}], ids=str)
def test_fp16_is_captured_and_learns_what_fp32_does(train, project, tmp_path, capsys):
    made = project(train=train)
    assert made.train(tmp_path / "fp16", *FLAGS, "--precision", "fp16")["device"].endswith("fp16")
    assert GRAPH in capsys.readouterr().out
    made.train(tmp_path / "fp32", *FLAGS)
    assert losses(tmp_path / "fp16") == pytest.approx(losses(tmp_path / "fp32"), rel=0.1)


def test_a_step_trains_on_the_images_that_it_is_given(project, tmp_path, monkeypatch):
    made = project()
    graphed = made.module("train").graphed

    def blanked(*arguments):
        step = graphed(*arguments)
        return lambda images, targets: step(torch.zeros_like(images), targets)

    monkeypatch.setattr(made.module("train"), "graphed", blanked)
    made.train(tmp_path / "run", "--epochs", 5)
    assert epoch_rows(tmp_path / "run")[-1]["train_loss"] > 1
