import csv
import json
import re
from collections import Counter
from unittest import mock

import numpy as np
import pytest

from tests.support import Project, cli

from .projects import noisy_images, spec_for


def files_in(run, split):
    with (run / "split.csv").open(encoding="utf-8") as file:
        return {row["file"] for row in csv.DictReader(file) if row["split"] == split}


@pytest.fixture(scope="module")
def folded(project, tmp_path_factory):
    out, data = tmp_path_factory.mktemp("folds") / "run", project.module("runtime.training.data")
    with mock.patch.object(data, "decoded", wraps=data.decoded) as decoded:
        project.train(out, "--folds", 3)
    assert decoded.call_count == 1
    return out


def test_each_image_validates_once_with_its_group(folded):
    folds = [(files_in(run, "train"), files_in(run, "val")) for run in sorted(folded.glob("fold-*"))]
    assert list(Counter(name for _, val in folds for name in val).values()) == [1] * 60
    for train, val in folds:
        assert len(train) + len(val) == 60 and len(val) in (18, 24)
        assert not {*re.findall(r"p\d+", str(train))} & {*re.findall(r"p\d+", str(val))}


def test_the_summary_holds_the_means_and_the_spread(folded):
    summary = json.loads((folded / "summary.json").read_text())
    assert summary["folds"] == [json.loads(path.read_text()) for path in sorted(folded.glob("*/summary.json"))]
    for name in ("accuracy", "auc"):
        values, (low, high) = [each["val"][name] for each in summary["folds"]], summary["val"]["intervals"][name]
        assert (summary["val"][name], summary["val"]["std"][name]) == (np.mean(values), np.std(values, ddof=1))
        assert low < summary["val"][name] < high


def test_an_interrupted_run_resumes_to_the_same_scores_and_pairs_on_every_image(project, folded, tmp_path):
    with project.interrupted_after(1):
        project.train(tmp_path, "--folds", 3)
    assert project.train(tmp_path, "--resume")["val"] == json.loads((folded / "summary.json").read_text())["val"]
    (found,) = json.loads(cli("compare", folded, tmp_path, "--json").stdout)["differences"]
    assert (found["images"], found["groups"], found["difference"], found["significant"]) == (60, 10, 0, False)


def test_the_folds_are_stratified_keep_copies_together_and_leave_the_test_split(tmp_path):
    data = noisy_images(tmp_path / "data", "abc")
    for path in sorted((data / "c").iterdir())[8:]:
        path.unlink()
    for number in range(4):
        (data / "a" / f"copy{number}.png").write_bytes((data / "a" / "p0_0.png").read_bytes())
    spec = spec_for(data, output={"extras": ["folds"], "omit": ["cache", "fast_cuda", "intervals"]})
    spec["data"]["test"] = 0.1
    summary = Project(spec, tmp_path).train(tmp_path / "run", "--folds", 3, "--epochs", 1)
    runs = sorted((tmp_path / "run").glob("fold-*"))
    assert len({frozenset(files_in(run, "test")) for run in runs}) == 1 and "accuracy" in summary["test"]
    for label in "abc":
        assert np.ptp([sum(name[0] == label for name in files_in(run, "val")) for run in runs]) <= 1
    assert {sum("copy" in name for name in files_in(run, "val")) for run in runs} <= {0, 4}


@pytest.mark.parametrize(("folds", "message"), [(1, "2 or more"), (0, "2 or more"), (11, "only 10 groups")])
def test_a_number_of_folds_that_cannot_be_had(project, tmp_path, folds, message):
    assert message in project.refusal(tmp_path / "run", "--folds", folds)
    assert not (tmp_path / "run").exists()


def test_without_the_extra_the_flag_says_how(project, tmp_path, capsys):
    with pytest.raises(SystemExit):
        Project(project.spec | {"output": {"extras": []}}, tmp_path).train(tmp_path / "run", "--folds", 5)
    assert '--folds needs "folds" among the `extras`' in capsys.readouterr().err


def test_evaluate_scores_a_whole_fold_of_data_that_has_its_own_validation_split(tmp_path):
    noisy_images(tmp_path / "data/train", "ab")
    for path in sorted((tmp_path / "data/train").glob("*/*"))[::4]:
        (folder := tmp_path / "data/val" / path.parent.name).mkdir(parents=True, exist_ok=True)
        path.rename(folder / path.name)
    made = Project(spec_for(tmp_path / "data", output={"extras": ["folds"], "omit": ["cache"]}), tmp_path)
    expected = made.train(tmp_path / "run", "--folds", 2, "--epochs", 1)["folds"][0]["val"]
    flags = [tmp_path / "run/fold-1/best.pt", "--out", tmp_path / "scores"]
    with mock.patch("sys.argv", ["evaluate.py", *map(str, flags)]):
        made.module("evaluate").main()
    found = json.loads((tmp_path / "scores/summary.json").read_text())
    assert (found["images"], found["trained_on"]) == (len(files_in(tmp_path / "run/fold-1", "val")), 0)
    assert found["val"]["loss"] == pytest.approx(expected["loss"])


def test_each_fold_counts_the_images_that_its_starting_weights_were_trained_on(tmp_path, capsys):
    spec = spec_for(noisy_images(tmp_path / "data"), output={"extras": ["folds"], "omit": ["cache"]})
    Project(spec, tmp_path).train(tmp_path / "first", "--epochs", 1)
    spec["model"] = spec["model"] | {"weights": str(tmp_path / "first/best.pt")}
    summary = Project(spec, tmp_path).train(tmp_path / "run", "--folds", 4, "--epochs", 1)
    seen = [files_in(run, "val") & files_in(tmp_path / "first", "train") for run in sorted(tmp_path.glob("run/fold-*"))]
    assert [fold["overlap"]["seen_before"]["val"] for fold in summary["folds"]] == list(map(len, seen))
    assert f"The starting weights were trained on {len(seen[0])} images of val" in capsys.readouterr().out
