"""What every task's report has: scores beside a baseline, figures for each class, and the run that led there."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..common.messages import counted, first_few
from ..common.writing import write_atomically
from ..inference.outputs.pictures import viewable
from ..training.dataset import read_batches
from ..training.distributed import rank
from ..training.evaluator import Evaluator, Scores
from ..training.run import Run
from .charts import Series, chart
from .markup import Markup, tag
from .page import figure, figures, group, page, section, table


class Report:
    """Writes report.html. Each task's subclass adds its `baseline` metrics, its `findings` and `labelled` pictures."""

    trivial: ClassVar[str]  # what the baseline does
    ranked_by: ClassVar[str]  # the figure that sorts the classes
    baseline: Callable[[Scores], dict[str, float]]
    findings: Callable[[Scores, str], list[Markup]]
    labelled: Callable[[Image.Image, np.ndarray], tuple[Image.Image, str]]
    noun, side, shown = "class", 120, 16  # the longer side of a picture, and how many are in a gallery
    labels: ClassVar = {"f1": "F1"}  # for the metrics whose keys are not how they are written

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.data, self.task = evaluator, evaluator.data, evaluator.data.task

    def of_run(self, run: Run, augment: Callable[[Tensor, Tensor], Any] | None = None) -> None:
        """Looks closely at validation only: studying the test split's mistakes would spoil it."""
        # only: torchrun
        if rank():
            return
        rows = [(each.name, str(getattr(run.config, each.name)), each.default) for each in fields(run.config)]
        settings = [(name, value, "" if value == str(default) else str(default)) for name, value, default in rows]
        parts = [
            self.headline(run.scores),
            section("Training", "", self.curves(run)),
            *self.findings(run.scores["val"], "val"),
            section("A training batch", "After `augment`." if augment else "", self.batch(augment)),
            section("Settings", "train.py gives the reasons.", table(("setting", "value", "default"), settings)),
        ]
        trained = f"{counted(len(run.history), 'epoch')} on {counted(len(self.data.splits['train']), 'image')}"
        took = f"{trained} took {sum(row['seconds'] for row in run.history):,.0f} s on {run.machine}"
        self.write(run.folder, f"{took}. The scores are from the best epoch, {run.best['epoch']}", parts)

    def of_split(self, split: str, scores: Scores, folder: Path, subtitle: str) -> None:
        self.write(folder, subtitle, [self.headline({split: scores}), *self.findings(scores, split)])

    def write(self, folder: Path, subtitle: str, parts: list[Markup]) -> None:
        subtitle = f"{self.task.name.capitalize()}, {'x'.join(map(str, self.task.preprocessing.input))}. {subtitle}."
        write_atomically(folder / "report.html", page(type(self.evaluator.model).__name__, subtitle, parts))
        print(f"Saved {folder / 'report.html'}")

    def headline(self, scores: Mapping[str, Scores]) -> Markup:
        cards, note = [], f"The baseline {self.trivial}."
        for split, found in scores.items():
            note += f" {split} has no example of {first_few(found.unscored)}." if found.unscored else ""
            for name, trivial in self.baseline(found).items():
                cards.append(
                    (f"{split} {self.labels.get(name, name)}", found.metrics[name], f"baseline {figures(trivial)}")
                )
            # only: two_classes or multilabel or detection
            if cutoff := found.at_cutoff:
                cards.append((f"{split} F1", cutoff["f1"], f"at the cut-off {cutoff['threshold']:.3f}"))
        parts = (tag("div", tag("small", a), tag("b", figures(value)), tag("small", b)) for a, value, b in cards)
        return section("Scores", note, group("cards", parts))

    def curves(self, run: Run) -> Markup:
        columns = {name: np.array([row[name] for row in run.history]) for name in run.history[0]}
        epochs, monitor = columns["epoch"], run.config.monitor
        loss = [Series("validation", epochs, columns["val_loss"]), Series("training", epochs, columns["train_loss"])]
        score = [Series("validation", epochs, columns[f"val_{monitor}"])]
        if (baseline := self.baseline(run.scores["val"]).get(monitor)) is not None:
            score.append(Series("baseline", epochs[[0, -1]], [baseline, baseline], "dashed"))
        rate = [Series("at the epoch's end", epochs, columns["lr"])]
        charts = (("Loss", loss), (self.labels.get(monitor, monitor.capitalize()), score), ("Learning rate", rate))
        return group("charts", (chart(title, "epoch", series) for title, series in charts))

    def per_class(self, scores: Scores) -> Markup:
        ranked = sorted(scores.per_class.items(), key=lambda item: item[1][self.ranked_by])
        headings = [self.noun, *(self.labels.get(name, name) for name in (ranked[0][1] if ranked else ()))]
        return section(
            f"Each {self.noun}", "The weakest first.", table(headings, [(n, *f.values()) for n, f in ranked])
        )

    def mistakes(self, badness: np.ndarray, show: Callable[[int], Markup], note: str) -> Markup:
        """The images with the highest `badness`. One with none is no mistake."""
        worst = [int(index) for index in np.argsort(-badness, kind="stable")[: self.shown] if badness[index] > 0]
        return section("The worst mistakes", note if worst else "There are none.", group("gallery", map(show, worst)))

    def batch(self, augment: Callable[[Tensor, Tensor], Any] | None) -> Markup:
        indices = np.random.default_rng(0).permutation(len(self.data.splits["train"]))[: self.shown]
        ((images, targets),) = read_batches(self.data.splits["train"], [indices], torch.device("cpu"))
        images, targets = augment(images, targets) if augment else (images, targets)
        pairs = map(self.labelled, map(self.picture, images), targets.numpy())
        return group("gallery", (figure([picture], caption) for picture, caption in pairs))

    def example(self, split: str, index: int, caption: str) -> Markup:
        return figure([self.picture(self.data.splits[split][index][0])], caption, self.data.name(split, index))

    def picture(self, image: Tensor) -> Image.Image:
        height, width = (max(1, round(side * self.side / max(image.shape[1:]))) for side in image.shape[1:])
        return viewable((image * 255).round().permute(1, 2, 0).numpy()).resize((width, height))
