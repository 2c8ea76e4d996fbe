"""A classifier's report: which classes it confuses, and the images that it was surest and wrong about."""

from collections import Counter

import numpy as np
from PIL import Image

from ..tasks.base import Scores
from .base import Report
from .markup import Markup, tag
from .page import figure, group, section, table

MOST_IN_MATRIX = 20
MOST_LEVEL_LETTERS = 60  # more than these in the headings, and they are set upright


class ClassificationReport(Report):
    trivial = "always guesses the commonest training class"
    ranked_by = "f1"

    def baseline(self, scores: Scores, rows: np.ndarray) -> dict[str, float]:
        commonest = np.bincount(self.truth("label", self.data.splits["train"])).argmax()
        return {"accuracy": float(np.mean(self.truth("label", rows) == commonest))}

    def findings(self, scores: Scores, rows: np.ndarray) -> list[Markup]:
        probabilities, truth = np.array(scores.results), self.truth("label", rows)
        guesses = probabilities.argmax(1)

        def show(index: int) -> Markup:
            guess = f"{self.classes[guesses[index]]} ({probabilities[index].max():.0%})"
            caption = f"{self.classes[truth[index]]}, taken for {guess}"
            return figure([self.picture(rows[index])], caption, self.data.samples[rows[index]].name)

        lead = probabilities.max(1) - probabilities[np.arange(len(rows)), truth]
        return [
            group("columns", [self.per_class(scores), self.confusion(truth, guesses)]),
            self.mistakes(lead, show, "The most confident first. Wrong labels often turn up here."),
        ]

    def confusion(self, truth: np.ndarray, guesses: np.ndarray) -> Markup:
        pairs, totals = Counter(zip(truth.tolist(), guesses.tolist(), strict=True)), Counter(truth.tolist())
        note, labels = "A row for each true class, a column for each likeliest one.", list(range(len(self.classes)))
        if len(labels) > MOST_IN_MATRIX:
            confused = [label for pair, _ in pairs.most_common() if pair[0] != pair[1] for label in pair]
            labels = sorted(list(dict.fromkeys(confused + labels))[:MOST_IN_MATRIX])
            note += f" Only the {MOST_IN_MATRIX} most confused are shown."

        def cell(row: int, column: int) -> Markup:
            count, ink = pairs[row, column], "37 99 235" if row == column else "234 88 12"
            strength = 0.65 * (count / max(totals[row], 1)) ** 0.5  # the root lets rare mistakes show
            return tag("td", f"{count:,}" if count else "", style=f"background: rgb({ink} / {strength:.2f})")

        names = [self.classes[label] for label in labels]
        cells = [(self.classes[row], *(cell(row, column) for column in labels)) for row in labels]
        kind = "matrix upright" if len("".join(names)) > MOST_LEVEL_LETTERS else "matrix"
        return section("Confusion matrix", note, table(["", *names], cells, kind))

    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        return picture, self.classes[int(target)]
