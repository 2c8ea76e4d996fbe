"""Picks the largest `width` that keeps the network within `max_parameters` and `max_macs`."""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache

from .choose import Choice
from .network.build import Architecture, build_network
from .network.network import Network
from .rules.decisions import Decider, Decision
from .spec.problems import Problem
from .spec.schema import Spec

UNITS = {"max_parameters": "parameters", "max_macs": "multiply-adds"}
MAX_WIDTH = 64
# The search tries coarser steps where groups divide the channels only at round widths.
STEPS = (0.001, 0.125, 0.25, 0.5, 1)


class DoesNotBuild(Exception):
    """The layers do not fit together at this width."""


def within_budget(spec: Spec, choice: Choice, problems: list[Problem]) -> Choice:
    model = Decider("model", spec.model, problems)
    limits = {key: limit for key in UNITS if (limit := model.given(key))}
    key = next(iter(limits))
    conflicts = {"width": "the budget chooses the width", "weights": "another width would not fit the weights"}
    for other in (given := [other for other in conflicts if model.given(other) is not None]):
        model.refuse(key, f"`{key}` cannot go with `{other}`: {conflicts[other]}", "Remove one of the two.")
    if given or (unscaled := build_network(choice.architecture, [])) is None:
        return choice  # the network's own faults are reported when it is built
    if not any(op.kind in ("conv", "up_conv") for op in unscaled.ops):
        model.refuse_unused(key, "without convolutions, whose `width` it chooses")
        return choice

    @cache
    def costs_at(width: float) -> dict[str, int]:
        if (network := build_network(at_width(choice.architecture, width), [])) is None:
            raise DoesNotBuild
        return {key: cost(network, key) for key in limits}

    found = largest_width(lambda width: all(costs_at(width)[key] <= limit for key, limit in limits.items()))
    if found is None:
        fix = "Choose a `width` yourself; channels that are tied by `groups` or a join may not scale alike."
        model.refuse(key, f"`{key}` cannot be met: the layers do not fit together at other widths", fix)
        return choice
    for key, limit in limits.items():
        if (narrowest := costs_at(found)[key]) > limit:
            fix = "Raise the budget, or choose fewer layers: `width` scales convolutions only, down to 8 channels."
            model.refuse(key, f"`{key}` is {limit:,}, but the narrowest network has {narrowest:,} {UNITS[key]}", fix)
    spent = " and ".join(f"{costs_at(found)[key]:,} of {limit:,} {UNITS[key]}" for key, limit in limits.items())
    reason = f"the largest that {'cnngen allows' if found == MAX_WIDTH else 'fits the budget'}, with {spent}"
    decisions = choice.decisions | {"width": Decision(found, "rule", reason)}
    return replace(choice, architecture=at_width(choice.architecture, found), decisions=decisions)


def largest_width(fits: Callable[[float], bool]) -> float | None:
    """The largest width that fits, or else the smallest of all. None if the network builds at none of the steps."""
    for step in STEPS:
        widths = [round(step * count, 3) for count in range(1, round(MAX_WIDTH / step) + 1)]
        with suppress(DoesNotBuild):
            return widths[max(bisect_left(widths, True, key=lambda width: not fits(width)) - 1, 0)]
    return None


def at_width(architecture: Architecture, width: float) -> Architecture:
    return replace(architecture, defaults=replace(architecture.defaults, width=width))


def cost(network: Network, key: str) -> int:
    return network.parameters if key == "max_parameters" else network.macs
