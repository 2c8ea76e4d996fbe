"""Masks are found however they are named, and mean the same however they were saved."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.data.helpers import images, refusal, save, write
from tests.data.journeys import DATA, answered, by_hand, initialised, read_as, refused

pytestmark = pytest.mark.usefixtures("run")
SIZE = (32, 40)
SEGMENTATION = 'task = "segmentation"'


def block(column, value=255):
    mask = np.zeros(SIZE, np.uint8)
    mask[8:24, column : column + 6] = value
    return mask


def disc(number, scale=1):
    y, x = np.mgrid[: SIZE[0] * scale, : SIZE[1] * scale] / scale
    return (y - 16) ** 2 + (x - 18 - number) ** 2 < (8 + number / 2) ** 2


def layout(image, masks, ids=range(21, 25)):
    """Each pattern in `masks` gets a block of its own, at column 0, 8, 16 and so on."""
    for id in ids:
        images(DATA, image.format(id), size=SIZE)
        for place, pattern in enumerate(masks):
            save(DATA / pattern.format(id), block(8 * place))


def blocks(outcome):
    return outcome.mask()[16, 2::8].tolist()


def with_masks(*masks, suffix="png", **options):
    for number, mask in enumerate(masks):
        images(DATA, f"images/{number}.jpg", size=SIZE)
        save(DATA / f"masks/{number}.{suffix}", mask, **options)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("training/images/{}_training.tif", "training/1st_manual/{}_manual1.gif"),
        ("Image_{}L.jpg", "Image_{}L_1stHO.png"),
        ("scans/case{}.png", "scans/case{}_expert.png"),
        ("images/ISIC_{}.jpg", "truth/ISIC_{}_Segmentation.png"),
        ("im{}.ppm", "im{}.ah.ppm"),
        ("raw/t{}.tif", "outlines/man_seg{}.tif"),
        ("case{}/img.png", "case{}/vessels.png"),
        ("benign/benign ({}).png", "benign/benign ({})_mask.png"),
    ],
)
def test_masks_with_another_name_are_paired(image, mask):
    layout(image, [mask])
    outcome = initialised()
    assert [(s.name, s.mask) for s in outcome.manifest.samples] == [
        (image.format(id), str(DATA / mask.format(id))) for id in range(21, 25)
    ]


def test_named_folders_and_patterns():
    for split, ids in (("training", (21, 22)), ("test", (1, 2))):
        masks = [f"{split}/1st_manual/{{}}_manual1.gif", f"{split}/mask/{{}}_{split}_mask.gif"]
        layout(f"{split}/images/{{}}_{split}.tif", masks, ids)
    labels = "{split}/1st_manual/{id}_manual1.gif"
    for flags in (
        ("--images", "{split}/images", "--labels", "{split}/1st_manual"),
        ("--images", "{split}/images/{id}_{split}.tif", "--labels", labels),
        ("--labels", labels),
    ):
        outcome = initialised(*flags)
        assert (outcome.sizes, blocks(outcome)) == ({"train": 2, "test": 2}, [1, 0, 0, 0, 0])
    text = by_hand(SEGMENTATION, 'format = "masks"\nimages = "training/images"\nlabels = "training/1st_manual"')
    message = refusal(read_as, text)
    assert "21_training.tif" in message and "21_manual1.gif" in message


@pytest.mark.parametrize(
    ("image", "masks"),
    [
        ("images/{}_training.tif", ["1st_manual/{}_manual1.gif", "mask/{}_training_mask.gif"]),
        ("images/{}.jpg", ["manual/{}.png", "mask/{}.png"]),
        ("Image_{}L.jpg", ["Image_{}L_1stHO.png", "Image_{}L_2ndHO.png"]),
        ("images/{}.png", ["masks/{}.png", "masks/{}_fov.png"]),
    ],
)
def test_two_sets_of_masks_are_a_question(image, masks):
    layout(image, masks)
    assert sorted(blocks(outcome)[:2] for outcome in answered()[:2]) == [[0, 1], [1, 0]]
    assert "labels" in refusal(read_as, by_hand(SEGMENTATION, 'format = "masks"'))


def test_a_pattern_for_labels_alone_leaves_the_other_set_out():
    layout("Image_{}L.jpg", ["Image_{}L_1stHO.png", "Image_{}L_2ndHO.png"])
    outcome = read_as(by_hand(SEGMENTATION, 'format = "masks"\nlabels = "{id}_2ndHO.png"'))
    assert (outcome.sizes, blocks(outcome)) == ({"train": 4}, [0, 1, 0, 0, 0])


def test_further_masks_of_some_images_are_laid_over_the_first():
    layout("scan_{}.png", ["scan_{}_mask.png"])
    layout("scan_{}.png", ["scan_{}_mask.png", "scan_{}_mask_1.png"], ids=[21])
    assert blocks(answered()[0]) == [1, 1, 0, 0, 0]


def test_a_folder_of_masks_for_each_image():
    for id in ("a1f", "b2e", "c3d"):
        layout("{0}/images/{0}.png", [f"{{}}/masks/{id[::-1]}{n}.png" for n in range(3)], ids=[id])
    assert blocks(initialised()) == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("pattern", ["masks/{}_NAME.png", "masks/NAME/{}.png"])
def test_a_mask_for_each_class(pattern):
    layout("images/{}.jpg", [pattern.replace("NAME", name) for name in ("liver", "kidney")])
    outcome = answered()[-1]
    assert (outcome.spec["classes"], blocks(outcome)) == (["background", "kidney", "liver"], [2, 1, 0, 0, 0])


def test_a_mask_without_an_image_stops_init():
    layout("images/{}.jpg", ["masks/{}.png"])
    save(DATA / "masks/99.png", block(0))
    (outcome,) = answered()
    assert outcome.spec["data"]["skip"] == ["masks/99.png"]


@pytest.mark.parametrize("first", [1, 300])
def test_masks_that_number_the_instances(first):
    numbers = [range(1, count + 1) if first == 1 else range(first * count, first * count + 3) for count in (3, 1, 4, 2)]
    with_masks(*(sum(block(8 * n, 1).astype(np.uint16) * value for n, value in enumerate(own)) for own in numbers))
    merged, kept = answered()
    assert (merged.spec["data"]["threshold"], blocks(merged)) == (1, [1, 1, 1, 0, 0])
    assert len(kept.spec["classes"]) == len({0, *(value for own in numbers for value in own)})


@pytest.mark.parametrize("kind", ["bilinear", "lanczos", "jpeg", "red", "float", "16 bits"])
def test_smoothed_edges_give_two_classes(kind):
    resample = Image.Resampling.LANCZOS if kind == "lanczos" else Image.Resampling.BILINEAR
    soft = [np.asarray(Image.fromarray(disc(n, 3) * np.uint8(255)).resize(SIZE[::-1], resample)) for n in range(4)]
    changes = {
        "red": lambda mask: mask[..., None] * np.uint8([1, 0, 0]),
        "float": lambda mask: mask / np.float32(255),
        "16 bits": lambda mask: mask * np.uint16(257),
    }
    with_masks(*map(changes.get(kind, np.asarray), soft), suffix={"jpeg": "jpg", "float": "tif"}.get(kind, "png"))
    outcome = initialised()
    assert len(outcome.spec["classes"]) == 2 and (outcome.mask() != (soft[0] > 127)).mean() < 0.01


def test_smoothed_masks_of_several_classes_are_refused(run):
    sharp = [np.kron(block(2, 100) + block(20, 255), np.ones((3, 3), np.uint8))[n:, n:] for n in range(4)]
    with_masks(*(Image.fromarray(mask).resize(SIZE[::-1], Image.Resampling.BILINEAR) for mask in sharp))
    assert "smoothing" in refused()
    by_hand(SEGMENTATION)
    assert "smoothing" in run("render", "hand.toml", "-o", "project").stderr


def test_thin_classes_are_not_taken_for_smoothing():
    lanes = np.zeros(SIZE, np.uint8)
    lanes[:, 4::8] = [50, 100, 150, 200, 250]
    with_masks(lanes, lanes)
    assert len(initialised().spec["classes"]) == 6


def paletted(mask, colours):
    image = Image.fromarray(mask)
    image.putpalette(colours)
    return image


SAVED_AS = {
    "1 bit": lambda inside: Image.fromarray(inside),
    "0 and 1": lambda inside: inside.astype(np.uint8),
    "16 bits": lambda inside: inside * np.uint16(65535),
    "rgb": lambda inside: np.dstack([inside * np.uint8(255)] * 3),
    "palette": lambda inside: paletted(inside.astype(np.uint8), [0, 0, 0, 255, 255, 255]),
    "reversed palette": lambda inside: paletted((~inside).astype(np.uint8), [255, 255, 255, 0, 0, 0]),
    "black on transparent": lambda inside: np.dstack([np.zeros((*SIZE, 3), np.uint8), inside * np.uint8(255)]),
    "white on transparent": lambda inside: np.dstack([np.full(SIZE, 255, np.uint8), inside * np.uint8(255)]),
    "opaque": lambda inside: np.dstack([*[inside * np.uint8(255)] * 3, np.full(SIZE, 255, np.uint8)]),
}


@pytest.mark.parametrize("kind", SAVED_AS)
def test_a_masks_mode_and_depth_do_not_matter(kind):
    with_masks(disc(0) * np.uint8(255), SAVED_AS[kind](disc(1)), SAVED_AS[kind](disc(2)))
    outcome = initialised()
    assert len(outcome.spec["classes"]) == 2
    assert all((outcome.mask(row) == disc(row)).all() for row in range(3))


def test_a_deep_mask_of_three_equal_bands():
    with_masks(disc(0) * np.uint8(255))
    images(DATA, "images/1.jpg", size=SIZE)
    tifffile.imwrite(DATA / "masks/1.tif", np.dstack([disc(1) * np.uint16(65535)] * 3), photometric="rgb")
    assert (initialised().mask(1) == disc(1)).all()


COLOURS = np.uint8([[0, 0, 0], [250, 50, 83], [0, 128, 0]])
INDICES = block(0, 1) + block(8, 2)


@pytest.mark.parametrize(
    ("mask", "name", "text"),
    [
        (INDICES, "_classes.csv", "Pixel Value, Class\n0, background\n1, red fox\n2, owl"),
        (INDICES, "class_names.txt", "__ignore__\n_background_\nred fox\nowl\n"),
        (INDICES, "classes.txt", "red fox\r\nowl\r\n"),
        (INDICES * 100, "labels.json", '{"owl": 200, "red fox": 100}'),
        (COLOURS[INDICES], "labelmap.txt", "background: 0, 0, 0\nowl: 0, 128, 0\nred fox: 250, 50, 83"),
        (INDICES, "legend.csv", "value,name\n0,background\n1,red fox\n2,owl"),
        (INDICES, "meta.json", '{"classes": ["background", "red fox", "owl"]}'),
        (INDICES, "data.yaml", "names:\n  0: background\n  1: red fox\n  2: owl"),
        (COLOURS[INDICES], "labelmap.txt", "# label:color\nbackground:0,0,0::\nowl:0,128,0::\nred fox:250,50,83::"),
        (
            paletted(INDICES, COLOURS.tobytes()),
            "labelmap.txt",
            "background:0,0,0::\nowl:0,128,0::\nred fox:250,50,83::",
        ),
        (COLOURS[INDICES], "class_dict.csv", "name;r;g;b\nbackground;0;0;0\nowl;0;128;0\nred fox;250;50;83"),
        (COLOURS[INDICES], "colors.csv", "b,g,r,class\n0,0,0,background\n0,128,0,owl\n83,50,250,red fox"),
        (INDICES, "classes.csv", 'name,id\n"sky, or wall",0\n"red fox",1\nowl,2'),
        (COLOURS[INDICES], "label_colors.txt", "0 0 0 background\n0 128 0\towl\n250 50 83 red fox"),
    ],
)
def test_a_class_list_names_the_masks_values(run, mask, name, text):
    with_masks(mask, mask, mask)
    write(DATA / name, text)
    outcome = initialised()
    assert [outcome.manifest.classes[number] for number in blocks(outcome)[:2]] == ["red fox", "owl"]
    by_hand(SEGMENTATION)
    assert "red fox" in run("audit", "hand.toml").stdout


def test_a_void_is_asked_about_by_its_value():
    with_masks(*[INDICES + block(16, 255)] * 2)
    write(DATA / "classes.txt", "background\nfox\nowl")
    assert [blocks(outcome) for outcome in answered()] == [[1, 2, 255, 0, 0], [1, 2, 3, 0, 0]]


def test_a_class_list_that_does_not_fit_stops_init():
    with_masks(INDICES, INDICES)
    write(DATA / "labelmap.txt", "background:0,0,0::\nfox:9,9,9::")
    assert "labelmap.txt looks like a list of classes" in answered()[0].output


def test_masks_that_may_be_of_other_images_are_a_question():
    layout("images/video1_{}.jpg", ["masks/video2_{}.png"])
    assert "some are missing" in answered()[0].output


def test_a_mask_that_fits_no_pattern_stops_init():
    layout("images/{}_a.jpg", ["manual/{}_m.png"])
    layout("images/{}_b.jpg", ["manual/{}_n.png"], ids=[77])
    assert "77_n.png" in refused()


def test_masks_of_the_test_images_alone_are_not_trained_on():
    layout("train/images/{}.jpg", [])
    layout("test/images/{}.jpg", ["test/masks/{}.png"], ids=[1, 2])
    assert "no training image" in refused()


def test_a_few_smoothed_masks_among_sharp_ones():
    soft = Image.fromarray(disc(1, 3) * np.uint8(255)).resize(SIZE[::-1], Image.Resampling.BILINEAR)
    with_masks(*[disc(1) * np.uint8(255)] * 21, soft)
    assert initialised().spec["data"]["threshold"] == 128


def test_a_class_that_only_some_masks_have_is_not_an_instance():
    with_masks(block(0, 1), INDICES, block(0, 1), INDICES)
    assert len(initialised().spec["classes"]) == 3


@pytest.mark.parametrize("manual", ["manual/vessel_{}.png", "expert/gt00{}.png", "manual/{}.jpg"])
def test_a_second_folder_of_masks_is_a_question_whatever_its_names(manual):
    layout("images/{}.png", [manual, "mask/{}.png"])
    assert [blocks(outcome)[:2] for outcome in answered()] == [[1, 0], [0, 1]]


@pytest.mark.parametrize("kind", ["colours", "steps", "spread"])
def test_instances_may_be_numbered_by_any_values(kind):
    palette = np.uint8([[0, 0, 0], [128, 0, 0], [0, 128, 0], [128, 128, 0], [0, 0, 128]])
    numbered = [sum(block(8 * n, n + 1) for n in range(count)) for count in (3, 1, 4, 2, 2)]
    ways = {
        "colours": lambda mask: palette[mask],
        "steps": lambda mask: mask * 50,
        "spread": lambda mask: (mask * (255 / mask.max())).round().astype(np.uint8),
    }
    with_masks(*map(ways[kind], numbered))
    assert "number the instances" in refused()
    assert blocks(initialised("--threshold", "1")) == [1, 1, 1, 0, 0]


def test_stray_pixels_are_not_classes():
    strays = block(0)
    strays[9, 2], strays[3, 30] = 253, 2
    with_masks(strays, block(0), block(0))
    assert (initialised().mask() == block(0, 1)).all()


def test_masks_of_a_split_that_was_left_out_stop_init():
    layout("train/images/{}.jpg", ["train/masks/{}.png"])
    layout("val/images/{}.jpg", ["val/drawn/{}_x.png"], ids=[1, 2])
    assert "val/drawn/1_x.png looks like a mask" in answered()[0].output


def test_sets_of_masks_that_differ_in_their_prefix_are_one_question():
    layout("im_{}.png", ["mask_{}.png", "vessels_{}.png"])
    assert [blocks(outcome)[:2] for outcome in answered()] == [[1, 0], [0, 1]]
