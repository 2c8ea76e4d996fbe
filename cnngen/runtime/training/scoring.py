"""Scores a model on a split."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from ..data.prepare import Prepared
from ..engine.device import inference_batch
from ..engine.preprocessing import Normalize, Preprocessing, to_unit
from ..tasks.base import Scores, Task
from .batches import Batches


@dataclass(frozen=True)
class Scorer:
    model: nn.Module
    task: Task
    data: Prepared
    batches: Batches
    preprocessing: Preprocessing

    def __call__(self, split: str, final: bool = False) -> Scores:
        """A `final` score is in fp32, and holds masks to the original image's pixels."""
        machine, rows = self.batches.machine, self.data.splits[split]
        size = inference_batch(self.model, self.preprocessing.input)
        # Processes share out whole batches, so their number changes no figure.
        parts = np.array_split(rows, -(-len(rows) // size))
        mine = parts[machine.rank :: machine.processes]
        normalize = Normalize(self.preprocessing, machine.memory_format).to(machine.device)
        machine.share_buffers(self.model)
        self.model.eval()
        losses, results = [], []
        for part, (images, targets) in zip(mine, self.batches.read(mine), strict=True):
            with machine.inference(exact=final):
                outputs = self.model(normalize(to_unit(images))).float()
            losses.append(self.task.loss(outputs, targets) * len(part))
            results.append(self.task.collect(outputs, targets, self.data, part, final))
        shares = machine.gather(list(zip(torch.stack(losses).tolist() if losses else [], results, strict=True)))
        ordered = [shares[index % len(shares)][index // len(shares)] for index in range(len(parts))]
        scores = self.task.score([item for _, items in ordered for item in items], self.data, rows)
        scores.metrics["loss"] = sum(loss for loss, _ in ordered) / len(rows)
        return scores
