"""The features of a spec, which decide what its project gets of the templates and the runtime. pruning.py says how."""

import re
from itertools import pairwise

from ..network.graph import Op
from ..pinning import data_options
from ..plan import Plan
from ..spec.inputs import IMAGE, SIGNAL
from .config import augment_keys

MIN_USES = 6  # of a block, as in runtime/training/compiling.py, which cannot be imported without torch


def features_of(plan: Plan) -> set[str]:
    """Its task, its format, its optional parts, the [data] and [augment] keys that are in use, and those named here."""
    channels, layout = plan.network.input[0], plan.data.format.value
    is_image, ops = plan.network.input_kind is IMAGE, plan.network.ops
    derived = {
        plan.network.input_kind.name: True,
        "two_classes": plan.spec.task == "classification" and plan.architecture.labels == 2,
        "single_score": plan.architecture.single_score,
        "tile": plan.data.fit.value == "tile",
        "grey": channels == 1,
        "alpha_band": channels in (2, 4),
        "high_depth": is_image and (bool(plan.spec.data.high_depth) or channels != 3 or layout == "arrays"),
        "augment": bool(augment_keys(plan)),
        "accumulate": plan.train.accumulate.value > 1,
        "transfer": bool(plan.transfer),
        "weights_file": bool(plan.transfer and plan.transfer.file),
        "views": bool(plan.train.views.value),
        "folding": bool(plan.transfer) and plan.model.freeze.value != "none" and not plan.train.views.value,
        "min_steps": plan.train.min_steps.value > 1,
        "clip": bool(plan.train.clip.value),
        "class_weights": bool(plan.train.class_weights.value),
        **dict.fromkeys(("export", "evaluate"), "int8" in plan.spec.output.extras),  # which writes and scores files
        **{kind: any(op.kind in (kind, "module") for op in plan.network.ops) for kind in ("upsample", "gelu")},
        "huge_model": plan.network.parameters > 100_000_000 or any(op.kind == "module" for op in plan.network.ops),
        "adaptive_pool": any(op.kind in ("adaptive_avg_pool", "module") for op in plan.network.ops),
        "muon": plan.train.optimizer.value == "muon",
        "tier": has_tiers(plan),
        "slow_depthwise": is_image and plan.model.freeze.value != "all" and any(map(is_slow_depthwise, ops)),
        # With views, most blocks never run in a step.
        "repeated_blocks": not plan.train.views.value and max(map(len, plan.network.uses.values())) >= MIN_USES,
        "channels_last": plan.network.input_kind is SIGNAL and all(op.kind != "module" for op in ops),
        "drop_path": any(op.kind == "drop_path" for op in ops),
        "reordering": is_image and has_relu_before_pool(plan),
    }
    named = {plan.spec.task, plan.data.format.value, *plan.spec.output.parts, *data_options(plan.spec)}
    return {*named, *augment_keys(plan), *(name for name, is_on in derived.items() if is_on)}


def has_tiers(plan: Plan) -> bool:
    """Whether the training images can be kept on a GPU. Cached features and patches are always read from a file."""
    return "fast_cuda" in plan.spec.output.parts and not plan.train.views.value and plan.data.fit.value != "tile"


def is_slow_depthwise(op: Op) -> bool:
    """Whether runtime/training/depthwise.py has a faster backward pass for it."""
    is_depthwise = op.kind in ("conv", "depthwise") and op.weights["weight"][1] == 1 < op.inputs[0].shape[0]
    return is_depthwise and any(window.kernel > 3 or window.stride > 1 for window in op.windows or ())


def has_relu_before_pool(plan: Plan) -> bool:
    """In a `features` that runs whole; a decoder's skips read between the two."""
    network = plan.network
    kinds = [op.kind for op in network.ops if re.fullmatch(r"features\.\d+", network.paths[op.id])]
    return not plan.task.dense and ("relu", "max_pool") in pairwise(kinds)
