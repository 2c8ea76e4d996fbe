import csv
import json
import re
from html.parser import HTMLParser
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from cnngen.runtime.report.charts import Series, chart
from cnngen.runtime.report.detection import DetectionReport
from cnngen.runtime.report.range_test import suggest
from cnngen.runtime.report.segmentation import SegmentationReport
from cnngen.runtime.tasks.boxes import Detections
from cnngen.runtime.training.tasks.box_precision import match
from tests.data.helpers import class_folders

from .projects import new_project, train

OWN_SECTIONS = {
    "classification": ["Each class", "Confusion matrix"],
    "multilabel": ["Each label", "Confusion"],
    "regression": ["Predicted against true values", "Each target"],
    "segmentation": ["Each class", "Confusion matrix", "Typical images"],
    "detection": ["Precision and recall", "Each class", "Confusion matrix", "Typical images"],
}


class Page(HTMLParser):
    def __init__(self, run):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed((run / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append((self.tags[-1][0] if self.tags else "", text))

    def within(self, name):
        return [text for tag, text in self.texts if tag == name]

    def after(self, start, count):
        texts = [text for _, text in self.texts]
        return texts[texts.index(start) + 1 :][:count]


def test_it_has_every_section_and_fetches_nothing(project, task):
    page = Page(project.run)
    sections = ["Scores", "Training", *OWN_SECTIONS[task], "The worst mistakes", "A training batch", "Settings"]
    assert page.within("h2") == sections
    links = [given[key] for _, given in page.tags for key in ("src", "href") if key in given]
    assert len(links) >= 8 and all(link.startswith("data:image/") for link in links)
    scores = json.loads((project.run / "summary.json").read_text())["val"]
    first = next(iter(scores))
    assert page.within("b")[0] == f"{scores[first]:.3f}"
    assert page.within("small")[1] == "{:.3f} to {:.3f}".format(*scores["intervals"][first])
    assert page.within("h1") == [project.data.name]
    assert page.after("epochs", 2) == ["4", "100"]
    assert page.after("lr", 1) == ["0.01"]


def test_baselines(trained):
    assert Page(trained("classification").run).after("val accuracy", 3)[2] == "baseline 0.333"
    project = trained("regression")
    splits, labels = (
        dict(list(csv.reader(path.read_text().splitlines()))[1:])
        for path in (project.run / "split.csv", project.data / "labels.csv")
    )
    train_values, val_values = (
        np.array(
            [float(value) for name, value in zip(sorted(splits), labels.values(), strict=True) if splits[name] == split]
        )
        for split in ("train", "val")
    )
    mae = np.abs(val_values - train_values.mean()).mean()
    assert Page(project.run).after("val MAE", 3)[2] == f"baseline {mae:.3f}"


def test_a_detectors_confusion_matrix_counts_each_box_once():
    truth = np.array([[0, 0, 9, 9, 0, 0], [20, 0, 29, 9, 0, 0], [40, 0, 49, 9, 1, 0], [60, 0, 90, 30, 1, 1]], float)
    boxes = np.array([[0, 0, 9, 9], [0, 0, 9, 9], [20, 0, 29, 9], [70, 9, 79, 19], [40, 0, 49, 9]], float)
    found = Detections(boxes, np.array([0.9, 0.8, 0.7, 0.6, 0.1]), np.array([1, 0, 1, 1, 1]))
    report = DetectionReport(SimpleNamespace(data=SimpleNamespace(task=SimpleNamespace(classes="ab", threshold=0.5))))
    assert sorted(report.confusions(match(found, truth))) == [(0, 0), (0, 1), (1, 2), (2, 1)]


def test_the_background_of_a_mask_is_left_clear():
    report = SegmentationReport(
        SimpleNamespace(data=SimpleNamespace(task=SimpleNamespace(classes=["Background", "a"])))
    )
    drawn = report.drawn(Image.new("RGB", (8, 4), (9, 9, 9)), np.array([[0, 1]]))
    assert drawn.getpixel((3, 0)) == (9, 9, 9) != drawn.getpixel((4, 0))


def test_a_thousand_classes_with_markup_in_their_names(tmp_path):
    rng = np.random.default_rng(0)
    for split, label in np.ndindex(2, 1000):
        (folder := tmp_path / "data" / ("train", "val")[split] / f'<script x="{label}">').mkdir(parents=True)
        Image.fromarray(rng.integers(0, 255, (8, 8, 3), np.uint8)).save(folder / "<i>.png")
    project = train(new_project(tmp_path, tmp_path / "data", input=[3, 8, 8]), epochs=1)
    page = Page(project.run)
    assert not {"script", "i"} & {tag for tag, _ in page.tags}
    assert len({text for text in page.within("td") if text.startswith("<script")}) == 1000
    assert sum(text.startswith("<script") for text in page.within("th")) == 20
    assert (project.run / "report.html").stat().st_size < 1e6


def test_a_smoke_run_writes_one(project, tmp_path):
    project("train", "--smoke", "--out", tmp_path)
    assert "Settings" in Page(tmp_path).within("h2")
    assert Page(tmp_path).within("h1") == [f"{project.data.name}: a smoke run"]


def test_the_mistakes_are_in_the_order_of_their_confidence(tmp_path):
    project = train(new_project(tmp_path, class_folders(tmp_path / "data", a=30, b=30, c=30, d=30)), epochs=2)
    captions = [text for text in Page(project.run).within("b") if "taken for" in text]
    shares = [int(re.search(r"(\d+)%", caption)[1]) for caption in captions]
    assert len(set(shares)) > 1 and shares == sorted(shares, reverse=True)


@pytest.mark.parametrize("values", [[0.0], [1.0, 1.0], [1e-9, 3e-9], [-5e6, 2e7]])
def test_a_chart_has_ticks_for_any_range(values):
    drawn = ElementTree.fromstring(chart("<t>", "x", [Series("s", range(len(values)), values)]))
    ticks = [float(text.text) for text in drawn if text.get("text-anchor") == "end"]
    assert 2 <= len(ticks) <= 7 and ticks == sorted(set(ticks))


def test_the_range_test_suggests_a_rate_and_leaves_no_run(halves):
    printed, _ = halves("train", "--find-lr", "--device", "cpu")
    assert 1e-4 <= float(re.search(r"Suggested: --lr (\S+)", printed)[1]) <= 1
    assert sorted(path.name for path in halves.run.parent.iterdir()) == ["find-lr.svg", "first"]
    assert ElementTree.parse(halves.run.parent / "find-lr.svg").getroot().tag.endswith("svg")


def test_the_suggestion_is_a_tenth_of_the_valleys_end():
    rates = np.geomspace(1e-6, 10, 71)
    assert suggest(rates, 2 - np.exp(-((np.log10(rates) + 2) ** 2))) == 2e-3
    assert suggest(rates, 2 + 0.1 * (-1) ** np.arange(71)) is None
