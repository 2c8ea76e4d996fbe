"""Batch and layer normalisation."""

from typing import get_args

from ...spec.model_table import Norm
from ..layer import Kind, Layer, Slot, keyword, positional
from ..options import Flag, Word
from ..terms import Term, literal

NORM = Word("The normalisation that follows.", words=get_args(Norm))
BIAS = Flag("Whether the layer has a bias. If unset, it has one unless a batch norm follows.")


def normalize(layer: Layer, norm: str, slot: Slot = Slot.NORM) -> None:
    if norm == "none":
        return
    channels, spatial = layer.map.channels, layer.map.is_spatial
    vector = (channels.value,)
    if norm == "batch":
        callee = "nn.BatchNorm2d" if spatial else "nn.BatchNorm1d"
        buffers = {"running_mean": vector, "running_var": vector, "num_batches_tracked": ()}
    else:
        callee, buffers = "LayerNorm2d" if spatial else "nn.LayerNorm", {}
    layer.add(
        slot,
        f"{norm}_norm",
        callee=callee,
        stem="bn" if norm == "batch" else "ln",
        arguments=(*positional(channels=channels), keyword("eps", literal(layer.defaults.norm_eps), 1e-5)),
        weights={"weight": vector, "bias": vector},
        buffers=buffers,
        math=(f"parameters: 2 * {channels.value} = {2 * channels.value:,}",),
        fresh=callee != "LayerNorm2d",  # that one returns a view
    )


def bias_of(layer: Layer, norm: str) -> Term:
    if "bias" in layer.options:
        return layer.options["bias"]
    if layer.setting("bias") is not None:
        return literal(layer.defaults.bias)
    bare = norm == "none" and layer.setting("activation") == "none"
    cancelled = norm == "batch" or (bare and layer.before_batch_norm)
    if cancelled:
        layer.record.guards["bias"] = "layers before a batch norm have no bias, which the norm would cancel"
    return literal(not cancelled)


KINDS = [
    Kind("batch_norm", "Batch normalisation.", lambda layer: normalize(layer, "batch", Slot.MAIN)),
    Kind("layer_norm", "Layer normalisation, over channels.", lambda layer: normalize(layer, "layer", Slot.MAIN)),
    Kind("norm", "The model's own normalisation.", lambda layer: normalize(layer, layer.setting("norm"), Slot.MAIN)),
]
