"""Copies of a picture stay on one side of the split, and `audit` names them. Distinct images are left apart."""

import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from cnngen.runtime.data.manifest import DataOptions
from cnngen.runtime.data.readers import folders, table
from cnngen.runtime.data.split import hold_out
from cnngen.survey.audit import audit
from tests.data.helpers import noise, photo, save, write
from tests.data.preparing import prepare
from tests.data.test_boxes import as_yolo

SHAPE = (3, 32, 32)


def split(root, read=folders.read, **options):
    data = prepare(read(root, DataOptions(**options)), DataOptions(**options), SHAPE, "crop", cache=False)
    return data, {name: [data.samples[row].name for row in rows] for name, rows in data.splits.items()}


def findings(root, format="folders"):
    result = audit(root, format, DataOptions(), SHAPE)
    return {finding.kind: finding.items for finding in result.errors + result.warnings}


def with_comment(folder, picture, n):
    (text := PngImagePlugin.PngInfo()).add_text("Comment", str(n))
    return save(folder / f"{noise(f'{folder}{n}', 4).tobytes().hex()}.png", picture, pnginfo=text)


def saved_again(folder, picture, n):
    name = noise(f"{folder}{n}", 4).tobytes().hex()  # so that the names do not tell
    return save(
        folder / f"{name}.jpg", picture.resize([(96, 96), (48, 48), (130, 130)][n % 3]), quality=50 + n % 3 * 20
    )


def augmented(folder, picture, n):
    return save(folder / f"IMG_{n // 3}_jpg.rf.{noise(str(n), 16).tobytes().hex()}.jpg", picture.rotate(90 * n))


def next_frame(folder, picture, n):
    return save(folder / f"frame{n}.jpg", picture.crop((2 * (n % 3), 0, 80 + 2 * (n % 3), 80)))


def deepened(folder, picture, n):
    values = np.asarray(picture.convert("L")).astype(np.uint16) * 16 + noise(str(n), 96, 96) // 32
    return save(folder / f"{noise(f'{folder}{n}', 4).tobytes().hex()}.png", values)


@pytest.mark.parametrize("copy", [with_comment, saved_again, augmented, next_frame, deepened])
def test_three_copies_of_each_photo_stay_together(copy, tmp_path):
    sources = {}
    for n in range(90):
        path = copy(tmp_path / "ab"[n // 45], photo(n // 3), n)
        sources[path.relative_to(tmp_path).as_posix()] = n // 3
    data, names = split(tmp_path)
    assert list(Counter(map(sources.get, names["val"])).values()) == [3] * 6
    assert data.overlap["near_copies"] == {"val": 0}
    assert len(findings(tmp_path)["duplicates" if copy is with_comment else "near_duplicates"]) == 30


def clip(folder, seed, frames):
    """A camera pans so far that the last frame has little in common with the first."""
    scene = photo(seed, 160)
    for n in range(frames):
        save(folder / f"clip{seed}_{n}.png", scene.crop((2 * n, 0, 2 * n + 96, 96)).resize((32, 32)))


def test_long_clips_stay_whole_and_each_class_gives_one(tmp_path):
    for seed in range(9):
        clip(tmp_path / "abc"[seed % 3], seed, 25)
    held = Counter(name.partition("_")[0] for name in split(tmp_path)[1]["val"])
    assert sorted((name[0], count) for name, count in held.items()) == [("a", 25), ("b", 25), ("c", 25)]


def test_a_class_that_is_one_clip_is_split_and_the_overlap_is_counted(tmp_path):
    for seed in range(2):
        clip(tmp_path / "ab"[seed], seed, 25)
    data, names = split(tmp_path)
    assert Counter(name[0] for name in names["val"]) == {"a": 5, "b": 5}
    assert data.overlap["near_copies"] == {"val": 10}


def distinct(n):
    return photo(n)


def before_a_fixed_camera(n):
    scene = photo("the same scene")
    scene.paste(photo(n, 24), (n % 9 * 9, n * 5 % 7 * 12))
    return scene


def plain(n):
    return Image.new("RGB", (96, 96), (n, 2 * n, 99))


@pytest.mark.parametrize("picture", [distinct, before_a_fixed_camera, plain])
def test_data_without_copies_is_split_by_its_files_alone(picture, tmp_path):
    for n in range(60):
        save(tmp_path / "ab"[n % 2] / f"{n}.png", picture(n))
    data, _ = split(tmp_path)
    assert len(set(data.pictures)) == 60
    assert data.splits == hold_out(data.samples, [each["digest"] for each in data.index], {"val": 12}, "classification")


def test_a_users_splits_lose_their_twins_and_keep_their_near_copies(tmp_path):
    for n in range(30):
        save(tmp_path / ("train" if n < 20 else "valid") / "ab"[n % 2] / f"{n}.png", photo(n))
    save(tmp_path / "train/a/IMG_jpg.rf.0a.jpg", photo("source"))
    with_comment(tmp_path / "valid/a", photo(0), 0)
    saved_again(tmp_path / "valid/b", photo(1), 1)
    save(tmp_path / "valid/a/IMG_jpg.rf.1b.jpg", photo("source").rotate(90))
    save(tmp_path / "valid/b/IMG_jpg.rf.2c.jpg", photo("another photo of that name"))
    data, names = split(tmp_path)
    assert data.overlap == {"left_out": {"val": 1}, "near_copies": {"val": 2}}
    assert (len(names["train"]), len(names["val"])) == (21, 13)
    assert [len(findings(tmp_path)[kind]) for kind in ("across_splits", "near_across_splits")] == [1, 2]


def test_a_val_that_is_a_copy_of_train_is_held_out_anew(tmp_path):
    for n in range(20):
        save(tmp_path / "train" / "ab"[n % 2] / f"{n}.png", photo(n))
    _, expected = split(tmp_path)
    shutil.copytree(tmp_path / "train", tmp_path / "val")
    data, names = split(tmp_path)
    assert names == expected and data.overlap["left_out"] == {"val": 20}


def test_a_patient_column_groups_the_images_unless_the_spec_says_otherwise(tmp_path, capsys):
    rows = [f"{save(tmp_path / f'{n}.png', photo(n)).name},P{n // 4},{'ab'[n % 2]}" for n in range(40)]
    write(tmp_path / "labels.csv", "\n".join(["file,patient_id,label", *rows]))

    def held_out(**options):
        names = split(tmp_path, table.read, columns=["label"], **options)[1]["val"]
        return Counter(int(name.removesuffix(".png")) // 4 for name in names)

    assert list(held_out().values()) == [4, 4] and len(held_out(group="")) > 2
    rows = [f"{row},{'val' if n < 6 else 'train'}" for n, row in enumerate(rows)]
    write(tmp_path / "labels.csv", "\n".join(["file,patient_id,label,split", *rows]))
    assert held_out() == {0: 4, 1: 2} and "train and val share 1 group" in capsys.readouterr().out


def test_lookalikes_do_not_chain_groups(tmp_path):
    for n in range(10):  # each group has a near copy of one of the next group's images
        save(tmp_path / f"a/p{n}_own.png", photo(n))
        save(tmp_path / f"b/p{n}_next.jpg", photo(n + (n != 7)))
    data, names = split(tmp_path, group=r"p\d")
    assert list(Counter(name[2:4] for name in names["val"]).values()) == [2, 2]
    assert data.overlap["near_copies"]["val"] > 0


def test_audit_counts_boxes_and_measures_them_at_the_input(tmp_path):
    as_yolo(tmp_path, [], "0 0.5 0.5 0.5 0.2\n0 0.2 0.2 0.1 0.1\n0 0.5 0.5 1 1")
    result = audit(tmp_path, "yolo", DataOptions("detection"), (3, 100, 200), "stretch")
    boxes = next(iter(result.boxes.values()))
    assert boxes.counts == {"train": 3}
    assert boxes.sizes == {"smallest": (10, 20), "median": (20, 100), "largest": (100, 200)}
    assert "3     10x20    20x100   100x200" in result.as_text()
