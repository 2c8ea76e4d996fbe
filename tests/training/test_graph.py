"""`graphed` changes speed and nothing else: on a GPU if there is one, and on a stand-in for its graphs."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from cnngen.runtime.training import graph
from cnngen.runtime.training.muon import Muon
from tests.training import fake_cuda
from tests.training.test_runs import CPU

REPLAYS, EAGER = "replays as one CUDA graph", "runs eagerly"
OPTIMIZERS = {
    "sgd": lambda model: torch.optim.SGD(model.parameters(), 0.05, 0.9, fused=True),
    "adam": lambda model: torch.optim.Adam(model.parameters(), 0.01, fused=True),
    "muon": lambda model: Muon(model, 0.002, (0.9, 0.999), 0.05),
    "nadam": lambda model: torch.optim.NAdam(model.parameters(), 0.01),
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request, monkeypatch):
    if request.param == "cpu":
        fake_cuda.install(graph, monkeypatch)
    else:
        monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    return request.param


def train(device, wrap, optimizer="sgd", inside=lambda: lambda images: images, outside=lambda run, n: (), sizes=(8,)):
    """Twenty steps, each on a new batch. `inside` makes a change to the step, and `outside` gives it more arguments."""
    for seed in (torch.manual_seed, np.random.seed, random.seed):
        seed(0)
    layers = (
        nn.Conv2d(1, 4, 3, bias=False),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(16, 3),
    )
    model, change, losses = nn.Sequential(*layers).to(device), inside(), []
    run = SimpleNamespace(model=model, optimizer=OPTIMIZERS[optimizer](model))
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(run.optimizer, 25)

    def step(images, targets, scale=1.0):
        run.optimizer.zero_grad()
        loss = F.cross_entropy(model(change(images)), targets) * (scale if epoch < late else 0.5)
        loss.backward()
        run.optimizer.step()
        return loss.detach()

    step, epoch, late = wrap(step, model, run.optimizer), 0, 1
    for number in range(20):
        size = sizes[number % len(sizes)]
        batch = torch.randn(size, 1, 4, 4, device=device), torch.randint(3, (size,), device=device)
        extra, epoch = outside(run, number), getattr(run, "epoch", 0)
        losses.append(step(*batch, *extra))
        scheduler.step()
    return losses, model.state_dict(), [group["lr"] for group in run.optimizer.param_groups]


def said_while_matching(device, capsys, **options):
    expected, found = train(device, lambda step, *_: step, **options), train(device, graph.graphed, **options)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)
    return capsys.readouterr().out


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "muon"])
def test_a_replay_follows_its_arguments_the_rate_and_the_devices_generator(optimizer, device, capsys):
    said = said_while_matching(device, capsys, optimizer=optimizer)
    assert REPLAYS in said and EAGER not in said
    assert device == "cuda" or fake_cuda.Graph.replays == 13


@pytest.mark.parametrize("sizes", [(8, 8, 8, 5), (5, *[8] * 19)], ids=["last", "first"])
def test_another_shape_runs_eagerly_between_replays(sizes, device, capsys):
    assert REPLAYS in said_while_matching(device, capsys, sizes=sizes)


def own_generator():
    generator = np.random.default_rng(0)
    return lambda images: images * generator.random()


@pytest.mark.parametrize(
    ("inside", "reason"),
    [
        (lambda: lambda images: images.flip(3) if random.random() < 1e-9 else images, "on the host"),
        (lambda: lambda images: images * np.random.beta(1, 1), "on the host"),
        (own_generator, "differs from one call to the next"),
        (lambda: lambda images: images if images.sum().item() else -images, "waits for the device"),
    ],
    ids=["random", "numpy", "own generator", "item"],
)
def test_what_a_graph_would_freeze_is_declined_with_the_reason(inside, reason, device, capsys):
    said = said_while_matching(device, capsys, inside=inside)
    assert reason in said and REPLAYS not in said


def test_a_draw_from_torchs_cpu_generator_and_a_tensor_elsewhere_are_noticed(monkeypatch):
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", lambda mode: None)
    for step, reason in ((lambda: torch.rand(1), "on the host"), (lambda: torch.ones(1) + 1, "is not on meta")):
        watch = graph.Watch(torch.device("meta"))
        watch.run(step, ())
        assert reason in watch.fault


def test_an_optimizer_that_cannot_be_captured_runs_eagerly(device, capsys):
    assert EAGER in said_while_matching(device, capsys, optimizer="nadam")


@pytest.mark.parametrize(
    "change",
    [
        lambda run: run.optimizer.param_groups[0].update(momentum=0.1),
        lambda run: run.model[1].eval(),
        lambda run: run.model[0].requires_grad_(False),
        lambda run: setattr(run, "epoch", 1),
        lambda run: (0.25,),
    ],
    ids=["momentum", "eval", "freezing", "variable", "argument"],
)
def test_a_later_change_ends_the_replays(change, device, capsys):
    def outside(run, number):
        return extra if number >= 12 and isinstance(extra := change(run), tuple) else ()

    said = said_while_matching(device, capsys, outside=outside)
    assert REPLAYS in said and "has changed" in said


def test_a_long_run_is_compiled_and_captured_again(device, capsys, monkeypatch):
    compiled = []
    monkeypatch.setattr(graph, "compiled", lambda step, _: compiled.append(step) or step)
    monkeypatch.setattr(graph, "COMPILE_FROM_SECONDS", 0)
    model = nn.Linear(2, 2).to(device)
    config, optimizer = SimpleNamespace(compile=None, graph=True), OPTIMIZERS["sgd"](model)
    step = graph.graphed(lambda x: x * 2, model, optimizer, config, 1000)
    assert [step(torch.tensor(n, device=device)).item() for n in range(60)] == list(range(0, 120, 2))
    assert len(compiled) == 1 and capsys.readouterr().out.count(REPLAYS) == 2


@pytest.mark.parametrize(
    ("task", "train"),
    [
        ("classification", {"class_weights": "balanced"}),
        ("classification", {"recipe": "fast", "accumulate": 2}),
        ("multilabel", {"optimizer": "adam"}),
        ("regression", {}),
        ("segmentation", {"recipe": "fast"}),
        ("detection", {"recipe": "fast"}),
    ],
    ids=str,
)
def test_a_projects_step_is_captured_and_trains_as_with_no_graph(task, train, project, tmp_path, capsys, monkeypatch):
    made, flags = project(task, train=train, input=[3, 16, 16]), ("--epochs", 2, "--batch-size", 48, *CPU)
    fake_cuda.install(made.module("runtime.training.graph"), monkeypatch)
    made.train(tmp_path / "eager", *flags, "--no-graph")
    assert fake_cuda.Graph.replays == 0
    made.train(tmp_path / "graph", *flags)
    assert fake_cuda.Graph.replays == 5 and EAGER not in capsys.readouterr().out
    torch.testing.assert_close(
        *(torch.load(tmp_path / run / "last.pt")["model"] for run in ("eager", "graph")), rtol=1e-3, atol=1e-3
    )
