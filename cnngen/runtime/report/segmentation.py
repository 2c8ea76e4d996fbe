"""A segmentation report: true and predicted masks, laid over their images."""

from functools import cache
from typing import ClassVar

import numpy as np
from PIL import Image
from torch import Tensor

from ..engine.device import inference
from ..engine.preprocessing import Normalize
from ..inference.outputs.masks import draw_mask
from ..training.evaluator import Scores
from .markup import Markup
from .overlays import OverlayReport
from .page import figure


class SegmentationReport(OverlayReport):
    """Adds the masks of typical images, and of the worst."""

    trivial, ranked_by = "gives every pixel the commonest class", "iou"
    labels: ClassVar = {"miou": "mIoU", "iou": "IoU", "pixel_accuracy": "pixel accuracy"}

    def baseline(self, scores: Scores) -> dict[str, float]:
        pixels = [each["count"] for each in scores.per_class.values()] or [0]
        share = max(pixels) / max(sum(pixels), 1)
        return {"miou": share / len(pixels), "pixel_accuracy": share}

    def findings(self, scores: Scores, split: str) -> list[Markup]:
        right, _, present = np.sum(scores.results, axis=2).T
        wrong = (present - right) / np.maximum(present, 1)

        @cache  # a typical image may also be among the worst
        def show(index: int) -> Markup:
            image, truth = self.data.splits[split][index]
            pictures = [draw_mask(self.picture(image), np.asarray(mask)) for mask in (truth, self.predicted(image))]
            return figure(pictures, f"{wrong[index]:.1%} of the pixels are wrong", self.data.name(split, index))

        note = "The true mask is on the left, black where it is not scored. The prediction is on the right."
        return [self.per_class(scores), *self.examples(wrong, show, note)]

    def predicted(self, image: Tensor) -> Tensor:
        """Scoring keeps only counts, so the model runs again."""
        device = next(self.evaluator.model.parameters()).device
        with inference(device):
            return self.evaluator.model(Normalize(self.task.preprocessing)(image[None]).to(device))[0].argmax(0).cpu()

    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        return draw_mask(picture, target), ""
