"""Scores a model on a split."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..common.errors import first_few
from ..engine.device import inference, inference_batch_size
from ..engine.preprocessing import Normalize
from .data import Data
from .dataset import read_batches
from .distributed import gather, rank, share_buffers, world_size
from .metrics import Measure, intervals
from .tiles import TiledDataset
from .views import CachedViews


class Scores:
    """A model's figures on one split, which `metric` computes from the arrays of `table`."""

    results: list[Any]  # what `Evaluator.collect` kept of each image
    started: float  # when the device was done with earlier work

    def __init__(self, classes: list[str], metric: Callable[..., Measure], **table: np.ndarray) -> None:
        self.metric, self.table, figures = metric, table, metric(**table)(np.ones(len(table["truth"]), int))
        counts = figures["per_class"].get("count", np.ones(len(classes)))
        self.scored = {classes[label]: label for label in np.flatnonzero(counts)}
        self.unscored = [name for name in classes if name not in self.scored]  # the split has no example of these
        self.metrics = {name: float(value) for name, value in figures["overall"].items()}
        self.per_class = self.by_class(figures["per_class"])
        # only: two_classes or multilabel or detection
        self.at_cutoff = plain(figures.get("at_cutoff", {}))  # the evaluator adds the threshold
        # only: multilabel or detection
        self.best_cutoffs: dict[str, float] = {}  # the threshold with the best F1 on this split
        # only: intervals or report
        self.intervals: dict[str, Any] = {}

    def by_class(self, columns: dict[str, np.ndarray]) -> dict[str, dict[str, Any]]:
        return {name: {key: each[at].tolist() for key, each in columns.items()} for name, at in self.scored.items()}

    # only: intervals
    def add_intervals(self, groups: np.ndarray) -> None:
        """The images of a group are drawn together, since they are right or wrong together."""
        self.groups, size = groups, sum(each.size for each in self.table.values())
        if found := intervals(self.metric(**self.table), groups, size):
            self.intervals = {name: bounds.tolist() for name, bounds in found["overall"].items()}
            self.intervals["per_class"] = self.by_class(found["per_class"])
            # only: two_classes or multilabel or detection
            self.intervals |= {"at_cutoff": plain(found["at_cutoff"])} if "at_cutoff" in found else {}

    def as_dict(self) -> dict[str, Any]:
        found = self.metrics | {"per_class": self.per_class}
        # only: two_classes or multilabel or detection
        found |= {"at_cutoff": self.at_cutoff} if self.at_cutoff else {}
        # only: intervals
        found |= {"intervals": self.intervals}
        return found | ({"unscored": self.unscored} if self.unscored else {})

    def __str__(self) -> str:
        shown = {name: f"{name} {value:.4f}" for name, value in self.metrics.items()}
        # only: intervals
        for name in shown.keys() & self.intervals.keys():
            shown[name] += " ({:.3f} to {:.3f})".format(*self.intervals[name])
        # only: two_classes or multilabel or detection
        shown |= {name: f"{name} {value:.4f}" for name, value in self.at_cutoff.items() if name != "count"}
        lacking = f"; no example, and so no score, for {first_few(self.unscored)}" if self.unscored else ""
        return ", ".join(shown.values()) + lacking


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
        """An `exact` score is a final one, and computed in fp32."""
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
        source, model = dataset, nn.Sequential(normalize, self.model)
        # only: views
        if self.views and not exact:
            source, model = self.views.of_split(split, dataset), nn.Sequential(self.views.head)
        self.model.eval()
        losses, results = [], []
        # only: tile
        if isinstance(dataset, TiledDataset):  # its images are scored whole
            for index in chain(*batches):
                window_losses: list[float] = []
                windows = self.slide(dataset, index, normalize, self.bf16 and not exact, window_losses)
                results.append(self.collect_windows(windows, dataset, index, exact))
                losses.append(float(np.mean(window_losses)))
            batches = []
        for indices, (images, targets) in zip(batches, read_batches(source, batches, device), strict=True):
            with inference(device, self.bf16 and not exact):
                outputs = model(images).float()
            losses.append(self.criterion(outputs, targets).item() * len(images))
            results += self.collect(outputs, targets, dataset, indices, exact)
        # only: torchrun
        losses, results = (list(chain(*gather(values))) for values in (losses, results))
        scores = self.score(results)
        scores.metrics["loss"], scores.results, scores.started = sum(losses) / len(dataset), results, started
        # only: intervals
        if exact:
            scores.add_intervals(self.data.groups(split))
        return scores

    # only: tile
    def slide(
        self, dataset: TiledDataset, index: int, normalize: Normalize, bf16: bool, losses: list
    ) -> Iterator[Tensor]:
        """The outputs of each window over an image, on the CPU. Their losses are added to `losses`."""
        size, device = inference_batch_size(self.model, self.data.task.preprocessing.input), normalize.mean.device
        for images, targets in dataset.windows(index, size, device):
            with inference(device, bf16):
                outputs = self.model(normalize(images)).float()
            losses += [self.criterion(outputs, targets).item()] * len(images)
            yield from outputs.cpu()

    # only: tile
    def collect_windows(self, windows: Iterator[Tensor], dataset: TiledDataset, index: int, exact: bool) -> Any:
        """What `score` needs of one image."""
        raise NotImplementedError

    def collect(self, outputs: Tensor, targets: Tensor, dataset: Any, indices: np.ndarray, exact: bool) -> list[Any]:
        """What `score` needs of each image in a batch."""
        return list(zip(outputs.cpu().numpy(), targets.cpu().numpy(), strict=True))

    def score(self, results: list[Any]) -> Scores:
        raise NotImplementedError


def stacked(results: list[Any]) -> list[np.ndarray]:
    """The outputs and the targets of all the images."""
    return [np.array(column) for column in zip(*results, strict=True)]


def plain(figures: dict[str, Any]) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in figures.items()}
