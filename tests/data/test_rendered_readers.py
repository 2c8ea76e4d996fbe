"""A project gets only the parts of the readers that its spec uses, and they read what the whole source does."""

import subprocess
import sys
from pathlib import Path

import pytest

from cnngen.pinning import data_options
from cnngen.spec.schema import Spec
from tests.data.helpers import class_folders, images, save, write
from tests.data.journeys import DATA, by_hand, read_as
from tests.data.test_boxes import BOXES, as_voc
from tests.data.test_mask_labels import block, layout
from tests.data.test_regions import KITE, TRIANGLE, WRITERS, labelme

SUMMARY = """(
    manifest.classes,
    {split: [sample.name for sample in samples] for split, samples in manifest.splits.items()},
    [int(manifest.read_mask(s).sum()) for s in manifest.samples] if getattr(manifest, "read_mask", None) else None,
)"""


def folders():
    write(class_folders(DATA / "train", a=3, b=3, c=3) / "../rows.csv", "1.png,a\n2.png,b")
    images(DATA, "test/1.png", "test/2.png")
    write(DATA / "held.txt", "a/0.png")


def table():
    write(images(DATA, "a.png", "b.png", "c.png") / "labels.csv", "image,tags\na,1\nb,2\nc,1")


def masks():
    layout("images/{}.jpg", ["masks/{}.png"])
    save(DATA / "masks/21.png", block(0, 1))


def layers():
    layout("images/{}.jpg", ["masks/{}_a.png", "masks/{}_b.png"])


def voc():
    as_voc(as_voc(DATA, BOXES), BOXES, name="b")


def flagged():
    for n in range(3):
        labelme(n, flags={"fox": n > 0, "owl": n == 0})


def shapes(format):
    return lambda: WRITERS[format]([[("fox", KITE)], [("owl", TRIANGLE)], [("owl", KITE), ("fox", TRIANGLE)]])


CASES = [
    (folders, "classification", "folders", 'labels = "rows.csv"\nval = "held.txt"'),
    (
        folders,
        "classification",
        "folders",
        'skip = ["*.txt", "*.csv", "train/c"]\ngroup = "\\\\d"\nrename = { a = "z" }',
    ),
    *((table, task, "table", "") for task in ("classification", "multilabel", "regression")),
    (masks, "segmentation", "masks", "threshold = 1"),
    (layers, "segmentation", "masks", 'images = "images/{id}.jpg"\nlabels = "masks/{id}_{class}.png"'),
    (layers, "segmentation", "masks", 'labels = "masks/{id}_*.png"'),
    *((flagged, task, "labelme", "") for task in ("classification", "multilabel")),
    (voc, "detection", "voc", ""),
    *((shapes(format), task, format, "") for format in WRITERS for task in ("detection", "segmentation")),
]


@pytest.mark.parametrize(("make", "task", "format", "keys"), CASES)
def test_a_project_reads_what_the_source_does(run, make, task, format, keys):
    make()
    spec, manifest, _ = read_as(by_hand(f'task = "{task}"', f'format = "{format}"\n{keys}'))
    assert (result := run("render", "hand.toml", "-o", "project")).exit_code == 0, result.output
    script = [
        "import sys; from pathlib import Path; sys.path.insert(0, 'project')",
        f"from runtime.data.manifest import DataOptions; from runtime.data.readers.{format} import read",
        f"manifest = read(Path('data'), DataOptions(**{data_options(Spec.model_validate(spec))}))",
        f"print({SUMMARY})",
    ]
    done = subprocess.run([sys.executable, "-c", "\n".join(script)], capture_output=True, text=True)
    assert (done.stderr, done.stdout.strip()) == ("", str(eval(SUMMARY, {"manifest": manifest})))


def test_class_folders_need_few_lines(run):
    class_folders(DATA, a=3, b=3)
    by_hand("classes = 2")
    assert run("render", "hand.toml", "-o", "project").exit_code == 0
    assert sum(len(path.read_text().splitlines()) for path in Path("project/runtime/data/readers").glob("*.py")) <= 175
