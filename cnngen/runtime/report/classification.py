"""A classifier's report: which classes it confuses, and the images that it was surest and wrong about."""

from collections import Counter

import numpy as np
import torch
from PIL import Image

from ..training.evaluator import Scores
from ..training.tasks.ranking import counts_by_cutoff
from .base import Report
from .charts import Series, chart, thinned
from .page import Markup, confusion_matrix, group, section


class ClassificationReport(Report):
    """Adds a confusion matrix, and the most confident mistakes."""

    trivial, ranked_by = "always guesses the commonest training class", "f1"

    def baseline(self, scores: Scores) -> dict[str, float]:
        commonest = np.bincount(list(self.data.each_target("train"))).argmax()
        found = {"accuracy": np.mean(scores.table["truth"] == commonest)}
        # only: two_classes
        found |= {"auc": 0.5} if "auc" in scores.metrics else {}
        return found

    def findings(self, scores: Scores, split: str) -> list[Markup]:
        truth, guesses, classes = scores.table["truth"], scores.table["guess"], self.task.classes
        probabilities = self.task.classify(torch.from_numpy(np.array([row for row, _ in scores.results])))[1].numpy()
        confidence = probabilities[np.arange(len(guesses)), guesses] * (guesses != truth)

        def show(index: int) -> Markup:
            caption = f"{classes[truth[index]]}, taken for {classes[guesses[index]]} ({confidence[index]:.0%})"
            return self.example(split, index, caption)

        parts = [self.per_class(scores), confusion_matrix(Counter(zip(truth, guesses, strict=True)), classes)]
        # only: two_classes
        parts += [self.roc(scores)] if "auc" in scores.metrics else []
        note = "The most confident first. Wrong labels turn up here."
        return [group("columns", parts), self.mistakes(confidence, show, note)]

    # only: two_classes
    def roc(self, scores: Scores) -> Markup:
        truth, guess = scores.table["truth"] > 0, scores.table["guess"]
        _, taken, hits = counts_by_cutoff(scores.table["score"], truth)
        false, true = thinned(np.append(0, taken - hits) / np.sum(~truth), np.append(0, hits) / truth.sum())
        series = [
            Series(f"AUC {scores.metrics['auc']:.3f}", false, true),
            Series("at the cut-off", [guess[~truth].mean()], [guess[truth].mean()], "dots"),
            Series("chance", [0.0, 1], [0.0, 1], "dashed"),
        ]
        curve = chart("True positive rate", "false positive rate", series)
        return section("ROC curve", f"A positive is {self.task.classes[1]}.", group("charts", [curve]))

    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        return picture, self.task.classes[int(target)]
