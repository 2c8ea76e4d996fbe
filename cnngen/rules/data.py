"""How a data set is laid out, fitted and split."""

from ..spec.formats import FORMATS, formats_for
from ..spec.inputs import IMAGE, SIGNAL, VOLUME, InputKind, kind_of
from ..spec.problems import Problem
from ..spec.schema import Spec
from ..spec.tasks import TASKS
from .decisions import Decider, Decision, Rule

FIT_REASONS = {
    "crop": "cropping keeps shapes true, and the subject is usually central",
    "pad": "padding keeps shapes true and every box in view",
    "stretch": "stretching keeps every pixel in view",
}


def usual_fit(task: str, kind: InputKind) -> Rule:
    if kind is SIGNAL:
        return "stretch", "a signal of another length is resampled, which keeps all of it in view"
    if kind is VOLUME and TASKS[task].dense:
        return "tile", "`input` is a patch of volumes that keep their size"
    if kind is VOLUME:
        return "pad", "a smaller volume keeps its scale, and a larger one shrinks to fit"
    return TASKS[task].fit, FIT_REASONS[TASKS[task].fit]


def is_tiled(spec: Spec) -> bool:
    return (spec.data.fit or usual_fit(spec.task, kind_of(spec.input))[0]) == "tile"


def decide_data(spec: Spec, problems: list[Problem]) -> dict[str, Decision]:
    data = Decider("data", spec.data, problems)
    kind = kind_of(spec.input)
    served = [each.name for each in formats_for(spec.task, kind.name)]
    layout = data.decide("format", served[0], f"the usual layout for {spec.task}")
    if kind.name not in FORMATS[layout].kinds:
        data.refuse("format", f"the {layout} layout holds no {kind.name}s", f"Choose from {', '.join(served)}.")
    elif layout not in served:
        fix = f"Choose from {', '.join(served)}, or change `task`."
        data.refuse("format", f"the {layout} layout has no labels for {spec.task}", fix)
    else:
        for key in dict.fromkeys(key for each in FORMATS.values() for key in each.keys):
            if key not in FORMATS[layout].keys:
                fixes = (f'set `format = "{name}"`' for name in served if key in FORMATS[name].keys)
                data.refuse_unused(key, f"with the {layout} layout", next(fixes, ""))
    data.refuse_unused("normalize" if kind is IMAGE else "high_depth", f"for {kind.name}s")
    if layout == "nifti":
        for key in ("columns", "rename", "drop") if spec.task == "segmentation" else ("ignore",):
            data.refuse_unused(key, f"for {spec.task} of volumes")
    if layout == "table" and spec.task != "multilabel":
        data.refuse_unused("separator", f"for {spec.task}, where a cell holds one value")
    if spec.task == "regression":
        for key in ("rename", "drop"):
            data.refuse_unused(key, "for regression, which has no classes")
    if sum(share for share in (spec.data.val, spec.data.test) if isinstance(share, float)) >= 1:
        data.refuse("test", "`val` and `test` leave no image to train on", "Lower the shares.")
    fit = data.decide("fit", *usual_fit(spec.task, kind))
    if kind is VOLUME and TASKS[spec.task].dense and fit != "tile":
        data.refuse("fit", "a volume is segmented at its own size, in patches", "Remove `fit`.")
    elif fit == "tile" and not TASKS[spec.task].dense:
        message = f"tiles need masks or boxes, and a label for {spec.task} belongs to the whole image"
        data.refuse("fit", message, 'Choose "crop", "pad" or "stretch", and enlarge `input` if fine detail matters.')
    data.decide("val", 0.2, "without a validation split, 20% is held out, at most 5,000 images")
    return data.decisions
