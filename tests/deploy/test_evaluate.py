import json
import shutil

import pytest
from sklearn.metrics import f1_score

from .projects import new_project, train


def evaluate(project, out, *flags, checkpoint=None):
    project("evaluate", checkpoint or project.checkpoint, "--out", out, "--device", "cpu", *flags)
    return json.loads((out / "summary.json").read_text())


def test_val_gives_the_runs_own_figures(project, tmp_path):
    summary = json.loads((project.run / "summary.json").read_text())
    assert evaluate(project, tmp_path / "a", "--split", "val")["val"] == summary["val"]
    alone = shutil.copy(project.checkpoint, tmp_path)
    assert evaluate(project, tmp_path / "b", checkpoint=alone)["val"] == summary["val"]
    assert "The worst mistakes" in (tmp_path / "b" / "report.html").read_text()


def test_a_runs_files_are_never_replaced(halves):
    before = {file: file.read_bytes() for file in halves.run.glob("*.*")}
    assert "did not write it" in halves("evaluate", halves.checkpoint, "--out", halves.run, status=2)[1]
    for _ in range(2):
        halves("evaluate", halves.checkpoint)
    assert {file: file.read_bytes() for file in halves.run.glob("*.*")} == before
    assert len(list(halves.run.glob("evaluate-val-*/summary.json"))) == 2


def test_other_data_is_scored_whole_with_classes_by_name(trained, tmp_path):
    project = trained("classification")
    for name in ("square", "triangle"):
        shutil.copytree(project.data / name, tmp_path / "other" / name)
    results = project.predictions(tmp_path / "other")
    right = sum(result["label"] == result["file"].split("/")[-2] for result in results)
    for flags in ((), ("--split", "test")):
        summary = evaluate(project, tmp_path / "out", "--data", tmp_path / "other", *flags)
        assert (summary["split"], summary["images"]) == ("all", 240)
        assert summary["all"]["accuracy"] == right / 240 > 0.9
        assert list(summary["all"]["per_class"]) == ["square", "triangle"]
    (tmp_path / "other" / "square").rename(tmp_path / "other" / "star")
    assert '"star" is not in' in project("evaluate", project.checkpoint, "--data", tmp_path / "other", status=2)[1]


def test_a_moved_copy_keeps_the_runs_split(project, tmp_path):
    moved = shutil.copytree(project.data, tmp_path / "moved")
    summary = json.loads((project.run / "summary.json").read_text())
    assert evaluate(project, tmp_path / "a", "--data", moved, "--split", "val")["val"] == summary["val"]


def test_images_added_since_do_not_change_the_split(halves, tmp_path):
    data = shutil.copytree(halves.data, tmp_path / "data")
    run = shutil.copytree(halves.run, tmp_path / "run")
    (run / "settings.json").write_text(json.dumps({"data": str(data), "skip_bad": False}))
    for index in range(20):
        (data / "=1+1" / f"new{index}.png").write_bytes((data / "&lt;b" / f"{index}.png").read_bytes() + b"\0")
    summary = json.loads((run / "summary.json").read_text())
    assert evaluate(halves, tmp_path / "out", checkpoint=run / "best.pt")["val"] == summary["val"]
    assert "no test split" in halves("evaluate", run / "best.pt", "--split", "test", status=2)[1]


def test_other_data_need_not_have_the_same_list_of_validation_images(halves, tmp_path):
    data = shutil.copytree(halves.data, tmp_path / "data")
    (data / "held.txt").write_text("=1+1/0.png\n&lt;b/0.png\n")
    project = new_project(tmp_path, data, data={"path": str(data), "val": "held.txt"})
    train(project, epochs=1)
    assert evaluate(project, tmp_path / "a")["images"] == 2
    assert evaluate(project, tmp_path / "b", "--data", halves.data)["images"] == 80


@pytest.mark.parametrize("flags", [(), ("--threshold", 0.9)])
def test_f1_is_that_of_the_predictions(trained, tmp_path, flags):
    project = trained("multilabel")
    classes, *rows = (line.split(",")[1:] for line in (project.data / "labels.csv").read_text().splitlines())
    given = [[name in each["labels"] for name in classes] for each in project.predictions(project.data, *flags)]
    expected = f1_score([[value == "1" for value in row] for row in rows], given, average="micro")
    assert evaluate(project, tmp_path, "--split", "all", *flags)["at_cutoff"]["f1"] == pytest.approx(expected)


def test_a_tables_columns_are_matched_by_name(trained, tmp_path):
    project = trained("multilabel")
    table = shutil.copytree(project.data, tmp_path / "other") / "labels.csv"
    rows = [line.split(",") for line in table.read_text().splitlines()]
    table.write_text("\n".join(",".join([file, *flags[::-1]]) for file, *flags in rows))
    expected = evaluate(project, tmp_path / "a", "--split", "all")["all"]
    assert evaluate(project, tmp_path / "b", "--data", table.parent)["all"] == expected


def test_no_cache_gives_the_same_scores(project, tmp_path):
    assert evaluate(project, tmp_path / "a", "--no-cache") == evaluate(project, tmp_path / "b")


def test_data_without_a_box_is_not_given_a_score_of_zero(trained, tmp_path):
    project = trained("detection")
    for file in shutil.copytree(project.data, tmp_path / "empty").rglob("*.xml"):
        file.write_text("<annotation></annotation>")
    assert "has no box" in project("evaluate", project.checkpoint, "--data", tmp_path / "empty", status=2)[1]
