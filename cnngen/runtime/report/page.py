"""The parts of a page, in which text stays text: sections, tables and pictures, with nothing to fetch."""

import base64
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from PIL import Image

MAX_IN_MATRIX = 20
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #0f172a; background: #f6f7f9; max-width: 1140px;
  margin: 0 auto; padding: 20px min(24px, 3vw) 48px }
h1 { font-size: 26px; margin: 0 } h2 { font-size: 17px; margin: 26px 0 4px } p { margin: 0 0 10px }
p, small, th, figcaption { color: #526075 } h1, p, figcaption { overflow-wrap: anywhere } small { display: block }
.cards, .charts, .gallery, .columns { display: flex; flex-wrap: wrap; gap: 12px }
.cards > div, .charts > svg, .scroll, figure { background: white; border-radius: 8px; box-shadow: 0 0 0 1px #e2e8f0 }
.cards > div { flex: 1; min-width: 130px; max-width: 340px; padding: 10px 14px } .cards b { font-size: 26px }
.charts > svg { width: 372px; max-width: 100% } .columns { gap: 0 24px } .columns > :last-child { flex-grow: 1 }
.columns > section { min-width: min(100%, 280px); max-width: 100% } .columns p, figcaption { width: 0; min-width: 100% }
.scroll { overflow: auto; width: fit-content; max-width: 100%; max-height: 720px }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 5px min(14px, 2vw); text-align: left; vertical-align: top; border-bottom: 1px solid #eef2f6 }
th { position: sticky; top: 0; background: white } .figures :is(td + td, th + th) { text-align: right }
td small { white-space: nowrap; font-size: 11px } .matrix :is(td, th) + * { text-align: center; padding: 5px 8px }
.upright th + th { writing-mode: vertical-rl; text-align: right; vertical-align: middle }
figure { margin: 0; padding: 6px; min-width: 120px } figure div { display: flex; gap: 4px } img { min-width: 0 }
figcaption { font-size: 12px; margin-top: 4px } figcaption b { display: block; color: #0f172a }
"""
LABELS = {"f1": "F1"}  # for the metrics whose keys are not how they are written
# only: two_classes or not classification
LABELS |= {"auc": "AUC", "mean_ap": "mAP", "ap": "AP", "mae": "MAE", "r2": "R²", "miou": "mIoU", "iou": "IoU"}
# only: segmentation or detection
LABELS |= {"dice": "Dice", "pixel_accuracy": "pixel accuracy", "map": "mAP 50-95", "map50": "mAP 50", "ap50": "AP 50"}


class Markup(str):
    """Already escaped. Any other string is escaped when it goes into a tag."""


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """`tag("p", "a < b", class_="note")`. An underscore inside an attribute's name becomes a hyphen."""
    given = "".join(f' {key.strip("_").replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items())
    inner = "".join(child if isinstance(child, Markup) else escape(str(child)) for child in children)
    return Markup(f"<{name}{given}>" if name in ("img", "meta") else f"<{name}{given}>{inner}</{name}>")


def page(title: str, subtitle: str, parts: Iterable[Markup]) -> str:
    viewport = tag("meta", name="viewport", content="width=device-width, initial-scale=1")
    head = tag("head", tag("meta", charset="utf-8"), viewport, tag("title", title), tag("style", Markup(STYLE)))
    return "<!doctype html>\n" + tag("html", head, tag("body", tag("h1", title), tag("p", subtitle), *parts), lang="en")


def section(title: str, note: str, *parts: Markup) -> Markup:
    return tag("section", tag("h2", title), tag("p", note), *parts)


def group(kind: str, parts: Iterable[Markup]) -> Markup:
    """Lays parts out side by side, as cards, charts, a gallery or columns."""
    return tag("div", *parts, class_=kind)


def legend(inks: dict[str, str]) -> Markup:
    """Says what each colour stands for."""
    style = "display: inline-block; margin-right: 12px"
    return tag("p", *(tag("span", tag("b", "■ ", style=f"color: {inks[name]}"), name, style=style) for name in inks))


def figures(value: float) -> str:
    if isinstance(value, int) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"


def span(bounds: Sequence[float] = ()) -> Markup:
    return tag("small", " to ".join(map(figures, bounds)))


def table(headings: Iterable[str], rows: Iterable[Iterable[Any]], kind: str = "") -> Markup:
    """A value is text, or a whole <td>."""
    body = [tag("tr", *(each if isinstance(each, Markup) else tag("td", each) for each in row)) for row in rows]
    return group("scroll", [tag("table", tag("tr", *(tag("th", text) for text in headings)), *body, class_=kind)])


def confusion_matrix(pairs: Counter, classes: list[str], note: str = "", as_shares: bool = False) -> Markup:
    """`pairs` counts each (true, predicted) pair of labels."""
    confused = [label for pair, _ in pairs.most_common() if pair[0] != pair[1] for label in pair]
    labels = sorted(list(dict.fromkeys([*confused, *range(len(classes))]))[:MAX_IN_MATRIX])
    note += f" Only the {MAX_IN_MATRIX} most confused are shown." if len(classes) > MAX_IN_MATRIX else ""
    totals = {row: sum(pairs[row, column] for column in range(len(classes))) for row in labels}

    def cell(row: int, column: int) -> Markup:
        share, ink = pairs[row, column] / max(totals[row], 1), "37 99 235" if row == column else "234 88 12"
        text = f"{pairs[row, column]:,}" if share else ""
        # only: segmentation
        text = f"{share:.0%}" * (share > 0.005) if as_shares else text
        return tag("td", text, style=f"background: rgb({ink} / {0.65 * share**0.5:.2f})")  # the root shows rare ones

    names = [classes[label] for label in labels]
    cells = [(classes[row], *(cell(row, column) for column in labels)) for row in labels]
    matrix = table(["", *names], cells, "matrix upright" if len("".join(names)) > 30 else "matrix")
    return section("Confusion matrix", f"Rows are true classes, and columns predicted ones.{note}", matrix)


def figure(pictures: Sequence[Image.Image], caption: str, note: str = "") -> Markup:
    images = []
    for picture in pictures:
        picture.save(content := io.BytesIO(), "JPEG", quality=85, subsampling=0)
        images.append(tag("img", src="data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode(), alt=""))
    return tag("figure", tag("div", *images), tag("figcaption", tag("b", caption), note))
