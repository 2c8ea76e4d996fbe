import gzip
import pickle
import struct

import numpy as np
import pytest

from cnngen.runtime.data.manifest import DataOptions
from cnngen.runtime.data.readers import arrays
from tests.data.helpers import noise, refusal
from tests.data.preparing import prepare

PIXELS = noise("arrays", 6, 8, 10, 3)
LABELS = np.array([2, 0, 1, 1, 0, 2])


def read(root, **options):
    return arrays.read(root, DataOptions(**options))


def pixels(dataset, channels=3):
    return prepare(dataset, DataOptions(), (channels, 8, 10), "crop", hold_out=False).images


@pytest.mark.parametrize("keys", [("x_{}", "y_{}"), ("{}_images", "{}_labels")])
def test_npz_with_splits(tmp_path, keys):
    splits = {"train": slice(4), "test": slice(4, 6)}
    stored = {k.format(s): a[rows] for s, rows in splits.items() for k, a in zip(keys, (PIXELS, LABELS), strict=True)}
    np.savez(tmp_path / "data.npz", **stored)
    for root in (tmp_path, tmp_path / "data.npz"):
        dataset = read(root)
        assert {split: [s.label for s in samples] for split, samples in dataset.splits.items()} == {
            "train": [2, 0, 1, 1],
            "test": [0, 2],
        }
        np.testing.assert_array_equal(pixels(pickle.loads(pickle.dumps(dataset))), PIXELS)


def test_channels_first_one_hot_and_class_names(tmp_path):
    stored = {"x": PIXELS.transpose(0, 3, 1, 2).astype(np.int64), "y": np.eye(3)[LABELS], "class_names": [*"zyx"]}
    np.savez_compressed(tmp_path / "train.npz", **stored)
    dataset = read(tmp_path)
    assert (dataset.classes, [sample.label for sample in dataset.samples]) == (["z", "y", "x"], LABELS.tolist())
    assert pixels(dataset).dtype == np.uint8
    np.testing.assert_array_equal(pixels(dataset), PIXELS)


def test_npy_floats_for_regression_and_multilabel(tmp_path):
    np.save(tmp_path / "x.npy", PIXELS / 255)
    np.save(tmp_path / "y.npy", LABELS / 4)
    dataset = read(tmp_path, task="regression")
    assert (dataset.classes, dataset.samples[0].values) == (["target_0"], (0.5,))
    np.testing.assert_allclose(pixels(dataset), PIXELS / 255, rtol=1e-6)
    assert "whole numbers" in refusal(read, tmp_path)
    np.save(tmp_path / "y.npy", np.stack([LABELS > 0, LABELS > 1], axis=1))
    assert [sample.values for sample in read(tmp_path, task="multilabel").samples[:3]] == [(1, 1), (0, 0), (1, 0)]


def test_idx(tmp_path):
    def idx(values):
        return struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape) + values.astype("u1").tobytes()

    for name, values in (("images-idx3-ubyte", PIXELS[..., 0]), ("labels-idx1-ubyte", LABELS)):
        (tmp_path / f"train-{name}").write_bytes(idx(values))
        (tmp_path / f"train-{name}.gz").write_bytes(gzip.compress(idx(values)))
        (tmp_path / f"t10k-{name}.gz").write_bytes(gzip.compress(idx(values[:2])))
    dataset = read(tmp_path, classes=["a", "b", "c"])
    assert [sample.label for sample in dataset.splits["test"]] == [2, 0]
    np.testing.assert_array_equal(pixels(dataset, 1)[:6], PIXELS[..., :1])
    (tmp_path / "train-images-idx3-ubyte").write_bytes(idx(PIXELS[..., 0])[:-1])
    assert "damaged" in refusal(read, tmp_path)


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        ({"x": PIXELS, "y": np.array([{}] * 6)}, "pickled"),
        ({"x": PIXELS, "y": LABELS[:5]}, "y (5,)"),
        ({"x": PIXELS.reshape(6, -1), "y": LABELS}, "x (6, 240)"),
        ({"x": PIXELS, "y": np.array([0, 1, np.nan, 0, 1, 0])}, "rows 2 are not finite"),
        ({"x": PIXELS, "y": LABELS, "classes": ["a", "b"]}, "2 classes are named"),
        ({"x": PIXELS, "y": np.zeros((6, 0))}, "y (6, 0)"),
    ],
)
def test_bad_arrays(tmp_path, stored, cause):
    np.savez(tmp_path / "data.npz", **stored)
    assert cause in refusal(read, tmp_path)
