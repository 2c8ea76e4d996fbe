"""Labels that could be read in part, or wrongly, are refused with the cause, and the advice works."""

import nibabel
import numpy as np
import pytest

from tests.data.helpers import images, noise, save, write
from tests.data.journeys import DATA, answered, initialised, refused

pytestmark = pytest.mark.usefixtures("run")
SIZE, BOX = (32, 32), "{} 0.5 0.5 0.3 0.3\n"
VOC = (
    "<annotation><object><name>bolt</name>"
    "<bndbox><xmin>4</xmin><ymin>4</ymin><xmax>20</xmax><ymax>20</ymax></bndbox></object></annotation>"
)


def squares(cells, sides=(6, 6, 6)):
    """A mask with the values 1, 2 and so on in the given cells of a grid of 4 by 4."""
    mask = np.zeros(SIZE, np.uint8)
    for value, (cell, side) in enumerate(zip(cells, sides, strict=False), 1):
        mask[cell // 4 * 8 :, cell % 4 * 8 :][:side, :side] = value
    return mask


def with_masks(make):
    for number in range(8):
        images(DATA, f"images/{number}.png", size=SIZE)
        save(DATA / f"masks/{number}.png", make(np.random.default_rng(number).permutation(16)))


def save_volume(name, voxels):
    (DATA / name).parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), DATA / name)


@pytest.mark.parametrize("layout", ["yolo", "masks", "folders"])
def test_names_on_one_line_are_not_taken_for_one_class(layout):
    if layout == "masks":
        with_masks(lambda cells: squares(cells[:1]))
    for number in range(4) if layout != "masks" else ():
        images(DATA, f"{'images' if layout == 'yolo' else number % 2}/{number}.png", size=SIZE)
        if layout == "yolo":
            write(DATA / f"labels/{number}.txt", BOX.format(number % 2))
    write(DATA / "classes.txt", "bolt, nut\n")
    assert "a line of its own" in refused()
    write(DATA / "classes.txt", "bolt\nnut\n")
    assert list(initialised().spec["classes"]) == ["bolt", "nut"]


@pytest.mark.parametrize("masked", [3, 4])
def test_volumes_are_not_read_without_their_png_masks(masked):
    for name in ("a", "b"):
        for number in range(4):
            save_volume(f"{name}/{number}.nii.gz", noise(f"{name}{number}", 16, 16, 16))
        for number in range(masked):
            save(DATA / f"{name}/{number}_mask.png", squares([number]))
    assert "Save both as NIfTI" in refused()
    assert initialised("--skip", "*.png").counts == {"a": 4, "b": 4}


def test_pictures_with_nifti_masks():
    for number in range(4):
        images(DATA, f"images/{number}.png", size=SIZE)
        save_volume(f"masks/{number}.nii", squares([number]))
    assert "Save both as NIfTI" in refused()


@pytest.mark.parametrize("flags", [(), ("--format", "yolo"), ("--format", "voc")])
def test_splits_in_different_formats(flags):
    for number in range(4):
        images(DATA, f"train/{number}.png", f"val/{number}.png", size=SIZE)
        write(DATA / f"train/{number}.txt", BOX.format(0))
        write(DATA / f"val/{number}.xml", VOC)
    assert "YOLO annotations in train, but VOC annotations in val" in refused(*flags)
    assert initialised("--skip", "val").sizes == {"train": 4}


@pytest.mark.parametrize("count", [2, 3])
def test_masks_that_all_hold_as_many_instances(count):
    with_masks(lambda cells: squares(cells[:count]))
    assert [len(outcome.manifest.classes) for outcome in answered()] == [2, count + 1]


@pytest.mark.parametrize("make", [lambda _: squares([1, 6, 11]), lambda cells: squares(cells, (8, 6, 3))])
def test_classes_in_every_mask_keep_their_places_or_differ_in_size(make):
    with_masks(make)
    assert len(initialised().spec["classes"]) == 4
