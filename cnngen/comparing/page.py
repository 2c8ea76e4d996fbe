"""A comparison as one page, with the runs' curves laid over each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..runtime.common.errors import counted
from ..runtime.report.charts import Series, chart
from ..runtime.report.page import Markup, group, legend, page, section, table, tag
from .runs import Run
from .tables import Table, label, outcome_tables, training_tables, verdict

INKS = ("#2563eb", "#ea580c", "#16a34a", "#9333ea", "#0891b2", "#db2777", "#a16207", "#0f172a", "#84cc16", "#94a3b8")


def comparison_page(found: dict[str, Any], runs: Sequence[Run]) -> str:
    outcomes, training = (group("columns", map(laid_out, each(found))) for each in (outcome_tables, training_tables))
    notes = [section("Notes", "", *(tag("p", note) for note in found["notes"]))] if found["notes"] else []
    parts = [*notes, outcomes, curves(runs, found["metric"]), training]
    return page(f"{counted(len(runs), 'run')} of {found['task']}", verdict(found), parts) + "\n"


def laid_out(each: Table) -> Markup:
    rows = [[tag("td", cell.text, tag("small", cell.bounds)) for cell in row] for row in each.rows]
    return section(each.title, each.note, table(each.headings, rows, "figures" * each.is_figures))


def curves(runs: Sequence[Run], metric: str) -> Markup:
    """Beyond ten runs the colours could not be told apart, so the best ten are drawn."""
    ranked = sorted(runs, key=lambda run: run.scores["val"][metric], reverse=metric != "mae")[: len(INKS)]
    shown = [run for run in runs if any(run is each for each in ranked)]
    inks, charts = dict(zip((run.name for run in shown), INKS, strict=False)), []
    titles = {f"val_{metric}": f"Validation {label(metric)}", "val_loss": "Validation loss"}
    for column, title in (titles | {"train_loss": "Training loss"}).items():
        lines = [(run.curves[column], inks[run.name]) for run in shown if column in run.curves]
        series = [Series("", np.arange(1, len(values) + 1), values, ink=ink) for values, ink in lines]
        charts += [chart(title, "epoch", series)] if series else []
    note = f"The best {len(shown)} runs." if len(shown) < len(runs) else ""
    return section("Training", note, legend(inks), group("charts", charts))
