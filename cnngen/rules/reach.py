"""What only images have, and what a model alone does without."""

from collections.abc import Collection, Iterator

from ..spec.formats import formats_for
from ..spec.inputs import IMAGE, kind_of
from ..spec.problems import Problem
from ..spec.schema import Spec
from ..spec.tasks import TASKS
from .decisions import Decider

TRAINING = ("script", "project")  # the purposes whose output trains


def unrenderable(spec: Spec, purpose: str) -> Iterator[Problem]:
    """Why the spec gives no such output at all."""
    kind, alone = kind_of(spec.input), "`-o model.py` gives the model alone"
    if kind is not IMAGE and TASKS[spec.task].head == "boxes":
        fix = f'Give `input` as [channels, height, width], or mark each {kind.cell} with `task = "segmentation"`.'
        yield Problem(("task",), f"detection finds boxes in images, and `input` is a {kind.name}", fix)
    elif not TASKS[spec.task].trains and purpose in TRAINING:
        yield Problem(("task",), f"{spec.task} has no labels and no loss, so there is no {purpose} for it", f"{alone}.")
    elif TASKS[spec.task].trains and not reads_data(spec, purpose) and purpose == "project":
        fix = f"`-o train.py --script` gives one file that trains on your own Datasets, and {alone}."
        yield Problem(("task",), f"a project reads no {kind.name}s for {spec.task}", fix)


def reads_data(spec: Spec, purpose: str) -> bool:
    """Whether [data] and [augment] apply. A script reads only images."""
    kind = kind_of(spec.input)
    return bool(formats_for(spec.task, kind.name)) and (kind is IMAGE or purpose != "script")


def refuse_idle_keys(spec: Spec, purpose: str, problems: list[Problem]) -> None:
    """Reports the keys that do nothing for this task or this kind of input."""
    kind, model = kind_of(spec.input), Decider("model", spec.model, problems)
    if kind is not IMAGE and spec.model.weights is not None:
        fix = "Remove it, and load weights of your own with `load_state_dict`."
        model.refuse("weights", f"`weights` loads only networks for images, and `input` is a {kind.name}", fix)
    elif kind is not IMAGE:
        model.refuse_unused("freeze", "without `weights`")
    if kind is not IMAGE and "heatmap" in spec.output.extras and "extras" in spec.output.model_fields_set:
        problems.append(Problem(("output", "extras"), f"there are no heatmaps of {kind.name}s", 'Remove "heatmap".'))
    if not TASKS[spec.task].trains:
        why = f"for {spec.task}, which is a model alone"
        if kind is IMAGE and spec.model.weights is not None:
            model.refuse_unused("freeze", why)
        for name in ("data", "train", "augment"):
            refuse_table(spec, name, why, problems)
    elif not reads_data(spec, purpose):
        why = f"for {kind.name}s, which your own Datasets read and augment"
        why = f"in a script {why}" if reads_data(spec, "project") else why
        refuse_table(spec, "data", why, problems, kept={"path", "size"})
        refuse_table(spec, "augment", why, problems, kept=() if spec.augment.enabled else {"enabled"})


def refuse_table(spec: Spec, name: str, why: str, problems: list[Problem], kept: Collection[str] = ()) -> None:
    table = getattr(spec, name)
    for key in sorted(table.model_fields_set.difference(kept)):
        Decider(name, table, problems).refuse_unused(key, why)
