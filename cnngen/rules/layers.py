"""What became of the [model] keys once the network was built."""

from collections.abc import Collection

from ..network.layer import Defaults
from ..network.network import Network
from ..spec.problems import Problem
from ..spec.schema import Spec
from ..spec.tasks import TASKS
from .decisions import Decider, Decision


def decide_network(
    spec: Spec, settled: Collection[str], network: Network, problems: list[Problem]
) -> dict[str, Decision]:
    """The head, and what the guards did. Reports each key that reached no layer."""
    model = Decider("model", spec.model, problems)
    report_idle_keys(model, network)
    if not TASKS[spec.task].dense:
        model.refuse_unused("neck", f"for {spec.task}, which has no decoder")
    flattened = [op.inputs[0] for op in network.ops if op.kind == "flatten"]
    pooled = bool(flattened) and flattened[-1].fixed_size and flattened[-1].is_one_cell
    head = "global_avg_pool" if pooled else "flatten"
    if not TASKS[spec.task].trains and "head" not in network.defaults_used:
        model.refuse_unused("head", f"for {spec.task}, unless an fc follows a map", "end `layers` with it")
    elif len(network.output) == 1 and spec.model.head not in (None, head):
        model.refuse_unused("head", f"where the layers have their own {'global pool' if pooled else 'flatten'}")
    elif "head" in network.defaults_used and "head" not in settled:
        model.decide("head", head, "few parameters, and any input size" if pooled else "an fc follows a map")
    guards = {key: Decision(key != "bias", "rule", reason) for key, reason in network.guards.items()}
    return model.decisions | guards


def report_idle_keys(model: Decider, network: Network) -> None:
    kinds, used = {op.kind for op in network.ops}, network.defaults_used
    if model.given("dropout") and "dropout" not in used:
        why = "here: it follows hidden fc layers that have none of their own"
        model.refuse_unused("dropout", why, "add one with `fc = [256]`")
    for key, layers in (("activation", "hidden layer"), ("norm", "convolution"), ("bias", "hidden layer")):
        if model.given(key) not in ("none", getattr(Defaults, key)) and key not in used:
            model.refuse_unused(key, f"here: it is the default for each {layers} that has none of its own")
    if model.given("drop_path") and "drop_path" not in kinds:
        model.refuse_unused("drop_path", "without an `add` over a skip")
    if "drop_path" not in kinds:
        model.refuse_unused("drop_path_over", "without `drop_path`")
    elif model.given("drop_path_over") == "blocks" and len(network.uses) == 1:
        model.refuse_unused("drop_path_over", "without blocks")
    if not any(kind.endswith("_norm") for kind in kinds):
        model.refuse_unused("norm_eps", "without a normalisation")
    if model.given("width") != 1 and not kinds & {"conv", "up_conv"}:
        model.refuse_unused("width", "without convolutions, whose channels it scales")
    if str(model.given("init")).startswith("kaiming") and not kinds & {"conv", "up_conv", "depthwise"}:
        model.refuse_unused("init", "without convolutions, which are all that this scheme sets")
