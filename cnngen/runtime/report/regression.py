"""A regression report: predicted against true values, and the largest errors."""

import numpy as np
from PIL import Image

from ..common.errors import first_few
from ..training.evaluator import Scores
from .base import Report
from .charts import Series, chart
from .page import Markup, group, section

MAX_CHARTS, MAX_POINTS = 12, 1000


class RegressionReport(Report):
    """Adds a scatter chart for each target, and the largest errors."""

    trivial, ranked_by, noun = "always predicts the training mean", "r2", "target"

    def baseline(self, scores: Scores) -> dict[str, float]:
        mean = np.mean(list(self.data.each_target("train")), axis=0)
        return self.evaluator.score([(mean, target) for _, target in scores.results]).metrics

    def findings(self, scores: Scores, split: str) -> list[Markup]:
        predicted, truth, names = scores.table["predicted"], scores.table["truth"], self.task.classes
        errors = np.abs(predicted - truth) / self.task.std

        def show(index: int) -> Markup:
            at = index, errors[index].argmax()
            return self.example(split, index, f"{names[at[1]]} is {truth[at].round(6):.4g}, not {predicted[at]:.4g}")

        charts, every = [], len(truth) // MAX_POINTS + 1
        for target in np.argsort(-errors.mean(0))[:MAX_CHARTS]:
            span = [truth[:, target].min(), truth[:, target].max()]
            points = Series("predicted", truth[::every, target], predicted[::every, target], "dots")
            charts.append(chart(names[target], "true value", [points, Series("exact", span, span, "dashed")]))
        note = f"The {MAX_CHARTS} hardest targets." if len(names) > MAX_CHARTS else "A dot for each image."
        scatter = section("Predicted against true values", note, group("charts", charts))
        return [
            group("columns", [scatter, self.per_class(scores)]),
            self.mistakes(errors.max(1), show, "The largest errors, for the spread of their target."),
        ]

    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        values = self.task.in_units(target).round(6)  # standardising in float32 leaves 0 not quite 0
        pairs = zip(self.task.classes, values, strict=True)
        return picture, first_few((f"{name} {value:.4g}" for name, value in pairs), 3)
