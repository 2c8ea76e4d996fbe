"""What every task's report has: scores beside a baseline, figures for each class, and the run that led there."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from PIL import Image
from torch import Tensor

from ..common.messages import counted
from ..engine.checkpoints import write_atomically
from ..engine.preprocessing import to_unit
from ..inference.outputs.pictures import viewable
from ..tasks.base import Scores, Task
from ..training.history import LOWER_IS_BETTER
from ..training.run import Run
from ..training.scoring import Scorer
from .markup import Markup, tag
from .page import figure, figures, group, page, section, table
from .progress import curves, describe, settings_table

Augment = Callable[[Tensor, Tensor, Task], tuple[Tensor, Tensor]]

LABELS = {
    **{"mean_ap": "mAP", "ap": "AP", "map": "mAP 50-95", "map50": "mAP 50", "ap50": "AP 50"},
    **{"miou": "mIoU", "iou": "IoU", "pixel_accuracy": "pixel accuracy", "mae": "MAE", "r2": "R²", "f1": "F1"},
}


class Report(ABC):
    trivial: ClassVar[str]  # what the baseline does
    ranked_by: ClassVar[str]  # the figure that sorts the classes
    noun: ClassVar[str] = "class"
    side: ClassVar[int] = 120  # of a picture
    shown: ClassVar[int] = 16  # pictures in a gallery

    def __init__(self, name: str, scorer: Scorer) -> None:
        self.name, self.scorer, self.data, self.classes = name, scorer, scorer.data, scorer.task.classes

    @abstractmethod
    def baseline(self, scores: Scores, rows: np.ndarray) -> dict[str, float]:
        """The metrics of a model that never looks at the image."""

    @abstractmethod
    def findings(self, scores: Scores, rows: np.ndarray) -> list[Markup]:
        """Sections on what the model gets right and wrong."""

    @abstractmethod
    def labelled(self, picture: Image.Image, target: np.ndarray) -> tuple[Image.Image, str]:
        """A training image as it should be shown, and its caption."""

    def of_run(self, run: Run, scores: Mapping[str, Scores], augment: Augment | None = None) -> None:
        """Looks closely at validation only: studying the test split's mistakes would spoil it."""
        if run.machine.rank == 0:
            rows, monitor = self.data.splits["val"], run.history.monitor
            baseline = self.baseline(scores["val"], rows).get(monitor)
            parts = [
                self.headline(scores),
                section("Training", "", curves(run.history, LABELS.get(monitor, monitor), baseline)),
                *self.findings(scores["val"], rows),
                section("A training batch", "As the network sees it." if augment else "", self.batch(run, augment)),
                section("Settings", "", settings_table(run.settings)),
            ]
            self.write(run.folder, describe(run), parts)

    def of_split(self, split: str, scores: Scores, checkpoint: Path, folder: Path) -> None:
        rows = self.data.splits[split]
        subtitle = f"{checkpoint} on {counted(len(rows), 'image')} of {split}"
        self.write(folder, subtitle, [self.headline({split: scores}), *self.findings(scores, rows)])

    def write(self, folder: Path, subtitle: str, parts: list[Markup]) -> None:
        shape = "x".join(map(str, self.scorer.preprocessing.input))
        text = page(self.name, f"{self.scorer.task.name.capitalize()}, {shape}. {subtitle}.", parts)
        write_atomically(folder / "report.html", text.encode(errors="backslashreplace"))
        print(f"Saved {folder / 'report.html'}")

    def headline(self, scores: Mapping[str, Scores]) -> Markup:
        cards = []
        for split, found in scores.items():
            for name, trivial in self.baseline(found, self.data.splits[split]).items():
                cards.append(
                    card(f"{split} {LABELS.get(name, name)}", found.metrics[name], f"baseline {figures(trivial)}")
                )
            if cutoff := found.at_cutoff:
                cards.append(card(f"{split} F1", cutoff["f1"], f"at the cut-off {cutoff['threshold']:.3f}"))
        return section("Scores", f"The baseline {self.trivial}.", group("cards", cards))

    def per_class(self, scores: Scores) -> Markup:
        sign = -1 if self.ranked_by in LOWER_IS_BETTER else 1
        ranked = sorted(scores.per_class.items(), key=lambda item: sign * item[1][self.ranked_by])
        headings = [self.noun, *(LABELS.get(name, name) for name in (ranked[0][1] if ranked else ()))]
        absent = len(self.classes) - len(ranked)
        note = "The weakest first." + (f" {absent:,} with no example here are left out." if absent else "")
        return section(f"Each {self.noun}", note, table(headings, [(name, *own.values()) for name, own in ranked]))

    def mistakes(self, badness: np.ndarray, show: Callable[[int], Markup], note: str) -> Markup:
        """The images with the highest `badness`. One with none is no mistake."""
        worst = [int(index) for index in np.argsort(-badness, kind="stable")[: self.shown] if badness[index] > 0]
        return section("The worst mistakes", note if worst else "There are none.", group("gallery", map(show, worst)))

    def batch(self, run: Run, augment: Augment | None) -> Markup:
        rows = np.random.default_rng(0).permutation(run.batches.rows)[: self.shown]
        images, targets = next(self.scorer.batches.read([rows]))
        images, targets = augment(to_unit(images), targets, self.scorer.task) if augment else (to_unit(images), targets)
        levels = (images * 255).round().permute(0, 2, 3, 1).cpu().numpy()
        pairs = map(self.labelled, map(self.sized, levels), targets.cpu().numpy())
        return group("gallery", (figure([picture], caption) for picture, caption in pairs))

    def picture(self, row: int) -> Image.Image:
        """A sample as it was fitted to the input."""
        gain, offset = self.scorer.preprocessing.gains(self.data.deep[[row]])[0]
        return self.sized(self.data.images[row] * gain + offset)

    def sized(self, levels: np.ndarray) -> Image.Image:
        scale = self.side / max(levels.shape[:2])
        height, width = (max(1, round(side * scale)) for side in levels.shape[:2])
        return viewable(levels).resize((width, height))

    def truth(self, field: str, rows: np.ndarray) -> Any:
        """One field of the samples, such as "label", as an array."""
        return np.array([getattr(self.data.samples[row], field) for row in rows])


def card(title: str, value: float, note: str) -> Markup:
    return tag("div", tag("small", title), tag("b", figures(value)), tag("small", note))
