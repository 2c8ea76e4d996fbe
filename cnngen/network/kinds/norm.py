"""Batch, layer, group and instance normalisation."""

import math
from collections.abc import Sequence
from typing import Any, get_args

from ...spec.model_table import Norm
from ..graph import Shape, dimensions
from ..layer import ChannelFault, Kind, Layer, ShapeFault, Slot, keyword, positional
from ..options import Flag, Whole, Word
from ..terms import Term, literal

NORM = Word("The normalisation that follows.", words=get_args(Norm))
BIAS = Flag("Whether the layer has a bias. If unset, it has one unless a batch, group or instance norm follows.")
AFFINE = Flag("Whether the norm learns a scale and a shift.", default=True)
GROUPS = Whole("The number of groups; if unset, the most up to 32 that divide the channels and hold two or more each.")
BIAS_FREE_NORMS = ("batch", "group", "instance")  # the layer before one of these needs no bias
STEMS = {"batch": "bn", "layer": "ln", "group": "gn", "instance": "inorm"}
MAX_GROUPS = 32


def default_groups(channels: int) -> int:
    """The rule of `make_group_norm` in model.py."""
    return max((count for count in range(1, min(MAX_GROUPS, channels // 2) + 1) if channels % count == 0), default=1)


def normalize(layer: Layer, norm: str, slot: Slot = Slot.NORM) -> None:
    if norm == "none":
        return
    source, affine = layer.map, layer.options.get("affine", literal(True))
    vector = (source.channels.value,)
    arguments = (*positional(channels=source.channels), keyword("eps", literal(layer.defaults.norm_eps), 1e-5))
    details: dict[str, Any] = {"math": (f"parameters: 2 * {vector[0]} = {2 * vector[0]:,}",) if affine.value else ()}
    if norm == "batch":
        callee = source.torch_class("BatchNorm") if source.is_spatial else "nn.BatchNorm1d"
        details["buffers"] = {"running_mean": vector, "running_var": vector, "num_batches_tracked": ()}
    elif norm == "layer":
        callee = f"LayerNorm{source.axes}d" if source.is_spatial else "nn.LayerNorm"
        details["fresh"] = not source.is_spatial  # the one for maps returns a view
    elif norm == "instance":
        callee, arguments = source.torch_class("InstanceNorm"), (*arguments, keyword("affine", affine, False))
        details |= needing_two_values(layer, norm, groups=vector[0])
    else:
        groups, callee = default_groups(vector[0]), "make_group_norm"
        if given := layer.options.get("group_norm"):
            groups, callee, arguments = given.value, "nn.GroupNorm", (*positional(groups=given), *arguments)
        if vector[0] % groups:
            fix = "Choose a number that divides them, or leave the number out."
            raise ChannelFault(f"{groups} groups do not divide the {vector[0]} channels", fix)
        details["math"] += (f"groups: {groups}, of {vector[0] // groups} channels each",)
        details |= needing_two_values(layer, norm, groups)
    weights: dict[str, Shape] = {"weight": vector, "bias": vector} if affine.value else {}
    layer.add(slot, f"{norm}_norm", callee=callee, stem=STEMS[norm], arguments=arguments, weights=weights, **details)


def needing_two_values(layer: Layer, norm: str, groups: int) -> dict[str, Any]:
    """These norms take statistics within one image. A group of one value would always come out as 0."""
    channels, *sizes = layer.map.shape
    if channels > groups:
        return {}
    if math.prod(sizes) == 1:
        if layer.record.emptied:  # the map is too small for an earlier layer, which has been reported
            return {}
        given = f"a {dimensions(sizes)} map" if sizes else "a vector"
        fix = "Enlarge `input`, or use" if sizes and not layer.map.fixed_size else "Use"
        fix += " layer norm, or group norm with several channels in a group."
        raise ShapeFault(f"{norm} norm gets {given}, so it would normalise single values", fix)
    longest = sizes.index(max(sizes))  # sizes are traced one axis at a time, so this one must hold the two values

    def resize(axis: int, sizes: Sequence[int]) -> int:
        return 0 if axis == longest and sizes[0] < 2 else sizes[0]

    return {"resize": resize}


def bias_of(layer: Layer, norm: str) -> Term:
    if "bias" in layer.options:
        return layer.options["bias"]
    if layer.setting("bias") is not None:
        return literal(layer.defaults.bias)
    is_bare = norm == "none" and str(layer.setting("activation")) == "none"
    if is_bare:
        norm = next((name for name in BIAS_FREE_NORMS if layer.next_kind == f"{name}_norm"), norm)
    if norm in BIAS_FREE_NORMS:
        why = "since the norm has a shift of its own" if norm == "group" else "which the norm would cancel"
        article = "an" if norm == "instance" else "a"
        layer.record.guards["bias"] = f"layers before {article} {norm} norm have no bias, {why}"
    return literal(norm not in BIAS_FREE_NORMS)


def norm_alone(layer: Layer) -> None:
    normalize(layer, layer.setting("norm") if layer.kind == "norm" else layer.kind.removesuffix("_norm"), Slot.MAIN)


KINDS = [
    Kind("batch_norm", "Batch normalisation.", norm_alone),
    Kind("layer_norm", "Layer normalisation, over channels.", norm_alone),
    Kind("group_norm", "Group normalisation.", norm_alone, GROUPS, value_is_optional=True),
    Kind("instance_norm", "Instance normalisation.", norm_alone, None, {"affine": AFFINE}, "map"),
    Kind("norm", "The model's own normalisation.", norm_alone),
]
