import numpy as np
import pytest
import tifffile
from PIL import Image

from cnngen.runtime.data.manifest import DataOptions
from cnngen.runtime.data.readers import masks
from cnngen.runtime.images import IGNORED
from tests.data.helpers import images, names, noise, refusal, save, write
from tests.data.preparing import prepare

INDICES = np.repeat(np.arange(3, dtype=np.uint8), 4)[None].repeat(8, axis=0)
COLOURS = np.array([[0, 0, 0], [128, 128, 128], [255, 0, 0]], np.uint8)


def read(root, **options):
    return masks.read(root, DataOptions("segmentation", **options))


def data(root, *pictures):
    for number, picture in enumerate(pictures):
        images(root, f"images/{number}.jpg")
        save(root / f"masks/{number}.png", picture)
    return root


def stripes(dataset, row=0):
    return dataset.read_mask(dataset.samples[row])[0, ::4].tolist()


def paletted(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(colours.tobytes())
    return image


def prepared(dataset, **options):
    return prepare(dataset, DataOptions("segmentation"), (3, 12, 12), "pad", hold_out=False, **options)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{split}/images/{n}.jpg", "{split}/masks/{n}.png"),
        ("image/{split}/{n}.png", "label/{split}/{n}.png"),
        ("my_test/CamVid/{split}/{n}.png", "my_test/CamVid/{split}annot/{n}.png"),
        ("{split}/{n}.png", "{split}_labels/{n}_L.png"),
        ("{split}_{n}/a.jpg", "{split}_{n}/masks/a.png"),
        ("{split}/{n}_sat.jpg", "{split}/{n}_mask.png"),
        ("seg_data/{split}/img/image_{n}.png", "seg_data/{split}/ground_truth/mask_{n}.png"),
        ("leftImg8bit/{split}/city{n}/a_leftImg8bit.png", "gtFine/{split}/city{n}/a_gtFine_labelIds.png"),
    ],
)
def test_layouts(tmp_path, image, mask):
    keys = [{"split": split, "n": n} for split in ("train", "val") for n in (1, 2)]
    for key in keys:
        images(tmp_path, image.format(**key))
        save(tmp_path / mask.format(**key), INDICES)
    found = [(split, s.name, s.mask) for split, samples in read(tmp_path).splits.items() for s in samples]
    assert found == [(key["split"], image.format(**key), str(tmp_path / mask.format(**key))) for key in keys]


def test_named_places(tmp_path):
    for split in ("train", "held"):
        images(tmp_path, f"{split}/before/1.png")
        save(tmp_path / split / "after/1.png", INDICES)
    assert "set `labels`" in refusal(read, tmp_path)
    dataset = read(tmp_path, images="{split}/before", labels="{split}/after", val="held")
    assert names(dataset) == {"train": ["train/before/1.png"], "val": ["held/before/1.png"]}


def test_voc_lists_choose_the_images(tmp_path):
    images(tmp_path, *(f"JPEGImages/{name}.jpg" for name in "abc"))
    for name, split in (("a", "train"), ("b", "val")):
        save(tmp_path / f"SegmentationClass/{name}.png", INDICES)
        save(tmp_path / f"SegmentationObject/{name}.png", INDICES)
        write(tmp_path / f"ImageSets/Segmentation/{split}.txt", name)
    write(tmp_path / "ImageSets/Main/train.txt", "c")
    assert "cannot tell which mask" in refusal(read, tmp_path)
    dataset = read(tmp_path, labels="SegmentationClass")
    assert names(dataset) == {"train": ["JPEGImages/a.jpg"], "val": ["JPEGImages/b.jpg"]}


@pytest.mark.parametrize(
    ("mask", "values"),
    [
        (INDICES, [0, 1, 2]),
        (INDICES.astype(np.uint16) * 1000, [0, 1000, 2000]),
        (INDICES + 1, [1, 2, 3]),
        (np.dstack([INDICES] * 3), [0, 1, 2]),
        (paletted(INDICES, COLOURS[::-1]), [0, 1, 2]),
        (COLOURS[INDICES], ["#000000", "#808080", "#ff0000"]),
    ],
)
def test_kinds_of_mask(tmp_path, mask, values):
    data(tmp_path, mask)
    for options in ({}, {"classes": 3}, {"classes": [*"abc"], "mask_values": values}):
        dataset = read(tmp_path, **options)
        assert (stripes(dataset), dataset.mask_values) == ([0, 1, 2], values)


def test_palettes_that_differ_are_read_by_colour(tmp_path):
    dataset = read(data(tmp_path, paletted(INDICES, COLOURS), paletted(2 - INDICES, COLOURS[::-1])))
    assert stripes(dataset, 0) == stripes(dataset, 1) == [0, 1, 2]


def test_names_are_tied_to_values_and_colours(tmp_path):
    data(tmp_path, COLOURS[INDICES])
    assert "Say which is which" in refusal(read, tmp_path, classes=[*"abc"])
    dataset = read(tmp_path, classes=["sky", "road"], mask_values=["#808080", 0], ignore=["#FF0000"])
    assert stripes(dataset) == [1, 0, IGNORED]


def test_255_is_a_class_unless_ignored(tmp_path):
    data(tmp_path, (INDICES > 0).astype(np.uint8) * 255)
    assert stripes(read(tmp_path)) == stripes(read(tmp_path, classes=["back", "front"])) == [0, 1, 1]
    for classes in (None, 2):
        assert "after `ignore`" in refusal(read, tmp_path, classes=classes, ignore=[255])


def test_rename_and_drop(tmp_path):
    data(tmp_path, INDICES)
    assert stripes(read(tmp_path, rename={"2": "0"})) == [0, 1, 0]
    assert stripes(read(tmp_path, drop=["1"])) == [0, IGNORED, 1]
    assert stripes(read(tmp_path, classes=["a", "b"], mask_values=[0, 1], rename={"2": "b"})) == [0, 1, 1]


def test_a_value_outside_the_classes_names_its_file(tmp_path):
    data(tmp_path, INDICES, INDICES * 2)
    assert "1.png: 4 is not one of the 3 classes" in refusal(read, tmp_path, classes=3)
    assert "1.png: no class has the value 4" in refusal(prepared, read(tmp_path, mask_values=[0, 1, 2]))


def test_a_mask_of_another_size_or_none(tmp_path):
    data(tmp_path, INDICES, INDICES[:4])
    assert "1.png: the mask is 4x12, but its image is 8x12" in refusal(prepared, read(tmp_path))
    assert len(prepared(read(tmp_path), skip_bad=True).masks) == 1
    assert "2.jpg: this image has no mask" in refusal(read, images(tmp_path, "images/2.jpg"))


def test_the_cache_follows_the_masks_and_their_options(tmp_path):
    first = prepared(read(data(tmp_path, INDICES)))
    assert first.masks[0, :, 0].tolist() == [IGNORED] * 2 + [0] * 8 + [IGNORED] * 2
    assert prepared(read(tmp_path, ignore=[2])).masks[0, 6, ::4].tolist() == [0, 1, IGNORED]
    save(tmp_path / "masks/0.png", 2 - INDICES)
    second = prepared(read(tmp_path))
    assert second.masks[0, 6, ::4].tolist() == [2, 1, 0] and second.fingerprint != first.fingerprint


@pytest.mark.parametrize("dtype", ["int64", "uint32", "int16", "float64", "uint8", "bool"])
def test_tiff_masks_of_any_type(dtype, tmp_path):
    mask = noise("mask", 8, 12) % 2
    images(tmp_path, "a.png")
    tifffile.imwrite(tmp_path / "a_mask.tif", mask.astype(dtype), photometric="minisblack")
    dataset = masks.read(tmp_path, DataOptions("segmentation"))
    assert dataset.classes == ["0", "1"]
    np.testing.assert_array_equal(dataset.read_mask(dataset.samples[0]), mask)


def test_masks_that_cannot_be_read_are_named(tmp_path):
    (images(tmp_path, "a.png") / "a_mask.png").write_text("no picture")
    assert "a_mask.png: not an image" in refusal(masks.read, tmp_path, DataOptions("segmentation"))
