"""A multilabel model's targets and metrics."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import metrics
from ..data import Data
from ..dataset import ImageDataset
from ..evaluator import Evaluator, Scores, stacked
from .class_weights import ClassWeights, weights_for
from .ranking import best_cutoff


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
        (outputs, targets), task = stacked(results), self.data.task
        score, truth = torch.from_numpy(outputs).double().sigmoid().numpy(), targets > 0
        scores = Scores(task.classes, metrics.multilabel, truth=truth, score=score, given=score >= task.threshold)
        scores.at_cutoff = {"threshold": task.threshold} | scores.at_cutoff
        scores.best_cutoffs = best_cutoff(score.ravel(), truth.ravel(), truth.sum())
        return scores
