"""A detector's report: true and found boxes, drawn on their images."""

from typing import ClassVar

import numpy as np
from PIL import Image

from ..common.messages import counted
from ..images.geometry import Placement, placement
from ..inference.outputs.boxes import draw_boxes
from ..tasks.boxes import Detections
from ..training.dataset import ImageDataset
from ..training.evaluator import Scores
from ..training.tasks.box_precision import Matched, match
from .markup import Markup
from .overlays import OverlayReport
from .page import figure

DISTINCT_COLOURS = 10


class DetectionReport(OverlayReport):
    """Adds the boxes of typical images, and of the worst."""

    trivial, ranked_by = "puts the commonest class's median box on every image", "ap"
    labels: ClassVar = {"map": "mAP 50-95", "map50": "mAP 50", "ap": "AP", "ap50": "AP 50"}

    def baseline(self, scores: Scores) -> dict[str, float]:
        if not len(known := np.concatenate([each.truth for each in scores.results])):
            return {"map50": 0.0, "map": 0.0}
        label = np.bincount(known[:, 4].astype(int)).argmax()
        guess = Detections(np.median(known[known[:, 4] == label, :4], axis=0)[None], np.ones(1), np.array([label]))
        truths = (np.pad(each.truth, [(0, 0), (0, 1)]) for each in scores.results)  # none is a crowd
        return self.evaluator.score([match(guess, truth) for truth in truths]).metrics

    def findings(self, scores: Scores, split: str) -> list[Markup]:
        hits, missed, false = np.array([self.tally(each) for each in scores.results]).T

        def show(index: int) -> Markup:
            result, picture = scores.results[index], self.picture(self.data.splits[split][index][0])
            found, place = result.found.select(result.found.scores >= self.task.threshold), self.place(split, index)
            both = (result.truth[:, :4], result.truth[:, 4]), (found.boxes, found.labels)
            pictures = [self.drawn(picture, place.to_input(boxes), labels) for boxes, labels in both]
            caption = f"{hits[index]} found, {missed[index]} missed, {false[index]} false"
            return figure(pictures, caption, self.data.name(split, index))

        note = "The true boxes are on the left. Those found at the cut-off are on the right, and count from IoU 0.5."
        return [self.per_class(scores), *self.examples(missed + false, show, note)]

    def tally(self, result: Matched) -> tuple[int, int, int]:
        """How many boxes were found, missed and false at the cut-off."""
        kept = (result.found.scores >= self.task.threshold) & ~result.ignored[:, 0]
        hits = result.hits[kept, 0].sum()
        return hits, len(result.truth) - hits, kept.sum() - hits

    def place(self, split: str, index: int) -> Placement:
        """The boxes of a user's own Dataset are in the input's pixels already."""
        dataset, size = self.data.splits[split], self.task.preprocessing.input[1:]
        original = dataset.prepared.index[dataset.rows[index]]["size"] if isinstance(dataset, ImageDataset) else size
        return placement(original, size, self.task.preprocessing.fit)

    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        boxes = target[target[:, 4] >= 0]
        return self.drawn(picture, boxes[:, :4], boxes[:, 4]), counted(len(boxes), "box")

    def drawn(self, picture: Image.Image, corners: np.ndarray, labels: np.ndarray) -> Image.Image:
        """`corners` are in the input's pixels. The key names the colours, unless there are too many to tell apart."""
        scaled, classes = (corners * picture.width / self.task.preprocessing.input[2]).tolist(), self.task.classes
        boxes = [{"label": classes[int(label)], "xyxy": box} for box, label in zip(scaled, labels, strict=True)]
        return draw_boxes(picture, boxes, classes, text=len(classes) > DISTINCT_COLOURS)
