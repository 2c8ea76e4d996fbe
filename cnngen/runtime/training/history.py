"""A row for each epoch: which one was best, and when to stop."""

from collections.abc import Mapping
from dataclasses import dataclass, field

LOWER_IS_BETTER = ("loss", "mae")


@dataclass
class History:
    monitor: str
    rows: list[dict[str, float]] = field(default_factory=list)

    @property
    def best(self) -> dict[str, float]:
        """Ties go to the lower loss, then to the earlier epoch."""
        sign = 1 if self.monitor in LOWER_IS_BETTER else -1
        return min(self.rows, key=lambda row: (sign * row[f"val_{self.monitor}"], row["val_loss"]))

    def is_stale(self, patience: int | None, counted_from: int) -> bool:
        """Whether `patience` epochs have brought nothing better. Those before `counted_from` do not count."""
        return bool(patience and self.rows and len(self.rows) - max(self.best["epoch"], counted_from) >= patience)


def heading(row: Mapping[str, float]) -> str:
    return "  ".join(name.rjust(8) for name in row)


def aligned(row: Mapping[str, float]) -> str:
    formats = {"epoch": "d", "lr": ".2g", "images_per_second": ",.0f", "seconds": ".1f"}
    return "  ".join(format(value, formats.get(name, ".4f")).rjust(max(len(name), 8)) for name, value in row.items())
