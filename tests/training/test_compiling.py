"""A block is compiled once for each shape, however often the model uses it."""

import copy
import functools
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from cnngen.runtime.training import compiling, graph
from cnngen.runtime.training.muon import Muon
from tests.support import build_model, spec_of
from tests.training import fake_cuda

BLOCK = {"layers": [{"conv": 8}, {"add": "input"}]}
LAYERS = [{"conv": 8}, {"block": "Block", "repeat": 3}, "max_pool", {"block": "Block", "repeat": 4}]


@pytest.fixture
def graphs(monkeypatch):
    """The convolutions in each graph that is compiled."""
    found = []

    def backend(module, _):
        found.append(sum("conv2d" in str(node.target) for node in module.graph.nodes))
        return module.forward

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=backend))
    with torch._dynamo.config.patch(suppress_errors=False, recompile_limit=8):
        yield found


def gradients(model, images):
    torch.manual_seed(0)
    return torch.autograd.grad(model(images).square().sum(), list(model.parameters()))


@pytest.mark.parametrize("drop_path", [0, 0.3])
def test_seven_blocks_at_two_sizes_are_compiled_twice(drop_path, graphs):
    model = build_model(spec_of({"layers": LAYERS, "drop_path": drop_path}, blocks={"Block": BLOCK}))
    plain, images = copy.deepcopy(model), torch.randn(4, 3, 32, 32)
    step = compiling.with_compiled_blocks(functools.partial(gradients, model), model)
    torch.testing.assert_close(step(images), gradients(plain, images))
    torch.testing.assert_close(model.state_dict(), plain.state_dict())
    model.eval()(images[:1])  # as validation does
    assert sum(graphs) == 2


@pytest.mark.parametrize(("limits", "said"), [((0, 1e9), "Compiling the model's blocks"), ((0, 0), "Compiling, which")])
def test_the_runs_length_chooses_what_is_compiled(limits, said, monkeypatch, capsys):
    fake_cuda.install(graph, monkeypatch)
    for name in ("compiled", "with_compiled_blocks"):
        monkeypatch.setattr(graph, name, lambda step, _: step)
    for name, limit in zip(("BLOCKS", "WHOLE", "COMPILE"), (*limits, 0), strict=True):
        monkeypatch.setattr(graph, f"{name}_FROM_SECONDS", limit)
    model = build_model(spec_of(LAYERS, blocks={"Block": BLOCK}))
    config, optimizer = SimpleNamespace(compile=None, graph=True), torch.optim.SGD(model.parameters())
    step = graph.graphed(lambda x: x * 2, model, optimizer, config, 1000)
    assert [step(torch.tensor(n)).item() for n in range(60)] == list(range(0, 120, 2))
    printed = capsys.readouterr().out
    assert said in printed and printed.count("Compiling") == 1 and printed.count("one CUDA graph") == 2


def test_a_falling_rate_does_not_compile_the_step_again(graphs):
    model = build_model(spec_of([{"conv": 8}]))
    optimizer = Muon(model, 0.002, (0.9, 0.999), 0.05)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)

    def step(images):
        optimizer.zero_grad()
        model(images).sum().backward()
        optimizer.step()

    fast = graph.compiled(step, optimizer)
    for _ in range(4):
        fast(torch.randn(2, 3, 8, 8))
        scheduler.step()
    assert sum(graphs) == 1


def test_a_run_with_muon_never_imports_the_compiler(project, tmp_path):
    name = project(train={"recipe": "fast"}).name
    code = f"import sys, {name}.train as t; t.train(t.Config(smoke=True)); print('torch._dynamo' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.splitlines()[-1] == "False", result.stderr
