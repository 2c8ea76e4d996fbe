"""Panels as one SVG picture, side by side."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from ...spec.inputs import kind_of
from .layout import DETAIL_SIZE, TITLE_SIZE, Box, Layout, Point, lay_out, text_width
from .panels import COLOURS, TIMES, Panel

INK, GREY, RULE = "#1f2933", "#52606d", "#d9dee3"
MARGIN, HEADING, PANEL_GAP, LEGEND = 20, 52, 56, 42
HEADING_SIZE, CORNER = 15, 8
MARKER = (
    '<defs><marker id="tip" viewBox="0 0 8 8" refX="7.5" refY="4" markerWidth="6" markerHeight="6" orient="auto">'
    f'<path d="M0 0.5L8 4L0 7.5z" fill="{GREY}"/></marker></defs>'
)


def svg_text(panels: Sequence[Panel]) -> str:
    layouts = [lay_out(panel) for panel in panels]
    tallest = HEADING + max(layout.height for layout in layouts)
    body: list[str] = []
    x = y = right = 0.0
    for panel, layout in zip(panels, layouts, strict=True):
        if y + HEADING + layout.height > tallest:  # short panels share a column
            x, y = right + PANEL_GAP, 0
            body.append(f'<path d="M{x - PANEL_GAP / 2:g} 0V{tallest:g}" stroke="{RULE}"/>')
        body += [f'<g transform="translate({x:g} {y:g})">', *panel_elements(panel, layout), "</g>"]
        y += HEADING + layout.height + PANEL_GAP / 2
        right = max(right, x + layout.width, x + text_width(panel.title, HEADING_SIZE))
    legend = legend_of(panels)
    body.append(text((0, tallest + LEGEND - 6), legend, DETAIL_SIZE, GREY, "start"))
    width, height = (
        math.ceil(max(right, text_width(legend, DETAIL_SIZE - 1))) + 2 * MARGIN,
        tallest + LEGEND + 2 * MARGIN,
    )
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height:g}" viewBox="0 0 {width} {height:g}" '
        'font-family="Helvetica, Arial, sans-serif" role="img">',
        f"<title>{escape(panels[0].title)}</title>",
        MARKER,
        '<rect width="100%" height="100%" fill="white"/>',
        f'<g transform="translate({MARGIN} {MARGIN})">',
        *body,
        "</g>",
        "</svg>",
    ]
    return "\n".join(lines) + "\n"


def legend_of(panels: Sequence[Panel]) -> str:
    nodes = [node for panel in panels for node in panel.nodes]
    joins = dict.fromkeys(f"{node.title}: {node.detail}." for node in nodes if node.style == "join")
    dashed = ["Dashed: in some uses only."] if any(node.optional for node in nodes) else []
    axes = f" {TIMES} ".join(["channels", *kind_of(panels[0].nodes[0].shape).axes])
    return " ".join([f"Shapes: {axes}.", *joins, *dashed])


def panel_elements(panel: Panel, layout: Layout) -> Iterator[str]:
    centre = (min(box.x for box in layout.boxes) + max(box.x for box in layout.boxes)) / 2
    yield text((centre, 8), panel.title, HEADING_SIZE, INK, bold=True)
    yield text((centre, 27), panel.caption, DETAIL_SIZE, GREY)
    yield f'<g transform="translate(0 {HEADING})">'
    for points in layout.arrows:
        yield f'<path d="{rounded(points)}" fill="none" stroke="{GREY}" stroke-width="1.2" marker-end="url(#tip)"/>'
    for box in layout.boxes:
        yield from box_elements(box)
    for point, shape in layout.shapes:
        yield text(point, shape, DETAIL_SIZE, GREY, "start")
    yield "</g>"


def box_elements(box: Box) -> Iterator[str]:
    node = box.node
    fill, stroke = COLOURS[node.style]
    radius = box.height / 2 if node.style in ("join", "end") else 5
    dashes = ' stroke-dasharray="4 3"' if node.optional else ""
    for offset in (5, 2.5, 0) if node.copies > 1 else (0,):  # a stack of cards
        place = f'x="{box.edge(-1, 0)[0] + offset:g}" y="{box.edge(0, -1)[1] + offset:g}"'
        size = f'width="{box.width:g}" height="{box.height:g}" rx="{radius:g}"'
        yield f'<rect {place} {size} fill="{fill}" stroke="{stroke}"{dashes}/>'
    if node.detail and node.style != "join":
        yield text((box.x, box.y - 7), node.label, TITLE_SIZE, INK)
        yield text((box.x, box.y + 9), node.detail, DETAIL_SIZE, GREY)
    else:
        yield text((box.x, box.y), node.label, TITLE_SIZE, INK)


def text(point: Point, content: str, size: int, colour: str, anchor: str = "middle", bold: bool = False) -> str:
    """Centred on the point's height by its baseline, since not every converter knows `dominant-baseline`."""
    weight = ' font-weight="bold"' if bold else ""
    place = f'x="{point[0]:g}" y="{point[1] + size * 0.35:.1f}" text-anchor="{anchor}"'
    return f'<text {place} font-size="{size}" fill="{colour}"{weight}>{escape(content)}</text>'


def rounded(points: Sequence[Point]) -> str:
    """A path through the points, with its corners rounded."""

    def towards(corner: Point, other: Point) -> str:
        share = min(CORNER / (math.dist(corner, other) or 1), 0.5)
        return " ".join(f"{start + (end - start) * share:g}" for start, end in zip(corner, other, strict=True))

    path = f"M{points[0][0]:g} {points[0][1]:g}"
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        path += f"L{towards(corner, before)}Q{corner[0]:g} {corner[1]:g} {towards(corner, after)}"
    return f"{path}L{points[-1][0]:g} {points[-1][1]:g}"
