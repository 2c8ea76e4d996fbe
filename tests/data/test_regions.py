"""Polygons and run lengths as class masks, against pycocotools."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as reference

from cnngen.runtime.data.manifest import DataOptions
from cnngen.runtime.data.readers import coco
from cnngen.runtime.images import IGNORED
from tests.data.helpers import exif, images, noise, refusal, save, write
from tests.data.journeys import DATA, answered, by_hand, initialised, read_as, refused
from tests.data.preparing import prepare

pytestmark = [pytest.mark.usefixtures("run"), pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")]
SIZE = HEIGHT, WIDTH = 37, 50
TRIANGLE, KITE = [2.4, 3.2, 20.6, 5.4, 9.2, 30.8], [30, 2, 47.4, 12.25, 40, 35, 26.4, 15]
SEGMENTATION = 'task = "segmentation"'


def expected(*polygons):
    return reference.decode(reference.merge(reference.frPyObjects(list(polygons), *SIZE))).astype(bool)


def as_coco(objects):
    """`objects` holds, for each image, its pairs of a name and a segmentation."""
    document = {
        "images": [{"id": n, "file_name": f"{n}.png", "height": HEIGHT, "width": WIDTH} for n in range(len(objects))],
        "categories": [{"id": 1, "name": "fox"}, {"id": 2, "name": "owl"}],
        "annotations": [
            {"image_id": n, "category_id": 1 + (name == "owl"), "bbox": [2, 2, 9, 9], "segmentation": segmentation}
            for n, own in enumerate(objects)
            for name, segmentation in own
        ],
    }
    write(images(DATA, *(f"{n}.png" for n in range(len(objects))), size=SIZE) / "all.json", json.dumps(document))


def as_coco_polygons(objects):
    as_coco([[(name, [polygon]) for name, polygon in own] for own in objects])


def as_yolo(objects):
    write(DATA / "classes.txt", "fox\nowl")
    for n, own in enumerate(objects):
        fractions = [(name, np.reshape(polygon, (-1, 2)) / (WIDTH, HEIGHT)) for name, polygon in own]
        lines = [" ".join(map(str, [int(name == "owl"), *points.ravel().tolist()])) for name, points in fractions]
        write(images(DATA, f"{n}.png", size=SIZE) / f"{n}.txt", "\n".join(lines))


def shape(name, points, kind="polygon", **more):
    return {"label": name, "points": np.reshape(points, (-1, 2)).tolist(), "shape_type": kind, **more}


def labelme(path, *shapes, **more):
    document = {"version": "5.4", "shapes": shapes, "imagePath": "gone.png", "imageHeight": HEIGHT, "imageWidth": WIDTH}
    write(images(DATA, f"{path}.png", size=SIZE) / f"{path}.json", json.dumps(document | more))


def as_labelme(objects):
    for n, own in enumerate(objects):
        labelme(n, *(shape(name, polygon) for name, polygon in own))


WRITERS = {"coco": as_coco_polygons, "yolo": as_yolo, "labelme": as_labelme}


def read(format, top="", data=""):
    return read_as(by_hand(f"{SEGMENTATION}\n{top}", f'format = "{format}"\n{data}'))


@pytest.mark.parametrize("format", WRITERS)
def test_random_polygons_have_the_pixels_of_pycocotools(format):
    rng = np.random.default_rng(0)
    polygons = [(rng.uniform(-0.08, 1.08, (rng.integers(3, 9), 2)) * (WIDTH, HEIGHT)) for _ in range(150)]
    # Whole and half pixels lie on the edges between the rasteriser's cases, where YOLO's fractions would be inexact.
    polygons += [] if format == "yolo" else [np.round(points * k) / k for k in (1, 2) for points in polygons[:75]]
    polygons = [points.ravel().tolist() for points in polygons]
    WRITERS[format]([[("fox", polygon)] for polygon in polygons])
    outcome = read(format)
    for row, sample in enumerate(outcome.manifest.samples):
        assert (outcome.mask(row) == expected(polygons[int(sample.name[:-4])])).all(), sample.name


@pytest.mark.parametrize("packed", [True, False])
def test_run_lengths_have_the_pixels_of_pycocotools(packed):
    masks = [noise("few", *SIZE) > 250, noise("most", *SIZE) > 3, expected(KITE), np.ones(SIZE, bool)]
    objects = []
    for mask in masks:
        edges = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
        plain = np.diff([0, *edges, mask.size]).tolist()
        counts = reference.encode(np.asfortranarray(mask, np.uint8))["counts"].decode() if packed else plain
        objects.append([("owl", {"size": list(SIZE), "counts": counts})])
    as_coco(objects)
    outcome = read("coco")
    assert all((outcome.mask(row) == 2 * mask).all() for row, mask in enumerate(masks))


def test_an_object_may_have_several_polygons():
    overlapping = [10, 10, 40, 10, 40, 20]
    as_coco([[("fox", [TRIANGLE, KITE, overlapping])]])
    assert (read("coco").mask() == expected(TRIANGLE, KITE, overlapping)).all()


@pytest.mark.parametrize("format", WRITERS)
def test_init_offers_both_tasks(format):
    WRITERS[format]([[("owl", KITE), ("fox", TRIANGLE)], [("fox", KITE)], []])
    boxes, masks = (initialised("--task", "detection"), initialised()) if format == "labelme" else answered()
    assert "detection" in masks.output and boxes.counts == masks.counts == {"fox": 2, "owl": 1}
    assert (boxes.spec["classes"], masks.spec["classes"]) == (["fox", "owl"], ["background", "fox", "owl"])
    assert (masks.mask(0) == expected(TRIANGLE) + 2 * expected(KITE)).all() and not masks.mask(2).any()


@pytest.mark.parametrize("format", WRITERS)
def test_the_specs_classes_rename_and_drop(format):
    WRITERS[format]([[("owl", KITE), ("fox", TRIANGLE)]])

    def values(*keys):
        return read(format, *keys).mask()[[0, 10, 15], [0, 10, 38]].tolist()

    assert values('classes = ["sky", "owl", "fox"]') == [0, 2, 1]
    assert values('classes = ["fox", "owl", "background"]') == [2, 0, 1]
    assert values("", 'rename = { owl = "fox" }') == [0, 1, 1]
    assert values("", 'drop = "fox"') == [0, IGNORED, 1]
    assert "background" in refusal(values, 'classes = ["fox", "owl"]')


def test_a_later_region_covers_an_earlier_one_but_does_not_hide_it():
    small, large, half = [10, 10, 14, 10, 14, 14], [0, 0, 30, 0, 30, 30, 0, 30], [20, 0, 45, 0, 45, 30, 20, 30]
    as_coco_polygons([[("owl", small), ("fox", large)], [("fox", large), ("owl", half)]])
    outcome = read("coco")
    assert ((outcome.mask(0) == 2) == expected(small)).all() and ((outcome.mask(1) == 2) == expected(half)).all()


@pytest.mark.parametrize(
    "junk",
    [[], None, "x", [[1, 2, 3]], [[0, 0, 9, 9, 1e12, 0]], {"size": SIZE, "counts": [5]}, {"size": SIZE, "counts": "~"}],
)
def test_an_object_that_gives_no_mask_is_named(junk):
    as_coco([[("fox", [KITE]), ("fox", junk)]])
    assert "annotations[1]" in refusal(read, "coco")


def test_the_cache_follows_the_regions():
    options = DataOptions("segmentation")
    for name, number in (("fox", 1), ("owl", 2)):
        as_coco_polygons([[(name, KITE)], []])
        prepared = prepare(coco.read(DATA, options), options, (3, *SIZE), "stretch", hold_out=False)
        assert (prepared.masks[0] == number * expected(KITE)).all()


def test_labelme_rectangles_are_boxes_in_any_folder():
    for batch in ("batch1", "batch2"):
        labelme(f"{batch}/1", shape("bolt", [20, 20, 2, 3], "rectangle"))
        labelme(f"{batch}/2", shape("nut", [20, 20, 24, 23], "circle"))
    outcome = initialised("--task", "detection")
    assert [sample.boxes[0][:4] for sample in outcome.manifest.samples[:2]] == [(2, 3, 20, 20), (15, 15, 25, 25)]
    assert [each.spec["task"] for each in answered()] == ["detection", "segmentation"]
    for batch in ("batch1", "batch2"):
        labelme(f"{batch}/2", shape("bolt", [2, 2, 9, 9], "rectangle"))
    assert (initialised().spec["task"], initialised().counts) == ("detection", {"bolt": 4})


def test_labelme_shapes_as_masks():
    painted, file = noise("painted", 5, 7) > 128, io.BytesIO()
    Image.fromarray(painted).save(file, "PNG")
    labelme(0, shape("fox", [3, 4, 9, 8], "mask", mask=base64.b64encode(file.getvalue()).decode()))
    labelme(1, shape("fox", [9, 8, 3, 4], "rectangle"), shape("__ignore__", KITE))
    labelme(2, shape("fox", [20, 18, 30, 18], "circle"))
    outcome = read("labelme")
    assert (outcome.mask(0)[4:9, 3:10] == painted).all() and outcome.mask(0).sum() == painted.sum()
    assert (outcome.mask(1) == expected([3, 4, 9, 4, 9, 8, 3, 8]) + IGNORED * expected(KITE)).all()
    assert outcome.mask(2).sum() == pytest.approx(np.pi * 100, rel=0.03)


def test_labelme_lines_are_not_passed_over():
    for n in range(2):
        labelme(n, shape("fox", KITE), shape("nose", [5, 5], "point"))
    assert "nose" in refused("--task", "segmentation")
    assert answered("--task", "segmentation")[0].spec["classes"] == ["background", "fox"]


def test_a_labelme_file_of_another_name_follows_its_image_path():
    labelme("first", shape("fox", KITE), imagePath="..\\photos\\second.png")
    (DATA / "first.png").rename(DATA / "second.png")
    assert (read("labelme").mask() == expected(KITE)).all()


def test_regions_turn_with_their_photo():
    labelme(0, shape("fox", KITE))
    save(DATA / "0.png", noise("photo", *SIZE), exif=exif(6))
    assert (read("labelme").mask() == np.rot90(expected(KITE), -1)).all()
