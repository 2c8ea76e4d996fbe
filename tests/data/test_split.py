from collections import Counter
from pathlib import Path

import pytest

from cnngen.runtime.data.manifest import Box, DataOptions, Manifest, Sample
from cnngen.runtime.data.split import held_out_counts, hold_out, training_size
from tests.data.helpers import refusal

PINNED = [3, 5, 13, 18]  # a change here moves images between everyone's splits


def labelled(*counts):
    return [Sample("", f"{label}/{i}", label) for label, count in enumerate(counts) for i in range(count)]


def dataset(train, **others):
    return Manifest(Path(), [], {"train": train, **others})


def split(samples, digests=None, task="classification", **counts):
    return hold_out(samples, digests or [sample.name for sample in samples], counts, task)


@pytest.mark.parametrize(("count", "size"), [(2, 1), (562, 450), (25_000, 20_000), (25_010, 20_010), (50_000, 45_000)])
def test_a_fifth_is_held_out_up_to_5000(count, size):
    assert training_size(dataset(labelled(count)), DataOptions()) == size


def test_shares():
    samples = labelled(100)
    assert held_out_counts({"train"}, DataOptions(val=0.1, test=0.3), 100_000) == {"test": 30_000, "val": 10_000}
    assert training_size(dataset(samples, val=samples), DataOptions()) == 100
    assert training_size(dataset(samples, test=samples), DataOptions()) == 80
    assert "has a val split" in refusal(training_size, dataset(samples, val=samples), DataOptions(val=0.1))
    assert "none to train on" in refusal(training_size, dataset(labelled(1)), DataOptions())


def test_splits_are_stratified_and_cover_everything():
    samples = labelled(100, 50, 10)
    parts = split(samples, test=16, val=32)
    assert Counter(samples[i].label for i in parts["test"]) == {0: 10, 1: 5, 2: 1}
    assert Counter(samples[i].label for i in parts["val"]) == {0: 20, 1: 10, 2: 2}
    assert sorted(i for part in parts.values() for i in part) == list(range(160))


def test_the_split_is_fixed_and_ignores_the_order_of_the_files():
    samples = labelled(10, 10)
    assert split(samples, val=4)["val"] == PINNED
    assert sorted(19 - i for i in split(samples[::-1], val=4)["val"]) == PINNED


def test_every_class_keeps_a_training_image():
    samples = labelled(1, 2, 9)
    assert {samples[i].label for i in split(samples, val=9)["train"]} == {0, 1, 2}


def test_rare_classes_of_boxes_reach_both_sides():
    common, rare = Box(0, 0, 1, 1, 0), Box(0, 0, 1, 1, 1)
    samples = [Sample("", str(i), boxes=(common, rare) if i < 5 else (common,)) for i in range(100)]
    assert sum(i < 5 for i in split(samples, task="detection", val=20)["val"]) == 1


def test_identical_files_and_groups_stay_on_one_side():
    samples = [sample._replace(group=str(i // 2)) for i, sample in enumerate(labelled(40))]
    digests = [f"{i // 4}" if i % 2 else f"own {i}" for i in range(40)]  # a copy links each two groups
    val = split(samples, digests, val=8)["val"]
    assert sorted(Counter(i // 4 for i in val).values()) == [4, 4]


def test_training_size_counts_whole_groups():
    samples = [sample._replace(group=str(i // 7)) for i, sample in enumerate(labelled(42))]
    assert training_size(dataset(samples), DataOptions()) == 35


def test_one_group_cannot_be_split():
    assert "share a `group`" in refusal(split, [sample._replace(group="g") for sample in labelled(9)], val=2)
