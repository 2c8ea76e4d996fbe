"""A run's folder: its checkpoints and metrics, and the state that lets it resume."""

import json
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from filelock import FileLock, Timeout
from tqdm import tqdm

from ..common.errors import InputError
from ..common.messages import first_few, itemised
from ..common.tables import csv_text
from ..engine import checkpoints
from ..engine.checkpoints import write_atomically
from ..tasks.base import Scores
from .background import Background
from .batches import TrainingBatches
from .history import History, aligned, heading
from .optimizers import Optimizer, load_optimizer_state, optimizer_state
from .scoring import Scorer
from .settings import SETTINGS_FILE, Settings, as_json, refuse_earlier_run

Item = TypeVar("Item")


class Run:
    def __init__(
        self,
        settings: Settings,
        scorer: Scorer,
        batches: TrainingBatches,
        optimizer: Optimizer,
        monitor: str,
    ) -> None:
        self.machine = scorer.batches.machine
        self.settings = replace(settings, out=self.machine.gather(settings.out)[0])  # each process read its own clock
        self.folder, self.scorer, self.batches, self.optimizer = self.settings.out, scorer, batches, optimizer
        self.history = History(monitor)
        self.writer = Background()  # a GPU trains on meanwhile, and does not wait for a slow disk
        self.best: dict[str, Any] | None = None  # the best checkpoint of this process's epochs
        self.best_saved: dict[str, Any] | None = None
        if settings.resume and (self.folder / "last.pt").exists():
            self.restore()
        self.first_epoch = len(self.history.rows)
        self.started = self.trained = time.perf_counter()

    def restore(self) -> None:
        path, data = self.folder / "last.pt", self.scorer.data
        last = checkpoints.load(path)
        changes = []
        if last["classes"] != data.classes:
            changes.append(f"the classes were {first_few(last['classes'])}, and are now {first_few(data.classes)}")
        elif last["fingerprint"] != data.fingerprint:
            changes.append(f"the data's images, labels or split have changed; it had {last['images']:,} images")
        before, now = last["architecture"].splitlines(), str(self.scorer.model).splitlines()
        for old, new in zip([*before, "nothing"], [*now, "nothing"], strict=False):
            if old != new:
                changes.append(f"the model had {old.strip()} where it now has {new.strip()}")
                break
        if changes:
            raise InputError(itemised(f"cannot resume {self.folder}. Undo this, or start a new run:", changes))
        checkpoints.load_weights(self.scorer.model, last["model"], path)
        load_optimizer_state(self.optimizer, last["optimizer"])
        self.history.rows = last["history"]
        self.machine.say(f"Resuming {self.folder} after epoch {len(self.history.rows)}")

    def epochs(self, patience: int | None = None, counted_from: int = 0) -> Iterator[int]:
        """The epochs still to run. Each seeds the generators anew, so a resumed run draws what an unbroken one does."""
        with self.opened() if self.machine.rank == 0 else nullcontext():
            for epoch in range(self.first_epoch, self.settings.epochs):
                if self.history.is_stale(patience, counted_from):
                    self.machine.say(f"Stopping early: no better {self.history.monitor} in {patience} epochs")
                    break
                seed = np.random.SeedSequence([self.settings.seed, epoch, self.machine.rank]).generate_state(1)[0]
                torch.manual_seed(int(seed))
                self.started = time.perf_counter()
                yield epoch

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Keeps other runs out of the folder, and notes the settings and the split in it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"another process is training in {self.folder}. End it, or choose another --out") from None
        with lock:
            refuse_earlier_run(self.settings)  # one may have come and gone while the data was read
            data = self.scorer.data
            self.write(SETTINGS_FILE, as_json(self.settings))
            rows = [(data.samples[row].name, name) for name, members in data.splits.items() for row in members]
            self.write("split.csv", csv_text([("file", "split"), *rows]))
            try:
                yield
            finally:  # even after Ctrl-C, no other run may enter while a checkpoint is being written
                self.writer.wait()

    def progress(self, batches: Iterable[Item]) -> Iterator[Item]:
        title, hidden = f"Epoch {len(self.history.rows) + 1}", True if self.machine.rank else None
        yield from tqdm(batches, title, len(self.batches), leave=False, disable=hidden)
        self.machine.wait()
        self.trained = time.perf_counter()

    def record(self, loss: float, rate: float, scores: Scores) -> None:
        """Ends an epoch: prints its row and saves the checkpoints."""
        loss, epoch = float(np.mean(self.machine.gather(loss))), len(self.history.rows) + 1
        if not (math.isfinite(loss) and math.isfinite(scores.metrics["loss"])):
            self.writer.wait()
            kept = f"The checkpoints of epoch {epoch - 1} are kept" if epoch > 1 else "No epoch was saved"
            raise InputError(f"the loss became NaN or infinite in epoch {epoch}. {kept}. Try a lower --lr")
        row = {
            **{"epoch": epoch, "lr": rate, "train_loss": loss, "val_loss": scores.metrics["loss"]},
            **{f"val_{name}": value for name, value in scores.metrics.items()},
            "images_per_second": len(self.batches) * self.batches.size / (self.trained - self.started),
            "seconds": time.perf_counter() - self.started,
        }
        self.history.rows.append(row)
        is_best = self.history.best is row
        if epoch == self.first_epoch + 1:
            self.machine.say(heading(row))
        self.machine.say(aligned(row) + ("  best" if is_best else ""))
        if self.machine.rank == 0:
            checkpoint = self.checkpoint(scores)
            self.best = checkpoint if is_best else self.best
            self.writer.submit(partial(self.save, self.best, checkpoint | self.training_state()))
            if self.machine.device.type == "cpu":  # a thread that takes a core from the steps stalls all of theirs
                self.writer.wait()

    def checkpoint(self, scores: Scores) -> dict[str, Any]:
        task = self.scorer.task
        return {
            "task": task.name,
            "classes": task.classes,
            "preprocessing": asdict(self.scorer.preprocessing),
            "task_state": task.state() | scores.cutoffs,
            "epoch": len(self.history.rows),
            "model": checkpoints.on_cpu(self.scorer.model.state_dict()),
        }

    def training_state(self) -> dict[str, Any]:
        return {
            "optimizer": optimizer_state(self.optimizer),
            "history": list(self.history.rows),
            "fingerprint": self.scorer.data.fingerprint,
            "images": len(self.scorer.data.samples),
            "architecture": str(self.scorer.model),
        }

    def save(self, best: dict[str, Any] | None, last: dict[str, Any]) -> None:
        # best.pt goes first: a run killed between the two repeats the epoch, and so loses neither.
        if best and best is not self.best_saved:
            checkpoints.save(self.folder / "best.pt", best)
            self.best_saved = best
        checkpoints.save(self.folder / "last.pt", last)
        self.write_metrics(last["history"])

    def write_metrics(self, rows: list[dict[str, float]]) -> None:
        self.write("metrics.csv", csv_text([list(rows[0]), *(list(row.values()) for row in rows)]))

    def write(self, name: str, text: str) -> None:
        write_atomically(self.folder / name, text.encode(errors="backslashreplace"))

    def finish(self) -> dict[str, Scores]:
        """Scores the best epoch in fp32 and writes summary.json. Leaves the model with that epoch's weights."""
        path = self.folder / "best.pt"
        best = self.machine.gather(checkpoints.load(path) if self.machine.rank == 0 else {})[0]
        checkpoints.load_weights(self.scorer.model, best["model"], path)
        self.scorer.task.restore(best["task_state"])
        scores = {split: self.scorer(split, final=True) for split in self.scorer.data.splits if split != "train"}
        rows = self.history.rows
        summary = {
            "epochs": len(rows),
            "best_epoch": best["epoch"],
            "train_images": len(self.batches.rows),
            "images_per_second": len(rows) / sum(1 / row["images_per_second"] for row in rows),
            "seconds": sum(row["seconds"] for row in rows),
            "device": str(self.machine),
            **{
                split: found.metrics | ({"per_class": found.per_class} if found.per_class else {})
                for split, found in scores.items()
            },
        }
        if self.machine.rank == 0:
            self.write_metrics(rows)
            self.write("summary.json", json.dumps(summary, indent=2, ensure_ascii=False) + "\n")
        for split, found in scores.items():
            figures = ", ".join(f"{name} {value:.4f}" for name, value in found.metrics.items())
            self.machine.say(f"Epoch {best['epoch']} on {split}: {figures}")
        self.machine.say(f"Saved {path}")
        return scores
