"""Every file that looks like labels, a split list or a class list is used, or stops `init` and `audit`."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.data.helpers import class_folders, images, labels, names, refusal, write
from tests.data.journeys import DATA, answered, by_hand, cnngen, initialised, read_as, refused
from tests.data.test_boxes import BOXES, as_coco, as_voc, as_yolo, voc_text

pytestmark = pytest.mark.usefixtures("run")
LINE = "{} .5 .5 .5 .5\n"


def yolo(*stems, label=0, folder="{}"):
    for stem in stems:
        images(DATA, folder.format("images") + f"/{stem}.jpg")
        write(DATA / folder.format("labels") / f"{stem}.txt", LINE.format(label))


def test_each_folder_has_its_own_yolo_names():
    for day, listed in (("day1", ["bolt", "nut"]), ("day2", ["nut", "bolt"])):
        write(DATA / day / "classes.txt", "\n".join(listed))
        yolo(f"{day}_a", f"{day}_b", label=listed.index("bolt"), folder=day)
        yolo(f"{day}_c", label=listed.index("nut"), folder=day)
    assert initialised().counts == {"bolt": 4, "nut": 2}


def test_merged_yolo_sets_keep_their_own_yaml():
    for name, listed in (("first", "[bolt, nut]"), ("second", "[nut]")):
        write(DATA / name / "data.yaml", f"names: {listed}")
        yolo("1", "2", folder=name + "/{}")
    assert initialised().counts == {"bolt": 2, "nut": 2}


def test_lists_of_names_that_disagree_are_a_question():
    yolo("1", "2")
    write(DATA / "data.yaml", "names: [bolt, nut]")
    write(DATA / "labels/classes.txt", "nut\nbolt")
    assert [outcome.counts for outcome in answered()] == [{"bolt": 2}, {"nut": 2}]


@pytest.mark.parametrize("folder", ["images/train/empty_belt", "images/train/night", "backgrounds/train"])
def test_a_yolo_folder_without_labels_is_background(folder):
    for split in ("train", "val"):
        yolo("1", "2", folder="{}/" + f"{split}/parts")
    images(DATA, f"{folder}/e1.jpg", f"{folder}/e2.jpg", "images/test/t.jpg", "runs/labels.jpg")
    write(DATA / "data.yaml", "train: images/train\nval: images/val\nnames: [bolt]\n")
    assert initialised().sizes == {"train": 4, "val": 2}


def test_a_yaml_split_holds_beside_a_folder_called_train():
    yolo("1", "2", folder="train/{}")
    yolo("3", folder="holdout/{}")
    write(DATA / "data.yaml", "train: train/images\nval: holdout/images\nnames: [bolt]\n")
    assert initialised().sizes == {"train": 2, "val": 1}


def test_a_text_file_with_an_images_stem_is_its_labels():
    yolo("license_plate_1", "readme_2", "train", "classes", folder=".")
    write(DATA / "LICENSE.txt", "Mine")
    assert initialised().counts == {"0": 4}


def test_notes_with_categories_are_not_coco():
    yolo("1", "2")
    write(DATA / "classes.txt", "bolt\nnut")
    write(DATA / "notes.json", json.dumps({"categories": [{"id": 0, "name": "bolt"}, {"id": 1, "name": "nut"}]}))
    outcome = initialised()
    assert (outcome.spec["data"]["format"], outcome.counts) == ("yolo", {"bolt": 2})


@pytest.mark.parametrize("line", ["Car 0.00 0 -1.58 587 173 614 200 1.65 1.67 3.64\n", "684,8,273,116,0,0,0,0\n"])
def test_text_in_another_format_gets_one_message(line):
    for stem in range(8):
        write(images(DATA, f"{stem}.jpg") / f"{stem}.txt", line * 9)
    message = refused()
    assert "not YOLO" in message and message.count(".txt") == 1


@pytest.mark.parametrize(
    ("image", "label"),
    [("Part {}", "part_{}"), ("p-00{}", "p{}"), ("my part {}", "my%20part%20{}"), ("p{}", "0a1b2c3d-p{}")],
)
def test_names_that_differ_only_in_spelling_are_paired(image, label):
    for number in range(3):
        images(DATA, f"images/{image.format(number)}.jpg")
        write(DATA / f"labels/{label.format(number)}.txt", LINE.format(number))
    outcome = initialised()
    assert [sample.class_ids for sample in outcome.manifest.samples] == [[0], [1], [2]]


def test_a_failed_pairing_shows_both_sides():
    yolo("a", "b")
    write(images(DATA, "images/photo_c.jpg") / "labels/shot_c.txt", LINE.format(0))
    for message in (refused(), refusal(read_as, by_hand('task = "detection"', 'format = "yolo"'))):
        assert "images/photo_c.jpg" in message and "labels/shot_c.txt" in message


def test_labels_of_another_format_do_not_make_an_image_background():
    yolo("a", "b", folder=".")
    write(images(DATA, "c.jpg") / "c.xml", voc_text([("cat", 1, 1, 5, 5)], (8, 12)))
    assert "c.xml" in refusal(read_as, by_hand('task = "detection"', 'format = "yolo"'))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels/gone.txt", LINE.format(0)),
        ("extra/annotations.xml", '<annotations><image name="a.jpg"><box label="x"/></image></annotations>'),
        ("export.json", '[{"image": "a.jpg", "annotations": []}]'),
        ("metadata.jsonl", '{"file": "images/a.jpg", "objects": []}'),
        ("ground_truth.mat", ""),
        ("labels/a.json", "{}"),
        ("labelmap.txt", "cat\ndog"),
    ],
)
def test_an_unused_file_stops_init_and_audit(name, text):
    yolo("a", "b", "c")
    write(DATA / "classes.txt", "bolt")
    write(DATA / name, text)
    (outcome,) = answered()
    assert name in outcome.output and outcome.counts == {"bolt": 3}
    by_hand('task = "detection"', 'format = "yolo"')
    result = cnngen("audit", "hand.toml", "--json")
    assert result.exit_code == 1 and json.loads(result.stdout)["errors"][0]["kind"] == "unused_files"


def test_files_that_say_nothing_of_the_images_stop_nothing():
    class_folders(DATA, cat=2, dog=2)
    texts = {"LICENSE.txt": "cat/0.png by A", "notes.txt": "Taken in May", "classes.txt": "cat\ndog", "info.json": "{}"}
    for name, text in texts.items():
        write(DATA / name, text)
    assert "skip" not in initialised().spec["data"]


def test_two_formats_are_a_question():
    as_yolo(as_coco(as_voc(DATA, BOXES), BOXES), BOXES)
    as_voc(DATA, BOXES, name="b")
    write(DATA / "labels/b.txt", LINE.format(0))
    for format in ("voc", "yolo"):
        assert f"--format {format}" in refused()
        assert initialised("--format", format).spec["data"]["format"] == format


def test_a_spec_without_a_task_does_not_take_batches_for_classes():
    for batch in ("day1", "day2"):
        yolo(f"{batch}_a", f"{batch}_b", folder=batch)
    by_hand()
    for command in (("audit", "hand.toml"), ("render", "hand.toml", "-o", "project")):
        result = cnngen(*command)
        assert result.exit_code == 2 and 'task = "detection"' in result.stderr


def test_a_root_category_is_not_a_class():
    categories = [
        {"id": 0, "name": "parts", "supercategory": "none"},
        {"id": 1, "name": "bolt", "supercategory": "parts"},
        {"id": 2, "name": "nut", "supercategory": "parts"},
    ]
    document = {
        "categories": categories,
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in (0, 1)],
        "annotations": [{"image_id": n, "category_id": 1, "bbox": [1, 1, 5, 5]} for n in (0, 1)],
    }
    write(images(DATA, "0.jpg", "1.jpg") / "_annotations.coco.json", json.dumps(document))
    assert initialised().spec["classes"] == ["bolt", "nut"]


@pytest.mark.parametrize(
    "files",
    [
        {"meta/train.txt": "a/0\na/1\nb/0\nb/1", "meta/test.txt": "a/2\nb/2", "meta/test.json": '{"a": ["a/2"]}'},
        {"train.txt": "a/0.png 0\na/1.png 0\nb/0.png 1\nb/1.png 1", "test.txt": "a/2.png 0\nb/2.png 1"},
        {"splits.csv": "image,split\na/0.png,train\na/2.png,test\nb/2.png,Test"},
        {"splits.csv": "My splits\n\nsplit;file\ntrain;a/0.png\ntest;a/2.png\ntest;b/2.png"},
        {"test.csv": "filename\r\na\\2.png\r\nb\\2.png\r\n"},
    ],
)
def test_split_lists_beside_class_folders_are_used(files):
    class_folders(DATA, a=3, b=3)
    for name, text in files.items():
        write(DATA / name, text)
    assert names(initialised().manifest)["test"] == ["a/2.png", "b/2.png"]
    by_hand()
    assert cnngen("audit", "hand.toml").exit_code == 1


def test_a_list_without_a_splits_name_is_a_question():
    write(class_folders(DATA, a=3, b=3) / "holdout.txt", "a/0.png\nb/0.png")
    assert [outcome.sizes for outcome in answered()] == [{"train": 4, "val": 2}, {"train": 4, "test": 2}, {"train": 6}]


def test_one_of_several_folds_is_chosen():
    class_folders(DATA, a=3, b=3)
    for fold in (1, 2):
        write(DATA / f"val{fold}.txt", f"a/{fold}.png\nb/{fold}.png")
    assert [names(outcome.manifest)["val"][0] for outcome in answered()] == ["a/1.png", "a/2.png"]


@pytest.mark.parametrize(("first", "text"), [(0, "cat\ndog"), (1, "1 cat\n2 dog"), (1, "cat\ndog")])
def test_numbered_folders_take_their_names_from_a_list(first, text):
    write(class_folders(DATA, **{str(first): 2, str(first + 1): 3}) / "classes.txt", text)
    assert initialised().counts == {"cat": 2, "dog": 3}


def test_classes_with_subfolders_may_include_train():
    images(
        DATA, *(f"{name}/{time}/{n}.png" for name in ("bus", "car", "train") for time in ("day", "night") for n in "12")
    )
    assert [outcome.spec["classes"] for outcome in answered()] == [["bus", "car", "train"], ["day", "night"]]
    by_hand()
    assert "classes or splits" in cnngen("render", "hand.toml", "-o", "project").stderr
    assert "the data has 2: day, night" in refusal(read_as, by_hand("classes = 3", 'format = "folders"'))


def test_a_folder_beside_train_may_be_a_split():
    images(DATA, *(f"{top}/{name}/{n}.png" for top in ("train", "holdout") for name in "ab" for n in "12"))
    assert answered()[0].sizes == {"train": 4, "val": 4}


@pytest.mark.parametrize("name", ["test", "unlabeled"])
def test_a_folder_of_unsorted_images_is_not_taken_for_a_class(name):
    class_folders(DATA, a=2, b=2, **{name: 2})
    assert [outcome.spec["classes"] for outcome in answered()] == [["a", "b"], ["a", "b", name]]


@pytest.mark.parametrize(
    ("folder", "name", "text"),
    [
        ("val/images", "val/val_annotations.txt", "v0.png\tb\t0\t0\t20\t20\nv1.png\ta\t0\t0\t20\t20\n"),
        ("val", "val_labels.csv", "image,label\nv0.png,b\nv1.png,a\n"),
        ("test", "test.csv", "id;label\nv0;B\nv1;a\n"),
    ],
)
def test_a_flat_split_is_labelled_from_its_table(folder, name, text):
    images(DATA, *(f"train/{label}/images/{label}{n}.png" for label in "ab" for n in "12"))
    write(images(DATA, f"{folder}/v0.png", f"{folder}/v1.png") / name, text)
    found = labels(initialised().manifest)
    assert (len(found), found[f"{folder}/v0.png"], found[f"{folder}/v1.png"]) == (6, "b", "a")


def test_a_flat_val_folder_without_a_table_is_refused():
    class_folders(DATA / "train", a=2, b=2)
    images(DATA, "val/images/1.png", "test/images/2.png")
    assert "not in class folders" in refused()
    assert initialised("--skip", "val").sizes == {"train": 4}


@pytest.mark.parametrize(
    "names", [("turn_left", "turn_right"), ("LeftHand", "RightHand"), ("b", "d"), ("eye L", "eye R")]
)
def test_classes_that_mirror_each_other_are_not_flipped(names):
    class_folders(DATA, **dict.fromkeys(names, 2))
    assert initialised().spec["augment"] == {"flip": False}
    by_hand()
    assert "mirror images" in cnngen("explain", "hand.toml").stdout


def test_other_classes_are_flipped():
    class_folders(DATA, **dict.fromkeys(("right whale", "bright", "bird", "plane"), 2))
    assert initialised().spec["augment"] == {}


def test_pretrained_works_or_is_an_error():
    class_folders(DATA, a=2, b=2)
    assert initialised("--pretrained", "--input", "3,64,64").spec["model"]["weights"] == "imagenet"
    assert initialised("--preset", "convnext_tiny", "--pretrained", "--input", "3,64,64").spec["model"]["weights"]
    assert "no ImageNet weights for lenet5" in refused("--preset", "lenet5", "--pretrained")


def test_init_does_not_write_through_a_link():
    class_folders(DATA, a=2, b=2)
    Path("link.toml").symlink_to("elsewhere.toml")
    assert cnngen("init", "data", "-o", "link.toml").exit_code == 2 and not Path("elsewhere.toml").exists()


def test_two_sets_of_labels_are_a_question():
    yolo("1", "2")
    for stem in "12":
        write(DATA / f"labels_v2/{stem}.txt", LINE.format(1))
    assert [outcome.counts for outcome in answered()] == [{"0": 2}, {"1": 2}]


def test_a_choice_of_format_does_not_pass_over_a_split_list():
    class_folders(DATA, a=3, b=3)
    write(DATA / "train.csv", "image,weight\na/0.png,1.5\na/1.png,2\nb/0.png,3\nb/1.png,4")
    write(DATA / "test.csv", "image,weight\na/2.png,5\nb/2.png,6")
    assert [outcome.sizes for outcome in answered()] == [{"train": 4, "test": 2}] * 2


def test_a_class_whose_name_holds_a_splits():
    names = ["beaker", "flask", "test_tube"]
    images(DATA, *(f"{name}/{time}/{n}.png" for name in names for time in ("day", "night") for n in "12"))
    assert answered()[0].spec["classes"] == names


def test_captions_beside_class_folders_can_be_skipped():
    for name in ("a/0", "a/1", "b/0", "b/1"):
        write(images(DATA, f"{name}.png") / f"{name}.txt", "a photo of a thing")
    (outcome,) = answered()
    assert "not YOLO" in outcome.output and outcome.counts == {"a": 2, "b": 2}


def test_a_fault_in_the_table_of_a_flat_split_names_its_line():
    images(class_folders(DATA / "train", a=2, b=2).parent, "val/v0.png", "val/v1.png")
    write(DATA / "val.csv", "image,label\nv0.png,a\nv1.png,typo\n")
    assert "val.csv:3" in refused()
    assert answered("--skip", "val.csv")[0].sizes == {"train": 4}


def test_a_table_whose_last_column_names_the_images_is_not_a_split_list():
    write(class_folders(DATA, day=2, night=2) / "train.csv", "label,path\nx,day/0.png\ny,day/1.png\nx,night/0.png")
    assert [outcome.spec["classes"] for outcome in answered()] == [["day", "night"], ["x", "y"]]


def test_a_folders_names_may_lie_beside_its_images():
    for day, listed in (("day1", ["bolt", "nut"]), ("day2", ["nut", "bolt"])):
        write(DATA / day / "images/classes.txt", "\n".join(listed))
        yolo(f"{day}_a", f"{day}_b", label=listed.index("bolt"), folder=day + "/{}")
    assert initialised().counts == {"bolt": 4}


@pytest.mark.parametrize(("name", "text"), [("classes.txt", "0 bolt\n1 nut"), ("objects.txt", "bolt\nnut")])
def test_other_lists_of_yolo_names(name, text):
    yolo("a", "b", label=1)
    write(DATA / name, text)
    assert initialised().counts == {"nut": 2}


def test_background_images_may_repeat_the_names_of_others():
    yolo("1", "2", folder="{}/day")
    images(DATA, "images/night/1.jpg", "images/night/2.jpg", "images/previews/1.jpg")
    assert initialised().sizes == {"train": 4}


def test_a_yolo_folder_that_may_be_background_is_a_question():
    yolo("a", "b", "c", folder="parts")
    images(DATA, "belt/d.jpg", "belt/e.jpg", "cover.jpg")
    assert [outcome.sizes for outcome in answered()] == [{"train": 5}, {"train": 3}]
    write(DATA / "train.txt", "parts/a.jpg\nparts/b.jpg\nbelt/d.jpg\nbelt/e.jpg")
    write(DATA / "val.txt", "parts/c.jpg")
    assert initialised().sizes == {"train": 4, "val": 1}


def test_a_yolo_val_folder_without_labels_stops_init():
    yolo("a", "b", folder="{}/train")
    images(DATA, "images/val/c.jpg", "images/val/d.jpg")
    assert [outcome.spec["data"]["skip"] for outcome in answered()] == [["images/val"]]


def test_corners_are_not_taken_for_a_centre_and_a_size():
    corners = np.random.default_rng(0).uniform(0, 0.7, (10, 2))
    for n, (x, y) in enumerate(corners):
        write(images(DATA, f"p{n}.jpg") / f"p{n}.txt", f"0 {x} {y} {x + 0.25} {y + 0.25}")
    assert "another convention" in answered()[0].output
    for n, (x, y) in enumerate(corners):
        write(DATA / f"p{n}.txt", f"0 {x + 0.125} {y + 0.125} 0.25 0.25")
    assert initialised().counts == {"0": 10}


@pytest.mark.parametrize("name", ["license_plates.csv", "credit_cards.csv"])
def test_a_table_is_not_taken_for_a_licence(name):
    write(images(DATA, "day1/a.png", "day2/b.png") / name, "image,kind\nday1/a.png,x\nday2/b.png,y")
    assert [outcome.spec["classes"] for outcome in answered()] == [["day1", "day2"], ["x", "y"]]


def test_splits_may_lie_inside_the_classes():
    images(DATA, *(f"{name}/{split}/{n}.png" for name in "ab" for split in ("train", "test") for n in "12"))
    outcome = initialised()
    assert (outcome.sizes, outcome.spec["classes"]) == ({"train": 4, "test": 4}, ["a", "b"])


def test_classes_may_lie_inside_batches():
    images(DATA, *(f"set/{batch}/{name}/{n}.png" for name in "ab" for batch in ("day1", "day2") for n in "12"))
    assert [outcome.spec["classes"] for outcome in answered()] == [["a", "b"], ["day1", "day2"]]


@pytest.mark.parametrize(
    "names", [["quiz", "test"], ["bus", "car", "test", "train"], ["bus", "test_tube", "toy_train"]]
)
def test_classes_with_subfolders_may_include_any_splits_name(names):
    images(DATA, *(f"{name}/{time}/{n}.png" for name in names for time in ("day", "night") for n in "12"))
    assert answered()[0].spec["classes"] == names


def test_the_splits_may_spell_a_class_in_different_cases():
    images(DATA, *(f"{folder}/{n}.png" for folder in ("train/Cat", "train/Dog", "val/cat", "val/dog") for n in "12"))
    assert initialised().counts == {"Cat": 4, "Dog": 4}


def test_a_column_of_widths_is_not_taken_for_numbered_classes():
    images(
        DATA, *(f"train/{label:03}/{label}_{n}.png" for label in (0, 1, 27) for n in "12"), "test/x.png", "test/y.png"
    )
    rows = "27,1,0,test/x.png\n27,0,1,test/y.png\n"
    write(DATA / "test.csv", rows)
    assert "several columns" in refused()
    write(DATA / "test.csv", "Width,Roi.X1,ClassId,Path\n" + rows)
    found = labels(initialised().manifest)
    assert (found["test/x.png"], found["test/y.png"]) == ("000", "001")
