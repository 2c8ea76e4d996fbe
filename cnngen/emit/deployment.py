"""What predict.py, evaluate.py and export.py need to know about a task and its network."""

import math
from typing import Any, NamedTuple

from ..network.network import Network
from ..plan import Plan


class Exported(NamedTuple):
    """The output of the ONNX file."""

    name: str
    meaning: str


BEST = "(default: the one with the best validation F1)"
CUTOFFS = {  # with their help
    "classification": {"threshold": f"the second class's cut-off {BEST}"},
    "multilabel": {"threshold": f"a label's least probability {BEST}"},
    "detection": {
        "threshold": f"a box's least score {BEST}",
        "iou": "a box that overlaps a better one of its class by more is dropped",
    },
}
PICTURE_FLAGS = {"segmentation": "--out masks --pictures", "detection": "--out pictures"}
PILLOW_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
POOLS = ("max_pool", "avg_pool", "adaptive_avg_pool")


def deployment_values(plan: Plan) -> dict[str, Any]:
    task = plan.spec.task
    dense = plan.task.dense  # a mask or a box already shows where the evidence is
    reader = last_map_reader(plan.network) if "heatmap" in plan.spec.output.extras and not dense else None
    return {
        "dense": dense,
        "answer": plan.task.prediction_key,
        "cutoffs": CUTOFFS.get(task, {}) if task != "classification" or plan.architecture.labels == 2 else {},
        "heatmap_reader": reader,
        "picture_flag": "--heatmap" if reader else PICTURE_FLAGS.get(task),
        "writes_by_default": bool(reader) or task == "segmentation",
        "exported": Exported(plan.task.onnx_output, plan.task.onnx_meaning),
        "mode": PILLOW_MODES.get(plan.network.input[0]),
    }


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
