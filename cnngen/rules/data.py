"""How a data set is laid out, fitted and split."""

from ..spec.problems import Problem
from ..spec.schema import Spec
from ..spec.tasks import TASKS
from .decisions import Decider, Decision

FIT_REASONS = {
    "crop": "cropping keeps shapes true, and the subject is usually central",
    "pad": "padding keeps shapes true and every box in view",
    "stretch": "stretching keeps every pixel in view",
}
USUAL_FORMATS = {
    "classification": "folders",
    "multilabel": "table",
    "regression": "table",
    "segmentation": "masks",
    "detection": "voc",
}
FORMATS = {
    "classification": ("folders", "table", "arrays"),
    "multilabel": ("table", "arrays"),
    "regression": ("table", "arrays"),
    "segmentation": ("masks",),
    "detection": ("voc", "coco", "yolo"),
}


def decide_data(spec: Spec, problems: list[Problem]) -> dict[str, Decision]:
    data = Decider("data", spec.data, problems)
    layout = data.decide("format", USUAL_FORMATS[spec.task], f"the usual layout for {spec.task}")
    if layout not in FORMATS[spec.task]:
        fix = f"Choose from {', '.join(FORMATS[spec.task])}, or change `task`."
        data.refuse("format", f"the {layout} layout has no labels for {spec.task}", fix)
    elif layout != "table":
        for key in ("columns", "header"):
            data.refuse_unused(key, f"with the {layout} layout", 'set `format = "table"`')
    if spec.task != "segmentation":
        data.refuse_unused("ignore", f"for {spec.task}: it names mask values", "use `drop` to leave out a class")
    if spec.task == "regression":
        for key in ("rename", "drop"):
            data.refuse_unused(key, "for regression, which has no classes")
    if sum(share for share in (spec.data.val, spec.data.test) if isinstance(share, float)) >= 1:
        data.refuse("test", "`val` and `test` leave no image to train on", "Lower the shares.")
    data.decide("fit", TASKS[spec.task].fit, FIT_REASONS[TASKS[spec.task].fit])
    data.decide("val", 0.2, "without a validation split, 20% is held out, at most 5,000 images")
    return data.decisions
