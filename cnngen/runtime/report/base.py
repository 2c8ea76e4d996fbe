"""What every task's report has: scores beside a baseline, figures for each class, and the run that led there."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..common.errors import counted, first_few
from ..common.writing import write_atomically
from ..inference.pictures import viewable
from ..training.dataset import ImageDataset, read_batches
from ..training.distributed import rank
from ..training.evaluator import Evaluator, Scores
from ..training.run import Run
from .charts import Series, chart
from .drawing import plot, sliced
from .page import LABELS, Markup, figure, figures, group, page, section, span, table, tag


class Report:
    """Writes report.html. Each task's subclass adds its `baseline` metrics, its `findings` and `labelled` pictures."""

    trivial: ClassVar[str]  # what the baseline does
    ranked_by: ClassVar[str]  # the figure that sorts the classes
    baseline: Callable[[Scores], dict[str, float]]
    findings: Callable[[Scores, str], list[Markup]]
    labelled: Callable[[Image.Image, np.ndarray], tuple[Image.Image, str]]
    noun, side, shown = "class", 120, 16  # the longer side of a picture, and how many are in a gallery

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.data, self.task = evaluator, evaluator.data, evaluator.data.task

    def of_run(self, run: Run, augment: Callable[[Tensor, Tensor], Any] | None = None) -> None:
        """Looks closely at validation only: studying the test split's mistakes would spoil it."""
        # only: torchrun
        if rank():
            return
        rows = [(each.name, getattr(run.config, each.name), each.default) for each in fields(run.config)]
        settings = [(name, value, "" if str(value) == str(default) else default) for name, value, default in rows]
        parts = [
            self.headline(run.scores),
            section("Training", "", self.curves(run)),
            *self.findings(run.scores["val"], "val"),
            section("A training batch", "After augmentation." if augment else "", self.batch(augment)),
            section("Settings", "train.py gives the reasons.", table(("setting", "value", "default"), settings)),
        ]
        trained = f"{counted(len(run.history), 'epoch')} on {counted(len(self.data.splits['train']), 'image')}"
        took = f"{trained} took {sum(row['seconds'] for row in run.history):,.0f} s on {run.machine}"
        scores = "only show that everything runs" if run.config.smoke else f"are from epoch {run.best['epoch']}"
        self.write(run.folder, f"{took}. The scores {scores}", parts, ": a smoke run" * run.config.smoke)

    def of_split(self, split: str, scores: Scores, folder: Path, subtitle: str) -> None:
        self.write(folder, subtitle, [self.headline({split: scores}), *self.findings(scores, split)])

    def write(self, folder: Path, subtitle: str, parts: list[Markup], remark: str = "") -> None:
        dataset, model = next(iter(self.data.splits.values())), type(self.evaluator.model).__name__
        title = dataset.prepared.manifest.root.name if isinstance(dataset, ImageDataset) else type(dataset).__name__
        subtitle = f"{model}, for {self.task.name} at {'x'.join(map(str, self.task.preprocessing.input))}. {subtitle}."
        write_atomically(folder / "report.html", page(title + remark, subtitle, parts))
        print(f"Saved {folder / 'report.html'}")

    def headline(self, scores: Mapping[str, Scores]) -> Markup:
        cards, note = [], " ".join([f"The baseline {self.trivial}.", *self.data.overlap_notes()])
        # only: intervals
        note += " Each range is a 95% confidence interval."
        for split, found in scores.items():
            note += f" {split} has no example of {first_few(found.unscored)}." if found.unscored else ""
            for name, trivial in self.baseline(found).items():
                value, remark = tag("b", figures(found.metrics[name])), tag("small", f"baseline {figures(trivial)}")
                title = tag("small", f"{split} {LABELS.get(name, name)}")
                cards.append(tag("div", title, value, span(found.intervals.get(name, ())), remark))
            # only: two_classes or multilabel or detection
            if cutoff := found.at_cutoff:
                bounds = span(found.intervals.get("at_cutoff", {}).get("f1", ()))
                remark = tag("small", f"at the cut-off {cutoff['threshold']:.3f}")
                cards.append(tag("div", tag("small", f"{split} F1"), tag("b", figures(cutoff["f1"])), bounds, remark))
        return section("Scores", note, group("cards", cards))

    def curves(self, run: Run) -> Markup:
        columns = {name: np.array([row[name] for row in run.history]) for name in run.history[0]}
        epochs, baselines = columns["epoch"], self.baseline(run.scores["val"])
        name = run.config.monitor if run.config.monitor in baselines else next(iter(baselines))
        loss = [Series("validation", epochs, columns["val_loss"]), Series("training", epochs, columns["train_loss"])]
        baseline = Series("baseline", epochs[[0, -1]], [baselines[name]] * 2, "dashed")
        score = [Series("validation", epochs, columns[f"val_{name}"]), baseline]
        rate = [Series("at the epoch's end", epochs, columns["lr"])]
        charts = (("Loss", loss), (LABELS.get(name, name.capitalize()), score), ("Learning rate", rate))
        return group("charts", (chart(title, "epoch", series) for title, series in charts))

    def per_class(self, scores: Scores) -> Markup:
        rows, headings = [], list[str]()
        for name, own in sorted(scores.per_class.items(), key=lambda item: item[1][self.ranked_by]):
            bounds, headings = scores.intervals.get("per_class", {}).get(name, {}), [LABELS.get(n, n) for n in own]
            rows.append([name, *(tag("td", figures(own[key]), span(bounds.get(key, ()))) for key in own)])
        return section(f"Each {self.noun}", "The weakest first.", table([self.noun, *headings], rows, "figures"))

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
        # when: signal
        if image.ndim == 2:
            return plot(image.numpy())
        # when: volume
        if image.ndim == 4:
            return sliced(image.numpy())
        height, width = (max(1, round(side * self.side / max(image.shape[1:]))) for side in image.shape[1:])
        return viewable((image * 255).round().permute(1, 2, 0).numpy()).resize((width, height))
