"""The learning rate range test (Smith, 2017): trains at a rising rate, and watches the loss."""

import math
from collections.abc import Callable
from itertools import count
from pathlib import Path

import numpy as np
from torch import Tensor
from tqdm import tqdm

from ..common.errors import InputError
from ..training.batches import TrainingBatches
from ..training.rates import Rates
from ..training.settings import Settings
from .charts import Series, chart

LOWEST, HIGHEST = 1e-6, 10
STEPS, SMOKE_STEPS = 120, 12
SMOOTHED = 9  # steps
DIVERGED = 4  # times the loss at the start
NEAR_BEST = 0.05  # of the loss's fall
MARGIN = 10  # the end of the valley is too close to divergence for a whole run


def range_test(
    step: Callable[[Tensor, Tensor], None],
    loss_sum: Tensor,
    batches: TrainingBatches,
    rates: Rates,
    settings: Settings,
    folder: Path,
) -> None:
    """Plots the loss in `folder` and suggests a rate. `step` adds its loss to `loss_sum`."""
    machine, losses = batches.source.machine, list[float]()
    tried = np.geomspace(LOWEST, HIGHEST, SMOKE_STEPS if settings.smoke else STEPS)
    stream = (batch for epoch in count() for batch in batches.shuffled(seed=(settings.seed, epoch)))
    for rate in tqdm(tried.tolist(), "Range test", leave=False, disable=True if machine.rank else None):
        rates.scale(rate / rates.peaks[0])
        loss_sum.zero_()
        step(*next(stream))
        if not math.isfinite(loss := float(np.mean(machine.gather(loss_sum.item())))):
            break
        losses.append(loss)
        if np.mean(losses[-SMOOTHED:]) > DIVERGED * np.mean(losses[:SMOOTHED]):
            break
    if not losses:
        raise InputError("the loss is NaN or infinite from the first step, so no rate will help. Check the data")
    if machine.rank == 0:
        conclude(tried[: len(losses)], np.array(losses), folder / "find-lr.svg", settings.lr)


def smooth(losses: np.ndarray) -> np.ndarray:
    """A centred mean: a trailing one would shift the curve towards higher rates."""
    reach = SMOOTHED // 2
    return np.array([losses[max(at - reach, 0) : at + reach + 1].mean() for at in range(len(losses))])


def suggest(rates: np.ndarray, losses: np.ndarray) -> float | None:
    """None if the loss never fell by more than it varies from one batch to the next."""
    smoothed, start = smooth(losses), losses[: 2 * SMOOTHED]
    if smoothed.min() >= start.mean() - start.std():
        return None
    valley = rates[smoothed <= smoothed.min() + NEAR_BEST * (start.mean() - smoothed.min())]
    return float(f"{valley[-1] / MARGIN:.1g}")


def conclude(rates: np.ndarray, losses: np.ndarray, path: Path, present: float) -> None:
    rate, smoothed = suggest(rates, losses), smooth(losses)
    shown = np.maximum(losses, smoothed) <= 2 * losses[:SMOOTHED].mean()  # the divergence would flatten the rest
    series = [Series("each step", rates[shown], losses[shown], "dots"), Series("mean", rates[shown], smoothed[shown])]
    if rate:
        series.append(Series(f"suggested {rate:g}", [rate, rate], [losses.min(), losses[0]], "dashed"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(chart("Loss", "learning rate", series, log_x=True, size=(720, 420)), encoding="utf-8")
    advice = f"Suggested: --lr {rate:g}" if rate else "The loss did not clearly fall at any rate, so none is suggested"
    print(f"{advice} (the rate is now {present:g})\nSaved {path}")
