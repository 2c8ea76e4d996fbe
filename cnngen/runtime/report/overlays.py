"""What the reports of masks and of boxes share: the labels and the prediction, drawn side by side."""

from collections.abc import Callable

import numpy as np

from ..inference.pictures import colour
from .base import Report
from .page import Markup, group, legend, section

TYPICAL, MAX_KEYS = 4, 60


class OverlayReport(Report):
    """A report whose pictures are large, and come with a key to the classes' colours."""

    side, shown = 264, 8

    def examples(self, badness: np.ndarray, show: Callable[[int], Markup], note: str) -> list[Markup]:
        """The worst alone would give too dark a picture, so images from the middle of the ranking come first."""
        # only: tile
        note += " Each picture is one patch, and its figures are the whole image's." * (
            self.task.preprocessing.fit == "tile"
        )
        first = max(len(badness) - TYPICAL, 0) // 2
        typical = group("gallery", map(show, np.argsort(badness, kind="stable")[first : first + TYPICAL]))
        return [section("Typical images", note, legend(self.inks()), typical), self.mistakes(badness, show, note)]

    def inks(self) -> dict[str, str]:
        return {name: f"rgb{colour(label)}" for label, name in enumerate(self.task.classes[:MAX_KEYS])}
