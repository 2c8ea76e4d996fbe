"""Draws boxes."""

from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from .pictures import colour

SMALLEST_WITH_TEXT = 160  # pixels; on a smaller picture the labels would hide the boxes


def draw_boxes(
    picture: Image.Image, boxes: Sequence[Mapping[str, Any]], classes: Sequence[str], named: bool = True
) -> Image.Image:
    """Each box has `label` and `xyxy`, and may have `score`. The first is drawn on top."""
    picture, side = picture.copy(), max(picture.size)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(max(10, side // 50))
    for box in reversed(boxes):
        ink = colour(classes.index(box["label"]))
        draw.rectangle(box["xyxy"], outline=ink, width=2 + side // 600 if side >= SMALLEST_WITH_TEXT else 1)
        caption = (box["label"] * named + (f" {box['score']:.2f}" if "score" in box else "")).strip()
        if caption and side >= SMALLEST_WITH_TEXT:
            corner = box["xyxy"][:2]
            right, bottom = draw.textbbox(corner, f" {caption} ", font)[2:]
            draw.rectangle((*corner, right, bottom + 2), ink)
            draw.text(corner, f" {caption} ", "black", font)
    return picture
