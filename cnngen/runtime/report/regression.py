"""A regression report: predicted against true values, and the largest errors."""

from typing import cast

import numpy as np
from PIL import Image

from ..common.messages import first_few
from ..tasks.base import Scores
from ..tasks.regression import Regression
from .base import Report
from .charts import Series, chart
from .markup import Markup
from .page import figure, group, section

MOST_CHARTS, MOST_POINTS = 12, 1000


class RegressionReport(Report):
    trivial = "always predicts the training mean"
    ranked_by = "r2"
    noun = "target"

    @property
    def task(self) -> Regression:
        return cast(Regression, self.scorer.task)

    def baseline(self, scores: Scores, rows: np.ndarray) -> dict[str, float]:
        return self.task.score(list(np.zeros((len(rows), len(self.classes)))), self.data, rows).metrics

    def findings(self, scores: Scores, rows: np.ndarray) -> list[Markup]:
        predicted, truth = self.task.in_units(scores.results), self.truth("values", rows)
        errors = np.abs(predicted - truth) / self.task.std

        def show(index: int) -> Markup:
            at = index, errors[index].argmax()
            caption = f"{self.classes[at[1]]} is {truth[at]:.4g}, not {predicted[at]:.4g}"
            return figure([self.picture(rows[index])], caption, self.data.samples[rows[index]].name)

        charts, every = [], -(-len(rows) // MOST_POINTS)
        for target in np.argsort(-errors.mean(0))[:MOST_CHARTS]:
            span = [truth[:, target].min(), truth[:, target].max()]
            points = Series("predicted", truth[::every, target], predicted[::every, target], "dots")
            charts.append(chart(self.classes[target], "true value", [points, Series("exact", span, span, "dashed")]))
        note = f"The {MOST_CHARTS} hardest targets." if len(self.classes) > MOST_CHARTS else "A dot for each image."
        scatter = section("Predicted against true values", note, group("charts", charts))
        return [
            group("columns", [scatter, self.per_class(scores)]),
            self.mistakes(errors.max(1), show, "The largest errors, for the spread of their target."),
        ]

    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        values = self.task.in_units(target).round(6)  # standardising in float32 leaves 0 not quite 0
        return picture, first_few((f"{name} {value:.4g}" for name, value in zip(self.classes, values, strict=True)), 3)
