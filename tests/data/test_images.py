import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from cnngen.runtime.images import IGNORED, geometry
from cnngen.runtime.images.decoding import decode_image, fit_mask, fit_pixels, load, read_fitted
from cnngen.runtime.images.geometry import placement
from cnngen.runtime.inference.stream import listed
from tests.data.helpers import exif, images, noise, refusal, save, write

ORANGE = (250, 120, 10)


def png16(path, pixels):
    """Pillow cannot write 16-bit colour."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width, bands = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[bands], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    return path


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.JPG", "RGB", {}),
        ("a.jpg", "CMYK", {}),
        ("a.jpg", "P", {"format": "GIF"}),
        ("a.png", "P", {}),
        ("a.png", "RGBA", {}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.bmp", "RGB", {}),
        ("a.tif", "RGB", {"compression": "tiff_lzw"}),
        ("a.tif", "RGBA", {}),
        ("a.tif", "CMYK", {}),
        ("a.tif", "P", {}),
    ],
)
def test_formats_keep_their_colours(tmp_path, name, mode, options):
    image = Image.new("RGB", (6, 4), ORANGE)
    pixels = load(save(tmp_path / name, image.quantize() if mode == "P" else image.convert(mode), **options), 3)
    assert (pixels.shape, pixels.dtype) == ((4, 6, 3), np.uint8)
    np.testing.assert_allclose(pixels[0, 0], ORANGE, atol=2)


def test_alpha_is_laid_on_white(tmp_path):
    path = save(tmp_path / "a.png", np.array([[[0, 0, 0, 0], [0, 0, 0, 255], [0, 0, 0, 128]]], np.uint8))
    assert load(path, 3)[0, :, 0].tolist() == [255, 0, 127]
    assert load(path, 4)[0, :, 3].tolist() == [0, 255, 128]
    assert load(save(tmp_path / "p.png", Image.new("P", (1, 1)), transparency=0), 3).tolist() == [[[255] * 3]]


def test_grey_and_colour_convert_both_ways(tmp_path):
    assert load(save(tmp_path / "g.png", Image.new("L", (1, 1), 7)), 3).tolist() == [[[7, 7, 7]]]
    assert load(save(tmp_path / "c.png", Image.new("RGB", (1, 1), ORANGE)), 1).tolist() == [[[146]]]
    assert load(save(tmp_path / "b.tif", Image.new("1", (1, 1), 1)), None).tolist() == [[[255]]]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_upright(tmp_path, orientation):
    pixels = noise("photo", 4, 6, 3)
    path = save(tmp_path / "a.png", pixels, exif=exif(orientation))
    expected = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    np.testing.assert_array_equal(load(path, 3), expected)
    np.testing.assert_array_equal(load(save(tmp_path / "a.tif", pixels, exif=exif(orientation)), 3), expected)
    tifffile.imwrite(tmp_path / "b.tif", pixels.astype(np.uint16), extratags=[(274, "H", 1, orientation)])
    np.testing.assert_array_equal(load(tmp_path / "b.tif", 3), expected)


@pytest.mark.parametrize(("name", "options"), [("a.png", {}), ("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"})])
def test_16_bit_grey_keeps_its_values(tmp_path, name, options):
    pixels = load(save(tmp_path / name, np.array([[0, 4095], [300, 65535]], np.uint16), **options), 1)
    assert (pixels.dtype, pixels.ravel().tolist()) == (np.float32, [0, 4095, 300, 65535])


@pytest.mark.parametrize("bands", [2, 3, 4])
def test_16_bit_colour_png_keeps_its_low_bits(tmp_path, bands):
    pixels = np.arange(4 * 5 * bands).reshape(4, 5, bands) * 51
    np.testing.assert_array_equal(load(png16(tmp_path / "a.png", pixels), bands), pixels)


def test_16_bit_alpha_is_laid_on_white(tmp_path):
    path = png16(tmp_path / "a.png", np.array([[[9, 9, 9, 65535], [9, 9, 9, 0]]]))
    assert load(path, 3)[0, :, 0].tolist() == [9, 65535]


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("layout", ["contig", "separate", "pages"])
def test_many_bands(tmp_path, dtype, layout):
    pixels = noise("bands", 9, 11, 6).astype(dtype)
    stored = pixels if layout == "contig" else pixels.transpose(2, 0, 1)
    options = {} if layout == "pages" else {"planarconfig": layout}
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack", **options)
    loaded = load(tmp_path / "a.tif", 6)
    np.testing.assert_array_equal(loaded, pixels)
    assert loaded.dtype == (np.uint8 if dtype == np.uint8 else np.float32)
    assert read_fitted(tmp_path / "a.tif", (6, 4, 4), "crop")[0].shape == (4, 4, 6)
    assert "takes 3 channels, but the image has 6" in refusal(load, tmp_path / "a.tif", 3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "gif"])
def test_a_truncated_image_is_named(tmp_path, suffix):
    path = save(tmp_path / f"a.{suffix}", noise("a", 64, 64, 3))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert refusal(load, path, 3).startswith(f"{path}: ")


def test_other_unreadable_files(tmp_path, monkeypatch):
    assert "empty" in refusal(load, write(tmp_path / "a.png", ""), 3)
    assert "not an image" in refusal(load, write(tmp_path / "a.png", "<html>"), 3)
    assert "No such file" in refusal(load, tmp_path / "b.png", 3)
    monkeypatch.setattr(geometry, "MAX_PIXELS", 50)
    assert "8x12 is over the limit of 50 pixels" in refusal(load, images(tmp_path, "c.png") / "c.png", 3)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 30)
    assert "exceeds limit" in refusal(load, tmp_path / "c.png", 3)


def test_a_camera_tag_of_the_wrong_type_does_not_keep_a_photo_from_turning(tmp_path):
    entries = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")  # a resolution as text
    block = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    pixels = noise("a", 8, 12, 3)
    np.testing.assert_array_equal(load(save(tmp_path / "a.png", pixels, exif=block), 3), np.rot90(pixels, -1))
    np.testing.assert_array_equal(load(save(tmp_path / "b.png", pixels, exif=b"Exif\0\0damaged!"), 3), pixels)


@pytest.mark.parametrize(
    ("fit", "rectangle"), [("crop", (0, -10, 20, 40)), ("pad", (5, 0, 10, 20)), ("stretch", (0, 0, 20, 20))]
)
def test_placement(fit, rectangle):
    place = placement((100, 200), (20, 20), fit)
    top, left, height, width = rectangle
    assert (place.top, place.left, place.height, place.width) == rectangle
    assert place.to_input(np.array([[0, 0, 200, 100]])).tolist() == [[left, top, left + width, top + height]]
    boxes = np.arange(24.0).reshape(2, 3, 4)
    np.testing.assert_allclose(place.to_original(place.to_input(boxes)), boxes, atol=1e-9)


@pytest.mark.parametrize("fit", ["crop", "pad", "stretch"])
@pytest.mark.parametrize("size", [(37, 91), (91, 37), (5, 3), (1, 300)])
def test_the_resize_rule_is_three_lines_of_pillow(tmp_path, fit, size):
    path = images(tmp_path, "a.png", size=size) / "a.png"
    place = placement(size, (24, 32), fit)
    canvas = Image.new("RGB", (32, 24))
    canvas.paste(Image.open(path).resize((place.width, place.height), Image.BILINEAR), (place.left, place.top))
    pixels, original, _ = read_fitted(path, (3, 24, 32), fit)
    np.testing.assert_array_equal(pixels, np.asarray(canvas))
    assert original == size


@pytest.mark.parametrize("fit", ["crop", "pad", "stretch"])
def test_image_mask_and_box_land_together(tmp_path, fit):
    mask = np.zeros((40, 80), np.uint8)
    mask[8:24, 32:48] = 1
    pixels, _, _ = read_fitted(save(tmp_path / "a.png", mask * 255), (1, 20, 20), fit)
    fitted = fit_mask(mask, (20, 20), fit)
    rows, columns = np.nonzero(fitted == 1)
    box = placement((40, 80), (20, 20), fit).to_input(np.array([32, 8, 48, 24]))
    assert [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] == box.tolist()
    np.testing.assert_array_equal(pixels[..., 0] > 127, fitted == 1)
    assert (fitted == IGNORED).sum() == (200 if fit == "pad" else 0)


def test_image_files(tmp_path):
    images(tmp_path, "b/2.png", "b/c/1.jpg", "b/.hidden.png", "a.png")
    found = listed([tmp_path / "b", tmp_path / "a.png", tmp_path / "missing.png"])
    assert [Path(path).relative_to(tmp_path).as_posix() for path in found] == [
        "b/2.png",
        "b/c/1.jpg",
        "a.png",
        "missing.png",
    ]
    assert "holds no images" in refusal(listed, write(tmp_path / "empty/notes.txt", "").parent)


def test_a_missing_codec_names_its_library(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((9, 11, 3), np.uint16), photometric="rgb", compression="zlib")
    monkeypatch.setattr(tifffile.TIFF, "DECOMPRESSORS", {})
    assert "pip install imagecodecs" in refusal(load, tmp_path / "a.tif", 3)


@pytest.mark.parametrize("fit", ["crop", "pad", "stretch"])
@pytest.mark.parametrize(
    ("name", "size", "shrink"),
    [
        ("a.jpg", (640, 400), 8),
        ("a.jpg", (640, 380), 4),
        ("a.jpg", (642, 400), 2),
        ("a.jpg", (641, 400), 1),
        ("a.jpg", (640, 88), 1),
        ("a.png", (640, 400), 1),
    ],
)
def test_a_large_jpeg_is_decoded_small_and_stays_in_place(tmp_path, name, size, shrink, fit):
    path = tmp_path / name
    Image.fromarray(noise("smooth", 6, 8, 3)).resize(size, Image.Resampling.BICUBIC).save(path, exif=exif(6))
    assert decode_image(path.read_bytes(), 3, min_side=48)[1] == shrink
    pixels, original, _ = read_fitted(path, (3, 24, 20), fit)
    assert original == size  # turned upright
    assert np.abs(pixels.astype(int) - fit_pixels(load(path, 3), (24, 20), fit)).mean() < 1


def test_a_tiff_files_bytes_are_let_go_without_the_collector(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 8, 5), np.uint16), photometric="minisblack")
    data = (tmp_path / "a.tif").read_bytes()
    holders = sys.getrefcount(data)
    assert decode_image(data, 5)[0].size == 320
    assert sys.getrefcount(data) == holders
