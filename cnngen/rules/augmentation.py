"""How training images are varied."""

import re
from collections.abc import Mapping

from ..spec.inputs import IMAGE, SIGNAL, kind_of
from ..spec.mirrors import mirrored_classes
from ..spec.problems import Problem
from ..spec.schema import Spec
from ..spec.tasks import TASKS
from .decisions import Decider, Decision, Rule

OFF = "off unless asked for"
CHANGES = ("flip", "rotate", "shift", "zoom", "crop", "mosaic", "brightness", "contrast", "saturation", "gain", "noise")
SIDE_WORD = re.compile(r"(?i:left|right)|(?<![A-Za-z])[LRlr](?![A-Za-z])")


def decide_augmentation(spec: Spec, recipe: Mapping[str, Rule], problems: list[Problem]) -> dict[str, Decision]:
    augment = Decider("augment", spec.augment, problems, recipe)
    if not augment.decide("enabled", True, "varied images overfit later"):
        for key in ("content", *CHANGES):
            augment.refuse_unused(key, "with `enabled = false`")
        return augment.decisions
    if (kind := kind_of(spec.input)) is not IMAGE:
        for key in (
            "content",
            "crop",
            "mosaic",
            "brightness",
            "contrast",
            "saturation",
            *["rotate"] * (kind is SIGNAL),
        ):
            augment.refuse_unused(key, f"for {kind.name}s")
        (decide_for_signals if kind is SIGNAL else decide_for_volumes)(augment, spec)
        decide_amplitude(augment, spec)
        return augment.decisions
    for key in ("gain", "noise"):
        augment.refuse_unused(key, "for images", "set `brightness` and `contrast`")
    content = augment.decide("content", "photo", "the default")
    decide_geometry(augment, spec, content)
    channels = spec.input[0]
    for key, usual in (("brightness", 0.2), ("contrast", 0.2), ("saturation", 0.0)):
        if channels == 3 or (channels == 1 and key != "saturation"):
            augment.decide(key, usual, "lighting varies" if usual else OFF)
        elif augment.guard(key, 0.0, f"colour jitter does not suit {channels}-channel images"):
            augment.refuse_unused(key, f"on {channels}-channel images")
    return augment.decisions


def decide_for_signals(augment: Decider, spec: Spec) -> None:
    """A recipe's amounts are for images, so these are all guards."""
    if augment.guard("flip", False, "a signal means something else backwards") in ("vertical", "both"):
        augment.refuse("flip", "a signal has only one axis", 'Write "horizontal" to reverse it.')
    if spec.task == "regression":
        augment.guard("shift", 0.0, "regression targets may be times")
    else:
        augment.guard("shift", 0.05, "recordings start a little early or late")
    augment.guard("zoom", 0.0, "it would change every frequency")


def decide_for_volumes(augment: Decider, spec: Spec) -> None:
    names = spec.label_names or ["0"]
    if spec.task == "regression":
        for key, off in (("flip", False), ("rotate", 0.0), ("shift", 0.0), ("zoom", 0.0)):
            augment.guard(key, off, "regression targets may be positions or sizes")
        return
    if mirrored_classes(names) or any(map(SIDE_WORD.search, names)):
        augment.guard("flip", False, "some classes have sides")
    elif any(name.lstrip("-").isdecimal() for name in names):
        augment.guard("flip", False, "the classes have no names, and may have sides")
    elif spec.data.format == "arrays":
        augment.guard("flip", False, "an array does not say which axis runs from left to right")
    else:
        augment.guard("flip", "horizontal", "left and right are swapped, since no class has a side")
    augment.guard("rotate", 10.0, "degrees, within each slice; people lie a little askew")
    augment.guard("shift", 0.05, "the field of view varies")
    augment.guard("zoom", 0.1, "bodies differ in size")


def decide_amplitude(augment: Decider, spec: Spec) -> None:
    if spec.task == "regression":
        augment.guard("gain", 0.0, "regression targets may be amplitudes")
    else:
        augment.guard("gain", 0.1, "instruments differ in gain")
    augment.guard("noise", 0.0, OFF)


def decide_geometry(augment: Decider, spec: Spec, content: str) -> None:
    positions = "regression targets may be positions or angles"
    # Saying that the images are photos, or seen from above, allows flips and turns. "text" only ever forbids.
    keeps_geometry = spec.task == "regression" and augment.given("content") in (None, "text")
    if keeps_geometry:
        augment.guard("flip", False, positions)
    elif content == "text":
        augment.guard("flip", False, "mirrored text reads differently")
    elif mirrored_classes(spec.label_names or ()):
        augment.guard("flip", False, "some classes may be mirror images of one another")
    elif content == "overhead":
        augment.guard("flip", "both", "seen from above, no side is up")
    else:
        augment.decide("flip", "horizontal", "a mirrored photo shows the same thing")
    if content == "overhead":
        square = spec.input[1] == spec.input[2]
        reason = "seen from above, no side is up" if square else "a quarter turn needs a square input"
        augment.decisions["quarter_turns"] = Decision(square, "rule", reason)
    if keeps_geometry:
        augment.guard("rotate", 0.0, positions)
    elif spec.task == "detection":
        augment.guard("rotate", 0.0, "rotation loosens boxes")
    else:
        augment.decide("rotate", 15.0, "degrees; cameras tilt")
    for key in ("shift", "zoom"):
        augment.decide(key, 0.0, OFF)
    if TASKS[spec.task].dense:
        augment.refuse_unused("crop", f"for {spec.task}", 'set `zoom` and `shift`, or `fit = "tile"` under [data]')
    elif augment.is_chosen("crop"):
        augment.decide("crop", 0.0, OFF)
    if spec.task != "detection":
        augment.refuse_unused("mosaic", f"for {spec.task}, which has no boxes")
    elif augment.is_chosen("mosaic"):
        augment.decide("mosaic", 0.0, OFF)
