"""Draws a small labelled data set of coloured shapes, so that everything can be tried offline."""

import csv
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from .runtime.common.errors import InputError
from .sample_kinds import draw_signals, draw_volumes

SIDE = 64
IMAGE_COUNT = 360
KINDS = ("circle", "square", "triangle")
# Each kind has its own range of colours, so that even a small network learns it within a few epochs.
COLOURS = ((225, 90, 80), (90, 205, 100), (90, 130, 235))


class Shape(NamedTuple):
    """One circle, square or triangle, by its bounding square."""

    kind: int
    left: int
    top: int
    side: int


def draw_sample(folder: Path, task: str, kind: str = "image") -> str:
    """Writes the same images every time, in the task's usual layout, and says what it wrote."""
    if task not in WRITERS:
        raise InputError(f'"{task}" is not a task. Choose from {", ".join(WRITERS)}')
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Name a new one")
    if kind != "image":
        return (draw_signals if kind == "signal" else draw_volumes)(folder, task)
    labels = WRITERS[task](folder, random.Random(0))
    return f"Drew {IMAGE_COUNT} images of {SIDE}x{SIDE} in {folder}, with {labels}."


def _classification(folder: Path, rng: random.Random) -> str:
    for index in range(IMAGE_COUNT):
        kind = index % len(KINDS)
        _save(_picture([_single(kind, rng)], rng), folder / KINDS[kind] / f"{index:03}.png")
    return f"a folder for each class: {', '.join(KINDS)}"


def _multilabel(folder: Path, rng: random.Random) -> str:
    scenes = _write_scenes(folder, [_several(rng) for _ in range(IMAGE_COUNT)], rng)
    present = [[int(any(shape.kind == kind for shape in scene)) for kind in range(len(KINDS))] for scene in scenes]
    _write_table(folder, KINDS, present)
    return f"the shapes in each ({', '.join(KINDS)}) in labels.csv"


def _regression(folder: Path, rng: random.Random) -> str:
    scenes = _write_scenes(folder, [[_single(0, rng)] for _ in range(IMAGE_COUNT)], rng)
    _write_table(folder, ["diameter"], [[circle.side] for (circle,) in scenes])
    return "each circle's diameter in labels.csv"


def _segmentation(folder: Path, rng: random.Random) -> str:
    for index, scene in enumerate(_write_scenes(folder, [_several(rng) for _ in range(IMAGE_COUNT)], rng)):
        mask = Image.new("L", (SIDE, SIDE))
        for shape in scene:
            _draw(mask, shape, shape.kind + 1)
        _save(mask, folder / "masks" / f"{index:03}.png")
    return f"masks whose values 0 to {len(KINDS)} are background, {', '.join(KINDS)}"


def _detection(folder: Path, rng: random.Random) -> str:
    scenes = _write_scenes(folder, [_several(rng) for _ in range(IMAGE_COUNT)], rng)
    (folder / "annotations").mkdir()
    for index, scene in enumerate(scenes):
        lines = ["<annotation>", f"  <size><width>{SIDE}</width><height>{SIDE}</height></size>"]
        for kind, left, top, side in scene:
            box = f"<xmin>{left}</xmin><ymin>{top}</ymin><xmax>{left + side}</xmax><ymax>{top + side}</ymax>"
            lines.append(f"  <object><name>{KINDS[kind]}</name><bndbox>{box}</bndbox></object>")
        (folder / "annotations" / f"{index:03}.xml").write_text("\n".join([*lines, "</annotation>\n"]), "utf-8")
    return f"Pascal VOC boxes around each {', '.join(KINDS)}"


WRITERS: dict[str, Callable[[Path, random.Random], str]] = {
    "classification": _classification,
    "multilabel": _multilabel,
    "regression": _regression,
    "segmentation": _segmentation,
    "detection": _detection,
}


def _single(kind: int, rng: random.Random) -> Shape:
    side = rng.randint(18, 46)
    return Shape(kind, rng.randint(0, SIDE - side), rng.randint(0, SIDE - side), side)


def _several(rng: random.Random) -> list[Shape]:
    """One to three shapes, each in its own quarter, so that none hides another."""
    half = SIDE // 2
    shapes = []
    for quarter in rng.sample(range(4), rng.randint(1, 3)):
        side = rng.randint(16, half - 2)
        left, top = (half * place + rng.randint(0, half - side) for place in divmod(quarter, 2))
        shapes.append(Shape(rng.randrange(len(KINDS)), left, top, side))
    return shapes


def _picture(shapes: list[Shape], rng: random.Random) -> Image.Image:
    noise = np.frombuffer(rng.randbytes(SIDE * SIDE * 3), np.uint8).reshape(SIDE, SIDE, 3)
    image = Image.fromarray(noise // 16 + rng.randint(20, 60))
    for shape in shapes:
        _draw(image, shape, tuple(value + rng.randint(-20, 20) for value in COLOURS[shape.kind]))
    return image


def _draw(image: Image.Image, shape: Shape, colour: int | tuple[int, ...]) -> None:
    pen = ImageDraw.Draw(image)
    kind, left, top, side = shape
    right, bottom = left + side - 1, top + side - 1
    if KINDS[kind] == "circle":
        pen.ellipse((left, top, right, bottom), colour)
    elif KINDS[kind] == "square":
        pen.rectangle((left, top, right, bottom), colour)
    else:
        pen.polygon([(left, bottom), (right, bottom), ((left + right) // 2, top)], colour)


def _write_scenes(folder: Path, scenes: list[list[Shape]], rng: random.Random) -> list[list[Shape]]:
    for index, scene in enumerate(scenes):
        _save(_picture(scene, rng), folder / "images" / f"{index:03}.png")
    return scenes


def _write_table(folder: Path, columns: Sequence[str], rows: list[list[int]]) -> None:
    with open(folder / "labels.csv", "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["image", *columns])
        table.writerows([f"images/{index:03}.png", *row] for index, row in enumerate(rows))


def _save(image: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, compress_level=1)
