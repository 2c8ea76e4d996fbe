"""A multilabel report: which labels are missed, and which are given wrongly."""

from itertools import compress

import numpy as np
from PIL import Image

from ..common.errors import first_few
from ..training.evaluator import Scores
from .base import Report
from .page import Markup, group, section, table


class MultilabelReport(Report):
    """Adds each label's hits and misses at the cut-off, and the most confident mistakes."""

    trivial, ranked_by, noun = "gives every image the same scores", "ap", "label"

    def baseline(self, scores: Scores) -> dict[str, float]:
        counts = [each["count"] for each in scores.per_class.values()]
        return {"mean_ap": float(np.mean(counts or 0)) / len(scores.results)}

    def findings(self, scores: Scores, split: str) -> list[Markup]:
        probabilities, truth, given = (scores.table[name] for name in ("score", "truth", "given"))
        outcomes = {"found": truth & given, "missed": truth & ~given, "given wrongly": ~truth & given}

        def show(index: int) -> Markup:
            faults = [(what, self.names(outcomes[what][index])) for what in ("missed", "given wrongly")]
            return self.example(split, index, "; ".join(f"{what}: {names}" for what, names in faults if names))

        counts = [each.sum(0).tolist() for each in (*outcomes.values(), ~truth & ~given)]
        by_label = sorted(zip(self.task.classes, *counts, strict=True), key=lambda row: -row[2] - row[3])
        confusion = table(["label", *outcomes, "rightly absent"], by_label, "figures")
        return [
            group("columns", [self.per_class(scores), section("Confusion", "Images, at the cut-off.", confusion)]),
            self.mistakes((np.abs(probabilities - truth) * (given != truth)).sum(1), show, "The most confident first."),
        ]

    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        return picture, self.names(target) or "no label"

    def names(self, flags: np.ndarray) -> str:
        return first_few(compress(self.task.classes, flags), 5)
