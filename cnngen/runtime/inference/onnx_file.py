"""Turns a model into one ONNX file, checks the file against torch, and loads it again to be scored."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
import torch
from onnxscript import ir
from onnxscript.rewriter import RewriteRule
from torch import Tensor, nn

from ..common.errors import InputError
from ..common.writing import refuse_foreign_file
from ..engine.checkpoints import FORMAT, read_tensors
from ..images.geometry import Shape
from ..tasks.base import Task

MAX_BYTES = 2_000_000_000  # of weights; the file's format holds 2 GiB in all
RESIZE = "upright, with Pillow's bilinear filter to sides that are rounded; centred on zeros"
PREPARED = "raw values, which run_onnx.py shows how to fit to the input by `fit` and `reading`"
TILES = "`resize` does not apply: give windows at the image's own size that overlap by a quarter, padded with zeros"
# OpenCV 4 ignores the `start` and `end` of Shape, from which a resize takes the batch's size and the channels.
WHOLE_SHAPE = RewriteRule(
    lambda op, x: op.Shape(x, start=0, end=2),
    lambda op, x: op.Gather(op.Shape(x), op.Constant(value=ir.tensor([0, 1]))),
)
# OpenCV 4 crashes on the exporter's GELU, unless the half is multiplied last.
HALF_LAST = RewriteRule(
    lambda op, x, half, z, one: op.Mul(x, op.Mul(half, op.Add(op.Erf(z), one))),
    lambda op, x, half, z, one: op.Mul(op.Mul(x, op.Add(op.Erf(z), one)), half),
)


class OnnxModel(nn.Module):
    """An exported file in the place of the model, so that the same code scores both. It normalises by itself."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.anchor = nn.Parameter(torch.empty(0))  # callers learn the device from a parameter
        try:
            self.session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
            meta = {key: json.loads(text) for key, text in self.session.get_modelmeta().custom_metadata_map.items()}
            # only: signal or volume
            meta["input"] = tuple(meta["input"])  # a file that lacks it fails here
            # only: image
            limits = None if np.ravel(meta["range"]).tolist() == [0, 65535] else meta["range"]
        except Exception as error:  # onnxruntime's errors have no common class
            raise InputError(f"cannot read {path} as a file that export.py wrote: {error}") from None
        # only: regression
        meta |= meta.get("standardised_by", {})
        # when: signal or volume
        if "reading" in meta:
            given = {key: meta[key] for key in ("input", "fit", "reading")} | {"mean": [0.0], "std": [1.0]}
        else:
            given = {"input": tuple(meta["input"]), "fit": meta["fit"], "mean": [0.0], "std": [1.0], "range": limits}
        self.as_checkpoint = dict(meta, format=FORMAT, model=self.state_dict(), preprocessing=given, task_state=meta)

    def forward(self, images: Tensor) -> Tensor:
        """Undoes what export.py put after the model."""
        outputs = torch.from_numpy(self.session.run(None, {"images": images.cpu().numpy()})[0]).to(images.device)
        # only: multilabel or detection or regression
        task = self.as_checkpoint["task"]
        # only: multilabel or detection
        if task in ("multilabel", "detection"):
            first = 4 if task == "detection" else 0  # after a box's corners
            outputs[..., first:] = outputs[..., first:].clamp(1e-37, 1 - 1e-7).logit()
        # only: regression
        if task == "regression":
            mean, std = (outputs.new_tensor(self.as_checkpoint.get(*each)) for each in (("mean", 0.0), ("std", 1.0)))
            outputs = (outputs - mean) / std
        # only: classification
        outputs = outputs.clamp(min=1e-37).log() if self.as_checkpoint["task"] == "classification" else outputs
        return outputs


def checked_onnx(model: nn.Module, task: Task, output: str, checkpoint: Path, path: Path) -> bytes:
    """The content for `path`, once onnxruntime has given what torch gives."""
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path} should end in .onnx")
    # when: signal or volume
    if len(task.preprocessing.input) != 3:
        refuse_foreign_file(path, PREPARED)
    else:
        refuse_foreign_file(path, RESIZE)
    shape, splits = task.preprocessing.input, read_tensors(checkpoint).get("splits", {})
    held_out = {name: keys.tolist() for name, keys in splits.items() if name != "train"}
    metadata = {  # how to prepare an image and to read the output; and the images that evaluate.py may score
        "task": task.name,
        "classes": task.classes,
        "input": shape,
        "fit": task.preprocessing.fit,
        # only: signal or volume
        **({"values": PREPARED, "reading": task.preprocessing.reading} if task.preprocessing.reading else {}),
        # only: image
        "resize": RESIZE,
        # only: tile
        **({"tiles": TILES} if task.preprocessing.fit == "tile" else {}),
        # only: image
        "scale": "from 0 to 1: bytes are divided by 255, and deeper values are scaled by `range` and clipped",
        # only: image
        "range": task.preprocessing.range or [[0], [65535]],
        # only: two_classes or multilabel or detection
        **{name: value for name, value in vars(task).items() if name in ("threshold", "iou")},
        # only: regression
        "standardised_by": {name: value for name, value in vars(task).items() if name in ("mean", "std")},
        "splits": held_out if sum(map(len, held_out.values())) <= 5000 else {},  # more would swell a small file
    }
    content = to_onnx(model, shape, output, metadata)
    if not (difference := largest_difference(content, model, shape)) <= 1e-3:  # written so that NaN fails too
        raise InputError(f"onnxruntime differs from torch by {difference:.1e}, so nothing was written")
    print(f"onnxruntime agrees with torch to {difference:.0e}")
    return content


def to_onnx(model: nn.Module, shape: Shape, output: str, metadata: dict[str, Any]) -> bytes:
    """The batch's size is left open. Each value of the metadata is stored as JSON."""
    # only: huge_model
    if (size := sum(weight.nbytes for weight in model.parameters())) > MAX_BYTES:
        raise InputError(f"the weights take {size / 1e9:.1f} GB, and one ONNX file holds 2. Make the model smaller")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the operators of libraries that it lacks
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            model.eval(),
            (torch.rand(2, *shape),),  # a batch of one would be taken for a constant
            input_names=["images"],
            output_names=[output],
            dynamic_shapes=({0: "batch"},),
            opset_version=18,  # the oldest that the exporter writes, for the sake of older runtimes
            verbose=False,
        )
    assert program
    # only: upsample
    WHOLE_SHAPE.apply_to_model(program.model)
    # only: gelu
    HALF_LAST.apply_to_model(program.model)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this computer's paths
    program.model.metadata_props.update({name: json.dumps(value) for name, value in metadata.items()})
    return ir.to_proto(program.model).SerializeToString()


def largest_difference(content: bytes, model: nn.Module, shape: Shape) -> float:
    """Between onnxruntime and torch. Where outputs exceed 1, as pixels do, it is relative to their size."""
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    generator, differences = torch.Generator().manual_seed(0), []
    for count in (1, 3):
        images = torch.rand(count, *shape, generator=generator)
        expected = model(images).flatten(0, -2).numpy()
        found = session.run(None, {"images": images.numpy()})[0].reshape(expected.shape)
        differences.append(np.abs(found - expected).max(0) / np.abs(expected).max(0, initial=1))
    return float(np.max(differences))
