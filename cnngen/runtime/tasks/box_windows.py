"""Merges the boxes that overlapping windows found, and joins the pieces of an object that their edges cut."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..images.windows import window_corners
from .boxes import Detections, areas, intersections, nms

EDGE = 0.02  # a box that ends within this part of a window's side from its edge may go on beyond it
SAME_PIECE = 0.5  # the IoU from which two boxes are one object, within what both windows saw
TRUSTED = 0.5  # a piece extends a box if it has this share of its score
MAX_CANDIDATES = 3000  # of a window's points go into NMS
OUTWARDS = np.array([-1, -1, 1, 1])  # for left, top, right and bottom


def merge_windows(
    outputs: Iterable[np.ndarray], size: Sequence[int], window: Sequence[int], min_score: float, iou: float
) -> Detections:
    """The image's boxes, best first, from the (points, 4 + classes) corners and probabilities of each window."""
    corners, whole = np.tile(window_corners(size, window)[:, ::-1], 2), np.array([0, 0, size[1], size[0]])
    views = np.minimum(corners + np.array([0, 0, window[1], window[0]]), np.tile(whole[2:], 2))
    each = [in_window(points, view, TRUSTED * min_score, iou) for points, view in zip(outputs, views, strict=True)]
    found, counts = Detections(*map(np.concatenate, zip(*each, strict=True))), [len(one.scores) for one in each]
    edges, members = views.repeat(counts, axis=0), np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])
    is_cut = (np.abs(found.boxes - edges) <= EDGE * np.tile(window[::-1], 2)) & (edges != whole)

    is_free, kept = np.ones(len(edges), bool), []
    for best in np.argsort(-found.scores, kind="stable")[: np.sum(found.scores >= min_score)]:
        if not is_free[best]:
            continue
        is_free[best], has_grown = False, True
        kept.append(best)
        while has_grown:  # a box that has grown may reach the pieces in further windows
            near = np.concatenate([members[n] for n in intersections(found.boxes[[best]], views)[0].nonzero()[0]])
            near = near[is_free[near] & (found.labels[near] == found.labels[best])]
            same = near[is_same(found.boxes[best], is_cut[best], found.boxes[near], is_cut[near], iou)]
            is_free[same] = False
            pieces = same[found.scores[same] >= TRUSTED * found.scores[best]]
            has_grown = extend(found.boxes[best], is_cut[best], found.boxes[pieces], is_cut[pieces])
    return found.select(kept)


def in_window(points: np.ndarray, view: np.ndarray, min_score: float, iou: float) -> Detections:
    """One window's boxes after NMS, in the image's pixels."""
    scores = points[:, 4:].max(1)
    best = np.argsort(-scores, kind="stable")[: min(np.sum(scores >= min_score), MAX_CANDIDATES)]
    boxes = (points[best, :4] + np.tile(view[:2], 2)).clip(np.tile(view[:2], 2), np.tile(view[2:], 2))
    return nms(Detections(boxes, scores[best], points[best, 4:].argmax(1)).select(areas(boxes) > 0), iou)


def is_same(box: np.ndarray, is_cut: np.ndarray, others: np.ndarray, are_cut: np.ndarray, iou: float) -> np.ndarray:
    """Each of two boxes is cut where the other one is, and then they are compared."""
    inner = np.minimum(box * OUTWARDS, others * OUTWARDS) * OUTWARDS
    shared = (inner[:, 2:] - inner[:, :2]).clip(0).prod(1)
    union = areas(np.where(are_cut, inner, box)) + areas(np.where(is_cut, inner, others)) - shared
    return (shared > 0) & (shared > np.where((is_cut | are_cut).any(1), SAME_PIECE, iou) * union)


def extend(box: np.ndarray, is_cut: np.ndarray, pieces: np.ndarray, are_cut: np.ndarray) -> bool:
    """Moves each cut side, in place, to the furthest that a piece reaches. Returns whether any moved."""
    before = box.copy()
    for side in np.flatnonzero(is_cut) if len(pieces) else ():
        furthest = (pieces[:, side] * OUTWARDS[side]).argmax()
        if not are_cut[furthest, side] or (pieces[furthest, side] - box[side]) * OUTWARDS[side] > 0:
            box[side], is_cut[side] = pieces[furthest, side], are_cut[furthest, side]
    return bool((box != before).any())
