"""Machines that the tests may not have: GPUs without bf16, ROCm, Apple's MPS, and several GPUs."""

import copy
import math
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from cnngen.runtime.common.errors import InputError
from cnngen.runtime.engine.checkpoints import layers_of
from cnngen.runtime.engine.device import find_device, loss_scaler, to_device, uses_bf16
from cnngen.runtime.training import distributed
from cnngen.runtime.training.pretrained import freeze_statistics
from tests.support import build_model, epoch_rows
from tests.training import fake_cuda
from tests.training.test_graph import EAGER, OPTIMIZERS

CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)
TINY = {"input": [3, 8, 8], "model": {"layers": [{"conv": 4}, "max_pool"]}}
FP16 = ("--device", "cpu", "--precision", "fp16", "--epochs", 2, "--batch-size", 48)


@pytest.fixture
def gpu(monkeypatch):
    """Makes torch report a card. Its own `is_bf16_supported` then runs as it would there."""

    def install(name="Tesla T4", major=7, chip=None):
        card = SimpleNamespace(name=name, major=major, gcnArchName=chip or name)
        fakes = {"is_available": True, "device_count": 1, "current_device": 0, "get_device_properties": card}
        for function, value in (fakes | {"set_device": None}).items():
            monkeypatch.setattr(torch.cuda, function, lambda *_, value=value: value)
        monkeypatch.setattr(torch.version, "hip", chip and "6.4")
        monkeypatch.setattr(torch.version, "cuda", None if chip else "12.6")

    return install


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        (("NVIDIA H100", 9), "bf16"),
        (("Tesla T4", 7), "fp16"),
        (("Tesla V100", 7), "fp16"),
        (("NVIDIA GeForce GTX 1660", 7), "fp32"),
        (("Tesla P100", 6), "fp32"),
        (("AMD Radeon VII", 9, "gfx906:sramecc+:xnack-"), "fp16"),
        (("AMD Radeon RX 6800", 10, "gfx1030"), "fp16"),
        (("AMD Instinct MI100", 9, "gfx908:sramecc+:xnack-"), "bf16"),
        (("AMD Instinct MI250", 9, "gfx90a:sramecc+:xnack-"), "bf16"),
        (("AMD Radeon RX 7900 XTX", 11, "gfx1100"), "bf16"),
    ],
    ids=str,
)
def test_each_card_gets_the_precision_that_it_is_fast_in(card, expected, gpu):
    optimizer = OPTIMIZERS["adam"](nn.Linear(1, 1))
    gpu(*card)
    assert uses_bf16(GPU, "auto") == (expected == "bf16")
    assert loss_scaler(optimizer, GPU, "auto").is_enabled() == (expected == "fp16")
    assert not loss_scaler(optimizer, GPU, "fp32").is_enabled()


def test_a_card_without_kernels_gets_a_message(gpu, monkeypatch):
    def launch(*_, **__):
        raise torch.AcceleratorError("CUDA error: no kernel image is available for execution on the device\nSearch for")

    gpu("Tesla P100", 6)
    monkeypatch.setattr(torch, "ones", launch)
    with pytest.raises(InputError, match=r"no kernel image .* device\. Try another --device, or a torch built"):
        find_device()
    assert find_device("cpu") == CPU


@pytest.mark.parametrize("unscaled_first", [True, False])
@pytest.mark.parametrize("name", ["sgd", "adam", "muon"])
def test_steps_that_overflow_are_as_if_never_taken(name, unscaled_first, monkeypatch):
    def weights_after(factors, precision):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Conv2d(1, 4, 3, bias=False), nn.Flatten(), nn.Linear(4, 1))
        model[0].weight.data *= 2 / model[0].weight.norm()  # as Muon keeps it
        optimizer, images = OPTIMIZERS[name](model), torch.randn(8, 1, 3, 3)
        scaler = loss_scaler(optimizer, CPU, precision)
        for factor in factors:
            optimizer.zero_grad()
            scaler.scale(model(images).square().mean() * factor).backward()
            if unscaled_first:
                scaler.unscale_(optimizer)
            scaler.step(optimizer)
            scaler.update()
        return model.state_dict()

    monkeypatch.setattr(torch, "empty_like", lambda tensor: torch.full_like(tensor, math.nan))
    found = weights_after([math.inf, 1, 1], "fp16"), weights_after([1, 1, math.inf], "fp16")
    expected = weights_after([1, 1], "fp32")
    torch.testing.assert_close(found[0], expected)
    torch.testing.assert_close(found[1], expected, rtol=2e-2, atol=0)  # Muon rescales its filters even then


@pytest.mark.parametrize("train", [{}, {"recipe": "fast", "accumulate": 2}], ids=str)
def test_fp16_scales_its_loss_inside_the_graph(train, project, tmp_path, capsys, monkeypatch):
    made = project(train=train, **TINY)
    fake_cuda.install(made.module("runtime.training.graph"), monkeypatch)
    scaler = torch.amp.GradScaler
    monkeypatch.setattr(torch.amp, "GradScaler", lambda *a, **k: scaler(*a, 2.0**24, growth_interval=2, **k))
    assert made.train(tmp_path / "graph", *FP16)["device"] == "CPU in fp16"
    assert fake_cuda.Graph.replays == 5 and EAGER not in capsys.readouterr().out
    made.train(tmp_path / "eager", *FP16, "--no-graph")
    graph, eager = (torch.load(tmp_path / run / "last.pt") for run in ("graph", "eager"))
    assert graph["states"]["scaler"] == eager["states"]["scaler"] and graph["states"]["scaler"]["scale"] < 2**24
    torch.testing.assert_close(graph["model"], eager["model"], rtol=1e-2, atol=1e-3)


def test_fp16_learns_what_fp32_does_and_resumes_exactly(project, tmp_path):
    made = project(**TINY)
    made.train(tmp_path / "fp32", *FP16, "--precision", "fp32")
    made.train(tmp_path / "unbroken", *FP16)
    with made.interrupted_after(1):
        made.train(tmp_path / "broken", *FP16)
    made.train(tmp_path / "broken", "--resume", "--device", "cpu")
    fp32, unbroken, broken = (epoch_rows(tmp_path / run)[-1]["val_loss"] for run in ("fp32", "unbroken", "broken"))
    assert broken == unbroken != fp32 and unbroken == pytest.approx(fp32, rel=0.02)


def test_a_run_resumes_on_a_card_that_needs_fp16(project, tmp_path, monkeypatch):
    made = project(**TINY)
    with made.interrupted_after(1):
        made.train(tmp_path / "run", *FP16, "--precision", "fp32")
    monkeypatch.setattr(made.module("train"), "loss_scaler", lambda *given: loss_scaler(*given[:2], "fp16"))
    assert made.train(tmp_path / "run", "--resume", "--device", "cpu")["device"] == "CPU in fp16"


def test_a_project_without_fp16_says_so(project, tmp_path):
    assert "omit = []" in project(output={"extras": []}, **TINY).refusal(tmp_path / "run", *FP16)


@pytest.mark.parametrize(("shape", "size"), [((3, 4, 4), 7), ((3, 10, 5), 3), ((3, 8, 3), [2, 6]), ((2, 11), 4)])
def test_mps_pools_any_size_as_the_cpu_does(shape, size, monkeypatch):
    layers = [{"conv": 4}, {"adaptive_avg_pool": size}, "flatten"]
    model = build_model({"input": list(shape), "classes": 2, "model": {"layers": layers}})
    images = torch.randn(2, *shape, requires_grad=True)
    expected, own = model(images), torch.nn.functional.adaptive_avg_pool1d
    on_mps = copy.deepcopy(model)
    monkeypatch.setattr(on_mps, "to", lambda device: on_mps)
    monkeypatch.delattr(torch.nn.functional, "adaptive_avg_pool2d")
    monkeypatch.setattr(torch.nn.functional, "adaptive_avg_pool1d", lambda x, n: None if x.grad_fn else own(x, n))
    found = to_device(on_mps, torch.device("mps"))(images)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), images) for each in (found, expected)))
    assert layers_of(on_mps) == layers_of(model)


@pytest.mark.parametrize(
    ("backend", "batch_size", "is_shared"), [("nccl", 16, True), ("nccl", 64, False), ("gloo", 16, False)]
)
def test_small_shares_on_gpus_have_common_batch_statistics(backend, batch_size, is_shared, monkeypatch):
    for name, value in {"is_initialized": True, "get_world_size": 4, "get_backend": backend}.items():
        monkeypatch.setattr(torch.distributed, name, lambda *_, value=value: value)
    monkeypatch.setattr(nn.parallel, "DistributedDataParallel", lambda model: model)
    model = nn.Sequential(nn.BatchNorm2d(2).requires_grad_(False), nn.BatchNorm2d(2))
    freeze_statistics(model)
    images, layers, weights = torch.randn(2, 2, 3, 3), layers_of(model), list(model.parameters())
    expected = model.eval()(images)
    distributed.in_parallel(model, batch_size)
    assert isinstance(model[1], nn.SyncBatchNorm) == is_shared
    assert layers_of(model) == layers and list(map(id, model.parameters())) == list(map(id, weights))
    assert torch.equal(model(images), expected)
    assert [norm.training for norm in model.train()] == [False, True]


def test_only_a_long_run_autotunes(project, tmp_path, monkeypatch):
    made = project(**TINY)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    for epochs, expected in ((1000, True), (10, False)):
        with made.interrupted_after(1):
            made.train(tmp_path / str(epochs), "--epochs", epochs, "--batch-size", 48, "--device", "cpu")
        assert torch.backends.cudnn.benchmark == expected
