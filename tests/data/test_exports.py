"""The exports of CVAT, Label Studio, Roboflow and LabelMe, laid out as those tools write them."""

import csv
import io
import json

import numpy as np
import pytest

from tests.data.helpers import images, save, write
from tests.data.journeys import DATA, answered, initialised, refused
from tests.data.test_boxes import voc_text
from tests.data.test_mask_labels import COLOURS, INDICES, SIZE, block, paletted

pytestmark = pytest.mark.usefixtures("run")
STEMS = [f"frame_{number:06}" for number in range(4)]
HASHES = ["3f9a0c1e", "b7d24e60", "0c55aa19", "e1e2f3a4"]
ROBOFLOW = {
    split: [f"{split}/IMG_{n}_jpg.rf.{HASHES[n] * 4}" for n in numbers]
    for split, numbers in (("train", (0, 1, 2)), ("valid", (3,)))
}


def photos(pattern, stems=STEMS):
    images(DATA, *(pattern.format(stem) for stem in stems), size=SIZE)


def named_blocks(outcome, row=0):
    return [outcome.manifest.classes[number] for number in outcome.mask(row)[16, 2:11:8]]


def test_cvat_yolo():
    write(DATA / "obj.data", "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/\n")
    write(DATA / "obj.names", "fox\nowl\n")
    photos("obj_train_data/{}.PNG")
    for stem in STEMS:
        write(DATA / f"obj_train_data/{stem}.txt", "1 0.5 0.5 0.2 0.2\n")
    # The one task was split afterwards, as Darknet's guides have it.
    for name, stems in (("train", STEMS[:3]), ("valid", STEMS[3:])):
        write(DATA / f"{name}.txt", "".join(f"data/obj_train_data/{stem}.PNG\n" for stem in stems))
    outcome = initialised()
    assert (outcome.sizes, outcome.counts) == ({"train": 3, "val": 1}, {"owl": 4})


def test_cvat_segmentation_masks():
    photos("JPEGImages/{}.jpg")
    write(
        DATA / "labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\nfox:250,50,83::\nowl:0,128,0::\n"
    )
    write(DATA / "ImageSets/Segmentation/default.txt", "\n".join(STEMS))
    for stem in STEMS:
        save(DATA / f"SegmentationClass/{stem}.png", COLOURS[INDICES])
        save(DATA / f"SegmentationObject/{stem}.png", np.uint8([[0, 0, 0], [128, 0, 0], [0, 128, 0]])[INDICES])
    assert named_blocks(initialised()) == ["fox", "owl"]


def test_cvat_coco_with_brushed_masks_and_turned_boxes():
    photos("images/default/{}.jpg")
    runs = [8 * 32 + 8, 4, 28, 4, 32 * 40 - 8 * 32 - 44]
    brushed = {"segmentation": {"counts": runs, "size": SIZE}, "bbox": [8, 8, 2, 4], "iscrowd": 1}
    turned = {"segmentation": [], "bbox": [10, 12, 20, 8], "iscrowd": 0, "attributes": {"rotation": 90.0}}
    objects = [{"attributes": {"occluded": False}} | each for each in (brushed, turned)]
    document = {
        "categories": [{"id": 1, "name": "fox", "supercategory": ""}],
        "images": [{"id": n, "file_name": f"{stem}.jpg", "height": 32, "width": 40} for n, stem in enumerate(STEMS)],
        "annotations": [{"image_id": n, "category_id": 1} | each for n in range(4) for each in objects],
    }
    write(DATA / "annotations/instances_default.json", json.dumps(document))
    boxes = initialised("--task", "detection").manifest.samples[0].counted_boxes
    assert np.allclose([box[:4] for box in boxes], [(8, 8, 10, 12), (16, 6, 24, 26)])


def test_cvats_own_xml():
    for batch in ("day", "night"):
        photos(f"images/{batch}/{{}}.jpg")
    box = '<box label="fox" xtl="1" ytl="2" xbr="9" ybr="9"/>'
    entries = "".join(f'<image name="day/{stem}.jpg" width="40" height="32">{box}</image>' for stem in STEMS)
    write(DATA / "annotations.xml", f"<annotations><version>1.1</version>{entries}</annotations>")
    assert "Export the task as COCO" in refused()


def test_cvat_imagenet():
    for name in ("fox", "owl", "no_label"):
        photos(f"{name}/{name}_{{}}.jpg")
    assert answered()[0].counts == {"fox": 4, "owl": 4}


def label_studio_csv(heading, cells):
    photos("images/{}.jpg", [f"my photo {n}" for n in range(4)])
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["annotation_id", "annotator", heading, "created_at", "id", "image", "lead_time", "updated_at"])
    for n, cell in enumerate(cells):
        time = f"2024-05-0{n + 1}T10:00:00.000000Z"
        writer.writerow([n + 7, "1", cell, time, n + 1, f"/data/upload/3/{HASHES[n]}-my_photo_{n}.jpg", 2.5 + n, time])
    write(DATA / "project-3-at-2024-05-06-10-00-5b1c2d3e.csv", text.getvalue())


def test_label_studio_csv():
    label_studio_csv("choice", ["Red fox", '{"choices": ["Red fox", "Owl"]}', "Owl", "Red fox"])
    assert initialised().counts == {"Red fox": 3, "Owl": 2}


def test_label_studios_own_json():
    for batch in ("day", "night"):
        photos(f"{batch}/{{}}.jpg")
    result = {"from_name": "choice", "type": "choices", "value": {"choices": ["fox"]}}
    addresses = [f"/data/local-files/?d=set/day/{stem}.jpg" for stem in STEMS]
    tasks = [{"annotations": [{"completed_by": 1, "result": [result]}], "data": {"image": at}} for at in addresses]
    write(DATA / "project-3-at-2024-05-06.json", json.dumps(tasks).replace("/", "\\/"))
    assert "Label Studio's JSON" in refused()


def test_label_studio_yolo_with_the_original_images():
    photos("images/my photo {}.jpg", range(4))
    write(DATA / "classes.txt", "fox\nowl\n")
    write(DATA / "notes.json", json.dumps({"categories": [{"id": 0, "name": "fox"}, {"id": 1, "name": "owl"}]}))
    for n, prefix in enumerate(HASHES):
        write(DATA / f"labels/{prefix}__my%20photo%20{n}.txt", f"{n % 2} 0.5 0.5 0.2 0.2\n")
    assert [sample.class_ids for sample in initialised().manifest.samples] == [[0], [1], [0], [1]]


def test_roboflow_multilabel_csv():
    rows = {
        "train": ["filename, fox, owl, Unlabeled", "1, 1, 0", "0, 1, 0", "0, 0, 1"],
        "valid": ["filename, owl", "1"],
    }
    for split, (heading, *cells) in rows.items():  # a split's table has only the classes that are in it
        photos("{}.jpg", ROBOFLOW[split])
        lines = [f"{stem.partition('/')[2]}.jpg, {row}" for stem, row in zip(ROBOFLOW[split], cells, strict=True)]
        write(DATA / split / "_classes.csv", "\n".join([heading, *lines]))
    outcome = initialised()
    assert (outcome.sizes, outcome.counts) == ({"train": 3, "val": 1}, {"fox": 1, "owl": 3})


def test_roboflow_semantic_masks():
    for split, stems in ROBOFLOW.items():
        photos("{}.jpg", stems)
        write(DATA / split / "_classes.csv", "Pixel Value, Class\n0, background\n1, fox\n2, owl")
        for stem in stems:
            save(DATA / f"{stem}_mask.png", INDICES)
    outcome = initialised()
    assert (outcome.sizes, named_blocks(outcome)) == ({"train": 3, "val": 1}, ["fox", "owl"])


@pytest.mark.parametrize(
    ("name", "heading", "row"),
    [
        ("_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n", "{}.jpg,40,32,fox,1,2,9,9\n"),
        ("_annotations.txt", "", "{}.jpg 1,2,9,9,0 11,12,19,19,1\n"),
    ],
)
def test_roboflow_tables_of_boxes(name, heading, row):
    for split, stems in ROBOFLOW.items():
        photos("{}.jpg", stems)
        write(DATA / split / name, heading + "".join(row.format(stem.partition("/")[2]) for stem in stems))
    assert "of boxes" in refused()


def test_labelme_converted_to_voc():
    photos("JPEGImages/{}.jpg")
    photos("SegmentationClassVisualization/{}.jpg")
    write(DATA / "class_names.txt", "_background_\nfox\nowl")
    (DATA / "SegmentationClassNpy").mkdir()
    for stem in STEMS:
        save(DATA / f"SegmentationClass/{stem}.png", paletted(INDICES, COLOURS.tobytes()))
        np.save(DATA / f"SegmentationClassNpy/{stem}.npy", INDICES.astype(np.int32))
    (outcome,) = answered()
    assert outcome.spec["data"]["skip"] == ["*.npy"] and named_blocks(outcome) == ["fox", "owl"]


def test_labelme_exported_file_by_file():
    """Each folder numbers only its own image's classes."""
    for stem, names in zip(STEMS, (["fox", "owl"], ["owl"], ["fox"], ["fox", "owl"]), strict=True):
        photos("{}_json/img.png", [stem])
        photos("{}_json/label_viz.png", [stem])
        mask = INDICES if len(names) == 2 else block(0, 1)
        save(DATA / f"{stem}_json/label.png", paletted(mask, COLOURS.tobytes()))
        write(DATA / f"{stem}_json/label_names.txt", "\n".join(["_background_", *names]) + "\n")
    message = refused()
    assert "number the classes differently" in message and "cnngen init" not in message


def test_labelme_flags():
    photos("{}.jpg")
    for n, stem in enumerate(STEMS):
        flags = {"__ignore__": False, "fox": n > 0, "owl": n == 0}
        write(DATA / f"{stem}.json", json.dumps({"flags": flags, "shapes": [], "imagePath": f"{stem}.jpg"}))
    outcome = initialised()
    assert (outcome.spec["task"], outcome.counts) == ("classification", {"fox": 3, "owl": 1})


@pytest.mark.parametrize(
    ("rest", "keys"),
    [("", ""), (" 0", ""), (" 0.45 0.45 2 0.55 0.5 2", "kpt_shape: [2, 3]\n")],
    ids=["boxes", "tracks", "pose"],
)
def test_cvat_ultralytics_yolo(rest, keys):
    for subset, stems in (("Train", STEMS[:3]), ("Validation", STEMS[:2])):
        photos(f"images/{subset}/{{}}.png", stems)
        write(DATA / f"{subset}.txt", "".join(f"data/images/{subset}/{stem}.png\n" for stem in stems))
        for stem in stems[:2]:
            write(DATA / f"labels/{subset}/{stem}.txt", f"1 0.5 0.5 0.5 0.5{rest}\n")
    write(
        DATA / "data.yaml", f"Train: Train.txt\nValidation: Validation.txt\n{keys}names:\n  0: fox\n  1: owl\npath: ."
    )
    outcome = initialised()
    assert (outcome.sizes, outcome.counts) == ({"train": 3, "val": 2}, {"owl": 4})
    assert outcome.manifest.samples[0].boxes[0][:4] == (10, 8, 30, 24)


def test_cvat_ultralytics_classification():
    records = {f"{c}{stem}": {"path": f"{c}/{c}{stem}.jpg", "labels": [c]} for c in ("fox", "owl") for stem in STEMS}
    photos("train/{}", [record["path"] for record in records.values()])
    write(DATA / "train/labels.json", json.dumps(records))
    assert initialised().counts == {"fox": 4, "owl": 4}
    records["fox" + STEMS[0]]["labels"] = ["owl"]
    write(DATA / "train/labels.json", json.dumps(records))
    assert "labels.json looks like labels" in refused()


LABEL_COLOURS = "0 0 0 background\n250 50 83 fox\n0 128 0 owl\n"


def test_cvat_camvid():
    photos("default/{}.jpg")
    write(DATA / "label_colors.txt", LABEL_COLOURS)
    write(DATA / "default.txt", "".join(f"/default/{stem}.jpg defaultannot/{stem}.png\n" for stem in STEMS))
    for stem in STEMS:
        save(DATA / f"defaultannot/{stem}.png", COLOURS[INDICES])
    assert named_blocks(initialised()) == ["fox", "owl"]


def test_cvat_cityscapes():
    photos("imgsFine/leftImg8bit/default/{}_leftImg8bit.png")
    write(DATA / "label_colors.txt", LABEL_COLOURS)
    kinds = {"color": COLOURS[INDICES], "labelIds": INDICES, "instanceIds": INDICES * np.uint16(1000)}
    for stem in STEMS:
        for kind, mask in kinds.items():
            save(DATA / f"gtFine/default/{stem}_gtFine_{kind}.png", mask)
    assert named_blocks(initialised()) == ["fox", "owl"]


def cvat_voc(boxes):
    photos("JPEGImages/{}.jpg")
    write(DATA / "labelmap.txt", "background:0,0,0::\nfox:250,50,83::\nowl:0,128,0::\n")
    for kind in ("Main", "Action", "Layout", "Segmentation"):
        write(DATA / f"ImageSets/{kind}/default.txt", "\n".join(STEMS))
    for stem in STEMS:
        write(DATA / f"Annotations/{stem}.xml", voc_text(boxes, SIZE))
        save(DATA / f"SegmentationClass/{stem}.png", COLOURS[INDICES])
        save(DATA / f"SegmentationObject/{stem}.png", np.uint8([[0, 0, 0], [128, 0, 0], [0, 128, 0]])[INDICES])


def test_cvat_pascal_voc():
    cvat_voc([])
    assert named_blocks(initialised()) == ["fox", "owl"]
    cvat_voc([("fox", 1, 1, 9, 9)])
    boxes, masks = answered()
    assert (boxes.counts, named_blocks(masks)) == ({"fox": 4}, ["fox", "owl"])


@pytest.mark.parametrize(
    ("name", "text", "what"),
    [
        (
            "img1/{}.xml",
            "<annotation><imagesize></imagesize><object><name>fox</name><polygon/></object></annotation>",
            "LabelMe",
        ),
        ("gt/gt.txt", "1,1,2.0,2.0,9.0,9.0,1,1,1.0\n2,1,2.0,2.0,9.0,9.0,1,1,1.0\n", "MOT"),
        ("labelTxt/{}.txt", "1 1 9 1 9 9 1 9 fox 0", "not YOLO"),
    ],
)
def test_a_format_that_is_not_read_gets_one_message(name, text, what):
    photos("img1/{}.jpg")
    for stem in STEMS:
        write(DATA / name.format(stem), text)
    assert what in (message := refused()) and message.count(name[-4:]) == 1


def test_label_studio_brush_masks():
    photos("images/photo{}.jpg", range(1, 4))
    names = {
        f"export/task-{n}-annotation-{n}-by-1-tag-{name}-0.png": (f"masks/photo{n}_{name}.png", block(column))
        for n in range(1, 4)
        for name, column in (("fox", 0), ("owl", 8))
    }
    for name, (_, mask) in names.items():
        save(DATA / name, mask)
    assert "masks/IMAGE_CLASS.png" in refused()
    (DATA / "masks").mkdir()
    for name, (better, _) in names.items():
        (DATA / name).rename(DATA / better)
    assert named_blocks(answered()[-1]) == ["fox", "owl"]


def test_roboflow_folders_of_several_labels():
    for name in ("fox", "owl", "fox owl"):
        photos(f"train/{name}/{name}{{}}.jpg")
    assert [outcome.spec["classes"] for outcome in answered()] == [["fox", "fox owl", "owl"], ["fox", "owl"]]


def test_roboflow_classes_that_are_called_by_numbers():
    photos("{}.jpg", ROBOFLOW["train"])
    write(DATA / "train/_classes.csv", "Pixel Value, Class\n0, background\n1, 0\n2, 1")
    for stem in ROBOFLOW["train"]:
        save(DATA / f"{stem}_mask.png", INDICES)
    assert named_blocks(initialised()) == ["0", "1"]


def test_labelme_converted_to_coco():
    photos("JPEGImages/{}.jpg")
    photos("Visualization/{}.jpg")
    triangle = {"category_id": 1, "bbox": [2, 2, 9, 9], "segmentation": [[2, 2, 11, 4, 6, 11]]}
    document = {
        "images": [{"id": n, "file_name": f"JPEGImages/{stem}.jpg"} for n, stem in enumerate(STEMS)],
        "categories": [{"id": 0, "name": "_background_"}, {"id": 1, "name": "fox"}],
        "annotations": [{"image_id": n} | triangle for n in range(4)],
    }
    write(DATA / "annotations.json", json.dumps(document))
    assert [outcome.spec["classes"] for outcome in answered()] == [["fox"], ["background", "fox"]]


def test_labelme_boxes_converted_to_voc():
    photos("JPEGImages/{}.jpg")
    photos("AnnotationsVisualization/{}.jpg")
    write(DATA / "class_names.txt", "_background_\nfox\nowl")
    for stem in STEMS:
        write(DATA / f"Annotations/{stem}.xml", voc_text([("fox", 1, 1, 9, 9)], SIZE))
    assert [sample.name for sample in initialised().manifest.samples] == [f"JPEGImages/{stem}.jpg" for stem in STEMS]


def labelme_polygons(stem, names):
    shapes = [{"label": name, "points": [[8 * n, 8], [8 * n + 7, 9], [8 * n, 25]]} for n, name in enumerate(names)]
    write(DATA / f"{stem}.json", json.dumps({"shapes": shapes, "imagePath": f"{stem}.jpg"}))


def test_labelme_objects_that_are_numbered_in_their_labels():
    photos("{}.jpg")
    for count, stem in zip((1, 2, 3, 1), STEMS, strict=True):
        labelme_polygons(stem, [*(f"person-{n + 1}" for n in range(count)), "sofa"])
    merged, kept = answered()
    assert (merged.counts, len(kept.counts)) == ({"person": 7, "sofa": 4}, 4)
    labelme_polygons(STEMS[0], ["person-2"])
    assert len(initialised().counts) == 4


def test_labelme_files_without_their_images():
    for stem in STEMS:
        labelme_polygons(stem, ["fox", "__ignore__"])
    assert "copy them into the folder" in refused()
    photos("{}.jpg")
    assert initialised("--task", "detection").counts == {"fox": 4}
