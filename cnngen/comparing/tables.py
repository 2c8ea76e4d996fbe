"""A comparison's tables, for a terminal and for a page alike."""

from typing import Any, NamedTuple

from ..runtime.report.page import LABELS, figures

COSTS = {
    "parameters": "parameters",
    "train_images": "images",
    "epochs": "epochs",
    "best_epoch": "best epoch",
    "seconds": "seconds",
    "images_per_second": "images/s",
    "device": "device",
}
UNKNOWN = "-"


class Cell(NamedTuple):
    """A value, perhaps with its interval."""

    text: str
    bounds: str = ""


class Table(NamedTuple):
    """The first column names each row."""

    title: str
    note: str
    headings: list[str]
    rows: list[list[Cell]]
    is_figures: bool = True


def outcome_tables(found: dict[str, Any]) -> list[Table]:
    return [table for table in (scores(found, "val"), scores(found, "test"), differences(found)) if table.rows]


def training_tables(found: dict[str, Any]) -> list[Table]:
    return [table for table in (settings(found), costs(found)) if table.rows]


def label(metric: str) -> str:
    return LABELS.get(metric, metric)


def verdict(found: dict[str, Any]) -> str:
    tested = [each for each in found["differences"] if each["split"] == "val"]
    if not tested:
        return ""
    start = f"{found['best']} has the best validation {label(found['metric'])}"
    if close := [each["run"] for each in tested if not each["significant"]]:
        return f"{start}, but its lead over {', '.join(close)} is within noise."
    sign = 1 if found["metric"] == "mae" else -1
    if ahead := [each["run"] for each in tested if sign * each["difference"] < 0]:
        return f"{start}, but on the images that both held out it is behind {', '.join(ahead)}."
    return f"{start}, and its lead over {', '.join(each['run'] for each in tested)} is more than noise."


def scores(found: dict[str, Any], split: str) -> Table:
    runs = [run for run in found["runs"] if split in run]
    names = list(dict.fromkeys(name for run in runs for name in run[split] if name not in ("intervals", "loss")))

    def cell(own: dict[str, Any], name: str) -> Cell:
        bounds = " to ".join(map(figures, own["intervals"].get(name, ())))
        return Cell(figures(float(own[name])), bounds) if name in own else Cell(UNKNOWN)

    rows = [[Cell(run["name"]), *(cell(run[split], name) for name in [*names, "loss"])] for run in runs]
    title = "Validation" if split == "val" else "Test"
    return Table(title, "Each range is a 95% confidence interval.", ["run", *map(label, names), "loss"], rows)


def signed(value: float) -> str:
    return f"{'+' * (value > 0)}{figures(value if abs(value) > 1e-9 else 0.0)}"


def differences(found: dict[str, Any]) -> Table:
    rows = []
    for each in found["differences"]:
        is_better = (each["difference"] > 0) != (found["metric"] == "mae")
        answer = ("better" if is_better else "worse") if each["significant"] else "within noise"
        change = Cell(signed(each["difference"]), " to ".join(map(signed, each["interval"])))
        images = f"{each['images']:,} of {each['split']}"
        groups = f"{each['groups']:,} groups" if each["groups"] < each["images"] else ""
        rows.append([Cell(each["run"]), change, Cell(answer), Cell(images, groups)])
    note = "On the images that both held out. Another seed would add noise of its own."
    return Table(f"Against {found['best']}", note, ["run", label(found["metric"]), "verdict", "images"], rows)


def settings(found: dict[str, Any]) -> Table:
    """The runs go across if there are fewer of them than of settings."""
    grid = [["", *(run["name"] for run in found["runs"])]]
    grid += [[name, *map(setting_text, values)] for name, values in found["settings"].items()]
    if len(grid[0]) >= len(grid) > 1:
        grid = [list(row) for row in zip(*grid, strict=True)]
    return Table("Settings that differ", "", grid[0], [list(map(Cell, row)) for row in grid[1:]], is_figures=False)


def setting_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(setting_text, value))
    return UNKNOWN if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def costs(found: dict[str, Any]) -> Table:
    def cell(value: Any) -> Cell:
        return Cell(f"{value:,.{int(value % 1 > 0 and value < 100)}f}" if isinstance(value, int | float) else value)

    rows = [[Cell(run["name"]), *(cell(run.get(key, UNKNOWN)) for key in COSTS)] for run in found["runs"]]
    return Table("Cost and speed of training", "", ["run", *COSTS.values()], rows)
