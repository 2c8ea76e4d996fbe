import pytest

from cnngen.runtime.data.manifest import DataOptions
from cnngen.runtime.data.readers import table
from tests.data.helpers import images, labels, names, refusal, write

WEIGHTS = {"img/a.png": (0.5,), "img/b.png": (-12.25,), "img/c d.png": (3.0,)}


@pytest.fixture
def read(tmp_path):
    images(tmp_path, *WEIGHTS)

    def read(text, task="regression", name="labels.csv", **options):
        write(tmp_path / name, text)
        return table.read(tmp_path, DataOptions(task=task, **options))

    return read


def values(dataset):
    return {sample.name: sample.values for sample in dataset.samples}


@pytest.mark.parametrize(
    "text",
    [
        "image,weight\nimg/a.png,0.5\nimg/b.png,-12.25\nimg/c d.png,3\n",
        "\ufeffImage;Weight\r\nimg\\a.png;0,5\r\n\r\n;\r\nIMG\\B.PNG;-12,25\r\nimg\\c d.png;3\r\n",
        "sep=;\nWeights, by scale;;\nExported;2024\n\nfile;weight;\na; 0,5 ;\nb;\u221212,25;\nc d;3;",
        'weight,image\r"0,5",a.png\r"-12,25", b.png\r3,"c d.png"\r',
        "image\tweight\nC:\\data\\img\\a.png\t5e-1\n./img/b.png\t-12.25\n# a remark\nimage\tweight\nc d.png\t+3\n",
        ",image,weight\n0,a.png,.5\n1,b.png,-12.25\n2,c d.png,3.\n",
        'image      weight\na.png\t0.5\n  b.png   -12.25  \n"c d.png"  3\n',
        '"image" , "weight"\n"a.png" , 0.5\n"b.png" , -12.25\n"c d.png" , 3\n',
    ],
)
def test_tables_as_people_save_them(read, text):
    assert values(read(text)) == values(read(text, columns=["WEIGHT"])) == WEIGHTS


def test_a_table_without_headings(read):
    text = 'img/a.png     0.5  x\nimg/b.png  -12.25  y\n"img/c d.png"   3  x\n'
    assert "`header" in refusal(read, text)
    assert values(read(text, header=["image", "weight", "kind"], columns=["weight"])) == WEIGHTS


@pytest.mark.parametrize("missing", ["gone.png", "17"])
def test_a_first_row_without_its_image_is_not_taken_for_the_headings(read, missing):
    assert "labels.csv:2: there is no image" in refusal(read, f"image,weight\n{missing},1\na.png,2\n")


def test_every_bad_row_is_named(read):
    message = refusal(read, "image,weight\na.png,heavy\nb.png,1,5\nz.png,1\nc d.png,\nb.png,nan\n")
    for expected in (':2: "heavy"', ":3: 3 values", ":4: there is no image", ':5: ""', ':6: "nan"'):
        assert f"labels.csv{expected}" in message


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(("1,234", "0,5"), 1.234), (("1.234", "0.5"), 1.234), (("1,234", "7"), None), (("1.234", "0,5"), None)],
)
def test_a_mark_before_three_digits_needs_evidence(read, cells, expected):
    text = "image;weight\na.png;{}\nb.png;{}\n".format(*cells)
    if expected:
        assert read(text).samples[0].values == (expected,)
    else:
        assert "could be 1.234 or 1234" in refusal(read, text)


def test_text_that_cannot_be_split(read, tmp_path):
    assert "labels.csv:2" in refusal(read, 'image,weight\na.png,"1\nb.png,2\n')
    assert "no column names" in refusal(read, "")
    for encoding in ("utf-16", "utf-16-le", "cp1252"):
        (tmp_path / "labels.csv").write_bytes("image,größe\na.png,1\n".encode(encoding))
        assert "Save the file as UTF-8" in refusal(table.read, tmp_path, DataOptions("regression"))


def test_choosing_columns(read):
    text = "image,x,y\na.png,1,2\n"
    assert "among x, y" in refusal(read, text)
    assert "no column z" in refusal(read, text, columns=["z"])
    assert "`targets` is 2" in refusal(read, text, columns=["x"], classes=2)
    assert "2 columns are called" in refusal(read, "image,x,x\na.png,1,2\n", columns=["x"])
    assert read(text, classes=2).samples[0].values == (1, 2)
    assert read(text, classes=["y", "x"]).samples[0].values == (2, 1)
    assert read(text, classes=["height"], columns=["y"]).classes == ["height"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("image,kind\na,dog\nb,cat\nc d, dog\n", {}),
        ("image,cat,dog\na,0,1\nb,1.000e+00,0.0\nc d,FALSE,TRUE\n", {}),
        ("image,kind\na,1\nb,0.0\nc d,1\n", {"classes": ["cat", "dog"]}),
        ("image,kind\na,Dog\nb,CAT\nc d,dog\n", {"classes": ["cat", "dog"]}),
        ("image,kind\na,pug\nb,cat\nc d,dog\nc d,dog\n", {"rename": {"pug": "dog"}}),
    ],
)
def test_classification(read, text, options):
    assert list(labels(read(text, "classification", **options)).values()) == ["dog", "cat", "dog"]


def test_doubtful_classes(read):
    assert "differ only in case" in refusal(read, "image,kind\na,dog\nb,Dog\n", "classification")
    assert ':3: "N/A" is not a class' in refusal(read, "image,kind\na,dog\nb,N/A\n", "classification")
    assert "differ only in case" in refusal(read, "image,kind\na,big dog\nb,big_dog.\n", "classification")
    assert "not text" in refusal(read, 'image,kind\na,"dog\nb,cat"\n', "classification")
    assert "another label or split at" in refusal(read, "image,kind\na,dog\na,cat\n", "classification")
    assert ":2: the row has 2 classes" in refusal(read, "image,x,y\na,1,1\nb,0,1\n", "classification")


@pytest.mark.parametrize(
    "text",
    [
        "image,cat,dog\na,1,1\nb,0,1\nc d,0,0\n",
        "image,tags\na,dog;cat\nb,dog\nc d,\n",
        "image,tags\na,dog cat\nb,dog\nc d\n",
        "image,tags\na,\"['dog', 'cat']\"\nb,['dog']\nc d,[]\n",
        "image,tags\na,dog\nb,dog\na,cat\nc d,\n",
    ],
)
def test_multilabel(read, text):
    dataset = read(text, "multilabel")
    assert (dataset.classes, list(values(dataset).values())) == (["cat", "dog"], [(1, 1), (0, 1), (0, 0)])


def test_multilabel_rename_and_drop(read):
    dataset = read("image,x,y,z\na,1,0,0\nb,0,0,1\n", "multilabel", rename={"x": "y"}, drop=["z"])
    assert (dataset.classes, list(values(dataset).values())) == (["y"], [(1,), (0,)])


def test_split_and_group_columns(read):
    dataset = read("image,Split,patient,w\na,train,P1,1\nb,Validation,p1,2\nc d,test,p2,3\n", group="patient")
    assert names(dataset) == {"train": ["img/a.png"], "val": ["img/b.png"], "test": ["img/c d.png"]}
    assert [sample.group for sample in dataset.samples] == ["p1", "p1", "p2"]


def test_a_table_for_each_split(tmp_path):
    images(tmp_path, "train/1.png", "train/2.png", "valid/1.png", "test/1.png")
    write(tmp_path / "train.csv", ",id,label\n1,2,x\n2,1,y\n")
    write(tmp_path / "valid.csv", "label,id\nx,1\n")
    write(tmp_path / "test.csv", "id\n1\n")
    write(tmp_path / "sample_submission.csv", "id,label\n1,x\n")
    dataset = table.read(tmp_path, DataOptions())
    assert labels(dataset) == {"train/2.png": "x", "train/1.png": "y", "valid/1.png": "x"}
    assert dataset.splits.keys() == {"train", "val"}


def test_a_missing_image_is_not_its_namesake_elsewhere(tmp_path):
    images(tmp_path, "x/1.png", "y/2.png")
    write(tmp_path / "labels.csv", "image,kind\nx/1.png,p\nx/2.png,q\n")
    assert 'no image "x/2.png"' in refusal(table.read, tmp_path, DataOptions())


def test_several_tables_need_labels(read):
    read("image,w\na,1\n", name="one.csv")
    assert '`labels = "one.csv"`' in refusal(read, "image,w\na,2\n", name="two.csv")
    assert read("image,w\na,2\n", name="two.csv", labels="two.csv").samples[0].values == (2,)
