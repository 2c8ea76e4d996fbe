"""A classifier's report: which classes it confuses, and the images that it was surest and wrong about."""

from collections import Counter

import numpy as np
import torch
from PIL import Image

from ..training.evaluator import Scores, stacked
from .base import Report
from .markup import Markup, tag
from .page import group, section, table

MAX_IN_MATRIX = 20


class ClassificationReport(Report):
    """Adds a confusion matrix, and the most confident mistakes."""

    trivial, ranked_by = "always guesses the commonest training class", "f1"

    def baseline(self, scores: Scores) -> dict[str, float]:
        commonest = np.bincount(list(self.data.each_target("train"))).argmax()
        return {"accuracy": float(np.mean([target == commonest for _, target in scores.results]))}

    def findings(self, scores: Scores, split: str) -> list[Markup]:
        (outputs, truth), classes = stacked(scores.results), self.task.classes
        guesses, probabilities = (each.numpy() for each in self.task.classify(torch.from_numpy(outputs)))
        confidence = probabilities[np.arange(len(guesses)), guesses]

        def show(index: int) -> Markup:
            caption = f"{classes[truth[index]]}, taken for {classes[guesses[index]]} ({confidence[index]:.0%})"
            return self.example(split, index, caption)

        return [
            group("columns", [self.per_class(scores), self.confusion(truth, guesses)]),
            self.mistakes(
                confidence * (guesses != truth), show, "The most confident first. Wrong labels turn up here."
            ),
        ]

    def confusion(self, truth: np.ndarray, guesses: np.ndarray) -> Markup:
        pairs, totals = Counter(zip(truth.tolist(), guesses.tolist(), strict=True)), Counter(truth.tolist())
        note, labels = "A row for each true class, a column for each predicted one.", list(
            range(len(self.task.classes))
        )
        if len(labels) > MAX_IN_MATRIX:
            confused = [label for pair, _ in pairs.most_common() if pair[0] != pair[1] for label in pair]
            labels = sorted(list(dict.fromkeys(confused + labels))[:MAX_IN_MATRIX])
            note += f" Only the {MAX_IN_MATRIX} most confused are shown."

        def cell(row: int, column: int) -> Markup:
            count, ink = pairs[row, column], "37 99 235" if row == column else "234 88 12"
            strength = 0.65 * (count / max(totals[row], 1)) ** 0.5  # the root lets rare mistakes show
            return tag("td", f"{count:,}" if count else "", style=f"background: rgb({ink} / {strength:.2f})")

        names = [self.task.classes[label] for label in labels]
        cells = [(self.task.classes[row], *(cell(row, column) for column in labels)) for row in labels]
        kind = "matrix upright" if len("".join(names)) > 60 else "matrix"  # long headings are set upright
        return section("Confusion matrix", note, table(["", *names], cells, kind))

    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        return picture, self.task.classes[int(target)]
