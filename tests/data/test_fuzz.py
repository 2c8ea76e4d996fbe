"""Damaged label files give a data set or a clear error, and nothing else."""

import json
import random
import re
from contextlib import suppress

import numpy as np
import pytest

from cnngen.runtime.common.errors import InputError
from cnngen.runtime.data.manifest import DataOptions
from cnngen.survey.answers import reader_for
from tests.data.helpers import images, noise, refusal, save, write

ROUNDS = 200
TOKEN = re.compile(rb'"[^"]*"|[\w.]+|[^\w.]', re.DOTALL)
ODD = [
    *b"""0 -1 0.5 1e39 1e308 1e999 nan NaN null true [] {}""".split(),
    *b""" "" " ' , ; : - # < & &a *a ../a.png \0 \xff "\\ud800" """.split(),
    *(text.encode() for text in ("", " ", "\n", "\r", "\t", "²", "٣", "9" * 5000, f'"{"9" * 5000}"', "[" * 600)),
]
BOX = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>6</xmax><ymax>7</ymax></bndbox>"
VOC = f"<annotation><size><width>12</width><height>8</height></size><object><name>cat</name>{BOX}</object></annotation>"
COCO = {
    "images": [{"id": 1, "file_name": "a.png", "height": 8, "width": 12}],
    "annotations": [{"image_id": 1, "category_id": 3, "bbox": [1, 2, 5, 5], "iscrowd": 0}],
    "categories": [{"id": 3, "name": "cat"}],
}
YOLO = {"labels/a.txt": "0 0.5 0.5 0.2 0.2\n", "data.yaml": "train: images\nnames:\n  0: cat\n  1: dog\n"}
LISTS = {"train.txt": "a\n", "val.txt": "b\n"}
CASES = [
    ("voc", "detection", {"labels/a.xml": VOC, "labels/b.xml": VOC, **LISTS}),
    ("coco", "detection", {"train.json": json.dumps(COCO)}),
    ("yolo", "detection", YOLO),
    ("table", "classification", {"labels.csv": "image,kind,split\na.png,cat,train\nb.png,dog,train\n"}),
    ("table", "multilabel", {"labels.csv": "image;cat;dog\na.png;1;0\nb.png;1;1\n"}),
    ("table", "regression", {"labels.txt": "image size\na.png 1.5\nb.png 20\n"}),
    ("masks", "segmentation", LISTS),
    ("arrays", "classification", {}),
]


def damaged(content, rng):
    tokens = TOKEN.findall(content)
    for _ in range(rng.choice((1, 1, 2, 4))):
        tokens[rng.randrange(len(tokens))] = rng.choice(rng.choice((ODD, ODD, tokens)))
    return b"".join(tokens)


@pytest.mark.parametrize(("layout", "task", "texts"), CASES, ids=[f"{layout}-{task}" for layout, task, _ in CASES])
def test_damaged_labels_give_a_result_or_an_error(layout, task, texts, tmp_path):
    images(tmp_path, "images/a.png", "images/b.png")
    files = [write(tmp_path / name, text) for name, text in texts.items()]
    if layout == "masks":
        files += [save(tmp_path / f"masks/{name}.png", noise(name, 8, 12) % 2) for name in "ab"]
    if layout == "arrays":
        files = [tmp_path / "x.npy", tmp_path / "y.npy"]
        np.save(files[0], noise("x", 2, 3, 3))
        np.save(files[1], np.arange(2))
    read, options, rng = reader_for(layout), DataOptions(task), random.Random(0)
    assert read(tmp_path, options).samples
    for _ in range(ROUNDS):
        file = rng.choice(files)
        content = file.read_bytes()
        file.write_bytes(damaged(content, rng))
        with suppress(InputError):
            dataset = read(tmp_path, options)
            for sample in dataset.samples:
                assert np.isfinite(sample.values).all()
                assert all(0 <= box.left < box.right <= 12 and 0 <= box.top < box.bottom <= 8 for box in sample.boxes)
                assert task == "regression" or set(sample.class_ids) <= set(range(len(dataset.classes)))
        file.write_bytes(content)


@pytest.mark.parametrize("value", ["[" * 2000, "[[images]]"])
def test_nested_yaml_is_refused(value, tmp_path):
    write(images(tmp_path, "images/a.png") / "labels/a.txt", "")
    write(tmp_path / "data.yaml", f"names: [cat]\ntrain: {value}")
    assert "data.yaml: " in refusal(reader_for("yolo"), tmp_path, DataOptions("detection"))
