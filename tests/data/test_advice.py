"""Each piece of advice in an error is followed. Questions, which offer commands, are tested through `answered`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.data.helpers import class_folders, images, refusal, save, write
from tests.data.journeys import DATA, answered, by_hand, initialised, read_as, refused
from tests.data.test_accounting import LINE, yolo
from tests.data.test_boxes import voc_text
from tests.data.test_mask_labels import COLOURS, INDICES, SIZE, block, disc, layout, with_masks
from tests.data.test_regions import KITE, as_coco, labelme, shape

pytestmark = pytest.mark.usefixtures("run")


def files(*pictures, **texts):
    """A step that adds images, and text files by their name with "__" for "/" and "_" before the suffix."""

    def step():
        images(DATA, *pictures)
        for key, text in texts.items():
            write(DATA / ".".join(key.replace("__", "/").rsplit("_", 1)), text)

    return step


def table(*rows, heading="image,label"):
    text = "\n".join([heading, *(f"{name}.png,{row}" for name, row in zip("abcdef", rows, strict=False))])
    return files(*(f"{name}.png" for name in "abcdef"[: len(rows)]), labels_csv=text)


def boxes(line):
    return files("a.jpg", "b.jpg", a_txt=line, b_txt=LINE.format(0))


def voc(*corners, size=(8, 12)):
    return files("a.jpg", a_xml=voc_text([("cat", *corners)], size))


def moved(source, target):
    return lambda: shutil.move(DATA / source, DATA / target)


def removed(name):
    return lambda: (DATA / name).unlink()


def two_coco_files():
    as_coco([[("fox", [KITE])]])
    shutil.copy(DATA / "all.json", DATA / "copy.json")


def soft_masks():
    with_masks(*(disc(n) * np.uint8(255) for n in range(2)), suffix="jpg")


FOLDERS, TABLE, MASKS = 'format = "folders"', 'format = "table"', 'task = "segmentation" | format = "masks"'
YOLO, VOC, COCO = (f'task = "detection" | format = "{name}"' for name in ("yolo", "voc", "coco"))
TOP_KEYS = ("task", "classes")
# What is on disk, the spec's keys, words of the advice, and each way to follow it: with keys, or by changing the files.
ADVICE = [
    (
        files("a/1.png", "b/1.png", "c/1.png"),
        f'{FOLDERS} | classes = ["a", "b"]',
        "add these to `classes`",
        ['classes = ["a", "b", "c"]', 'rename = { c = "b" }', 'drop = "c"'],
    ),
    (
        files("train/a/1.png", "train/b/1.png", "val/a/1.png", "val/z/1.png"),
        FOLDERS,
        "Add some, or `rename` or `drop`",
        [files("train/z/1.png"), 'rename = { z = "b" }', 'drop = "z"'],
    ),
    (
        files("1.png", "2.png", labels_csv="image,label\n1.png,a\n2.png,b"),
        FOLDERS,
        "Sort them into some, or set `format`",
        [files("a/1.png", "b/2.png"), TABLE],
    ),
    (files("a/1.png", "b/1.png"), f'{FOLDERS} | images = "typo"', "Correct `images`", ['images = "."']),
    (
        files("a/1.png", "b/1.png", "b/2.png", held_txt="b/3.png"),
        f'{FOLDERS} | val = "held.txt"',
        "Add the image or remove",
        [files("b/3.png"), files(held_txt="b/2.png")],
    ),
    (
        files("train/a/1.png", "train/b/1.png", "val/x.png", "val/y.png", rows_csv="x.png,a"),
        f'{FOLDERS} | labels = "rows.csv"',
        "Add rows, or remove the images",
        [files(rows_csv="x.png,a\ny.png,b"), removed("val/y.png")],
    ),
    (
        table("cat", "Cat", "dog"),
        TABLE,
        "Correct one, merge them with `rename`, or list both",
        [table("cat", "cat", "dog"), 'rename = { Cat = "cat" }', 'classes = ["cat", "Cat", "dog"]'],
    ),
    (table("cat,1", "dog,2", heading="image,kind,age"), TABLE, "set `columns`", ['columns = "kind"']),
    (
        table("cat", "dog", heading=""),
        TABLE,
        "Add one, or name the columns with `header`",
        [table("cat", "dog"), 'header = ["image", "label"]'],
    ),
    (
        table("cat", "\"['cat', 'dog']\""),
        TABLE,
        'Give it one, or use `task = "multilabel"`',
        [table("cat", "dog"), 'task = "multilabel"'],
    ),
    (
        table("cat", "dog", "N/A"),
        TABLE,
        "Fill in label, or remove the row",
        [table("cat", "dog", "dog"), table("cat", "dog")],
    ),
    (table("cat", "dog, old"), TABLE, "Put quotes around", [table("cat", '"dog, old"')]),
    (
        table("1", '"1,234"'),
        f'{TABLE} | task = "regression"',
        "Write 1.2340 or 1234",
        [table("1", "1.2340"), table("1", "1234")],
    ),
    (
        table("cat,train", "dog,train", "cat,later", heading="image,label,split"),
        TABLE,
        "Write train, val or test",
        [table("cat,train", "dog,train", "cat,val", heading="image,label,split")],
    ),
    (
        table("cat,b.png", "dog,a.png", heading="first,label,second"),
        f'{TABLE} | columns = "label"',
        'Call only that one "image"',
        [table("cat,b.png", "dog,a.png", heading="image,label,second")],
    ),
    (files("a.png", "b.png", labels_xlsx=""), TABLE, "Save labels.xlsx as CSV", [table("cat", "dog")]),
    (
        files("x/a.png", "x/b.png", "y/a.png", labels_csv="image,label\na.png,cat\nb.png,dog"),
        TABLE,
        "Give more of its path, or set `images`",
        [files(labels_csv="image,label\nx/a.png,cat\nb.png,dog"), 'images = "x"'],
    ),
    (
        lambda: layout("images/{}.jpg", ["drawn/{}.png"]),
        MASKS,
        "Put them in a folder called masks, or set `labels`",
        [moved("drawn", "masks"), 'labels = "drawn"'],
    ),
    (
        lambda: layout("images/{}.jpg", ["masks/{}_a.png", "masks/{}.png"]),
        MASKS,
        '"masks/{id}_*.png"',
        ['labels = "masks/{id}_*.png"'],
    ),
    (
        lambda: layout("images/{}.jpg", ["masks/{}_manual.png"]),
        MASKS,
        '"masks/{id}_manual.png"',
        ['labels = "masks/{id}_manual.png"'],
    ),
    (
        lambda: (with_masks(INDICES), images(DATA, "images/9.jpg")),
        MASKS,
        "Add one of its name, or remove the image",
        [lambda: save(DATA / "masks/9.png", INDICES), removed("images/9.jpg")],
    ),
    (
        lambda: with_masks(INDICES),
        f"{MASKS} | classes = 2",
        "Change `classes`, or add the value to `ignore`",
        ["classes = 3", "ignore = 2"],
    ),
    (
        lambda: with_masks(COLOURS[block(0, 1)]),
        f'{MASKS} | classes = ["sky", "fox"]',
        "Say which is which",
        ['classes = { sky = "#000000", fox = "#fa3253" }'],
    ),
    (
        lambda: with_masks(COLOURS[INDICES], INDICES * np.uint16(1000)),
        MASKS,
        "Save them alike",
        [lambda: with_masks(INDICES, INDICES)],
    ),
    (soft_masks, MASKS, "set `threshold`", ["threshold = 128"]),
    (boxes("0 6 4 3 3"), YOLO, "Divide pixels by the image's width and height", [boxes("0 0.5 0.5 0.25 0.375")]),
    (
        boxes(LINE.format(0)),
        'task = "segmentation" | format = "yolo"',
        'use `task = "detection"`',
        ['task = "detection"'],
    ),
    (
        files("a.jpg", "b.jpg", a_txt=LINE.format(0), b_xml=voc_text([("cat", 1, 1, 5, 5)], (8, 12))),
        YOLO,
        "add an empty YOLO file, or list it in `skip`",
        [files(b_txt=LINE.format(0)), files(b_txt=""), 'skip = "b.xml"'],
    ),
    (
        lambda: (yolo("a"), files("images/photo.jpg", labels__shot_txt=LINE.format(0))()),
        YOLO,
        "Rename them",
        [moved("labels/shot.txt", "labels/photo.txt"), 'skip = "labels/shot.txt"'],
    ),
    (
        files("x/a.jpg", "y/a.jpg", labels__a_txt=LINE.format(0)),
        YOLO,
        "Set `images` and `labels`",
        ['images = "x" | labels = "labels"'],
    ),
    (
        files("a.jpg", "b.jpg", a_txt="", b_txt="a b\nc d\ne f"),
        f"{YOLO} | classes = 1",
        "Convert them to YOLO",
        [files(b_txt=LINE.format(0))],
    ),
    (voc(1, 1, 5, 5, size=(80, 120)), VOC, "Correct it, and the boxes too", [voc(1, 1, 5, 5)]),
    (voc(0.1, 0.1, 0.5, 0.5), VOC, "Give pixels", [voc(1.2, 0.8, 6, 4)]),
    (two_coco_files, COCO, "Remove one, or set `labels`", [removed("copy.json"), 'labels = "all.json"']),
    (
        lambda: as_coco([[("fox", [])]]),
        'task = "segmentation" | format = "coco"',
        'Draw its outline, or use `task = "detection"`',
        [lambda: as_coco([[("fox", [KITE])]]), 'task = "detection"'],
    ),
    (
        lambda: labelme(0, shape("fox", KITE)),
        'task = "segmentation" | format = "labelme" | classes = ["fox", "owl"]',
        'Add "background"',
        ['classes = ["background", "fox", "owl"]'],
    ),
    (
        lambda: labelme(0, flags={"fox": True, "owl": True}),
        'format = "labelme"',
        'use `task = "multilabel"`',
        ['task = "multilabel"'],
    ),
]


def read(*key_lists):
    """Later keys replace earlier ones."""
    lines = {line.partition(" ")[0]: line for keys in key_lists for line in keys.split(" | ")}
    top, data = ([line for key, line in lines.items() if (key in TOP_KEYS) == is_top] for is_top in (True, False))
    return read_as(by_hand("\n".join(top), "\n".join(data)))


@pytest.mark.parametrize(("make", "keys", "words", "remedies"), ADVICE, ids=[case[2] for case in ADVICE])
def test_a_readers_advice(make, keys, words, remedies):
    for remedy in remedies:
        shutil.rmtree(DATA, ignore_errors=True)
        make()
        assert words in refusal(read, keys)
        if callable(remedy):
            remedy()
        assert read(keys, *([] if callable(remedy) else [remedy])).sizes["train"]


def test_an_archive_is_to_be_unpacked(run):
    shutil.make_archive("set", "zip", class_folders(Path("source"), a=2, b=2))
    assert "after unpacking it" in run("init", "set.zip").stderr
    shutil.unpack_archive("set.zip", DATA)
    assert initialised().counts == {"a": 2, "b": 2}


def test_labels_that_are_not_recognised_can_be_named():
    images(DATA, "a.png", "b.png")
    assert "give --format and --labels" in refused()
    write(Path("rows.csv"), "image,label\na.png,cat\nb.png,dog")
    assert initialised("--format", "table", "--labels", "../rows.csv").counts == {"cat": 1, "dog": 1}


def test_rows_of_absent_labels_are_to_be_removed():
    rows = ["image,label,present", "a.png,Pleural Effusion,1", "a.png,Edema,1", "b.png,Edema,1"]
    flags = "--columns", "label", "--task", "multilabel"
    write(images(DATA, "a.png", "b.png") / "labels.csv", "\n".join([*rows, "b.png,Pleural Effusion,0"]))
    assert "labels.csv:5: present is 0" in refused(*flags)
    write(DATA / "labels.csv", "\n".join(rows))
    assert initialised(*flags).counts == {"Pleural Effusion": 1, "Edema": 2}


def test_one_image_with_two_rows_is_a_question():
    rows = [f"p{n}.png,{['Pleural Effusion', 'Edema'][n % 2]}" for n in range(20)]
    write(
        images(DATA, *(f"p{n}.png" for n in range(20))) / "labels.csv",
        "\n".join(["image,label", *rows, "p0.png,Edema"]),
    )
    assert answered()[0].counts == {"Pleural Effusion": 10, "Edema": 11}


def test_masks_are_to_be_saved_in_one_way():
    with_masks(COLOURS[INDICES], INDICES)
    assert "Save them alike" in refused()
    with_masks(INDICES, INDICES)
    assert len(initialised().spec["classes"]) == 3


def test_masks_of_several_classes_are_to_be_resized_by_the_nearest_pixel():
    sharp = [np.kron(block(2, 100) + block(20, 200), np.ones((3, 3), np.uint8))[n:, n:] for n in range(4)]
    with_masks(*(Image.fromarray(mask).resize(SIZE[::-1], Image.Resampling.BILINEAR) for mask in sharp))
    assert "by the nearest pixel" in refused()
    with_masks(*(Image.fromarray(mask).resize(SIZE[::-1], Image.Resampling.NEAREST) for mask in sharp))
    assert len(initialised().spec["classes"]) == 3


def test_another_format_is_to_be_exported_again():
    write(images(DATA, "0.png", "1.png") / "export.json", json.dumps([{"image": "0.png", "annotation_id": 1}]))
    assert "Export it as COCO" in refused()
    (DATA / "export.json").unlink()
    as_coco([[("fox", [])], [("owl", [])]])
    assert initialised().counts == {"fox": 1, "owl": 1}


def test_a_preset_with_weights_is_suggested():
    class_folders(DATA, a=2, b=2)
    preset = refused("--preset", "lenet5", "--pretrained").partition("--preset from ")[2].partition(",")[0]
    assert initialised("--preset", preset, "--pretrained", "--input", "3,64,64").spec["model"]["weights"]


def test_init_renames():
    class_folders(DATA, pug=2, dog=2, cat=2)
    assert initialised("--rename", "pug=dog").counts == {"dog": 4, "cat": 2}
    assert "pug=dog" in refused("--rename", "pug")


def test_a_semicolon_in_one_name_is_a_question():
    table("cat", "dog; young", "cat")()
    assert [outcome.counts for outcome in answered()] == [{"cat": 2, "dog": 1, "young": 1}, {"cat": 2, "dog; young": 1}]


def test_one_of_two_annotators_is_to_be_kept():
    rows = ["annotation_id,annotator,image,choice", "7,x,a.png,cat;dog", "8,x,b.png,cat"]
    write(images(DATA, "a.png", "b.png") / "export.csv", "\n".join([*rows, "9,y,b.png,dog"]))
    assert "export.csv:4: the image has another annotation at line 3" in refused()
    write(DATA / "export.csv", "\n".join(rows))
    assert initialised().counts == {"cat": 2, "dog": 1}
