"""Sets an optimizer's learning rates in a way that a captured step follows."""

import torch

from ..engine.device import Machine
from .optimizers import Optimizer


class Rates:
    def __init__(self, optimizer: Optimizer, machine: Machine) -> None:
        self.groups = optimizer.param_groups
        self.peaks = [float(group["lr"]) for group in self.groups]
        self.factor = 1.0
        if machine.is_cuda:  # a graph would keep a plain number for ever
            for group in self.groups:
                group["lr"] = torch.tensor(group["lr"], device=machine.device)

    @property
    def current(self) -> float:
        return self.peaks[0] * self.factor

    def scale(self, factor: float) -> None:
        if factor == self.factor:
            return
        self.factor = factor
        for group, peak in zip(self.groups, self.peaks, strict=True):
            if torch.is_tensor(group["lr"]):
                group["lr"].fill_(peak * factor)
            else:
                group["lr"] = peak * factor
