"""Starting from trained weights: where they come from, which layers are new, and which train at what rate."""

from collections.abc import Collection
from dataclasses import dataclass

from ..network.graph import Op, descend, ops_of
from ..network.network import Network
from ..presets import Checkpoint, KeyMap, Preset
from ..runtime.training.freezing import needs_new_filters, rate_share, rate_shares
from ..runtime.training.imagenet import IMAGENET_MEAN
from ..spec.problems import Problem
from ..spec.schema import Spec
from ..spec.tasks import TASKS
from .decisions import Decider, Decision
from .weights import choose_checkpoint, key_maps_for, preset_in_use


@dataclass(frozen=True)
class Transfer:
    """Where the starting weights are, and the parts of the model that treat them differently, as module paths."""

    checkpoint: Checkpoint | None  # on Hugging Face; or else
    file: str | None  # relative to the spec
    key_maps: dict[str, KeyMap]  # of the libraries whose keys the weights may have
    first_conv: str | None
    last_stage: tuple[str, ...]
    head: tuple[str, ...]
    output: tuple[str, ...]  # replaced unless its shape and classes fit
    new: tuple[str, ...]  # may be missing from the weights
    trained: tuple[Op, ...]  # under the spec's `freeze`

    @property
    def repository(self) -> str | None:
        return self.checkpoint.repository if self.checkpoint else None

    @property
    def trainable(self) -> int:
        return sum(op.parameters for op in self.trained)


def decide_transfer(
    spec: Spec, preset: str | None, network: Network | None, problems: list[Problem]
) -> tuple[Transfer | None, dict[str, Decision]]:
    model, weights = Decider("model", spec.model, problems), spec.model.weights
    if weights is None:
        if not any(problem.place == ("model", "weights") for problem in problems):
            model.refuse_unused("freeze", "without `weights`", "say which weights to start from")
        return None, {}
    base = preset_in_use(preset, spec.model.variant)
    checkpoint = choose_checkpoint(weights, base, model)
    if spec.model.width not in (None, 1) and not weights.lower().endswith(".pt"):
        fix = "Remove one of the two. Only the best.pt of a run with this width goes with it."
        model.refuse("width", "`width` changes the channels, so `weights` would not fit", fix)
    origin = f"{checkpoint.repository}; {checkpoint.terms}" if checkpoint else "from the spec"
    model.decisions["weights"] = Decision(weights, "spec", origin)
    freeze = "none"
    if TASKS[spec.task].trains:
        freeze = model.decide("freeze", "partial", "the head and the last stage train; earlier features are general")
    if network is None:
        return None, model.decisions
    return plan_transfer(spec, base, checkpoint, network, freeze), model.decisions


def plan_transfer(
    spec: Spec, preset: Preset | None, checkpoint: Checkpoint | None, network: Network, freeze: str
) -> Transfer:
    learned = [op for op in network.ops if op.weights or op.kind == "module"]
    output = learned[-1:] if TASKS[spec.task].trains else []
    backbone = {op for op in learned if op not in output and op.id in network.backbone_ops}
    head = [op for op in learned if op not in backbone]
    # The last stage is the final run of layers whose outputs have the same stride.
    stages = [(step.output.jump, ops) for step in network.backbone if (ops := backbone.intersection(ops_of(step)))]
    last_stage: set[Op] = set()
    for jump, ops in reversed(stages):
        if jump != stages[-1][0]:
            break
        last_stage |= ops
    new_head = TASKS[spec.task].dense or spec.model.fc is not None or spec.model.head is not None
    first = learned[0] if learned and learned[0].kind == "conv" and learned[0] in backbone else None
    first_conv = network.paths[first.id] if first else None
    head_paths, last_stage_paths = modules_holding(head, network), modules_holding(last_stage, network)

    weights = spec.model.weights or ""
    # A .pt file is taken for an earlier run on such images. train.py, which reads the file, knows for certain.
    trained_on = spec.input[0] if weights.lower().endswith(".pt") else len(IMAGENET_MEAN)
    adapted = [first_conv] if first_conv and needs_new_filters(spec.input[0], trained_on) else []
    trained = (
        op
        for op in learned
        if rate_share(f"{network.paths[op.id]}.", rate_shares(freeze), head_paths, [*last_stage_paths, *adapted])
    )
    return Transfer(
        checkpoint=checkpoint,
        file=None if checkpoint else weights,
        key_maps=key_maps_for(preset, checkpoint),
        first_conv=first_conv,
        last_stage=last_stage_paths,
        head=head_paths,
        output=modules_holding(output, network),
        new=modules_holding(head if new_head else output, network),
        trained=tuple(trained),
    )


def modules_holding(ops: Collection[Op], network: Network) -> tuple[str, ...]:
    """The fewest module paths that hold these Ops' weights and no others."""
    wanted, paths = set(ops), list[str]()
    for node in descend(network.root):
        path = network.paths.get(node.id)
        if path is None or (paths and path.startswith(f"{paths[-1]}.")):
            continue
        learned = {op for op in ops_of(node) if op.weights or op.kind == "module"}
        if learned and learned <= wanted:
            paths.append(path)
    return tuple(paths)
