"""Makes an 8-bit ONNX file with onnxruntime's quantiser, and leaves in float the layers that its scores need."""

import copy
import math
import statistics
import sys
import timeit
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
import torch
from onnxruntime import quantization
from tqdm import tqdm

from ..common.errors import InputError, counted
from ..inference.onnx_file import OnnxModel
from ..tasks.base import load_trained
from .evaluator import Evaluator
from .tiles import TiledDataset

TOLERANCE = 0.01  # how far a score may fall
NOT_SCORES = ("loss", "mae")  # lower is better, and they have no fixed scale
CALIBRATION_IMAGES = 128
PROBE_BATCHES = 2  # of those images, on which each layer's harm is measured
MAX_IN_FLOAT = 0.5  # of the weights; beyond it the file is hardly smaller
WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
QUANTISED = (
    *WEIGHTED,
    "Relu",
    "Clip",
    "LeakyRelu",
    "Sigmoid",
    "Add",
    "Mul",
    "MaxPool",
    "AveragePool",
    "Concat",
    "Resize",
)


@dataclass(eq=False)
class Layer:
    """A convolution or a linear layer, with the nodes that follow it up to the next."""

    nodes: list[str]
    weights: int


@dataclass
class Candidate:
    """A file, and its scores on the validation split."""

    content: bytes
    scores: dict[str, float]
    in_float: int = 0  # layers

    def fall_from(self, other: "Candidate") -> float:
        falls = [other.scores[name] - value for name, value in self.scores.items()]
        return math.inf if any(map(math.isnan, falls)) else max(falls)


class Quantiser:
    """Measures the range of each activation once, and then quantises any choice of layers."""

    def __init__(self, content: bytes, images: list[np.ndarray], folder: Path) -> None:
        self.model = onnx.shape_inference.infer_shapes(onnx.load_from_string(content))
        self.layers = layers_of(self.model.graph)
        self.metadata = {entry.key: entry.value for entry in self.model.metadata_props}
        onnx.save(self.model, folder / "calibrated.onnx")
        calibrator = quantization.create_calibrator(
            folder / "calibrated.onnx", QUANTISED, folder / "augmented.onnx", extra_options={"moving_average": True}
        )
        calibrator.collect_data(Batches(images))
        self.ranges = calibrator.compute_data()

    def __call__(self, layers: Collection[Layer]) -> bytes:
        quantiser = quantization.QDQQuantizer(
            copy.deepcopy(self.model),
            per_channel=True,
            reduce_range=False,
            weight_qType=quantization.QuantType.QInt8,
            activation_qType=quantization.QuantType.QUInt8,
            tensors_range=copy.deepcopy(self.ranges),
            nodes_to_quantize=[name for layer in layers for name in layer.nodes],
            nodes_to_exclude=[],
            op_types_to_quantize=QUANTISED,
            extra_options={"OpTypesToExcludeOutputQuantization": ["Gemm"]},  # rounded logits would tie
        )
        model = quantiser.quantize_model()
        del model.graph.value_info[:]  # a runtime infers the shapes again
        onnx.helper.set_model_props(model, self.metadata)  # without the quantiser's own entries, which are not JSON
        return model.SerializeToString()


class Batches(quantization.CalibrationDataReader):
    """Hands the calibrator its images."""

    def __init__(self, images: list[np.ndarray]) -> None:
        self.batches = iter(images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"images": batch} for batch in self.batches), None)


def layers_of(graph: onnx.GraphProto) -> list[Layer]:
    """What follows the last weights stays in float, as does a last convolution: boxes and logits need the precision."""
    needed: set[str] = set()  # the tensors that some later weights depend on
    for node in reversed(graph.node):
        if node.op_type in WEIGHTED or needed.intersection(node.output):
            needed.update(node.input)
    sizes, layers = {tensor.name: math.prod(tensor.dims) for tensor in graph.initializer}, []
    for node in (node for node in graph.node if node.op_type == "Gemm" or needed.intersection(node.output)):
        if node.op_type in WEIGHTED:
            layers.append(Layer([], sum(sizes.get(name, 0) for name in node.input)))
        if layers:
            layers[-1].nodes.append(node.name)
    return layers


def quantise(content: bytes, evaluator: Evaluator) -> bytes:
    """Prints how the 8-bit file compares with `content`. If the scores do not hold, it returns the closest."""
    splits = evaluator.data.splits
    if not (splits.get("train") and splits.get("val")):
        raise InputError("--int8 needs training and validation images. Give the run's own data with --data")
    train = splits["train"]
    # only: tile
    if isinstance(train, TiledDataset):  # a few large images hold many patches, which are drawn as in training
        torch.manual_seed(0)
        train = train.patches(2 * CALIBRATION_IMAGES, object_share=0.5)  # the count is rounded for each image
    chosen = np.random.default_rng(0).permutation(len(train))[:CALIBRATION_IMAGES]
    images = [np.stack([train[index][0].numpy() for index in batch]) for batch in in_eights(chosen)]
    with TemporaryDirectory() as name:
        print(f"Calibrating on {counted(len(chosen), 'training sample')}", flush=True)
        quantiser, path = Quantiser(content, images, Path(name)), Path(name) / "candidate.onnx"
        original, candidates = scored(content, path, evaluator), []
        for in_float in float_choices(quantiser, images[:PROBE_BATCHES]):
            content = quantiser([layer for layer in quantiser.layers if layer not in in_float])
            candidates.append(replace(scored(content, path, evaluator), in_float=len(in_float)))
            if (fall := candidates[-1].fall_from(original)) <= TOLERANCE:
                break
            print(f"With {counted(len(in_float), 'layer')} in float, a score falls by {fall:.4f}", flush=True)
    best = min(candidates, key=lambda candidate: candidate.fall_from(original))
    print_comparison({"float32": original, "int8": best}, images[0][:1])
    sensitive = f"{best.in_float} of {counted(len(quantiser.layers), 'layer')}"
    print(f"Scored on {counted(len(splits['val']), 'image')} of val, with {sensitive} kept in float")
    if (fall := best.fall_from(original)) > TOLERANCE:
        advice = "If that is too much, ship the float file"
        print(f"warning: a score fell by {fall:.4f}, and layers in float did not save it. {advice}", file=sys.stderr)
    return best.content


def in_eights(indices: np.ndarray) -> list[np.ndarray]:
    """A range is the mean of these batches' extremes, so that one odd image does not coarsen every other."""
    return np.array_split(indices, math.ceil(len(indices) / 8))


def float_choices(quantiser: Quantiser, images: list[np.ndarray]) -> Iterator[list[Layer]]:
    """No layer at first; then more and more, starting with those that do the most harm for their size."""
    yield []
    layers, expected = quantiser.layers, outputs_of(quantiser.model.SerializeToString(), images)
    total, ranks = sum(layer.weights for layer in layers), {}
    for layer in tqdm(layers, "Finding the sensitive layers", leave=False, disable=None):
        harm = np.mean((outputs_of(quantiser([layer]), images) - expected) ** 2 / (expected.var(0) + 1e-3))
        ranks[layer] = harm / (layer.weights + total / len(layers) / 10)  # even a small layer costs time in float
    ranked = sorted(layers, key=ranks.__getitem__, reverse=True)
    affordable = sum(used <= MAX_IN_FLOAT * total for used in accumulate(layer.weights for layer in ranked))
    for count in sorted({min(round(1.5**power), affordable) for power in range(20)} - {0}):
        yield ranked[:count]


def outputs_of(content: bytes, images: list[np.ndarray]) -> np.ndarray:
    """A row for each image, pixel or point."""
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    outputs = np.concatenate([session.run(None, {"images": batch})[0] for batch in images])
    outputs = np.moveaxis(outputs, 1, -1) if outputs.ndim > 3 else outputs
    return outputs.reshape(-1, outputs.shape[-1])


def scored(content: bytes, path: Path, evaluator: Evaluator) -> Candidate:
    """Exactly as evaluate.py would score the file."""
    path.write_bytes(content)
    model, task = OnnxModel(path), evaluator.data.task
    task = load_trained(path, model, type(task), task.classes, replace(task.preprocessing, mean=(), std=()))
    metrics = replace(evaluator, model=model, data=replace(evaluator.data, task=task))("val", exact=True).metrics
    return Candidate(content, {name: value for name, value in metrics.items() if name not in NOT_SCORES})


def latency(content: bytes, image: np.ndarray) -> float:
    """The median seconds for one image."""
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return statistics.median(timeit.repeat(lambda: session.run(None, {"images": image}), number=1, repeat=21))


def print_comparison(files: dict[str, Candidate], image: np.ndarray) -> None:
    print(f"{'':8}" + "".join(f"{heading:>16}" for heading in ("size", "latency", *files["int8"].scores)))
    for name, file in files.items():
        costs = f"{len(file.content) / 1e6:.2f} MB", f"{latency(file.content, image) * 1e3:.2f} ms"
        print(f"{name:8}" + "".join(f"{cell:>16}" for cell in (*costs, *map("{:.4f}".format, file.scores.values()))))
