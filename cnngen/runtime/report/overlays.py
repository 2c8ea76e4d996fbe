"""What the reports of masks and of boxes share: the labels and the prediction, drawn side by side."""

from collections.abc import Callable

import numpy as np

from ..inference.outputs.pictures import colour
from .base import Report
from .markup import Markup, tag
from .page import group, section

TYPICAL, MOST_KEYS = 4, 60


class OverlayReport(Report):
    side = 264
    shown = 8

    def examples(self, badness: np.ndarray, show: Callable[[int], Markup], note: str) -> list[Markup]:
        """The worst alone would give too dark a picture, so images from the middle of the ranking come first."""
        first = max(len(badness) - TYPICAL, 0) // 2
        typical = group("gallery", map(show, np.argsort(badness, kind="stable")[first : first + TYPICAL]))
        keys = [
            tag("span", tag("i", style=f"background: rgb{colour(label)}"), name, class_="key")
            for label, name in enumerate(self.classes[:MOST_KEYS])
        ]
        return [section("Typical images", note, tag("p", *keys), typical), self.mistakes(badness, show, note)]
