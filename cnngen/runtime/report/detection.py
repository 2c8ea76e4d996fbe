"""A detector's report: true and found boxes, drawn on their images."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from PIL import Image

from ..common.errors import counted
from ..images.geometry import Placement, placement
from ..inference.boxes import draw_boxes
from ..inference.pictures import colour
from ..tasks.boxes import Detections, ious
from ..training.dataset import ImageDataset
from ..training.evaluator import Scores
from ..training.tasks.box_precision import Matched, match
from ..training.tasks.ranking import counts_by_cutoff
from ..training.tiles import TiledDataset
from .charts import Series, chart, thinned
from .overlays import OverlayReport
from .page import Markup, confusion_matrix, figure, group, legend, section

DISTINCT_COLOURS = 10
CUTOFFS = np.linspace(0.01, 1, 100)


class DetectionReport(OverlayReport):
    """Adds curves over the cut-off, a confusion matrix, and the boxes of typical images, and of the worst."""

    trivial, ranked_by = "puts the commonest class's median box on every image", "ap"

    def baseline(self, scores: Scores) -> dict[str, float]:
        if not len(known := np.concatenate([each.truth for each in scores.results])):
            return {"map50": 0.0, "map": 0.0}
        label = np.bincount(known[:, 4].astype(int)).argmax()
        guess = Detections(np.median(known[known[:, 4] == label, :4], axis=0)[None], np.ones(1), np.array([label]))
        truths = (np.pad(each.truth, [(0, 0), (0, 1)]) for each in scores.results)  # none is a crowd
        return self.evaluator.score([match(guess, truth) for truth in truths]).metrics

    def findings(self, scores: Scores, split: str) -> list[Markup]:
        hits, taken = scores.table["at_cutoff"].T
        missed, false = scores.table["truth"].sum(1) - hits, taken - hits

        def show(index: int) -> Markup:
            result, picture = scores.results[index], self.picture(self.data.splits[split][index][0])
            found, place = result.found.select(result.found.scores >= self.task.threshold), self.place(split, index)
            both = (result.truth[:, :4], result.truth[:, 4], ()), (found.boxes, found.labels, found.scores)
            pictures = [self.drawn(picture, place.to_input(boxes), *rest) for boxes, *rest in both]
            caption = f"{hits[index]} found, {missed[index]} missed, {false[index]} false"
            return figure(pictures, caption, self.data.name(split, index))

        note = "The true boxes are on the left. Those found at the cut-off are on the right, and count from IoU 0.5."
        pairs = Counter(pair for each in scores.results for pair in self.confusions(each))
        about = " At the cut-off and IoU 0.5, with missed and false boxes as background."
        tables = [self.per_class(scores), confusion_matrix(pairs, [*self.task.classes, "background"], about)]
        return [self.cutoff_curves(scores), group("columns", tables), *self.examples(missed + false, show, note)]

    def confusions(self, result: Matched) -> list[tuple[int, int]]:
        """A (true, predicted) pair of labels for each box. A false box may explain a missed one of another class."""
        kept = (result.found.scores >= self.task.threshold) & ~result.ignored[:, 0]
        found, truth, background = result.found.select(kept), result.truth[:, 4].astype(int), len(self.task.classes)
        overlaps, free, pairs = ious(found.boxes, result.truth[:, :4]), np.ones(len(truth), bool), []
        is_hit = result.hits[kept, 0]
        for index in np.argsort(~is_hit, kind="stable"):  # the hits take their boxes first, as they did when scored
            fitting = overlaps[index] * free * ((truth == found.labels[index]) == is_hit[index])
            if is_matched := fitting.max(initial=0) >= 0.5:
                free[fitting.argmax()] = False
            pairs.append((truth[fitting.argmax()] if is_matched else background, found.labels[index]))
        return pairs + [(label, background) for label in truth[free]]

    def cutoff_curves(self, scores: Scores) -> Markup:
        columns = (
            (each.found.scores, each.found.labels, each.hits[:, 0], each.ignored[:, 0]) for each in scores.results
        )
        score, label, is_hit, ignored = map(np.concatenate, zip(*columns, strict=True))
        present, classes = scores.table["truth"].sum(0), self.task.classes
        commonest = [each for each in sorted(np.argsort(-present, kind="stable")[:DISTINCT_COLOURS]) if present[each]]
        # The boxes' colours are made darker, to show on white.
        lines = [(classes[each], f"rgb{tuple(int(0.8 * n) for n in colour(each))}", [each]) for each in commonest]
        lines.append(("all together", "#0f172a", list(range(len(classes)))))
        precision, f1 = [], [Series("", [self.task.threshold] * 2, [0.0, 1], "dashed")]
        for _, ink, labels in lines:
            # A last false box at the score 0 gives a curve even to a class of which nothing was found.
            own, total = np.isin(label, labels) & ~ignored, max(present[labels].sum(), 1)
            cutoffs, taken, hits = counts_by_cutoff(np.append(score[own], 0), np.append(is_hit[own], False))
            best, recall = thinned(np.maximum.accumulate((hits / taken)[::-1])[::-1], hits / total)
            precision.append(Series("", [0, *recall, recall[-1], 1], [best[0], *best, 0, 0], ink=ink))
            reached = np.searchsorted(-cutoffs, -CUTOFFS, "right")
            f1.append(Series("", CUTOFFS, np.append(0, 2 * hits / (taken + total))[reached], ink=ink))
        charts = chart("Precision", "recall", precision), chart("F1", "cut-off", f1)
        note = "At IoU 0.5. The dashed line is the cut-off that prediction uses."
        return section(
            "Precision and recall", note, legend({name: ink for name, ink, _ in lines}), group("charts", charts)
        )

    def place(self, split: str, index: int) -> Placement:
        """The boxes of a user's own Dataset are in the input's pixels already."""
        dataset, size = self.data.splits[split], self.task.preprocessing.input[1:]
        # only: tile
        if isinstance(dataset, TiledDataset):  # the picture is one patch
            (top, left), (height, width) = dataset.corner(index), dataset.size(index)
            return Placement(-top, -left, height, width, (height, width))
        original = dataset.prepared.index[dataset.rows[index]]["size"] if isinstance(dataset, ImageDataset) else size
        return placement(original, size, self.task.preprocessing.fit)

    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        boxes = target[target[:, 4] >= 0]
        return self.drawn(picture, boxes[:, :4], boxes[:, 4]), counted(len(boxes), "box")

    def drawn(
        self, picture: Image.Image, corners: np.ndarray, labels: np.ndarray, scores: Iterable = ()
    ) -> Image.Image:
        """`corners` are in the input's pixels. The key names the colours, unless there are too many to tell apart."""
        scaled, classes = (corners * picture.width / self.task.preprocessing.input[2]).tolist(), self.task.classes
        boxes = [{"label": classes[int(label)], "xyxy": box} for box, label in zip(scaled, labels, strict=True)]
        for box, score in zip(boxes, scores, strict=False):
            box["score"] = score
        return draw_boxes(picture, boxes, classes, named=len(classes) > DISTINCT_COLOURS)
