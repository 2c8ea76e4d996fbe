"""Line and scatter charts as SVG, without the second that a plotting library takes to import."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .page import Markup, tag

COLOURS = ("#2563eb", "#ea580c", "#16a34a")
GREY, GRID = "#64748b", "#e2e8f0"
LEFT, RIGHT, TOP, BOTTOM = 62, 14, 52, 40  # margins
TICKS = 5


class Series(NamedTuple):
    """One set of points in a chart."""

    name: str
    xs: ArrayLike
    ys: ArrayLike
    style: str = "line"  # or dots, or dashed for something to compare with
    # only: detection
    ink: str = ""  # for a series that a key outside the chart names


class Axis:
    """Spreads values between two pixels."""

    def __init__(self, values: np.ndarray, start: int, end: int, log: bool) -> None:
        self.log, self.pixels, self.is_whole = log, (start, end), values.dtype.kind == "i"
        low, high = self.linear(values).min(), self.linear(values).max()
        margin = (high - low) * 0.04 or abs(high) * 0.1 or 1
        self.low, self.high = low - margin, high + margin

    def linear(self, values: ArrayLike) -> np.ndarray:
        return np.log10(values) if self.log else np.asarray(values, float)

    def place(self, values: ArrayLike) -> list[float]:
        return np.interp(self.linear(values), (self.low, self.high), self.pixels).round(1).tolist()

    def ticks(self) -> list[float]:
        """Round numbers."""
        if self.log:
            leads = (1,) if self.high - self.low > 3 else (1, 2, 5)
            found = [lead * 10.0**power for power in range(math.floor(self.low), int(self.high) + 1) for lead in leads]
            return [tick for tick in found if self.low <= math.log10(tick) <= self.high]
        min_step = max((self.high - self.low) / (TICKS + 1), self.is_whole)
        step = next(s for lead in (1, 2, 5, 10) if (s := lead * 10.0 ** math.floor(math.log10(min_step))) >= min_step)
        return [step * index for index in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


def chart(title: str, x_label: str, series: list[Series], log_x: bool = False, size: tuple = (360, 270)) -> Markup:
    """Losses that differ by a factor of more than 30 get a logarithmic axis."""
    width, height = size
    right, bottom = width - RIGHT, height - BOTTOM
    x = Axis(np.concatenate([each.xs for each in series]), LEFT, right, log_x)
    ys = np.concatenate([each.ys for each in series])
    y = Axis(ys, bottom, TOP, log=title.lower().endswith("loss") and 0 < ys.min() < ys.max() / 30)
    parts = [
        tag("rect", width=width, height=height, fill="white"),
        tag("text", title, x=10, y=20, font_size=14, font_weight=600, fill="#0f172a"),
        tag("text", x_label, x=(LEFT + right) / 2, y=height - 6, text_anchor="middle"),
    ]
    for tick, at in zip(x.ticks(), x.place(x.ticks()), strict=True):
        parts += [tag("path", d=f"M{at} {TOP}V{bottom}", stroke=GRID)]
        parts += [tag("text", f"{tick:g}", x=at, y=bottom + 15, text_anchor="middle")]
    for tick, at in zip(y.ticks(), y.place(y.ticks()), strict=True):
        parts += [tag("path", d=f"M{LEFT} {at}H{right}", stroke=GRID)]
        parts += [tag("text", f"{tick:g}", x=LEFT - 6, y=at + 4, text_anchor="end")]
    legend = []
    for number, each in enumerate(series):
        ink = GREY if each.style == "dashed" else COLOURS[number % len(COLOURS)]
        # only: detection
        ink = each.ink or ink
        parts.append(marks(x.place(each.xs), y.place(each.ys), each.style, ink))
        legend.append(tag("tspan", each.name, fill=ink, dx=12 if number else 0))
    parts.append(tag("text", *legend, x=10, y=38, font_weight=600))
    style = {"font_family": "system-ui, sans-serif", "font_size": 11, "fill": GREY}
    return tag("svg", *parts, xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}", role="img", **style)


def thinned(*columns: np.ndarray) -> list[np.ndarray]:
    """The points of a curve in the unit square that a chart can tell apart."""
    moves = np.diff(np.round(np.multiply(columns, 300)), prepend=-1).any(0)
    return [column[moves] for column in columns]


def marks(xs: list[float], ys: list[float], style: str, ink: str) -> Markup:
    points = [f"{x} {y}" for x, y in zip(xs, ys, strict=True)]
    if style == "dots" or len(set(points)) == 1:  # a round cap on a line of no length is a dot
        dots = "".join(f"M{point}h0" for point in points)
        return tag("path", d=dots, stroke=ink, stroke_width=5, stroke_linecap="round", opacity=0.6)
    line = {"stroke_dasharray": "5 4"} if style == "dashed" else {"stroke_width": 2}
    return tag("path", d="M" + "L".join(points), stroke=ink, fill="none", stroke_linejoin="round", **line)
