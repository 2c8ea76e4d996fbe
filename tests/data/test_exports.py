"""The exports of CVAT, Label Studio, Roboflow and LabelMe, laid out as those tools write them."""

import csv
import io
import json

import numpy as np
import pytest

from tests.data.helpers import images, save, write
from tests.data.journeys import DATA, answered, initialised, refused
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
