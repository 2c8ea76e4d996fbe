"""A table's labels mean the same however they are packed, and its groups stay together."""

import csv
import io

import pytest

from tests.data.helpers import images, refusal, write
from tests.data.journeys import DATA, answered, by_hand, initialised, read_as, refused

pytestmark = pytest.mark.usefixtures("run")


def table(headings, *rows):
    """Each row starts with its image's stem."""
    text = io.StringIO()
    csv.writer(text).writerows([["image", *headings], *([f"{stem}.png", *cells] for stem, *cells in rows)])
    write(images(DATA, *(f"images/{row[0]}.png" for row in rows)) / "labels.csv", text.getvalue())


def test_a_row_for_each_label_keeps_names_whole():
    table(["finding"], ("a", "Pleural Effusion"), ("a", "Edema"), ("b", "Fracture, healed"), ("c", "Pleural Effusion"))
    (outcome,) = answered()
    assert outcome.counts == {"Pleural Effusion": 2, "Edema": 1, "Fracture, healed": 1}
    assert read_as(by_hand('task = "multilabel"', 'format = "table"')).counts == outcome.counts


def test_spaces_that_may_or_may_not_separate_labels_are_a_question():
    table(["finding"], ("a", "No Finding"), ("b", "Edema"), ("c", "Edema"))
    whole, split = answered("--task", "multilabel")
    assert (whole.spec["classes"], split.spec["classes"]) == (["Edema", "No Finding"], ["Edema", "Finding", "No"])
    assert "separator" in refusal(read_as, by_hand('task = "multilabel"', 'format = "table"'))


@pytest.mark.parametrize(
    ("both", "one"),
    [
        ("red fox|owl", "red fox"),
        ("red fox; owl", "red fox"),
        ("['red fox', 'owl']", "['red fox']"),
        ("['red fox' 'owl']", "['red fox']"),
        ("('red fox', 'owl')", "('red fox',)"),
        ("[red fox, owl]", "[red fox]"),
        ('["red fox","owl"]', '["red fox"]'),
        ('{"choices": ["red fox", "owl"]}', "red fox"),
        ('[{"taxonomy": [["mammal", "red fox"], ["bird", "owl"]]}]', '[{"taxonomy": [["mammal", "red fox"]]}]'),
    ],
)
def test_ways_to_pack_labels_into_a_cell(both, one):
    table(["seen"], ("a", both), ("b", one), ("c", one))
    outcome = initialised()
    assert (outcome.spec["task"], outcome.counts) == ("multilabel", {"red fox": 3, "owl": 1})


def test_lists_of_one_are_classes():
    table(["seen"], ("a", "['fox, red']"), ("b", '{"choices": ["owl"]}'), ("c", "owl"))
    outcome = initialised()
    assert (outcome.spec["task"], outcome.counts) == ("classification", {"fox, red": 1, "owl": 2})


def test_regions_in_a_cell_are_not_classes():
    table(["label"], *((stem, '[{"x": 1, "y": 2, "rectanglelabels": ["owl"]}]') for stem in "ab"))
    assert "labels.csv:2: the cell holds x, y, rectanglelabels" in refused()


@pytest.mark.parametrize("cells", [["owl (barn;fox", "fox", "tawny);fox"], [f"photo number {n}" for n in range(24)]])
def test_implausible_classes_stop_init(cells):
    table(["label"], *((f"n{number}", cell) for number, cell in enumerate(cells)))
    (outcome,) = answered()
    assert "Or are they meant?" in outcome.output


@pytest.mark.parametrize("heading", ["patient_id", "PatientID", "Patient ID", "subject", "lesion_id"])
def test_images_of_one_patient_stay_together(heading):
    table([heading, "label"], *((f"n{n}", f"P{n // 2}", "ab"[n % 2]) for n in range(10)))
    outcome = initialised()
    assert (outcome.spec["data"]["group"], outcome.spec["classes"]) == (heading, ["a", "b"])
    assert len({sample.group for sample in outcome.manifest.samples}) == 5
    outcome = initialised("--group", "none", "--columns", "label")
    assert outcome.spec["data"]["group"] == "" and not any(sample.group for sample in outcome.manifest.samples)


def test_another_repeated_id_is_a_question():
    table(["site_id", "class_id", "label"], *((f"n{n}", n // 2, n % 3, "abc"[n % 3]) for n in range(12)))
    assert [outcome.spec["data"].get("group") for outcome in answered("--columns", "label")] == ["site_id", ""]


def test_each_column_and_each_table_can_be_chosen():
    table(["weight", "kind"], ("a", 0.5, "x"), ("b", 1.5, "y"), ("c", 2.5, "x"))
    assert [outcome.spec["task"] for outcome in answered()] == ["regression", "classification"]
    table(["kind"], ("a", "x"), ("b", "y"), ("c", "x"))
    write(DATA / "second.csv", "image,kind\na.png,p\nb.png,q\nc.png,p")
    assert [outcome.spec["classes"] for outcome in answered()] == [["x", "y"], ["p", "q"]]


def test_whole_numbers_may_be_either_task():
    table(["grade"], *((f"n{n}", n % 3) for n in range(6)))
    assert [outcome.spec["task"] for outcome in answered()] == ["classification", "regression"]


def test_a_table_of_splits_is_used_beside_the_labels():
    table(["kind"], *((f"n{n}", "ab"[n % 2]) for n in range(6)))
    write(DATA / "split.csv", "image,split\n" + "\n".join(f"n{n}.png,{'val' if n < 2 else 'train'}" for n in range(6)))
    assert initialised().sizes == {"train": 4, "val": 2}


@pytest.mark.parametrize("run_folder", ["project/runs/1", "runs/1", "."])
def test_a_run_inside_the_data_folder_is_not_labels(run, run_folder):
    table(["kind"], *((n, "ab"[n % 2]) for n in range(6)))
    text = by_hand(data='format = "table"')
    assert run("render", "hand.toml", "-o", "data/project").exit_code == 0
    written = {"metrics.csv": "epoch,loss\n1,0.5\n2,0.4", "split.csv": "file,split\nimages/1.png,val"}
    for name, content in (written | {"summary.json": "{}", "last.pt": ""}).items():
        write(DATA / run_folder / name, content)
    assert read_as(text).counts == initialised().counts == {"a": 3, "b": 3}


def test_tables_of_different_images_may_be_read_together():
    images(DATA, *(f"n{n}.png" for n in range(6)))
    for batch in (0, 1):
        write(DATA / f"batch{batch}.csv", "id,label\n" + "\n".join(f"n{3 * batch + n},{'ab'[n % 2]}" for n in range(3)))
    assert [outcome.sizes["train"] for outcome in answered()] == [6, 3, 3]


def test_a_column_of_flags_may_give_the_split():
    table(["label", "is_valid"], *((f"n{n}", "ab"[n % 2], n < 2) for n in range(6)))
    assert initialised().sizes == {"train": 4, "val": 2}


def test_numbered_labels_take_their_names_from_a_list():
    table(["label"], *((n, n % 2) for n in range(6)))
    write(DATA / "classes.csv", "id,name\n0,cat\n1,dog")
    assert initialised().counts == {"cat": 3, "dog": 3}
