"""The learning rate range test (Smith, 2017): trains at a rising rate, and watches the loss."""

from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from ..common.errors import InputError
from ..common.writing import refuse_foreign_file, write_atomically
from ..training.config import RUNS, RunConfig
from ..training.distributed import gather, rank
from .charts import Series, chart

SMOOTHED = 9  # steps


def range_test(step: Callable, loader: Iterable, optimizer: torch.optim.Optimizer, config: RunConfig) -> dict[str, Any]:
    """Plots the loss at rates from 1e-6 to 10, until it diverges, and suggests one."""
    refuse_foreign_file(path := (config.out or RUNS) / "find-lr.svg", ">each step</tspan>")
    rates, losses, groups = np.geomspace(1e-6, 10, 12 if config.smoke else 120), list[float](), optimizer.param_groups
    batches = (batch for _ in count() for batch in loader)
    for rate in tqdm(rates.tolist(), "Range test", leave=False, disable=None):
        for group in groups:
            group["lr"] = rate * group.setdefault("initial_lr", group["lr"]) / groups[0]["initial_lr"]
        loss = step(*(tensor.to(groups[0]["params"][0].device) for tensor in next(batches))).item()
        # only: torchrun
        loss = np.mean(gather(loss))
        if not np.isfinite(loss) or (losses and np.mean(losses[-SMOOTHED:]) > 4 * np.mean(losses[:SMOOTHED])):
            break
        losses.append(loss)
    if not losses:
        raise InputError("the loss is NaN or infinite from the first step, so no rate will help. Check the data")
    suggested = suggest(rates[: len(losses)], np.array(losses))
    # only: torchrun
    if rank():
        return {"lr": suggested}
    write_atomically(path, plot(rates[: len(losses)], np.array(losses), suggested))
    advice = f"Suggested: --lr {suggested:g}" if suggested else "The loss did not clearly fall at any rate"
    print(f"{advice} (the rate is now {config.lr:g})\nSaved {path}")
    return {"lr": suggested}


def smooth(losses: np.ndarray) -> np.ndarray:
    """A centred mean: a trailing one would shift the curve towards higher rates."""
    reach = SMOOTHED // 2
    return np.array([losses[max(at - reach, 0) : at + reach + 1].mean() for at in range(len(losses))])


def suggest(rates: np.ndarray, losses: np.ndarray) -> float | None:
    """A tenth of the rate at the valley's end, which is itself too close to divergence for a whole run."""
    smoothed, start = smooth(losses), losses[: 2 * SMOOTHED]
    if smoothed.min() >= start.mean() - start.std():  # it fell by no more than it varies from batch to batch
        return None
    valley = rates[smoothed <= smoothed.min() + 0.05 * (start.mean() - smoothed.min())]
    return float(f"{valley[-1] / 10:.1g}")


def plot(rates: np.ndarray, losses: np.ndarray, suggested: float | None) -> str:
    smoothed = smooth(losses)
    shown = np.maximum(losses, smoothed) <= 2 * losses[:SMOOTHED].mean()  # the divergence would flatten the rest
    series = [Series("each step", rates[shown], losses[shown], "dots"), Series("mean", rates[shown], smoothed[shown])]
    if suggested:
        series.append(Series(f"suggested {suggested:g}", [suggested] * 2, [losses.min(), losses[0]], "dashed"))
    return chart("Loss", "learning rate", series, log_x=True, size=(720, 420))
