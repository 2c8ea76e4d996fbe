"""An audit's result, as text and as JSON."""

import json
from dataclasses import asdict, dataclass, field

from ..runtime.common.errors import counted, itemised
from ..runtime.images.geometry import Size
from ..spec.inputs import IMAGE, InputKind


@dataclass(frozen=True)
class Finding:
    """One kind of fault, and where it is."""

    kind: str
    message: str
    items: list[str]  # the files, classes or groups, a line each


@dataclass(frozen=True)
class Boxes:
    """A class's boxes, without the difficult ones and crowds."""

    counts: dict[str, int]  # in each split
    sizes: dict[str, Size]  # the smallest, median and largest by area, in the input's pixels


@dataclass(frozen=True)
class Audit:
    """What a data set holds, and what is wrong with it."""

    images: dict[str, int] = field(default_factory=dict)  # in each split, before any are held out
    classes: dict[str, dict[str, int]] = field(default_factory=dict)  # the images that show each class, by split
    targets: dict[str, dict[str, float]] = field(default_factory=dict)  # regression: the training split's range
    sizes: dict[str, Size] = field(default_factory=dict)
    boxes: dict[str, Boxes] = field(default_factory=dict)  # by class
    notes: list[str] = field(default_factory=list)  # what the reader found and repaired
    warnings: list[Finding] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)  # what would stop or spoil training

    @property
    def failed(self) -> bool:
        return bool(self.errors)

    def as_json(self) -> str:
        return json.dumps({"failed": self.failed, **asdict(self)}, indent=2)

    def as_text(self, kind: InputKind = IMAGE) -> str:
        ranges = [
            f"{name}: from {t['min']:g} to {t['max']:g}, mean {t['mean']:.4g}" for name, t in self.targets.items()
        ]
        sizes = ", ".join(f"{which} {'x'.join(map(str, size))}" for which, size in self.sizes.items())
        findings = [("warning", finding) for finding in self.warnings] + [("error", finding) for finding in self.errors]
        paragraphs = [
            "\n".join(self.notes),
            self._class_table(kind),
            self._box_table(),
            "\n".join(ranges),
            f"Sizes ({' x '.join(kind.axes)}): {sizes}" if sizes else "",
            *(itemised(f"{level}: {finding.message}", finding.items) for level, finding in findings),
            f"{counted(len(self.errors), 'error')}, {counted(len(self.warnings), 'warning')}",
        ]
        return "\n\n".join(filter(None, paragraphs))

    def _class_table(self, kind: InputKind) -> str:
        if not self.classes:
            return ""
        rows = [(f"{kind.name.capitalize()}s of", [*self.images])]
        rows += [(name, [f"{count:,}" for count in counts.values()]) for name, counts in self.classes.items()]
        return _table(rows)

    def _box_table(self) -> str:
        if not self.boxes:
            return ""
        rows = [("Boxes of", [*self.images, "smallest", "median", "largest"])]
        for name, boxes in self.boxes.items():
            sizes = [f"{height}x{width}" for height, width in boxes.sizes.values()]
            rows.append((name, [f"{count:,}" for count in boxes.counts.values()] + sizes))
        return f"{_table(rows)}\nThe boxes' sizes are height x width, in the input's pixels."


def _table(rows: list[tuple[str, list[str]]]) -> str:
    width = max(len(name) for name, _ in rows)
    return "\n".join(name.ljust(width) + "".join(cell.rjust(10) for cell in cells) for name, cells in rows)
