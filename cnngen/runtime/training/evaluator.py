"""Scores a model on a split."""

import math
import time
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..common.messages import first_few
from ..engine.device import inference, inference_batch_size
from ..engine.preprocessing import Normalize
from .data import Data
from .dataset import read_batches
from .distributed import gather, rank, share_buffers, world_size
from .views import CachedViews


@dataclass
class Scores:
    """A model's figures on one split."""

    metrics: dict[str, float]
    per_class: dict[str, dict[str, float]]  # a class that the split lacks is left out
    # only: two_classes or multilabel or detection
    at_cutoff: dict[str, float] = field(default_factory=dict)  # the threshold in use, and the F1 that it gives
    # only: multilabel or detection
    best_cutoffs: dict[str, float] = field(default_factory=dict)  # the threshold with the best F1 on this split
    unscored: list[str] = field(init=False)  # the classes that the split lacks
    results: list[Any] = field(init=False, repr=False)  # what `Evaluator.collect` kept of each image
    started: float = field(init=False)  # when the device was done with earlier work

    def as_dict(self) -> dict[str, Any]:
        return self.metrics | {"per_class": self.per_class} | ({"unscored": self.unscored} if self.unscored else {})

    def __str__(self) -> str:
        figures = ", ".join(f"{name} {value:.4f}" for name, value in self.metrics.items())
        # only: two_classes or multilabel or detection
        figures += "".join(f", {name} {value:.4f}" for name, value in self.at_cutoff.items() if name != "count")
        return figures + (f"; no example, and so no score, for {first_few(self.unscored)}" if self.unscored else "")


@dataclass
class Evaluator:
    """Runs a model over a split and scores it. Each task's subclass computes its metrics."""

    model: nn.Module
    criterion: Any
    data: Data
    bf16: bool = False
    # only: views
    views: CachedViews | None = None  # spares all but the exact scores the frozen layers

    def __call__(self, split: str, exact: bool = False) -> Scores:
        """An `exact` score is computed in fp32."""
        dataset, preprocessing = self.data.splits[split], self.data.task.preprocessing
        device = next(self.model.parameters()).device
        torch.get_device_module(device).synchronize()
        started, normalize = time.perf_counter(), Normalize(preprocessing).to(device)
        count = math.ceil(len(dataset) / inference_batch_size(self.model, preprocessing.input))
        batches = np.array_split(np.arange(len(dataset)), count)
        # only: torchrun
        # Processes share out whole batches, so their number changes no figure.
        batches = batches[count * rank() // world_size() : count * (rank() + 1) // world_size()]
        # only: torchrun
        share_buffers(self.model)
        self.model.eval()
        losses, results = [], []
        for indices, (images, targets) in zip(batches, read_batches(dataset, batches, device), strict=True):
            model: Any = self.model
            # only: views
            model = partial(self.views.outputs, split, indices) if self.views and not exact else model
            with inference(device, self.bf16 and not exact):
                outputs = model(normalize(images)).float()
            losses.append(self.criterion(outputs, targets).item() * len(images))
            results += self.collect(outputs, targets, dataset, indices, exact)
        # only: torchrun
        losses, results = (list(chain(*gather(values))) for values in (losses, results))
        scores = self.score(results)
        scores.metrics["loss"], scores.results, scores.started = sum(losses) / len(dataset), results, started
        scores.unscored = [name for name in self.data.task.classes if name not in scores.per_class]
        return scores

    def collect(self, outputs: Tensor, targets: Tensor, dataset: Any, indices: np.ndarray, exact: bool) -> list[Any]:
        """What `score` needs of each image in a batch."""
        return list(zip(outputs.cpu().numpy(), targets.cpu().numpy(), strict=True))

    def score(self, results: list[Any]) -> Scores:
        raise NotImplementedError


def stacked(results: list[Any]) -> list[np.ndarray]:
    """The outputs and the targets of all the images."""
    return [np.array(column) for column in zip(*results, strict=True)]


def precision_recall(hits: float, guessed: float, present: float) -> dict[str, float]:
    return {
        "precision": float(hits / max(guessed, 1)),
        "recall": float(hits / max(present, 1)),
        "f1": float(2 * hits / max(guessed + present, 1)),
        "count": int(present),
    }
