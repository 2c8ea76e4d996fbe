"""What predict.py, evaluate.py and export.py need to know about a task and its network."""

import math
from typing import Any, NamedTuple

from ..network.network import Network
from ..plan import Plan
from ..spec.inputs import IMAGE

PILLOW_MODES = {1: "L", 3: "RGB"}  # for ordinary images; others take the runtime's own decoding
POOLS = ("max_pool", "avg_pool", "adaptive_avg_pool")


class Head(NamedTuple):
    """The last layer with weights, whose input is an image's embedding."""

    path: str
    width: int
    reads_map: bool


def deployment_values(plan: Plan) -> dict[str, Any]:
    task = plan.task
    has_heatmaps = "heatmap" in plan.spec.output.extras and not task.dense  # a mask or a box shows the place already
    has_heatmaps &= plan.network.input_kind is IMAGE
    has_choice = task.name != "classification" or plan.architecture.labels == 2
    return {
        "dense": task.dense,
        "answer": task.prediction_key,
        "cutoffs": dict(task.cutoffs) if has_choice else {},
        "heatmap_layer": (last_map_reader(plan.network) or "") if has_heatmaps else "",
        "head": head_of(plan.network) if "embed" in plan.spec.output.parts else None,
        "onnx_output": task.onnx_output,
        "onnx_meaning": plan.network.input_kind.worded(task.onnx_meaning),
        "mode": None if plan.spec.data.high_depth else PILLOW_MODES.get(plan.network.input[0]),
    }


def head_of(network: Network) -> Head | None:
    """A detector has such a layer for each map; the coarsest sees the most. torch.fx would hide any other class."""
    layers = [op for op in network.ops if op.kind == "module" or any(len(each) > 1 for each in op.weights.values())]
    if not layers or not (layers[-1].callee.startswith("nn.") or layers[-1].kind == "box_head"):
        return None
    op = layers[-1]
    path = network.paths[op.id] + (f".convs.{len(op.inputs) - 1}" if op.kind == "box_head" else "")
    return Head(path, op.inputs[-1].shape[0], len(op.inputs[-1].shape) > 1)


def last_map_reader(network: Network) -> str | None:
    """The path of the last module that reads a map of several cells, or of a pool that only coarsens that map."""
    by_id = {op.id: op for op in network.ops}
    readers = [op for op in network.ops if op.callee and math.prod(op.inputs[0].shape[1:]) > 1]
    if not readers:
        return None
    reader = readers[-1]
    while (maker := by_id.get(reader.inputs[0].source)) and maker.kind in POOLS:
        reader = maker
    return network.paths[reader.id]
