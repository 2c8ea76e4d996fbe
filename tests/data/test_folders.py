import subprocess
import sys

import pytest

from cnngen.runtime.data.manifest import DataOptions
from cnngen.runtime.data.readers import folders
from cnngen.runtime.data.readers.layout import split_of
from tests.data.helpers import class_folders, images, labels, names, refusal, write


def read(root, **options):
    return folders.read(root, DataOptions(**options))


def test_junk_is_neither_class_nor_image(tmp_path):
    images(tmp_path, "a/1.JPG", "b/1.webp", ".ipynb_checkpoints/1.png", "__MACOSX/a/1.png", "a/._1.jpg", "cover.png")
    for name in ("LICENSE", "a/.DS_Store", "a/Thumbs.db", "docs/notes.txt"):
        write(tmp_path / name, "junk")
    dataset = read(tmp_path)
    assert labels(dataset) == {"a/1.JPG": "a", "b/1.webp": "b"}
    assert "not in a class folder" in dataset.notes[0]


def test_val_keeps_the_numbering_of_train(tmp_path):
    dataset = read(images(tmp_path, "train/a/1.png", "train/b/1.png", "train/c/1.png", "val/b/1.png", "val/c/1.png"))
    assert [sample.label for sample in dataset.splits["val"]] == [1, 2]


def test_a_class_only_in_val_is_an_error(tmp_path):
    images(tmp_path, "train/a/1.png", "train/b/1.png", "val/a/1.png", "val/z/1.png")
    assert '"z" has no training example' in refusal(read, tmp_path)
    assert '"z" is not in `classes`' in refusal(read, tmp_path, classes=["a", "b"])
    assert read(tmp_path, drop=["z"]).classes == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "split"),
    [
        *[(name, "train") for name in ("Training", "seg_train", "train2017", "trainannot", "TrainImages", "trainval")],
        *[(name, "val") for name in ("valid", "validation", "VAL", "val2017")],
        *[(name, "test") for name in ("Test", "testing", "test_set")],
        *[(name, None) for name in ("valley", "contest", "trainer", "train_test_split", "strain")],
    ],
)
def test_split_names(name, split):
    assert split_of(name) == split


def test_wrappers_around_and_inside_splits(tmp_path):
    files = [f"my_test/archive/{split}/{name}/1.png" for split in ("Train/Train", "valid") for name in "ab"]
    dataset = read(images(tmp_path, *files, "my_test/archive/test/unlabelled.png"))
    assert names(dataset) == {"train": files[:2], "val": files[2:]}
    assert dataset.classes == ["a", "b"]
    assert str(tmp_path / "my_test/archive/test") in dataset.notes[0]


def test_train_can_be_a_class(tmp_path):
    assert read(class_folders(tmp_path, bus=1, train=1)).classes == ["bus", "train"]


def test_classes_beside_a_val_folder_are_for_training(tmp_path):
    dataset = read(images(tmp_path, "a/1.png", "b/1.png", "val/a/1.png"))
    assert names(dataset) == {"train": ["a/1.png", "b/1.png"], "val": ["val/a/1.png"]}


def test_images_may_lie_deeper_in_their_class(tmp_path):
    assert labels(read(images(tmp_path, "a/x/1.png", "b/1.png"))) == {"a/x/1.png": "a", "b/1.png": "b"}


def test_numbered_classes_are_in_numeric_order(tmp_path):
    assert read(images(tmp_path, "10/a.png", "2/a.png", "1/a.png")).classes == ["1", "2", "10"]


def test_named_classes_set_the_numbering(tmp_path):
    dataset = read(class_folders(tmp_path, a=1, b=1), classes=["b", "unseen", "a"])
    assert [sample.label for sample in dataset.samples] == [2, 0]


def test_a_wrong_count_lists_the_names(tmp_path):
    assert "`classes` is 2, but the data has 3: a, b, c" in refusal(
        read, class_folders(tmp_path, a=1, b=1, c=1), classes=2
    )


def test_rename_merges_and_drop_leaves_out(tmp_path):
    class_folders(tmp_path, a=1, b=1, c=1, d=1)
    assert labels(read(tmp_path, rename={"a": "d"}, drop=["c"])) == {"a/0.png": "d", "b/0.png": "b", "d/0.png": "d"}
    assert 'names "typo"' in refusal(read, tmp_path, drop=["typo"])


def test_val_and_test_as_folders(tmp_path):
    images(tmp_path, "data/a/1.png", "data/b/1.png", "data/held/a/2.png", "other/b/3.png")
    dataset = read(tmp_path / "data", val="held", test="../other")
    assert names(dataset) == {"train": ["a/1.png", "b/1.png"], "val": ["held/a/2.png"], "test": ["../other/b/3.png"]}
    assert "is not a folder of labelled images" in refusal(read, tmp_path / "data", val="missing")


def test_test_can_serve_as_val(tmp_path):
    images(tmp_path, "train/a/1.png", "train/b/1.png", "test/a/2.png")
    assert names(read(tmp_path, val="test")) == {"train": ["train/a/1.png", "train/b/1.png"], "val": ["test/a/2.png"]}


def test_val_as_a_file_of_names(tmp_path):
    class_folders(tmp_path, a=3, b=3)
    write(tmp_path / "held.txt", "\ufeff# mine\r\nA\\1.PNG\r\n\r\n/elsewhere/data/b/2 \r\nb/0.png 1\r\n")
    assert names(read(tmp_path, val="held.txt"))["val"] == ["a/1.png", "b/0.png", "b/2.png"]
    write(tmp_path / "held.txt", "a/1.png\n0.png\na/7.png\n")
    message = refusal(read, tmp_path, val="held.txt")
    assert 'held.txt:2: "0.png" could be' in message and "held.txt:3: there is no image" in message


def test_images_pattern(tmp_path):
    images(tmp_path, "train/rgb/a/1.png", "train/rgb/b/1.png", "train/depth/a/1.png", "valid/rgb/b/1.png")
    dataset = read(tmp_path, images="{split}/rgb")
    assert names(dataset) == {"train": ["train/rgb/a/1.png", "train/rgb/b/1.png"], "val": ["valid/rgb/b/1.png"]}
    assert "nothing matches" in refusal(read, tmp_path, images="{split}/ir")


def test_group_pattern(tmp_path):
    images(tmp_path, "a/p1_left.png", "b/p1_right.png", "b/p22_left.png")
    assert [sample.group for sample in read(tmp_path, group=r"^p(\d+)").samples] == ["1", "1", "22"]
    assert "p1_right.png" in refusal(read, tmp_path, group="left")
    assert "regular expression" in refusal(read, tmp_path, group="(")


def test_links_are_followed_but_not_in_circles(tmp_path):
    images(tmp_path, "data/a/1.png", "far/1.png")
    (tmp_path / "data/b").symlink_to(tmp_path / "far")
    (tmp_path / "data/a/back").symlink_to(tmp_path / "data")
    assert labels(read(tmp_path / "data")) == {"a/1.png": "a", "b/1.png": "b"}


def test_folders_without_classes(tmp_path):
    assert "does not exist" in refusal(read, tmp_path / "missing")
    assert "no training images" in refusal(read, tmp_path)
    assert "no training images in class folders" in refusal(read, images(tmp_path, "train/1.png", "test/1.png"))


def test_class_folders_need_no_other_reader_and_no_decoder():
    code = "import sys, cnngen.runtime.data.readers.folders; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    others = {f"cnngen.runtime.data.readers.{name}" for name in ("table", "masks", "boxes", "arrays", "pairs")}
    assert not loaded & {"PIL", "torch", *others}
