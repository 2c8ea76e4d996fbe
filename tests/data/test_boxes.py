import json
from pathlib import Path

import numpy as np
import pytest

from cnngen.runtime.data.manifest import Box, DataOptions
from cnngen.runtime.data.readers import coco, voc, yolo
from cnngen.runtime.images.decoding import load
from tests.data.helpers import exif, images, names, refusal, save, write

SIZE = (60, 90)
BOXES = [("dog", 10, 5, 45.7, 30), ("cat", 0, 0, 90, 60)]
EXPECTED = (Box(10, 5, 45.7, 30, 1), Box(0, 0, 90, 60, 0))


def read(reader, root, **options):
    return reader.read(root, DataOptions("detection", **options))


def voc_text(boxes, size=SIZE):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = [f"<object><name>{name}</name><bndbox>{corners.format(*box)}</bndbox></object>" for name, *box in boxes]
    return "\n".join(
        ["<annotation><size><height>{}</height><width>{}</width></size>".format(*size), *objects, "</annotation>"]
    )


def as_voc(root, boxes, size=SIZE, name="a"):
    write(root / f"annotations/{name}.xml", voc_text(boxes, size))
    return images(root, f"images/{name}.png", size=SIZE)


def coco_document(boxes, file="a.png"):
    return {
        "images": [{"id": 7, "file_name": file, "height": 60, "width": 90}],
        "categories": [{"id": 90, "name": "dog"}, {"id": 3, "name": "cat"}],
        "annotations": [
            {"image_id": 7, "category_id": {"cat": 3, "dog": 90}[name], "bbox": [x, y, right - x, bottom - y]}
            for name, x, y, right, bottom in boxes
        ],
    }


def as_coco(root, boxes, document=None):
    write(root / "labels.json", json.dumps(document or coco_document(boxes)))
    return images(root, "images/a.png", size=SIZE)


def as_yolo(root, boxes, text=None):
    lines = [
        f"{int(name == 'dog')} {(x + x2) / 180:.6f} {(y + y2) / 120:.6f} {(x2 - x) / 90:.6f} {(y2 - y) / 60:.6f}"
        for name, x, y, x2, y2 in boxes
    ]
    write(root / "labels/a.txt", text or "\n".join(lines))
    write(root / "labels/classes.txt", "cat\ndog\n")
    return images(root, "images/a.png", size=SIZE)


every_format = pytest.mark.parametrize(("reader", "make"), [(voc, as_voc), (coco, as_coco), (yolo, as_yolo)])


@every_format
def test_every_format_gives_the_same_boxes(tmp_path, reader, make):
    dataset = read(reader, make(tmp_path, BOXES))
    assert (dataset.classes, dataset.samples[0].boxes) == (["cat", "dog"], EXPECTED)
    assert read(reader, tmp_path, drop=["cat"]).samples[0].boxes == (EXPECTED[0]._replace(label=0),)
    assert [box.label for box in read(reader, tmp_path, classes=["dog", "cat"]).samples[0].boxes] == [0, 1]


@every_format
def test_repairs_are_reported(tmp_path, reader, make):
    dataset = read(reader, make(tmp_path, [("cat", 5, 5, 5, 9), ("cat", -1, 0, 30, 60.03)]))
    assert dataset.samples[0].boxes == (Box(0, 0, 30, 60, 0),)
    assert "Dropped boxes without area (1)" in str(dataset.notes) and "Clipped boxes" in str(dataset.notes)


@every_format
def test_no_box_is_dropped_from_a_crowded_image(tmp_path, reader, make):
    boxes = [("cat", x, y, x + 9, y + 9) for x in range(25) for y in range(20)]
    assert len(read(reader, make(tmp_path, boxes)).samples[0].boxes) == 500


@every_format
def test_an_unreadable_image_is_left_to_decoding(tmp_path, reader, make):
    write(make(tmp_path, BOXES) / "images/a.png", "")
    assert names(read(reader, tmp_path, classes=["cat", "dog"])) == {"train": ["images/a.png"]}


def test_voc_faults_name_their_lines(tmp_path):
    boxes = [
        ("cat", 9, 0, 3, 5),
        ("cat", "x", 0, 3, 5),
        ("", 0, 0, 3, 5),
        ("cat", 95, 0, 99, 5),
        ("cat", 0, 0, 0.5, 0.5),
    ]
    as_voc(tmp_path, boxes)
    as_voc(tmp_path, BOXES, (120, 180), "b")
    write(as_voc(tmp_path, [], name="c") / "annotations/c.xml", "<annotation>\n<object>")
    message = refusal(read, voc, tmp_path)
    assert message.startswith("7 faults")
    for place in (
        "a.xml:2: ",
        'a.xml:3: <xmin> is "x"',
        "a.xml:4",
        "a.xml:5",
        "a.xml:6",
        "b.xml:1: the size",
        "c.xml:2",
    ):
        assert place in message


def test_voc_without_a_size_and_with_parts(tmp_path):
    part = "<part><name>paw</name><bndbox><xmin>1</xmin></bndbox></part>"
    text = voc_text(BOXES, (0, 0)).replace("<object>", f"<object>{part}").replace("dog", "\n dog ")
    write(as_voc(tmp_path, []) / "annotations/a.xml", f"\ufeff{text}")
    assert read(voc, tmp_path).samples[0].boxes == EXPECTED


def test_difficult_voc_boxes_count_neither_way(tmp_path):
    text = voc_text(BOXES).replace("<object>", "<object><difficult>0</difficult>").replace(">0</d", ">1</d", 1)
    write(as_voc(tmp_path, []) / "annotations/a.xml", text)
    dataset = read(voc, tmp_path)
    assert dataset.samples[0].boxes == (EXPECTED[0]._replace(crowd=True), EXPECTED[1])
    assert "marked difficult (1)" in dataset.notes[-1]


def test_voc_lists(tmp_path):
    for name in "abcd":
        as_voc(tmp_path / "VOCdevkit/VOC2007", BOXES, name=name)
    lists = tmp_path / "VOCdevkit/VOC2007/ImageSets/Main"
    for name, text in {"trainval": "a\r\nb\r\n", "val": "b", "test": "c\n", "cat_train": "d 1"}.items():
        write(lists / f"{name}.txt", text)
    dataset = read(voc, tmp_path)
    assert {split: [name[-5] for name in found] for split, found in names(dataset).items()} == {
        "train": ["a"],
        "val": ["b"],
        "test": ["c"],
    }
    assert "images that no split lists (1)" in dataset.notes[-1]
    write(lists / "val.txt", "b\nz")
    assert 'val.txt:2: there is no image "z"' in refusal(read, voc, tmp_path)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("drawn_upright", [True, False])
@pytest.mark.parametrize("as_xmp", [True, False])
def test_boxes_stay_on_a_turned_photo(tmp_path, orientation, drawn_upright, as_xmp):
    pixels = np.zeros(SIZE, np.uint8)
    pixels[5:20, 10:40] = 255
    tag = {"xmp": f'<x tiff:Orientation="{orientation}"/>'.encode()} if as_xmp else {"exif": exif(orientation)}
    path = save(tmp_path / "a.webp", pixels, lossless=True, **tag)
    assert load(path, 1).shape[:2] == SIZE[::-1]
    rows, columns, _ = np.nonzero(load(path, 1))
    upright = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    box, size = (upright, SIZE[::-1]) if drawn_upright else ((10, 5, 40, 20), SIZE)
    write(tmp_path / "a.xml", voc_text([("cat", *box)], size))
    assert read(voc, tmp_path).samples[0].boxes[0][:4] == upright


def test_coco_keeps_unused_categories_crowds_and_backgrounds(tmp_path):
    document = coco_document(BOXES)
    document["categories"].append({"id": 10, "name": "unused"})
    document["images"].append({"id": "8", "file_name": "C:\\photos\\B.png"})
    document["annotations"][0] |= {"iscrowd": 1, "image_id": "7"}
    dataset = read(coco, images(as_coco(tmp_path, [], document), "images/b.png"))
    assert dataset.classes == ["cat", "unused", "dog"]
    assert [sample.boxes for sample in dataset.samples] == [(Box(10, 5, 45.7, 30, 2, True), EXPECTED[1]), ()]


@pytest.mark.parametrize("place", ["annotations/instances_{}2017.json", "{}2017/_annotations.coco.json"])
def test_coco_splits(tmp_path, place):
    for split in ("train", "val"):
        images(tmp_path, f"{split}2017/a.png", size=SIZE)
        write(tmp_path / place.format(split), json.dumps(coco_document(BOXES)))
    assert names(read(coco, tmp_path)) == {"train": ["train2017/a.png"], "val": ["val2017/a.png"]}


@pytest.mark.parametrize("junk", [None, True, [], {}, "x", -1, [1, 2, 3, "x"], float("nan"), [[1]] * 4])
def test_malformed_coco_is_never_a_traceback(tmp_path, junk):
    for section, key in [("annotations", key) for key in ("image_id", "category_id", "bbox")] + [
        ("images", "file_name")
    ]:
        document = coco_document(BOXES)
        document[section][0][key] = junk
        assert f"{section}[0]" in refusal(read, coco, as_coco(tmp_path, [], document))
    for section in document:
        for broken in (junk or None, [junk]):
            assert "labels.json" in refusal(read, coco, as_coco(tmp_path, [], coco_document(BOXES) | {section: broken}))


def test_broken_json_names_its_line(tmp_path):
    write(as_coco(tmp_path, BOXES) / "labels.json", '{\n"images": [,]}')
    assert "labels.json:2: not valid JSON" in refusal(read, coco, tmp_path)


def test_yolo_faults_name_their_lines(tmp_path):
    lines = ["0 45 30 20 10", "2 .5 .5 .1 .1", "cat .5 .5 .1 .1", "0 .5 .5 .1", "0 0,5 .5 .1 .1", "0 .5 .5 .1 .1 .9"]
    message = refusal(read, yolo, as_yolo(tmp_path, [], "\n".join(lines)))
    assert "a.txt:1: 45 is not a fraction" in message
    assert all(f"a.txt:{line}: " in message for line in range(1, 7))


def test_yolo_polygons_and_backgrounds(tmp_path):
    as_yolo(tmp_path, [], "\ufeff1.0\t0.1 0.5  0.5 0.1 0.9 0.9\r\n\r\n")
    dataset = read(yolo, images(tmp_path, "images/b.png", "runs/plot.png"))
    assert [sample.boxes for sample in dataset.samples] == [(Box(9, 6, 81, 54, 1),), ()]


@pytest.mark.parametrize(("train", "val"), [("train", "valid"), ("first", "second")])
@pytest.mark.parametrize("listed", ["[no, 007]", "{1: 007, 0: no}"])
def test_yolo_yaml_from_another_machine(tmp_path, monkeypatch, train, val, listed):
    for folder in (train, val):
        (as_yolo(tmp_path / folder, BOXES) / "labels/classes.txt").unlink()
    write(tmp_path / "data.yaml", f"train: /home/x/set/{train}/images\nval: D:\\set\\{val}\\images\nnames: {listed}\n")
    monkeypatch.chdir(tmp_path)
    dataset = read(yolo, Path())
    assert dataset.classes == ["no", "007"]
    assert names(dataset) == {"train": [f"{train}/images/a.png"], "val": [f"{val}/images/a.png"]}


@pytest.mark.parametrize("key", ["val", "validation"])
@pytest.mark.parametrize("base", ["sets/pets", "../datasets/sets/pets", "/home/x/sets/pets"])
def test_yolo_splits_lie_under_the_yamls_path(tmp_path, base, key):
    for folder in ("first", "second"):
        as_yolo(tmp_path / "sets/pets" / folder, BOXES)
    write(tmp_path / "data.yaml", f"path: {base}\ntrain: first/images\n{key}: second/images\nnames: [cat, dog]\n")
    assert names(read(yolo, tmp_path))["val"] == ["sets/pets/second/images/a.png"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("config/data.yaml", "path: ../pets\ntrain: first/images\nval: second/images"),
        ("config/data.yaml", "path: /home/x/pets\ntrain: first\nval: second"),
        ("data.yaml", "path: pets/first\ntrain: images\nval: ../second/images"),
        ("data.yaml", "path: pets\ntrain: ../first/images\nval: ../second/images"),
    ],
)
def test_yolo_paths_may_lead_up(tmp_path, file, text):
    for folder in ("first", "second"):
        as_yolo(tmp_path / "pets" / folder, BOXES)
    write(tmp_path / file, f"{text}\nnames: [cat, dog]\n")
    assert names(read(yolo, tmp_path)) == {"train": ["pets/first/images/a.png"], "val": ["pets/second/images/a.png"]}


def test_a_yolo_path_that_is_not_found_is_named(tmp_path):
    write(as_yolo(tmp_path, BOXES) / "data.yaml", "train: images\nval: secnod\nnames: [cat, dog]\n")
    assert read(yolo, tmp_path).notes[-1].endswith("that were not found (1): val: secnod")
    as_yolo(tmp_path / "second", BOXES)
    assert "Correct the YAML file's val: secnod" in refusal(read, yolo, tmp_path)


def test_a_yolo_box_that_is_given_twice_counts_once(tmp_path):
    dataset = read(yolo, as_yolo(tmp_path, [*BOXES, BOXES[0]]))
    assert dataset.samples[0].boxes == EXPECTED and "given twice (1)" in dataset.notes[-1]


def test_yolo_without_names(tmp_path):
    (as_yolo(tmp_path, BOXES) / "labels/classes.txt").unlink()
    assert read(yolo, tmp_path).classes == ["0", "1"]
    assert read(yolo, tmp_path, classes=["cat", "dog"]).samples[0].boxes == EXPECTED
    write(tmp_path / "data.yaml", "train: images\nnames: [a\n")
    assert "data.yaml:" in refusal(read, yolo, tmp_path)
