"""A segmentation report: true and predicted masks, laid over their images."""

import numpy as np
from PIL import Image

from ..engine.preprocessing import Normalize, to_unit
from ..inference.outputs.masks import draw_mask
from ..tasks.base import Scores
from .markup import Markup
from .overlays import OverlayReport
from .page import figure


class SegmentationReport(OverlayReport):
    trivial = "gives every pixel the commonest class"
    ranked_by = "iou"

    def baseline(self, scores: Scores, rows: np.ndarray) -> dict[str, float]:
        pixels = [each["count"] for each in scores.per_class.values()] or [0]
        share = max(pixels) / max(sum(pixels), 1)
        return {"miou": share / len(pixels), "pixel_accuracy": share}

    def findings(self, scores: Scores, rows: np.ndarray) -> list[Markup]:
        right, _, present = np.sum(scores.results, axis=2).T
        wrong = (present - right) / np.maximum(present, 1)

        def show(index: int) -> Markup:
            picture = self.picture(rows[index])
            pictures = [draw_mask(picture, mask) for mask in self.masks(rows[[index]])]
            return figure(pictures, f"{wrong[index]:.1%} of the pixels are wrong", self.data.samples[rows[index]].name)

        note = "The true mask is on the left, black where it is not scored. The prediction is on the right."
        return [self.per_class(scores), *self.examples(wrong, show, note)]

    def masks(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The true one and the predicted one. Scoring keeps only counts, so the model runs again."""
        machine = self.scorer.batches.machine
        images, targets = next(self.scorer.batches.read([row]))
        normalize = Normalize(self.scorer.preprocessing, machine.memory_format).to(machine.device)
        with machine.inference(exact=True):
            guesses = self.scorer.model(normalize(to_unit(images))).argmax(1)
        return targets[0].cpu().numpy(), guesses[0].cpu().numpy()

    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        return draw_mask(picture, target), ""
