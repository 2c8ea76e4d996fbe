"""Saves a run's checkpoints, and restores the last one."""

import io
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from ..common.errors import InputError
from ..common.writing import write_atomically
from ..engine.checkpoints import FORMAT, changed_layers, layers_of, load_weights, probe, read_tensors
from .data import Data
from .evaluator import Scores


class Checkpoints:
    """A run's best.pt and last.pt. A thread writes them, so that a GPU does not wait for the disk."""

    def __init__(self, folder: Path, data: Data, model: nn.Module, stateful: dict[str, Any]) -> None:
        self.folder, self.data, self.model, self.stateful = folder, data, model, stateful
        self.thread, self.jobs, self.unsaved = ThreadPoolExecutor(1), list[Future](), dict[str, Any]()
        shape, fit = data.task.preprocessing.input, data.task.preprocessing.fit
        self.setup = ", ".join([f"{shape} by {fit}", *(type(each).__name__ for each in stateful.values())])

    def save(self, history: list[dict[str, float]], scores: Scores, is_best: bool) -> None:
        task = asdict(self.data.task)
        # only: multilabel or detection
        task |= scores.best_cutoffs
        last = {
            "format": FORMAT,
            "task": self.data.task.name,
            "classes": task.pop("classes"),
            "preprocessing": task.pop("preprocessing"),
            "task_state": task,
            "epoch": len(history),
            "model": on_cpu(self.model.state_dict()),
            "layers": layers_of(self.model),
            "probe": probe(self.model, self.data.task.preprocessing.input),
            "splits": self.data.image_keys,
            # only: image
            "signatures": self.data.signatures,
        }
        states = {name: on_cpu(each.state_dict()) for name, each in self.stateful.items()}
        rest = {"states": states, "history": list(history), "setup": self.setup, "fingerprint": self.data.fingerprint}
        # If epochs outrun the disk, each file's newest content replaces what is still waiting.
        self.unsaved |= {"best.pt": last, "last.pt": last | rest} if is_best else {"last.pt": last | rest}
        self.jobs.append(self.thread.submit(self.write))
        # On a CPU, a thread that takes a core from the steps would stall all of theirs.
        self.wait(everything=next(self.model.parameters()).is_cpu)

    def write(self) -> None:
        # best.pt goes first: a run killed between the two repeats the epoch, and so loses neither.
        last, best = self.unsaved.pop("last.pt", None), self.unsaved.pop("best.pt", None)
        for name, checkpoint in (("best.pt", best), ("last.pt", last)):
            if checkpoint:
                torch.save(checkpoint, buffer := io.BytesIO())  # into a file, it would hide the cause of a failure
                write_atomically(self.folder / name, buffer.getvalue())

    def wait(self, everything: bool = True) -> None:
        """Raises what stopped a checkpoint from being written."""
        while self.jobs and (everything or self.jobs[0].done()):
            self.jobs.pop(0).result()

    def restore(self, batch_size: int) -> list[dict[str, float]]:
        """Loads last.pt if there is one yet, and returns its history."""
        if not (path := self.folder / "last.pt").exists():
            return []
        last, optimizer = read_tensors(path), self.stateful["optimizer"]
        change = changed_layers(self.model, last)
        if last.get("setup", self.setup) != self.setup:
            change = f"It had {last['setup']}, and now has {self.setup}"
        if (last["classes"], last["fingerprint"]) != (self.data.task.classes, self.data.fingerprint):
            change = "The data's classes, images, labels or split have changed"
        if change:
            raise InputError(f"cannot resume {self.folder}. {change}. Undo this, or start a new run")
        load_weights(self.model, last, path)
        if "states" not in last:  # version 0.1 kept only the optimizer's tensors, so the schedule is replayed
            optimizer.step()  # which has no gradients to apply, but the scheduler expects it
            for _ in range(last["epoch"] * max(len(self.data.splits["train"]) // batch_size, 1)):
                self.stateful["scheduler"].step()
            last["states"] = {"optimizer": optimizer.state_dict() | {"state": dict(enumerate(last["optimizer"]))}}
        for name, state in last["states"].items():  # a GradScaler that was off on another device saved nothing
            self.stateful[name].load_state_dict(state or self.stateful[name].state_dict())
        # A fused optimizer silently goes wrong unless each tensor of its state is laid out like its weight.
        for weight, state in optimizer.state.items():
            alike = {key: each for key, each in state.items() if getattr(each, "shape", None) == weight.shape}
            state |= {key: torch.empty_like(weight).copy_(each) for key, each in alike.items()}
        return last["history"]


def on_cpu(state: Any) -> Any:
    """A copy that later steps leave alone, with its tensors laid out plainly."""
    return tree_map_only(Tensor, lambda each: each.to("cpu", copy=True, memory_format=torch.contiguous_format), state)
