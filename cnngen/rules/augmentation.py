"""How training images are varied."""

from collections.abc import Mapping

from ..spec.mirrors import mirrored_classes
from ..spec.problems import Problem
from ..spec.schema import Spec
from .decisions import Decider, Decision, Rule

OFF = "off unless asked for"
CHANGES = ("flip", "rotate", "shift", "zoom", "mosaic", "brightness", "contrast", "saturation")


def decide_augmentation(spec: Spec, recipe: Mapping[str, Rule], problems: list[Problem]) -> dict[str, Decision]:
    augment = Decider("augment", spec.augment, problems, recipe)
    if not augment.decide("enabled", True, "varied images overfit later"):
        for key in ("content", *CHANGES):
            augment.refuse_unused(key, "with `enabled = false`")
        return augment.decisions
    content = augment.decide("content", "photo", "the default")
    decide_geometry(augment, spec, content)
    channels = spec.input[0]
    for key, usual in (("brightness", 0.2), ("contrast", 0.2), ("saturation", 0.0)):
        if channels == 3 or (channels == 1 and key != "saturation"):
            augment.decide(key, usual, "lighting varies" if usual else OFF)
        elif augment.guard(key, 0.0, f"colour jitter does not suit {channels}-channel images"):
            augment.refuse_unused(key, f"on {channels}-channel images")
    return augment.decisions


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
    if spec.task != "detection":
        augment.refuse_unused("mosaic", f"for {spec.task}, which has no boxes")
    elif augment.is_chosen("mosaic"):
        augment.decide("mosaic", 0.0, OFF)
