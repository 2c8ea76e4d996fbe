"""The part of a report that is about the run itself: its curves and its settings."""

from contextlib import suppress

import numpy as np

from ..common.messages import counted
from ..training.history import History
from ..training.run import Run
from ..training.settings import Settings
from .charts import Series, chart
from .markup import Markup, tag
from .page import group, table

WIDE_RANGE = 30  # values that differ by more than this factor get a logarithmic axis


def describe(run: Run) -> str:
    rows = run.history.rows
    seconds = sum(row["seconds"] for row in rows)
    duration = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
    trained = f"{counted(len(rows), 'epoch')} on {counted(len(run.batches.rows), 'image')}"
    best = f"The scores are from the best epoch, {run.history.best['epoch']}, and the details from the val split"
    return f"{trained} took {duration} on {run.machine}. {best}"


def curves(history: History, label: str, baseline: float | None) -> Markup:
    """`label` names the metric that picks the best epoch."""
    columns = {name: np.array([row[name] for row in history.rows]) for name in history.rows[0]}
    epochs, losses = columns["epoch"], (columns["val_loss"], columns["train_loss"])
    loss = [Series("validation", epochs, losses[0]), Series("training", epochs, losses[1])]
    score = [Series("validation", epochs, columns[f"val_{history.monitor}"])]
    score += [] if baseline is None else [Series("baseline", epochs[[0, -1]], [baseline, baseline], "dashed")]
    rate = [Series("at the epoch's end", epochs, columns["lr"])]
    charts = [
        chart("Loss", "epoch", loss, log_y=0 < np.min(losses) < np.max(losses) / WIDE_RANGE),
        chart(label.capitalize() if label.islower() else label, "epoch", score),
        chart("Learning rate", "epoch", rate),
    ]
    return group("charts", charts)


def settings_table(settings: Settings) -> Markup:
    """train.py's constants with their comments, except where a flag replaced one."""
    constants = {name: each for name, each in settings.constants.items() if name != "HERE"}
    used = {"EPOCHS": settings.epochs, "BATCH_SIZE": settings.batch_size, "LEARNING_RATE": settings.lr}
    for name, value in (used | {"SEED": settings.seed}).items():
        with suppress(KeyError, ValueError):  # train.py may have been edited
            if float(written := constants[name][0]) != value:
                constants[name] = (repr(value), f"from the command line; train.py has {written}")
    constants["DATA"] = (str(settings.data and settings.data.resolve()), "")
    rows = [(name, tag("td", tag("code", value)), why) for name, (value, why) in constants.items()]
    return table(("setting", "value", "why"), rows)
