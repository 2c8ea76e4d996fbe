"""A multilabel model's targets and metrics."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..data import Data
from ..dataset import ImageDataset
from ..evaluator import Evaluator, Scores, precision_recall, stacked
from .class_weights import ClassWeights, weights_for
from .ranking import at_cutoff, average_precision, best_cutoff


class MultilabelDataset(ImageDataset):
    """Each target has a 0 or a 1 for every label."""

    def make_targets(self) -> np.ndarray:
        return np.array([sample.values for sample in self.prepared.samples], np.float32)


def class_weights(data: Data, choice: ClassWeights) -> Tensor:
    """The weight of each label's positive examples."""
    counts = np.sum(truth := list(data.each_target("train")), axis=0)
    return weights_for(choice, counts, balanced=np.maximum(len(truth) - counts, 1) / np.maximum(counts, 1))


class MultilabelEvaluator(Evaluator):
    """Mean average precision, and each label's precision and recall at the threshold."""

    def score(self, results: list[Any]) -> Scores:
        (scores, truth), task, per_class = probabilities_and_truth(results), self.data.task, {}
        for name, own, present in zip(task.classes, scores.T, truth.T, strict=True):
            if present.any():
                guessed = own >= task.threshold
                counts = precision_recall((guessed & present).sum(), guessed.sum(), present.sum())
                per_class[name] = {"ap": average_precision(own, present), **counts}
        mean_ap = float(np.mean([figures["ap"] for figures in per_class.values()] or 0))
        ranked = scores.ravel(), truth.ravel(), truth.sum()
        return Scores({"mean_ap": mean_ap}, per_class, at_cutoff(*ranked, task.threshold), best_cutoff(*ranked))


def probabilities_and_truth(results: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    outputs, targets = stacked(results)
    return torch.from_numpy(outputs).double().sigmoid().numpy(), targets > 0
