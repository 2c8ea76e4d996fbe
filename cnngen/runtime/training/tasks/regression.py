"""A regression's targets and metrics. The model learns standardised values; figures are in the labels' units."""

from typing import Any

import numpy as np

from ...data.prepare import Prepared
from .. import metrics
from ..dataset import ImageDataset
from ..evaluator import Evaluator, Scores, stacked


class RegressionDataset(ImageDataset):
    """Each target holds the image's values, standardised."""

    def make_targets(self) -> np.ndarray:
        values = np.array([sample.values for sample in self.prepared.samples], np.float64)
        return ((values - self.task.mean) / self.task.std).astype(np.float32)


def target_statistics(prepared: Prepared) -> tuple[list[float], list[float]]:
    """The mean and the standard deviation of each target in the training split."""
    values = np.array([prepared.samples[row].values for row in prepared.splits["train"]], np.float64)
    return values.mean(0).tolist(), np.where(np.ptp(values, axis=0) > 0, values.std(0), 1).tolist()


class RegressionEvaluator(Evaluator):
    """The mean absolute error and R², for each target and on average."""

    def score(self, results: list[Any]) -> Scores:
        predicted, truth = map(self.data.task.in_units, stacked(results))
        return Scores(self.data.task.classes, metrics.regression, truth=truth, predicted=predicted)
