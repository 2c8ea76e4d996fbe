"""The parts of a page: sections, tables and pictures, with nothing that it has to fetch."""

import base64
import io
from collections.abc import Iterable, Sequence

from PIL import Image

from .markup import Markup, tag

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #0f172a; background: #f6f7f9; max-width: 1140px;
  margin: 0 auto; padding: 20px 24px 48px }
h1 { font-size: 26px; margin: 0 } h2 { font-size: 17px; margin: 26px 0 8px } h2 + p { margin-top: -6px }
p, small, figcaption { color: #526075 } p { margin: 0 0 10px }
.cards, .charts, .gallery, .columns { display: flex; flex-wrap: wrap; gap: 12px; align-items: flex-start }
.cards > div, .charts > svg, .scroll, figure { background: white; border-radius: 8px; box-shadow: 0 0 0 1px #e2e8f0 }
.cards > div { flex: 1; min-width: 130px; max-width: 340px; padding: 10px 14px; align-self: stretch }
.cards b { display: block; font-size: 26px; line-height: 1.25 }
.charts > svg { width: 372px; max-width: 100% }
.columns { column-gap: 24px } .columns > section { flex: 1 1 auto; max-width: 100% }
.columns > section:has(svg) { flex-grow: 0 }
.scroll { overflow: auto } .scroll:has(tr:nth-child(50)) { max-height: 720px }
body > section > .scroll { width: fit-content; min-width: min(100%, 540px); max-width: 100% }
table { border-collapse: collapse; width: 100%; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 5px 12px; text-align: left; vertical-align: top; border-bottom: 1px solid #eef2f6 }
th { position: sticky; top: 0; background: white; color: #526075; font-weight: 600 }
.number { text-align: right; white-space: nowrap }
.matrix td + td, .matrix th + th { text-align: center; padding: 5px 6px; min-width: 24px }
.upright th + th { writing-mode: vertical-rl; text-align: right; vertical-align: middle }
figure { margin: 0; padding: 6px; width: min-content; align-self: stretch; min-width: 120px }
figure div { display: flex; gap: 4px } img { border-radius: 4px }
figcaption { font-size: 12px; line-height: 1.3; margin-top: 4px; overflow-wrap: anywhere }
figcaption b { display: block; color: #0f172a; font-weight: 500 }
.key { white-space: nowrap; margin-right: 12px; display: inline-block }
.key i { display: inline-block; width: 11px; height: 11px; border-radius: 3px; margin-right: 5px }
"""


def page(title: str, subtitle: str, parts: Iterable[Markup]) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Markup(STYLE)),
    )
    return "<!doctype html>\n" + tag("html", head, tag("body", tag("h1", title), tag("p", subtitle), *parts), lang="en")


def section(title: str, note: str, *parts: Markup) -> Markup:
    return tag("section", tag("h2", title), tag("p", note) if note else "", *parts)


def group(kind: str, parts: Iterable[Markup]) -> Markup:
    """Lays parts out side by side, as cards, charts, a gallery or columns."""
    return tag("div", *parts, class_=kind)


def figures(value: float) -> str:
    if isinstance(value, int) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"


def table(headings: Sequence[str], rows: Sequence[Sequence[object]], kind: str = "") -> Markup:
    """Numbers are formatted and aligned. A value may be a whole <td>."""

    def cell(value: object) -> Markup:
        if isinstance(value, int | float):
            return tag("td", figures(value), class_="number")
        return value if isinstance(value, Markup) else tag("td", value)

    numeric = [isinstance(value, int | float) for value in rows[0]] if rows else [False] * len(headings)
    top = [tag("th", text, class_="number" * is_number) for text, is_number in zip(headings, numeric, strict=True)]
    body = [tag("tr", *map(cell, row)) for row in rows]
    return group("scroll", [tag("table", tag("tr", *top), *body, class_=kind)])


def figure(pictures: Sequence[Image.Image], caption: str, note: str = "") -> Markup:
    images = []
    for picture in pictures:
        picture.save(content := io.BytesIO(), "JPEG", quality=85, subsampling=0)
        source = "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()
        images.append(tag("img", src=source, alt=caption, width=picture.width, height=picture.height))
    return tag("figure", tag("div", *images), tag("figcaption", tag("b", caption), note))
