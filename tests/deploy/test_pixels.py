"""Images of over 8 bits, and of more than three bands, keep their signal from the file to the prediction."""

import numpy as np
import pytest
import tifffile
import torch

import cnngen
from cnngen.runtime.images.decoding import fit_pixels, load
from cnngen.runtime.training.band_ranges import common_range, extremes
from cnngen.survey.depth import is_deep
from tests.data.helpers import class_folders, noise, save
from tests.data.test_images import png16

from .projects import new_project, train
from .test_export import assert_same, exported, onnx_results
from .test_journeys import initialised

RANDOM = np.random.default_rng(0)


def tiff(path, values, no_data=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    tags = [] if no_data is None else [(42113, "s", 0, str(no_data), True)]
    tifffile.imwrite(path, values, extratags=tags, **options)
    return path


@pytest.mark.parametrize(
    ("dtype", "value", "is_tagged"),
    [
        *[("f4", value, False) for value in (np.nan, -np.inf, -9999, -999, 9999, -3.4028235e38, 9.96921e36)],
        *[("f4", -0.1, True), ("f4", np.nan, True), ("u2", 0, True), ("u2", 65535, True), ("i2", -32768, False)],
        ("f8", -1.7976931348623157e308, True),
    ],
)
def test_no_data_is_recognised(tmp_path, dtype, value, is_tagged):
    path = tiff(tmp_path / "a.tif", np.array([[3, value], [value, 80]], dtype), value if is_tagged else None)
    np.testing.assert_array_equal(load(path, 1).ravel(), [3, np.nan, np.nan, 80])


@pytest.mark.parametrize(("dtype", "values"), [("i2", [-999, -1000, -950, 40]), ("u2", [0, 9, 65535, 9999])])
def test_air_in_a_scan_and_saturated_pixels_are_data(tmp_path, dtype, values):
    assert load(tiff(tmp_path / "a.tif", np.array([values], dtype)), 1).ravel().tolist() == values


@pytest.mark.parametrize("size", [(8, 8), (50, 50)])
def test_resizing_neither_spreads_nor_blends_missing_data(size):
    pixels = np.full((32, 32, 1), 7, np.float32)
    pixels[::3, ::3] = pixels[:16, :16] = np.nan
    fitted = fit_pixels(pixels, size, "stretch")
    assert 0.1 < np.isnan(fitted).mean() < 0.27 and np.allclose(fitted[~np.isnan(fitted)], 7, rtol=1e-4)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("i2", -1), ("f4", 1)])
def test_white_is_zero_at_any_depth(tmp_path, dtype, white):
    values = noise("a", 4, 6).astype(dtype)
    inverted = tiff(tmp_path / "a.tif", white - values, photometric="miniswhite")
    np.testing.assert_array_equal(load(inverted, 1)[..., 0], values)


@pytest.mark.parametrize(("dtype", "tag"), [("u1", "unassalpha"), ("u1", "assocalpha"), ("u2", "unassalpha")])
def test_infrared_tagged_as_alpha_is_a_fourth_channel(tmp_path, dtype, tag):
    for name in ("a/0", "a/1", "b/0", "b/1"):
        bands = noise(name, 16, 16, 4).astype(dtype)
        path = tiff(tmp_path / f"data/{name}.tif", bands, photometric="rgb", extrasamples=[tag])
    spec = initialised(tmp_path / "data")
    assert (spec["input"][0], spec["data"].get("high_depth", False)) == (4, dtype == "u2")
    np.testing.assert_array_equal(load(path, 4), bands)


def test_a_cut_out_with_soft_edges_has_three_channels(tmp_path):
    for name in ("a/0", "a/1", "b/0", "b/1"):
        alpha = np.pad(np.pad(np.full((8, 8), 255, np.uint8), 1, constant_values=100), 3)
        save(tmp_path / f"data/{name}.png", np.dstack([noise(name, 16, 16, 3), alpha]))
    assert initialised(tmp_path / "data")["input"][0] == 3


def test_a_stray_pixel_sets_no_range_but_small_bright_objects_do():
    images = RANDOM.uniform(0, 1, (20, 64, 64, 3))
    images[:, 5, 5, 0] = 1e6  # a hot pixel in every image
    images[:, :3, :3, 1] = 40
    images[0, :9, :9, 2] = -5555  # an unknown code, in one image
    lows, highs = common_range(extremes(image, 4) for image in images)
    assert (lows, highs) == (pytest.approx([0, 0, -3], abs=0.02), pytest.approx([1, 40, 1], abs=0.02))


def test_headers_tell_the_depth(tmp_path):
    grey = np.zeros((4, 4), np.uint16)
    deep = [
        save(tmp_path / "a.png", grey),
        save(tmp_path / "a.pgm", grey),
        png16(tmp_path / "b.png", np.zeros((4, 4, 3))),
    ]
    deep += [tiff(tmp_path / "a.tif", grey, bigtiff=True), tiff(tmp_path / "b.tif", grey / 2, byteorder=">")]
    plain = [save(tmp_path / name, noise("a", 4, 4, 3)) for name in ("c.png", "c.tif", "c.ppm")]
    assert [is_deep(str(path)) for path in [*deep, *plain, tmp_path / "gone.png"]] == [True] * 5 + [False] * 4


def test_a_spec_that_pins_everything_else_gets_the_depth_from_its_data(tmp_path):
    data = class_folders(tmp_path / "data", a=3, b=3)
    spec = {"input": [3, 32, 32], "classes": 2, "data": {"path": str(data), "size": 5, "format": "folders"}}
    assert "runtime/images/high_depth.py" not in cnngen.render(spec, tmp_path / "plain")
    png16(data / "b/deep.png", np.zeros((4, 4, 3)))
    assert "runtime/images/high_depth.py" in cnngen.render(spec, tmp_path / "deep")


@pytest.fixture(scope="module")
def bands(tmp_path_factory):
    """The class shows only in a band of 0 to 1, beside one of 0 to 3,000. Some images have a corner without data."""
    data = tmp_path_factory.mktemp("bands") / "data"
    for name, level in (("crop", 0.7), ("bare", 0.2)):
        for number in range(20):
            faint, strong = RANDOM.normal(level, 0.05, (20, 24)), RANDOM.uniform(0, 3000, (2, 20, 24))
            values = np.dstack([faint, *strong]).astype("f4")
            values[: 10 * (number % 2), :12] = -1234
            values[15, 15, 0] = 500 if number == 4 else level
            tiff(data / name / f"{number}.tif", values, -1234, photometric="rgb")
    return train(new_project(data.parent, data, input=[3, 16, 16], augment={"enabled": False}), epochs=8)


def test_each_band_has_its_range_and_missing_data_is_not_measured(bands):
    stored = torch.load(bands.checkpoint)["preprocessing"]
    lows, highs = stored["range"]
    assert 0 < lows[0] < 0.2 and 0.7 < highs[0] < 1 and 0 < lows[1] < 500 and 2500 < highs[1] < 3000
    assert lows[1] + stored["mean"][1] * (highs[1] - lows[1]) == pytest.approx(1500, abs=30)
    assert all(result["label"] in result["file"].split("data")[-1] for result in bands.predictions(bands.data))


def test_run_onnx_reads_deep_images_as_predict_does(bands):
    grey = tiff(bands.folder / "grey.tif", noise("grey", 9, 30).astype("f4") / 255, photometric="miniswhite")
    files = [
        bands.data / "crop/1.tif",
        bands.data / "bare/4.tif",
        grey,
        png16(bands.folder / "a.png", noise("a", 9, 9, 3)),
    ]
    assert_same(onnx_results(bands, exported(bands), files), bands.predictions(*files))


def test_a_single_range_reads_images_as_version_0_1_did(bands):
    values = RANDOM.uniform(-50, 300, (16, 16)).astype("f4")
    values[0, :2] = np.nan, -9999
    path = tiff(bands.folder / "old.tif", values, -9999, photometric="miniswhite")
    preprocessing = bands.module("runtime.engine.preprocessing").Preprocessing((3, 16, 16), "crop", range=(10, 200))
    pixels = bands.module("runtime.inference.stream").read_one(preprocessing, (0, str(path)))[0]
    np.testing.assert_allclose(pixels[..., 2], (np.nan_to_num(values, nan=-9999) - 10) * 255 / 190, rtol=1e-5)


def test_a_project_for_bytes_refuses_a_checkpoint_of_deep_images(bands, tmp_path):
    project = new_project(tmp_path, bands.data, input=[3, 16, 16], classes=2, data={"size": 9})
    assert "`high_depth = true`" in project("predict", bands.checkpoint, bands.data, status=2)[1]
