"""From a spec to a Plan: the network and every setting, or else every problem at once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from .choose import PRESET, choose
from .network.build import Architecture, build_network
from .network.network import Network
from .pinning import Pins, fill_from_data, with_depth
from .rules.augmentation import decide_augmentation
from .rules.data import decide_data
from .rules.decisions import Decision
from .rules.fast import fast_recipe
from .rules.layers import decide_network
from .rules.reach import TRAINING, reads_data, refuse_idle_keys, unrenderable
from .rules.settings import AugmentSettings, DataSettings, ModelSettings, TrainSettings
from .rules.training import decide_training
from .rules.transfer import Transfer, decide_transfer
from .runtime.common.errors import counted
from .spec.inputs import IMAGE, kind_of
from .spec.load import load_spec
from .spec.problems import Problem
from .spec.schema import Spec
from .spec.source import Source, read_source
from .spec.tasks import TASKS, Task

SpecLike = str | Path | Mapping[str, Any]
Purpose = Literal["model", "diff", "explain", "script", "project"]  # decides how much is read from the data


@dataclass(frozen=True)
class Plan:
    """Everything that is decided about a spec. Code is written, and reviews are made, from this alone."""

    source: Source
    spec: Spec  # with what was read from the data filled in
    task: Task
    architecture: Architecture
    network: Network
    model: ModelSettings
    data: DataSettings
    train: TrainSettings
    augment: AugmentSettings
    decisions: Mapping[str, Decision[Any]]  # those that apply, by the spec's key names, for listing them
    transfer: Transfer | None
    pins: Pins


def make_plan(spec_like: SpecLike, purpose: Purpose) -> Plan:
    """Each stage adds its problems to one list and goes on, so that one SpecError reports them all."""
    source = read_source(spec_like)
    problems: list[Problem] = []
    spec = load_spec(source.values, problems)
    if refusals := list(unrenderable(spec, purpose)):
        raise source.error([*problems, *refusals])
    task, kind = TASKS[spec.task], kind_of(spec.input)
    reads = reads_data(spec, purpose)
    filled = fill_from_data(spec, source.folder, purpose, problems)
    spec, pins, val_size = (
        with_depth(filled, source.folder) if purpose in TRAINING and kind is IMAGE and not problems else filled
    )
    choice = choose(spec, problems)
    if spec.model.max_parameters or spec.model.max_macs:
        from .budget import within_budget

        choice = within_budget(spec, choice, problems)
    network = build_network(choice.architecture, problems)
    recipe = fast_recipe(spec, network) if spec.train.recipe == "fast" else {}
    refuse_idle_keys(spec, purpose, problems)
    transfer, transfer_decisions = (
        decide_transfer(spec, choice.preset, network, problems) if kind is IMAGE else (None, {})
    )
    decisions = {
        **choice.decisions,
        **(decide_network(spec, choice.decisions, network, problems) if network else {}),
        **transfer_decisions,
        **(decide_data(spec, problems) if reads else {}),
        **(decide_training(spec, network.min_batch if network else 1, recipe, problems) if task.trains else {}),
        **(decide_augmentation(spec, recipe, problems) if reads else {}),
    }
    decisions = {key: replace(each, reason=kind.worded(each.reason)) for key, each in decisions.items()}
    if spec.data.format and "format" not in source.values.get("data", {}):
        decisions["format"] = Decision(spec.data.format, "rule", "recognised from the data")
    if purpose == "explain" and val_size and spec.data.val is None:  # a project's comment must hold for any --data
        reason = f"none is held out: the data has its own validation split, of {counted(val_size, kind.name)}"
        decisions["val"] = Decision(0.0, "rule", reason)
    if purpose in TRAINING and network and not any(op.weights or op.kind == "module" for op in network.ops):
        problems.append(Problem(("model",), "the network has no weights to train", "Add a conv or an fc."))
    if problems or network is None:
        raise source.error(at_preset_line(problem, choice.preset) for problem in problems)
    return Plan(
        source=source,
        spec=spec,
        task=task,
        architecture=choice.architecture,
        network=network,
        model=ModelSettings.pick(decisions),
        data=DataSettings.pick(decisions) if reads else DataSettings.absent(),
        train=TrainSettings.pick(decisions) if task.trains else TrainSettings.absent(),
        augment=AugmentSettings.pick(decisions) if reads else AugmentSettings.absent(),
        decisions=decisions,
        transfer=transfer,
        pins=pins,
    )


def at_preset_line(problem: Problem, preset: str | None) -> Problem:
    """Points a problem inside a preset's file at the line that chose the preset."""
    if problem.place[:1] != PRESET or len(problem.place) == 1:
        return problem
    message = f"in the preset {preset}, {problem.message}"
    return replace(problem, place=("model", "preset"), message=message, fix=problem.preset_fix or problem.fix)
