"""A run's folder: its checkpoints and metrics, and the state that lets it resume."""

import io
import json
import math
import os
import random
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from operator import length_hint
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from ..common.errors import InputError
from ..common.writing import csv_text, new_folder, write_atomically
from ..engine.checkpoints import read_tensors
from ..engine.device import keep_freed_memory, uses_bf16
from .config import RUNS, RunConfig
from .data import Data
from .distributed import gather, rank, world_size
from .evaluator import Evaluator, Scores
from .saving import Checkpoints

FORMATS = {"epoch": "d", "lr": ".2g", "images_per_second": ",.0f", "seconds": ".1f"}


class Run:
    """One training run. It saves and restores the model, and each keyword argument by its `state_dict`."""

    def __init__(self, config: RunConfig, data: Data, model: nn.Module, **stateful: Any) -> None:
        # only: not torchrun
        if os.environ.get("WORLD_SIZE", "1") != "1" and not torch.distributed.is_initialized():
            raise InputError('this project trains in one process. Add "torchrun" to `extras` under [output]')
        self.folder = config.out or new_folder(RUNS, "smoke-" if config.smoke else "")
        # only: torchrun
        self.folder = gather(self.folder)[0]  # each process read its own clock
        self.config, self.data, self.model = replace(config, out=self.folder), data, model
        self.optimizer, self.checkpoints = stateful["optimizer"], Checkpoints(self.folder, data, model, stateful)
        self.history = self.checkpoints.restore(config.batch_size) if config.resume else []
        self.first_epoch, device = len(self.history), next(model.parameters()).device
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
        # only: torchrun
        name += f" x {world_size()}" if world_size() > 1 else ""
        self.machine = f"{name} in {'bf16' if uses_bf16(device, config.precision) else 'fp32'}"
        # only: fast_cuda
        self.machine = f"{name} in fp16" if "scaler" in stateful and stateful["scaler"].is_enabled() else self.machine
        keep_freed_memory()

    @property
    def best(self) -> dict[str, float]:
        """The best epoch's row. Ties go to the lower loss, then to the earlier epoch."""
        # only: two_classes
        if self.config.monitor == "auc" and "val_auc" not in self.history[0]:  # val has only one of the classes
            return min(self.history, key=lambda row: row["val_loss"])
        sign = 1 if self.config.monitor in ("loss", "mae") else -1
        return min(self.history, key=lambda row: (sign * row[f"val_{self.config.monitor}"], row["val_loss"]))

    def epochs(self, patience: int | None = None, counted_from: int = 0) -> Iterator[int]:
        """The epochs still to run. It stops once `patience` of them, after `counted_from`, bring no better score."""
        print(f"Training on {self.machine}" + (f", after epoch {self.first_epoch}" if self.first_epoch else ""))
        with self.opened():
            for epoch in range(self.first_epoch, self.config.epochs):
                if patience and epoch and epoch - max(self.best["epoch"], counted_from) >= patience:
                    print(f"Stopping early: no better {self.config.monitor} in {patience} epochs")
                    break
                # Each epoch seeds the generators anew, so a resumed run draws what an unbroken one does.
                key = [self.config.seed, epoch]
                # only: torchrun
                key.append(rank())
                for set_seed in (torch.manual_seed, np.random.seed, random.seed):
                    set_seed(int(np.random.SeedSequence(key).generate_state(1)[0]))
                self.losses, self.images, self.started = list[Tensor](), 0, time.perf_counter()
                yield epoch

    def opened(self) -> ExitStack:
        """Notes the settings and the split, and keeps other runs out until the last checkpoint is written."""
        # only: torchrun
        if rank():
            return ExitStack()
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.folder / ".lock", timeout=0))
            except Timeout:
                raise InputError(f"another process is training in {self.folder}. Choose another --out") from None
            stack.callback(self.checkpoints.wait)
            # Checked again, since another run may have come and gone while the data was read.
            write_atomically(self.folder / "settings.json", self.config.resolved().to_json())
            rows = [(self.data.name(key, n), key) for key, each in self.data.splits.items() for n in range(len(each))]
            write_atomically(self.folder / "split.csv", csv_text([("file", "split"), *rows]))
            # only: tensorboard
            # It forgets what a killed run logged after its last checkpoint.
            self.board = stack.enter_context(SummaryWriter(self.folder, purge_step=self.first_epoch + 1, flush_secs=5))
            return stack.pop_all()

    def progress(self, loader: Iterable[Any], epoch: int) -> Iterable[Any]:
        """The loader's batches, under a bar that spans the whole run. A smoke run takes only three."""
        done, total = (length_hint(loader) * epochs for epochs in (epoch, self.config.epochs))
        bar = tqdm(loader, f"Epoch {epoch + 1}", total, leave=False, initial=done, disable=not sys.stdout.isatty())
        return islice(bar, 3 if self.config.smoke else None)

    def add_loss(self, loss: Tensor, images: int) -> None:
        """Counts a step, without waiting for the device."""
        self.losses.append(loss.detach())
        self.images, self.lr = self.images + images, float(self.optimizer.param_groups[0]["lr"])

    def end_epoch(self, scores: Scores) -> dict[str, float]:
        """Prints the epoch's row of metrics, saves the checkpoints, and returns the row."""
        loss, epoch = torch.stack(self.losses).mean().item(), len(self.history) + 1
        # only: torchrun
        loss, self.images = sum(gather(loss)) / world_size(), self.images * world_size()
        if not math.isfinite(loss + scores.metrics["loss"]):
            raise InputError(f"the loss became NaN or infinite in epoch {epoch}, which is not saved. Try a lower --lr")
        row = {"epoch": epoch, "lr": self.lr, "train_loss": loss, "val_loss": scores.metrics["loss"]}
        row |= {f"val_{name}": value for name, value in scores.metrics.items()}
        row["images_per_second"] = self.images / (scores.started - self.started)
        row["seconds"] = time.perf_counter() - self.started
        # only: two_classes or segmentation
        self.history = [dict.fromkeys(row, math.nan) | each for each in self.history]  # 0.1 had no AUC or Dice
        self.history.append(row)
        if epoch == self.first_epoch + 1:
            print(*(name.rjust(8) for name in row), sep="  ")
        cells = [format(value, FORMATS.get(name, ".4f")).rjust(max(len(name), 8)) for name, value in row.items()]
        left = tqdm.format_interval(row["seconds"] * (self.config.epochs - epoch))
        print(*cells, f"{left} left", "best" if row is self.best else "", sep="  ", flush=True)
        # only: torchrun
        if rank():
            return dict(row)
        self.checkpoints.save(self.history, scores, is_best=row is self.best)
        # only: tensorboard
        for name in row.keys() - {"epoch"}:
            self.board.add_scalar(re.sub("^(train|val)_", r"\1/", name), row[name], epoch)
        self.write_metrics()
        return dict(row)

    def write_metrics(self) -> None:
        try:
            write_atomically(self.folder / "metrics.csv", csv_text([self.history[0], *map(dict.values, self.history)]))
        except InputError as error:  # on Windows, a spreadsheet that shows the file keeps it from being replaced
            print(f"warning: {error}")

    # only: intervals
    def write_results(self) -> None:
        """Keeps each image's result under a key of its contents, so that `cnngen compare` can pair two runs'."""
        arrays: dict[str, Any] = {}
        for split, scores in self.scores.items():
            about: dict[str, Any] = {"metric": scores.metric.__name__, "group": scores.groups} | scores.table
            about["key"] = self.data.image_keys.get(split, ())
            arrays |= {f"{split}/{name}": values for name, values in about.items()}
        np.savez(buffer := io.BytesIO(), **arrays)
        write_atomically(self.folder / "results.npz", buffer.getvalue())

    def finish(self, evaluate: Evaluator) -> dict[str, Any]:
        """Gives the model the best epoch's weights, scores it in fp32, and writes and returns summary.json."""
        # only: torchrun
        gather(None)  # waits until the first process has written the file
        best = read_tensors(self.folder / "best.pt")
        self.model.load_state_dict(best["model"])
        vars(self.data.task).update(best["task_state"])
        self.scores = {split: evaluate(split, exact=True) for split in self.data.splits if split != "train"}
        summary = {
            "epochs": len(self.history),
            "best_epoch": best["epoch"],
            "train_images": len(self.data.splits["train"]),
            "images_per_second": len(self.history) / sum(1 / row["images_per_second"] for row in self.history),
            "seconds": sum(row["seconds"] for row in self.history),
            "device": self.machine,
            **{split: scores.as_dict() for split, scores in self.scores.items()},
            "overlap": self.data.overlap,
        }
        # only: torchrun
        if rank():
            return summary
        self.write_metrics()
        # only: intervals
        self.write_results()
        write_atomically(self.folder / "summary.json", json.dumps(summary, indent=2, ensure_ascii=False) + "\n")
        for split, scores in self.scores.items():
            print(f"Epoch {best['epoch']} on {split}: {scores}")
        print(*self.data.overlap_notes(), f"Saved {self.folder / 'best.pt'}", sep="\n")
        return summary
