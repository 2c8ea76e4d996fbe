"""Random specs against torch. CNNGEN_RANDOM_SPECS sets how many seeds each test tries."""

import math
import operator
import os
import re

import pytest
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

import cnngen
from cnngen.emit.model import model_source
from cnngen.plan import make_plan
from tests.generator.compiling import check_traces_and_scripts, import_as_file
from tests.random_specs import random_spec
from tests.support import import_source

SEEDS = int(os.environ.get("CNNGEN_RANDOM_SPECS", 400))
SHARDS = 4
MAX_MACS = 20_000_000


def valid_plans(shard, axes):
    for seed in range(shard, SEEDS, SHARDS):
        try:
            plan = make_plan(random_spec(seed, axes), "explain")
        except cnngen.SpecError:
            continue
        if plan.network.macs < MAX_MACS and max(math.prod(op.output.shape) for op in plan.network.ops) < 200_000:
            yield seed, plan


def run_op_by_op(model, network, images):
    """Follows the network's own data flow, without the generated forward methods. Yields each result."""
    values = {0: images}
    for op in network.ops:
        inputs = [values[source.source].clone() for source in op.inputs]
        if op.kind == "box_head":
            result = model.get_submodule(network.paths[op.id])(inputs, images)
        elif op.callee:
            result = model.get_submodule(network.paths[op.id])(*inputs)
        elif op.kind == "upsample":
            linear = {3: "linear", 4: "bilinear", 5: "trilinear"}[images.ndim]
            result = F.interpolate(inputs[0], inputs[1].shape[2:], mode=linear if "linear" in op.forward else "nearest")
        else:
            result = (
                torch.cat(inputs, 1) if op.kind == "concat" else sum(inputs) if op.kind == "add" else math.prod(inputs)
            )
        values[op.id] = result
        yield result


def check_figures(plan, model):
    network, found = plan.network, cnngen.explain(plan.source.values)
    images = torch.randn(2, *found["input"], dtype=torch.float64)
    with FlopCounterMode(display=False) as flops, torch.no_grad():
        outputs = model(images)
    results = list(run_op_by_op(model, network, images))
    assert [list(result.shape[1:]) for result in results] == [layer["output"] for layer in found["layers"]]
    assert list(outputs.shape[1:]) == found["output"]
    torch.testing.assert_close(outputs, results[-1], equal_nan=True)  # chains of `multiply` can overflow
    assert sum(weight.numel() for weight in model.parameters()) == found["parameters"]
    assert {key: tuple(tensor.shape) for key, tensor in model.state_dict().items()} == network.state_shapes
    assert flops.get_total_flops() == 2 * 2 * found["macs"]


def check_sizes(network, model):
    def run(changes):
        channels, *sides = network.min_input
        model(torch.zeros(1, channels, *map(operator.add, sides, changes), dtype=torch.float64))

    run([0, 0, 0])
    if network.takes_any_size:
        run([5, 2, 1])
    is_exact = not any(op.resize and op.kind.endswith("_norm") for op in network.ops)  # 1x2 would do as well as 2x1
    for axis, side in enumerate(network.min_input[1:]):
        if side > 1 and network.takes_any_size and is_exact:
            with pytest.raises(RuntimeError):
                run([-(other == axis) for other in range(3)])


def check_in_place_changes_nothing(source, model, shape):
    plain = import_source(re.sub(r"(\w+) \+= ", r"\1 = \1 + ", source.replace("inplace=True", "inplace=False")))
    twin = plain.Net().double()
    twin.load_state_dict(model.state_dict())
    images, results = torch.randn(3, *shape, dtype=torch.float64), []
    for each in (model, twin):
        torch.manual_seed(0)
        given = images.clone().requires_grad_()
        outputs = each.train()(given)
        outputs.square().mean().backward()
        assert torch.equal(given, images)
        results.append([outputs, given.grad, *(weight.grad for weight in each.parameters())])
    torch.testing.assert_close(*results, equal_nan=True)


def check_class_count(plan, module):
    if plan.spec.task == "features" or plan.spec.model.layers[0].get("width") == "outputs":
        return  # a block's conditions on the count may leave other layers at another count
    key = "targets" if plan.spec.task == "regression" else "classes"
    other = make_plan({**plan.source.values, key: 5}, "model").network
    assert {key: tuple(tensor.shape) for key, tensor in module.Net(5).state_dict().items()} == other.state_shapes


@pytest.mark.parametrize(("axes", "shard"), [*((2, shard) for shard in range(SHARDS)), (1, 0), (3, 1)])
def test_random_specs_run_as_explained(axes, shard, tmp_path):
    checked = 0
    for seed, plan in valid_plans(shard, axes):
        source = model_source(plan)
        try:
            torch.manual_seed(seed)
            module = import_as_file(source, tmp_path)
            model = module.Net().double().eval()
            check_figures(plan, model)
            check_sizes(plan.network, model)
            check_in_place_changes_nothing(source, model, plan.network.input)
            check_class_count(plan, module)
            check_traces_and_scripts(model, torch.randn(2, *plan.network.input, dtype=torch.float64))
        except BaseException as error:
            error.add_note(f"seed {seed}:\n{source}")
            raise
        checked += 1
    assert checked > SEEDS / SHARDS / 4


@pytest.mark.parametrize("levels", [1, 3])
def test_a_neck_with_towers_runs_as_explained(levels, tmp_path):
    layers = [{"conv": 8, "stride": 4, "name": "tower1"}, *[{"conv": 12, "stride": 2}] * (levels - 1)]
    spec = {"task": "detection", "input": [3, 32, 48], "classes": 2, "model": {"layers": layers, "neck": 8}}
    plan = make_plan(spec, "model")
    model = import_as_file(model_source(plan), tmp_path).Net().double().eval()
    assert [conv.in_channels for conv in model.head.convs] == [16] * levels
    check_figures(plan, model)
    check_in_place_changes_nothing(model_source(plan), model, plan.network.input)
    check_traces_and_scripts(model.eval(), torch.randn(2, *plan.network.input, dtype=torch.float64))
