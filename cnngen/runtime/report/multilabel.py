"""A multilabel report: which labels are missed, and which are given wrongly."""

from itertools import compress

import numpy as np
from PIL import Image

from ..common.messages import first_few
from ..tasks.base import Scores
from ..tasks.ranking import sigmoid
from .base import Report
from .markup import Markup
from .page import figure, group, section, table


class MultilabelReport(Report):
    trivial = "gives every image the same scores"
    ranked_by = "ap"
    noun = "label"

    def baseline(self, scores: Scores, rows: np.ndarray) -> dict[str, float]:
        return {"mean_ap": float(np.mean([each["count"] for each in scores.per_class.values()] or 0)) / len(rows)}

    def findings(self, scores: Scores, rows: np.ndarray) -> list[Markup]:
        probabilities, truth = sigmoid(np.array(scores.results)), self.truth("values", rows) > 0
        given = probabilities >= scores.at_cutoff["threshold"]
        outcomes = {"found": truth & given, "missed": truth & ~given, "given wrongly": ~truth & given}

        def show(index: int) -> Markup:
            faults = [(what, self.names(outcomes[what][index])) for what in ("missed", "given wrongly")]
            caption = "; ".join(f"{what}: {names}" for what, names in faults if names)
            return figure([self.picture(rows[index])], caption, self.data.samples[rows[index]].name)

        counts = [each.sum(0).tolist() for each in (*outcomes.values(), ~truth & ~given)]
        by_label = sorted(zip(self.classes, *counts, strict=True), key=lambda row: -row[2] - row[3])
        confusion = table(["label", *outcomes, "rightly absent"], by_label)
        return [
            group("columns", [self.per_class(scores), section("Confusion", "Images, at the cut-off.", confusion)]),
            self.mistakes((np.abs(probabilities - truth) * (given != truth)).sum(1), show, "The most confident first."),
        ]

    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        return picture, self.names(target) or "no label"

    def names(self, flags: np.ndarray) -> str:
        return first_few(compress(self.classes, flags), 5)
