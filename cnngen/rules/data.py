"""How a data set is laid out, fitted and split."""

from ..spec.formats import FORMATS, formats_for
from ..spec.problems import Problem
from ..spec.schema import Spec
from ..spec.tasks import TASKS
from .decisions import Decider, Decision

FIT_REASONS = {
    "crop": "cropping keeps shapes true, and the subject is usually central",
    "pad": "padding keeps shapes true and every box in view",
    "stretch": "stretching keeps every pixel in view",
}


def decide_data(spec: Spec, problems: list[Problem]) -> dict[str, Decision]:
    data = Decider("data", spec.data, problems)
    served = [each.name for each in formats_for(spec.task)]
    layout = data.decide("format", served[0], f"the usual layout for {spec.task}")
    if layout not in served:
        fix = f"Choose from {', '.join(served)}, or change `task`."
        data.refuse("format", f"the {layout} layout has no labels for {spec.task}", fix)
    else:
        for other in FORMATS.values():
            for key in (key for key in other.keys if key not in FORMATS[layout].keys):
                fix = f'set `format = "{other.name}"`' if other.name in served else ""
                data.refuse_unused(key, f"with the {layout} layout", fix)
    if layout == "table" and spec.task != "multilabel":
        data.refuse_unused("separator", f"for {spec.task}, where a cell holds one value")
    if spec.task == "regression":
        for key in ("rename", "drop"):
            data.refuse_unused(key, "for regression, which has no classes")
    if sum(share for share in (spec.data.val, spec.data.test) if isinstance(share, float)) >= 1:
        data.refuse("test", "`val` and `test` leave no image to train on", "Lower the shares.")
    if (
        data.decide("fit", TASKS[spec.task].fit, FIT_REASONS[TASKS[spec.task].fit]) == "tile"
        and not TASKS[spec.task].dense
    ):
        message = f"tiles need masks or boxes, and a label for {spec.task} belongs to the whole image"
        data.refuse("fit", message, 'Choose "crop", "pad" or "stretch", and enlarge `input` if fine detail matters.')
    data.decide("val", 0.2, "without a validation split, 20% is held out, at most 5,000 images")
    return data.decisions
