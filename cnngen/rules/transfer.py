"""Starting from trained weights: where they come from, which layers are new, and which train at what rate."""

from collections.abc import Collection
from dataclasses import dataclass

from ..network.graph import Op, descend, ops_of
from ..network.network import Network
from ..spec.problems import Problem
from ..spec.schema import Spec
from ..spec.tasks import TASKS
from .decisions import Decider, Decision

# Only weights that have been loaded into these presets, and seen to work, stand here.
PUBLISHED = {
    "resnet": "timm/resnet18.a1_in1k",
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet34": "timm/resnet34.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
}
# These have torchvision's tensors in torchvision's order, under keys of their own.
OTHER_KEYS = ("alexnet", "convnext", "densenet", "efficientnet", "mobilenet", "squeezenet", "vgg1")
SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")


@dataclass(frozen=True)
class Transfer:
    repository: str | None  # on Hugging Face; or else
    file: str | None  # relative to the spec
    in_order: bool  # a file with other keys may be read in stored order
    first_conv: str | None
    last_stage: tuple[str, ...]  # modules, by path
    head: tuple[str, ...]
    output: tuple[str, ...]  # replaced unless its shape and classes fit
    new: tuple[str, ...]  # may be missing from the weights
    trainable: int


def decide_transfer(
    spec: Spec, preset: str | None, network: Network | None, problems: list[Problem]
) -> tuple[Transfer | None, dict[str, Decision]]:
    model, weights = Decider("model", spec.model, problems), spec.model.weights
    if weights is None:
        if not any(problem.place == ("model", "weights") for problem in problems):
            model.refuse_unused("freeze", "without `weights`", "say which weights to start from")
        return None, {}
    published = weights.lower() == "imagenet"
    if published and preset not in PUBLISHED:
        name = preset or "resnet18"
        fix = (
            f'"imagenet" works with {", ".join(PUBLISHED)}. For another torchvision preset, save its weights with '
            f'`torch.save(torchvision.models.{name}(weights="DEFAULT").state_dict(), "{name}.pth")` '
            f'and write `weights = "{name}.pth"`.'
        )
        model.refuse("weights", f"cnngen has no verified ImageNet weights for {preset or 'this network'}", fix)
    elif not published and not weights.lower().endswith(SUFFIXES):
        model.refuse(
            "weights", '`weights` is neither "imagenet" nor a file of weights', f"Name a {', '.join(SUFFIXES)} file."
        )
    if spec.model.width not in (None, 1) and not weights.lower().endswith(".pt"):
        fix = "Remove one of the two. Only the best.pt of a run with this width goes with it."
        model.refuse("width", "`width` changes the channels, so `weights` would not fit", fix)
    model.decide("weights", None, "")
    freeze = model.decide("freeze", "partial", "the head and the last stage train; earlier features are general")
    if network is None:
        return None, model.decisions
    return plan_transfer(spec, preset, network, freeze), model.decisions


def plan_transfer(spec: Spec, preset: str | None, network: Network, freeze: str) -> Transfer:
    learned = [op for op in network.ops if op.weights or op.kind == "module"]
    output = learned[-1:]
    backbone = {op for op in learned[:-1] if op.id in network.backbone_ops}
    head = [op for op in learned if op not in backbone]
    stages = [(step.output.jump, ops) for step in network.backbone if (ops := backbone.intersection(ops_of(step)))]
    last_stage: set[Op] = set()
    for jump, ops in reversed(stages):
        if jump != stages[-1][0]:
            break
        last_stage |= ops
    new_head = TASKS[spec.task].dense or spec.model.fc is not None or spec.model.head is not None
    first = learned[0] if learned and learned[0].kind == "conv" and learned[0] in backbone else None
    published = (spec.model.weights or "").lower() == "imagenet"
    invented = {first} if first and published and spec.input[0] not in (1, 3) else set()
    trained = {"none": learned, "partial": {*head, *last_stage, *invented}, "all": head}[freeze]
    return Transfer(
        repository=PUBLISHED.get(preset or "") if published else None,
        file=None if published else spec.model.weights,
        in_order=(preset or "").startswith(OTHER_KEYS) and not published,
        first_conv=network.paths[first.id] if first else None,
        last_stage=modules_holding(last_stage, network),
        head=modules_holding(head, network),
        output=modules_holding(output, network),
        new=modules_holding(head if new_head else output, network),
        trainable=sum(op.parameters for op in trained),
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
