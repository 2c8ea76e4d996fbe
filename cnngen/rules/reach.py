"""What only images have, and what a model alone does without."""

from collections.abc import Collection, Iterator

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
    elif kind is not IMAGE and purpose == "project":
        fix = f"`-o train.py --script` gives one file that trains on your own Datasets, and {alone}."
        yield Problem(("input",), f"a project reads only images, and `input` is a {kind.name}", fix)


def refuse_idle_keys(spec: Spec, problems: list[Problem]) -> None:
    """Reports the keys that do nothing for this task or this kind of input."""
    kind, model = kind_of(spec.input), Decider("model", spec.model, problems)
    if kind is not IMAGE and spec.model.weights is not None:
        fix = "Remove it, and load weights of your own with `load_state_dict`."
        model.refuse("weights", f"`weights` loads only networks for images, and `input` is a {kind.name}", fix)
    elif kind is not IMAGE:
        model.refuse_unused("freeze", "without `weights`")
    if not TASKS[spec.task].trains:
        why = f"for {spec.task}, which is a model alone"
        if kind is IMAGE and spec.model.weights is not None:
            model.refuse_unused("freeze", why)
        for name in ("data", "train", "augment"):
            refuse_table(spec, name, why, problems)
    elif kind is not IMAGE:
        why = f"for {kind.name}s, which your own Datasets read and augment"
        refuse_table(spec, "data", why, problems, kept={"path", "size"})
        refuse_table(spec, "augment", why, problems, kept=() if spec.augment.enabled else {"enabled"})


def refuse_table(spec: Spec, name: str, why: str, problems: list[Problem], kept: Collection[str] = ()) -> None:
    table = getattr(spec, name)
    for key in sorted(table.model_fields_set.difference(kept)):
        Decider(name, table, problems).refuse_unused(key, why)
