"""Checkpoints when epochs outrun the disk."""

import threading
from functools import partial

import pytest
import torch

from cnngen.runtime.training.background import Background


def test_only_the_newest_waiting_job_runs():
    background, begun, free, done = Background(), threading.Event(), threading.Event(), []
    background.submit(lambda: (begun.set(), free.wait(), done.append(1)))
    begun.wait()
    for number in (2, 3, 4):
        background.submit(partial(done.append, number))
    free.set()
    background.wait()
    assert done == [1, 4]


def test_a_failed_job_stops_the_next_epoch():
    background = Background()
    background.submit(lambda: 1 / 0)
    background.turns[0].exception()
    with pytest.raises(ZeroDivisionError):
        background.submit(print)


def test_a_best_epoch_that_was_passed_over_is_still_saved(project, tmp_path, monkeypatch):
    made, jobs = project(), []
    monkeypatch.setattr(
        made.module("runtime.training.history").History, "best", property(lambda history: history.rows[0])
    )

    def last_only(_, job):
        jobs.append(job)
        if len(jobs) == 3:
            job()

    monkeypatch.setattr(made.module("runtime.training.background").Background, "submit", last_only)
    made.train(tmp_path / "run", "--epochs", 3)
    assert [torch.load(tmp_path / "run" / name)["epoch"] for name in ("best.pt", "last.pt")] == [1, 3]
