"""Where a panel's nodes stand, and how its arrows run between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from .panels import Node, Panel, shape_text

Point = tuple[float, float]
TITLE_SIZE, DETAIL_SIZE = 13, 11
LETTER_WIDTH = 0.56  # of the font's size, on average; SVG cannot measure text
MIN_WIDTH, PADDING = 150, 12
JOIN_SIZE, END_WIDTH = 24, 76
ROW_GAP, COLUMN_GAP, LANE_GAP = 30, 44, 16


@dataclass(frozen=True)
class Box:
    """A node with its position and size, in pixels."""

    node: Node
    x: float  # of the centre
    y: float
    width: float
    height: float

    def edge(self, across: int, down: int) -> Point:
        """The middle of a side: (1, 0) is the right one, (0, -1) the top."""
        return self.x + across * self.width / 2, self.y + down * self.height / 2


@dataclass(frozen=True)
class Layout:
    """The geometry of one panel."""

    boxes: list[Box]
    arrows: list[list[Point]]
    shapes: list[tuple[Point, str]]  # the label of each node's output shape, and where it starts
    width: float
    height: float


def text_width(text: str, size: int) -> float:
    return len(text) * size * LETTER_WIDTH


def lay_out(panel: Panel) -> Layout:
    nodes = as_u_shape(panel.nodes) or panel.nodes
    edges = [(source, target) for target, node in enumerate(nodes) for source in node.inputs]
    lanes = assign_lanes(blocked(nodes, edges))
    texts = (max(text_width(node.label, TITLE_SIZE), text_width(node.detail, DETAIL_SIZE)) for node in nodes)
    width = round(max(MIN_WIDTH, max(texts) + 2 * PADDING))
    margin = LANE_GAP * max(lanes.values(), default=0)
    heights = [0] * (max(node.row for node in nodes) + 1)
    for node in nodes:
        heights[node.row] = max(heights[node.row], height_of(node))
    tops = list(accumulate((height + ROW_GAP for height in heights), initial=0))
    pitch = margin + width + COLUMN_GAP
    boxes = [
        Box(
            node,
            margin + node.column * pitch + width / 2,
            tops[node.row] + heights[node.row] / 2,
            {"join": JOIN_SIZE, "end": END_WIDTH}.get(node.style, width),
            height_of(node),
        )
        for node in nodes
    ]
    arrows = [route(boxes[source], boxes[target], lanes.get((source, target)), width) for source, target in edges]
    right = max(box.x for box in boxes) + width / 2
    return Layout(boxes, arrows, shape_labels(boxes), right, tops[-1] - ROW_GAP)


def height_of(node: Node) -> int:
    return JOIN_SIZE if node.style in ("join", "end") else 40 if node.detail else 28


def as_u_shape(nodes: Sequence[Node]) -> list[Node] | None:
    """Places an encoder and its decoder side by side, so that each skip is horizontal. None unless the skips nest."""
    skips = sorted((node.inputs[0], index) for index, node in enumerate(nodes) if node.style == "join")
    nested = all(outer[0] < inner[0] < inner[1] < outer[1] for outer, inner in pairwise(skips))
    forks = any(node.column or len(node.inputs) > 1 + (node.style == "join") for node in nodes)
    if len(skips) < 2 or not nested or forks or skips[-1][1] - skips[-1][0] < 3:
        return None
    turn = (skips[-1][0] + skips[-1][1]) // 2  # the last node on the way down
    rows: dict[int, int] = {}
    levels = [(-1, len(nodes)), *skips, (turn, turn + 1)]
    row = -1
    for (down, up), (next_down, next_up) in pairwise(levels):
        row += max(next_down - down, up - next_up)
        rows |= {index: row - (next_down - index) for index in range(down + 1, next_down + 1)}
        rows |= {index: row - (index - next_up) for index in range(next_up, up)}
    return [replace(node, column=int(index > turn), row=rows[index]) for index, node in enumerate(nodes)]


def blocked(nodes: Sequence[Node], edges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The edges where another node stands in the way of a straight arrow."""
    order = sorted(range(len(nodes)), key=lambda index: (nodes[index].column, nodes[index].row))
    rank = {index: position for position, index in enumerate(order)}
    return [(a, b) for a, b in edges if nodes[a].column == nodes[b].column and abs(rank[a] - rank[b]) > 1]


def assign_lanes(skips: list[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """Each skip runs beside its column, outside the shorter ones that it overlaps."""
    lanes: dict[tuple[int, int], int] = {}
    outermost = [0] * max((target for _, target in skips), default=0)  # the lane in use after each node
    for source, target in sorted(skips, key=lambda skip: skip[1] - skip[0]):
        lanes[source, target] = lane = max(outermost[source:target]) + 1
        outermost[source:target] = [lane] * (target - source)
    return lanes


def route(start: Box, end: Box, lane: int | None, width: float) -> list[Point]:
    across, down = (end.x > start.x) - (end.x < start.x), (end.y > start.y) - (end.y < start.y)
    if lane:
        x = start.x - width / 2 - lane * LANE_GAP
        # Arrows enter a join from the side, so one that leaves it forks from the line below.
        fork = (
            (start.x, start.edge(0, down)[1] + down * ROW_GAP / 3) if start.node.style == "join" else start.edge(-1, 0)
        )
        return [fork, (x, fork[1]), (x, end.y), end.edge(-1, 0)]
    if not across or not down:
        return [start.edge(across, down), end.edge(-across, -down)]
    if end.node.style == "join" and across < 0:
        return [start.edge(0, down), (start.x, end.y), end.edge(1, 0)]
    fork = (start.x, start.edge(0, down)[1] + down * 4) if start.node.style == "join" else start.edge(across, 0)
    if end.node.style == "join":  # a skip into a branch, which must pass the layers above the join
        x = end.x - (width + LANE_GAP) / 2
        return [fork, (x, fork[1]), (x, end.y), end.edge(-1, 0)]
    return [fork, (end.x, fork[1]), end.edge(0, -down)]


def shape_labels(boxes: Sequence[Box]) -> list[tuple[Point, str]]:
    """Beside the arrow that leaves each node: below it, or above it in the rising half of a U."""
    labels = []
    for box, following in pairwise(boxes):
        down = -1 if following.y < box.y and following.x == box.x else 1
        labels.append(((box.x + 8, box.edge(0, down)[1] + down * ROW_GAP / 2), shape_text(box.node.shape)))
    return labels
