"""A segmentation report: true and predicted masks, laid over their images."""

from collections import Counter
from functools import cache

import numpy as np
from PIL import Image
from torch import Tensor

from ..engine.device import inference
from ..engine.preprocessing import Normalize
from ..images import IGNORED
from ..inference.masks import draw_mask
from ..training.evaluator import Scores
from .drawing import slices
from .overlays import OverlayReport
from .page import Markup, confusion_matrix, figure, group

BACKGROUNDS = {"background", "_background_", "__background__", "bg", "0"}  # a class with no name has its number


class SegmentationReport(OverlayReport):
    """Adds a confusion matrix, and the masks of typical images, and of the worst."""

    trivial, ranked_by = "gives every pixel the commonest class", "iou"

    def baseline(self, scores: Scores) -> dict[str, float]:
        pixels = [each["count"] for each in scores.per_class.values()] or [0]
        share = max(pixels) / max(sum(pixels), 1)
        return {"miou": share / len(pixels), "dice": 2 * share / (1 + share) / len(pixels), "pixel_accuracy": share}

    def findings(self, scores: Scores, split: str) -> list[Markup]:
        right, present = scores.table["right"].sum(1), scores.table["truth"].sum(1)
        wrong = (present - right) / np.maximum(present, 1)

        @cache  # a typical image may also be among the worst
        def show(index: int) -> Markup:
            image, truth = self.data.splits[split][index]
            pictures = [self.drawn(self.picture(image), np.asarray(mask)) for mask in (truth, self.predicted(image))]
            return figure(pictures, f"{wrong[index]:.1%} of the pixels are wrong", self.data.name(split, index))

        pairs = Counter[tuple[int, int]]()
        for true, given, pixels in np.concatenate(scores.results).tolist():
            pairs[true, given] += pixels
        matrix = confusion_matrix(pairs, self.task.classes, " Each row shares out its pixels.", as_shares=True)
        note = "The true mask is on the left, black where it is not scored. The prediction is on the right."
        return [group("columns", [self.per_class(scores), matrix]), *self.examples(wrong, show, note)]

    def predicted(self, image: Tensor) -> Tensor:
        """Scoring keeps only counts, so the model runs again."""
        device = next(self.evaluator.model.parameters()).device
        with inference(device):
            return self.evaluator.model(Normalize(self.task.preprocessing)(image[None]).to(device))[0].argmax(0).cpu()

    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        return self.drawn(picture, target), ""

    def drawn(self, picture: Image.Image, mask: np.ndarray) -> Image.Image:
        # only: volume
        mask = slices(mask, IGNORED) if mask.ndim == 3 else mask
        clear = np.isin(mask, [label for label, name in enumerate(self.task.classes) if name.lower() in BACKGROUNDS])
        return Image.composite(picture, draw_mask(picture, mask), Image.fromarray(clear).resize(picture.size))

    def inks(self) -> dict[str, str]:
        return {name: ink for name, ink in super().inks().items() if name.lower() not in BACKGROUNDS}
