"""A detector's report: true and found boxes, drawn on their images."""

import numpy as np
from PIL import Image

from ..common.messages import counted
from ..images.geometry import placement
from ..inference.outputs.boxes import draw_boxes
from ..tasks.base import Scores
from ..tasks.box_precision import match
from ..tasks.boxes import Found
from .markup import Markup
from .overlays import OverlayReport
from .page import figure

MOST_SURVEYED = 2000  # training images, for the baseline's box
DISTINCT_COLOURS = 10


class DetectionReport(OverlayReport):
    trivial = "puts the commonest class's median box on every image"
    ranked_by = "ap"

    def baseline(self, scores: Scores, rows: np.ndarray) -> dict[str, float]:
        train = self.data.splits["train"]
        known = np.concatenate([self.boxes(row) for row in train[:: -(-len(train) // MOST_SURVEYED)]])
        if not len(known):
            return {"map50": 0.0, "map": 0.0}
        label = np.bincount(known[:, 4].astype(int)).argmax()
        guess = Found(np.median(known[known[:, 4] == label, :4], axis=0)[None], np.ones(1), np.array([label]))
        results = [match(guess, self.data.samples[row].boxes) for row in rows]
        return self.scorer.task.score(results, self.data, rows).metrics

    def findings(self, scores: Scores, rows: np.ndarray) -> list[Markup]:
        kept = [each.found.scores >= scores.at_cutoff["threshold"] for each in scores.results]
        hits = np.array([each.hits[keep, 0].sum() for each, keep in zip(scores.results, kept, strict=True)])
        taken = np.array([np.sum(~each.ignored[keep, 0]) for each, keep in zip(scores.results, kept, strict=True)])
        missed, false = [len(self.boxes(row)) for row in rows] - hits, taken - hits

        def show(index: int) -> Markup:
            row, found = rows[index], scores.results[index].found
            picture = self.picture(row)
            place = placement(self.data.sizes[row], self.scorer.task.size, self.scorer.preprocessing.fit)
            both = self.boxes(row), np.column_stack([found.boxes, found.labels])[kept[index]]
            pictures = [self.drawn(picture, place.to_input(boxes[:, :4]), boxes[:, 4]) for boxes in both]
            caption = f"{hits[index]} found, {missed[index]} missed, {false[index]} false"
            return figure(pictures, caption, self.data.samples[row].name)

        note = (
            "The true boxes are on the left. Those found at the cut-off are on the right, and count from an IoU of 0.5."
        )
        return [self.per_class(scores), *self.examples(missed + false, show, note)]

    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        boxes = target[target[:, 4] >= 0]
        return self.drawn(picture, boxes[:, :4], boxes[:, 4]), counted(len(boxes), "box")

    def boxes(self, row: int) -> np.ndarray:
        """(N, 6), without crowds."""
        return np.array(self.data.samples[row].counted_boxes, float).reshape(-1, 6)

    def drawn(self, picture: Image.Image, corners: np.ndarray, labels: np.ndarray) -> Image.Image:
        """`corners` are in the input's pixels. The key names the colours, unless there are too many to tell apart."""
        scaled = (corners * picture.width / self.scorer.task.size[1]).tolist()
        boxes = [{"label": self.classes[int(label)], "xyxy": box} for box, label in zip(scaled, labels, strict=True)]
        return draw_boxes(picture, boxes, self.classes, text=len(self.classes) > DISTINCT_COLOURS)
