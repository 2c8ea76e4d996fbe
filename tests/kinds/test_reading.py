"""Files of signals and volumes as people save them, and the rules for them."""

import tomllib

import nibabel
import numpy as np
import pytest
import torch

import cnngen
from cnngen.runtime.common.errors import InputError
from cnngen.runtime.data.manifest import DataOptions
from cnngen.runtime.data.readers import nifti, series
from cnngen.runtime.images.fitting import fitted
from cnngen.runtime.images.series import read_series
from cnngen.runtime.training.warping import Augment
from tests.support import cli, error_of

VALUES = np.random.default_rng(0).normal(size=(12, 10)).round(3)
LABELS = [1, 2] * 6
AS_THEY_ARE = {"normalize": "dataset"}


def rows(form, sign=","):
    return "".join(form.format(n=n, y=LABELS[n], x=sign.join(map(str, row))) + "\n" for n, row in enumerate(VALUES))


def proposed(folder, *flags):
    result = cli("init", folder, "-o", folder.parent / "spec.toml", "--for", "cpu", *flags)
    assert result.exit_code == 0, result.output
    return tomllib.loads((folder.parent / "spec.toml").read_text())


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


STEPS, NUMBERS = ",".join(f"t{n}" for n in range(10)), ",".join(map(str, range(10)))
FILES = {
    "A_TRAIN.tsv": rows("{y}\t{x}", "\t"),
    "A_TRAIN.txt": rows("  {y}.0000000e+00   {x}", "  "),
    "A_TRAIN.ts": "# a comment\n@problemName A\n@classLabel true 1 2\n@data\n" + rows("{x}:{y}"),
    "last.csv": rows("{x},{y}.0"),
    "excel.csv": "\ufeff" + f"id,{STEPS},Class\n{rows('{n},{x},{y}')},,\n".replace("\n", "\r\n"),
    "german.csv": f"label,{STEPS}\n{rows('{y},{x}')}".replace(",", ";").replace(".", ","),
    "reordered.csv": "sep=,\n"
    + "".join(",".join(line.split(",")[::-1]) + ",\n" for line in f"y,{STEPS}\n{rows('{y},{x}')}".split()),
    "pandas.csv": f",{NUMBERS},kind\n" + rows("{n},{x},{y}"),
    "unnamed.csv": f",{NUMBERS},10\n" + rows("{n},{x},{y}"),
}


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_gives_the_same_signals(data, name):
    (data / name).write_bytes(FILES[name].encode())
    spec = proposed(data)
    manifest = series.read(data, DataOptions(columns=spec["data"].get("columns")))
    assert (spec["task"], spec["input"], spec["classes"]) == ("classification", [1, 10], ["1", "2"])
    assert [sample.label + 1 for sample in manifest.samples] == LABELS
    np.testing.assert_allclose([manifest.read_values(sample)[:, 0] for sample in manifest.samples], VALUES, atol=1e-6)


def test_channels_come_from_colons_or_from_headings(data):
    (data / "a.ts").write_text("@targetLabel true\n@data\n1,2,3,4:5,?,7,8:0.5\n")
    (data / "b.csv").write_text("x1,y1,x2,y2,x3,y3,x4,y4,target\n1,5,2,,3,7,4,8,0.5\n")
    for name in ("a.ts", "b.csv"):
        (row,) = read_series(str(data / name), None).rows
        assert row.cells == {"target": "0.5"}
        assert fitted(row.values, (2, 4), "stretch", AS_THEY_ARE).T.tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]


@pytest.mark.parametrize(
    ("values", "fit", "expected"),
    [
        ([np.nan, 1, np.nan, 3, np.nan], "stretch", [1, 1, 2, 3]),
        ([0, 4], "stretch", [0, 1, 3, 4]),
        ([1, 2], "pad", [1, 1, 2, 2]),
        ([1, 2, 3, 4, 5, 6], "crop", [2, 3, 4, 5]),
    ],
)
def test_gaps_and_lengths(values, fit, expected):
    assert fitted(np.array(values, float)[:, None], (1, 4), fit, AS_THEY_ARE)[:, 0].tolist() == expected


def test_faults_name_their_line(data):
    (data / "a.csv").write_text(rows("{y},{x}") + "1,2,3,oops,4\n")
    with pytest.raises(InputError, match=r'a\.csv:13: "oops" is not a number'):
        series.read(data, DataOptions())
    with pytest.raises(InputError, match="may or may not hold labels"):
        read_series(str(data / "a.csv"), None, trained_width=20)


def test_two_data_sets_are_not_merged(data):
    for name in ("A_TRAIN", "A_TEST", "B_TRAIN"):
        (data / f"{name}.tsv").write_text(FILES["A_TRAIN.tsv"])
    assert "--images 'A_{split}.tsv'" in cli("init", data, "-o", data.parent / "spec.toml").output
    assert proposed(data, "--images", "A_{split}.tsv")["data"]["size"] == 10


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((40,), [1, 40]),
        ((3, 40), [3, 40]),
        ((40, 3), [3, 40]),
        ((16, 18, 20), [1, 16, 18, 20]),
        ((16, 16, 3), [3, 16, 16]),
    ],
)
def test_arrays_are_told_apart_by_their_shape(data, shape, expected):
    np.savez(data / "a.npz", x=np.random.default_rng(0).random((12, *shape)), y=LABELS)
    assert proposed(data)["input"] == expected
    assert cli("audit", data.parent / "spec.toml").exit_code == 0


def write_pairs(data, scan, mask, offset=0, moved=0):
    for number in range(3):
        values = np.random.default_rng(number).integers(0, 3, (6, 8, 10)).astype(np.int16)
        for name, content, shift in ((scan, values * 100 + offset, 0), (mask, values * 2, moved)):
            (path := data / name.format(number)).parent.mkdir(exist_ok=True)
            nibabel.Nifti1Image(content, nibabel.affines.from_matvec(np.diag([1.0, 2, 3]), [shift] * 3)).to_filename(
                path
            )


@pytest.mark.parametrize(
    ("scan", "mask"),
    [
        ("imagesTr/a_{}_0000.nii.gz", "labelsTr/a_{}.nii.gz"),
        ("case_{}/imaging.nii.gz", "case_{}/segmentation.nii.gz"),
        ("volume-{}.nii", "segmentation-{}.nii"),
        ("p{}.nii", "p{}_seg.nii.gz"),
    ],
)
def test_scans_find_their_masks(data, scan, mask):
    write_pairs(data, scan, mask, offset=-1000)
    spec = proposed(data)
    assert spec["classes"] == {"0": 0, "2": 2, "4": 4}
    assert (spec["data"]["spacing"], spec["data"]["normalize"]) == ([3, 2, 1], "dataset")  # CT
    manifest = nifti.read(data, DataOptions(task="segmentation"))
    for sample in manifest.samples:
        assert np.array_equal(manifest.read_values(sample)[..., 0], manifest.read_mask(sample) * 100.0 - 1000)


def test_a_mask_that_lies_elsewhere_is_refused(data):
    write_pairs(data, "images/{}.nii", "labels/{}.nii", moved=5)
    assert proposed(data)["data"]["normalize"] == "each"
    assert "its shape or its affine is not that of" in cli("audit", data.parent / "spec.toml").output


@pytest.mark.parametrize(
    ("shape", "classes", "flip"),
    [
        ([1, 64], ["a", "b"], False),
        ([1, 16, 16, 16], ["background", "liver"], "horizontal"),
        ([1, 16, 16, 16], ["background", "kidney_left"], False),
        ([1, 16, 16, 16], ["0", "1"], False),
    ],
)
def test_nothing_with_a_direction_is_mirrored(shape, classes, flip):
    spec = {"input": shape, "classes": classes, "model": {"preset": "unet3d"}, "train": {"recipe": "fast"}}
    assert cnngen.explain(spec)["decisions"]["flip"]["value"] == flip


def test_keys_for_other_kinds_are_refused():
    assert "does nothing for signals" in error_of({"input": [1, 64], "classes": 2, "augment": {"rotate": 5}})
    assert "holds no images" in error_of({"input": [3, 32, 32], "classes": 2, "data": {"format": "series"}})


def test_augmentation_shifts_by_whole_steps_and_mirrors_the_last_axis():
    ramps = torch.arange(40.0).expand(32, 1, 40).contiguous()
    shifts = Augment(shift=0.1)(ramps, ramps)[0][:, 0, 10:30] - ramps[:, 0, 10:30]
    torch.testing.assert_close(shifts, shifts[:, :1].round().expand(-1, 20), atol=1e-3, rtol=0)
    assert 2 <= shifts.abs().max() < 4.01
    volumes = torch.rand(1, 1, 4, 5, 6).repeat(32, 1, 1, 1, 1)
    flipped = Augment(flip="horizontal")(volumes, volumes)[0]
    found = [[torch.allclose(each, way, atol=1e-5) for way in (volumes[0], volumes[0].flip(-1))] for each in flipped]
    assert set(map(tuple, found)) == {(True, False), (False, True)}
