"""Line and scatter charts as SVG, without the second that a plotting library takes to import."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .page import Markup, tag

COLOURS = ("#2563eb", "#ea580c")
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


def axis(values: np.ndarray, pixels: tuple[int, int], log: bool) -> tuple[Callable, list[float]]:
    """A function that spreads the values between two pixels, and round numbers for its ticks."""
    linear: Callable = np.log10 if log else np.asarray
    low, high = linear(values).min(), linear(values).max()
    margin = (high - low) * 0.04 or abs(high) * 0.1 or 1
    low, high = low - margin, high + margin
    if log:
        leads = (1,) if high - low > 3 else (1, 2, 5)
        ticks = [lead * 10.0**power for power in range(math.floor(low), math.ceil(high)) for lead in leads]
    else:
        least = max((high - low) / (TICKS + 1), values.dtype.kind == "i")
        step = next(s for lead in (1, 2, 5, 10) if (s := lead * 10.0 ** math.floor(math.log10(least))) >= least)
        ticks = [step * index for index in range(math.floor(low / step), math.ceil(high / step))]
    ticks = [tick for tick in ticks if low <= linear(tick) <= high]
    return lambda at: np.interp(linear(at), (low, high), pixels).round(1), ticks


def chart(title: str, x_label: str, series: list[Series], log_x: bool = False, size: tuple = (360, 270)) -> Markup:
    """Losses that differ by a factor of more than 30 get a logarithmic axis."""
    (width, height), right, bottom = size, size[0] - RIGHT, size[1] - BOTTOM
    xs, ys = np.concatenate([each.xs for each in series]), np.concatenate([each.ys for each in series])
    across, x_ticks = axis(xs, (LEFT, right), log_x)
    up, y_ticks = axis(ys, (bottom, TOP), log=title.lower().endswith("loss") and 0 < ys.min() < ys.max() / 30)
    grid = [f"M{across(x)} {TOP}V{bottom}" for x in x_ticks] + [f"M{LEFT} {up(y)}H{right}" for y in y_ticks]
    parts = [
        tag("rect", width=width, height=height, fill="white"),
        tag("text", title, x=10, y=20, font_size=14, font_weight=600, fill="#0f172a"),
        tag("text", x_label, x=(LEFT + right) / 2, y=height - 6, text_anchor="middle"),
        tag("path", d="".join(grid), stroke=GRID),
        *(tag("text", f"{x:g}", x=across(x), y=bottom + 15, text_anchor="middle") for x in x_ticks),
        *(tag("text", f"{y:g}", x=LEFT - 6, y=up(y) + 4, text_anchor="end") for y in y_ticks),
    ]
    legend = []
    for number, each in enumerate(series):
        ink = GREY if each.style == "dashed" else COLOURS[number % len(COLOURS)]
        # only: detection
        ink = each.ink or ink
        parts.append(marks(across(each.xs), up(each.ys), each.style, ink))
        legend.append(tag("tspan", each.name, fill=ink, dx=12 if number else 0))
    parts.append(tag("text", *legend, x=10, y=38, font_weight=600))
    style = {"font_family": "system-ui, sans-serif", "font_size": 11, "fill": GREY}
    return tag("svg", *parts, xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}", role="img", **style)


def thinned(*columns: np.ndarray) -> list[np.ndarray]:
    """The points of a curve in the unit square that a chart can tell apart."""
    moves = np.diff(np.round(np.multiply(columns, 300)), prepend=-1).any(0)
    return [column[moves] for column in columns]


def marks(xs: np.ndarray, ys: np.ndarray, style: str, ink: str) -> Markup:
    points = [f"{x} {y}" for x, y in zip(xs, ys, strict=True)]
    if style == "dots" or len(set(points)) == 1:  # a round cap on a line of no length is a dot
        dots = "".join(f"M{point}h0" for point in points)
        return tag("path", d=dots, stroke=ink, stroke_width=5, stroke_linecap="round", opacity=0.6)
    line = {"stroke_dasharray": "5 4"} if style == "dashed" else {"stroke_width": 2}
    return tag("path", d="M" + "L".join(points), stroke=ink, fill="none", stroke_linejoin="round", **line)
