"""How a script reads class folders."""

import random
from collections import Counter

import numpy as np
import pytest
import torch

from cnngen.runtime.common.files import IMAGE_SUFFIXES, natural_order
from tests.data.helpers import class_folders, images, save, write
from tests.script.helpers import imported, small_spec


def read(root, labels=2, **data):
    """The classes, and each split as its files' paths under the root with their classes."""
    classes, splits = imported(small_spec(labels=labels, data=data)).load_data(root)
    return classes, {
        split: {file.relative_to(root).as_posix(): classes[label] for file, label in samples}
        for split, samples in splits.items()
    }


def test_classes_are_in_natural_order(tmp_path):
    names = ["10", "2", "02", "a b", "a1", "a10", "a9", "B", "train"]
    class_folders(tmp_path, **dict.fromkeys(names, 2))
    assert read(tmp_path, len(names))[0] == sorted(names, key=natural_order)


def test_the_specs_names_set_the_order(tmp_path):
    classes, splits = read(class_folders(tmp_path, cat=5, dog=5), ["dog", "cat"])
    assert classes == ["dog", "cat"]
    assert all(name.startswith(label) for name, label in splits["train"].items())


@pytest.mark.parametrize("labels", [3, ["cat", "fox"], ["cat", "dog", "fox"]])
def test_other_classes_than_the_specs_are_refused(tmp_path, labels):
    with pytest.raises(SystemExit, match=r"but has \['cat', 'dog'\]"):
        read(class_folders(tmp_path, cat=2, dog=2), labels)


def test_many_names_are_checked_though_not_listed(tmp_path):
    names = [f"kind_{index}" for index in range(30)]
    assert read(class_folders(tmp_path, **dict.fromkeys(names, 1)), names)[0] == names
    (tmp_path / "kind_7").rename(tmp_path / "kind_07")
    with pytest.raises(SystemExit, match="the spec's 30 classes"):
        read(tmp_path, names)


@pytest.mark.parametrize("folders", [("train", "val", "test"), ("Training_set", "valid", "seg_test")])
def test_split_folders_are_followed_though_one_lacks_a_class(tmp_path, folders):
    train, val, test = folders
    images(tmp_path, f"{train}/cat/1.png", f"{train}/dog/more/1.png", f"{val}/dog/1.png", f"{test}/cat/1.png")
    assert read(tmp_path)[1] == {
        "train": {f"{train}/cat/1.png": "cat", f"{train}/dog/more/1.png": "dog"},
        "val": {f"{val}/dog/1.png": "dog"},
        "test": {f"{test}/cat/1.png": "cat"},
    }


def test_every_image_is_found_and_nothing_else(tmp_path):
    wanted = [*(f"cat/1{suffix}" for suffix in IMAGE_SUFFIXES), "cat/[2].JPG"]
    junk = [
        "cat/._1.png",
        ".ipynb_checkpoints/1.png",
        "__MACOSX/cat/1.png",
        "cat/@eaDir/1.png/small.jpg",
        "cat/Thumbs.db",
    ]
    for name in [*wanted, *junk, "cover.png"]:
        write(tmp_path / "data [1]" / name, name)
    (tmp_path / "data [1]" / "dog").symlink_to(images(tmp_path / "elsewhere", "1.png"))
    splits = read(tmp_path / "data [1]")[1]
    assert {*splits["train"], *splits["val"]} == {*wanted, "dog/1.png"}


def test_the_held_out_shares_are_stratified_and_fixed(tmp_path):
    class_folders(tmp_path, cat=80, dog=20)
    splits = read(tmp_path, test=0.1)[1]
    assert {split: Counter(files.values()) for split, files in splits.items()} == {
        "train": {"cat": 56, "dog": 14},
        "val": {"cat": 16, "dog": 4},
        "test": {"cat": 8, "dog": 2},
    }
    torch.manual_seed(1)
    random.seed(1)
    assert read(tmp_path, test=0.1)[1] == splits


@pytest.mark.parametrize("shares", [{"val": 0.3}, {"test": 0.1}, {"val": 0.3, "test": 0.1}], ids=str)
def test_a_split_is_a_share_or_a_folder_but_not_both(tmp_path, shares):
    class_folders(tmp_path / "train", cat=10, dog=10)
    assert {split: len(read(tmp_path, **shares)[1][split]) / 20 for split in shares} == shares
    class_folders(tmp_path / min(shares), cat=1, dog=1)
    with pytest.raises(SystemExit, match=f"has a .*{min(shares)} folder, but the spec holds out a share"):
        read(tmp_path, **shares)


def test_copies_stay_on_one_side(tmp_path):
    for file in list(class_folders(tmp_path, cat=10, dog=10).glob("*/*.png")):
        file.with_name(f"copy_{file.name}").write_bytes(file.read_bytes())
    splits = read(tmp_path)[1]
    train, val = ({(tmp_path / name).read_bytes() for name in splits[split]} for split in ("train", "val"))
    assert val and train and not train & val


def test_a_bad_image_is_named(tmp_path):
    script = imported(small_spec())
    whole = images(tmp_path, "whole.jpg", size=(64, 64)) / "whole.jpg"
    (tmp_path / "cut.jpg").write_bytes(whole.read_bytes()[:1000])
    save(tmp_path / "deep.png", np.full((8, 8), 4000, np.uint16))
    for name in ("cut.jpg", "deep.png"):
        with pytest.raises(OSError, match=name):
            script.load_image(tmp_path / name)
