"""Turns a model into one ONNX file, and checks the file against torch."""

import json
import logging
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
import torch
from onnxscript import ir
from torch import nn

from ..common.errors import InputError
from ..common.writing import refuse_foreign_file, write_atomically
from ..images.geometry import Shape
from ..tasks.base import Task

MAX_BYTES = 2_000_000_000  # of weights; the file's format holds 2 GiB in all
RESIZE = "upright, with Pillow's bilinear filter to sides that are rounded; centred on zeros"
TILES = "`resize` does not apply: give windows at the image's own size that overlap by a quarter, padded with zeros"


def save_onnx(model: nn.Module, task: Task, output: str, path: Path) -> None:
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path} should end in .onnx")
    refuse_foreign_file(path, RESIZE)
    content = to_onnx(model, task.preprocessing.input, output, describe(task))
    difference = largest_difference(content, model, task.preprocessing.input)
    if not difference <= 1e-3:  # the two round differently, usually by less than 1e-5. Written so, NaN fails too
        raise InputError(f"onnxruntime differs from torch by {difference:.1e}, so nothing was written")
    write_atomically(path, content)
    print(f"Saved {path} ({len(content) / 1e6:.1f} MB). onnxruntime agrees with torch to {difference:.0e}")


def describe(task: Task) -> dict[str, Any]:
    """What a user of the file needs to know to prepare an image and to read the output."""
    return {
        "task": task.name,
        "classes": task.classes,
        "input": task.preprocessing.input,
        "fit": task.preprocessing.fit,
        "resize": RESIZE,
        # only: tile
        **({"tiles": TILES} if task.preprocessing.fit == "tile" else {}),
        "scale": "from 0 to 1: bytes are divided by 255, and deeper values are scaled by `range` and clipped",
        "range": task.preprocessing.range or [[0], [65535]],
        # only: two_classes or multilabel or detection
        **{name: value for name, value in vars(task).items() if name in ("threshold", "iou")},
    }


def to_onnx(model: nn.Module, shape: Shape, output: str, metadata: Mapping[str, Any]) -> bytes:
    """The batch's size is left open. Each value of the metadata is stored as JSON."""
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
