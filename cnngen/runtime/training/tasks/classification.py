"""A classifier's targets and metrics."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...tasks.classification import class_logits
from .. import metrics
from ..data import Data
from ..dataset import ImageDataset
from ..evaluator import Evaluator, Scores
from .class_weights import ClassWeights, weights_for


class ClassificationDataset(ImageDataset):
    """Each target is a class's index."""

    def make_targets(self) -> np.ndarray:
        return np.array([sample.label for sample in self.prepared.samples], np.int64)


class CrossEntropyLoss(nn.CrossEntropyLoss):
    """torch's loss, except that a single output may score the second of two classes, and all weights may be 0."""

    def forward(self, outputs: Tensor, targets: Tensor) -> Tensor:
        logits, smoothing = class_logits(outputs), self.label_smoothing
        if self.weight is None or targets.is_floating_point():
            return super().forward(logits, targets)
        total = F.cross_entropy(logits, targets, self.weight, reduction="sum", label_smoothing=smoothing)
        return total / self.weight[targets].sum().clamp(min=1e-8)


def class_weights(data: Data, choice: ClassWeights) -> Tensor:
    return weights_for(choice, np.bincount(list(data.each_target("train")), minlength=len(data.task.classes)))


class ClassificationEvaluator(Evaluator):
    """Accuracy, and each class's precision and recall."""

    def score(self, results: list[Any]) -> Scores:
        (outputs, truth), task = map(np.array, zip(*results, strict=True)), self.data.task
        guess = task.classify(torch.from_numpy(outputs))[0].numpy()
        # only: two_classes
        if len(task.classes) == 2:
            first, second = class_logits(torch.from_numpy(outputs)).numpy().T  # probabilities would round to 1
            scores = Scores(task.classes, metrics.two_classes, truth=truth, guess=guess, score=second - first)
            scores.at_cutoff = {"threshold": task.threshold} | scores.at_cutoff
            return scores
        return Scores(task.classes, metrics.classification, truth=truth, guess=guess)
