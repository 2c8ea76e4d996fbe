"""Checkpoints when epochs outrun the disk."""

import threading

import torch


def test_training_goes_on_and_the_best_and_the_last_epoch_are_saved(project, tmp_path, monkeypatch):
    made, disk_is_free, written = project(), threading.Event(), []
    saving, run = made.module("runtime.training.saving"), made.module("runtime.training.run")
    write, wait = saving.write_atomically, saving.Checkpoints.wait

    def slow_write(path, content):
        disk_is_free.wait()
        written.append(path.name)
        write(path, content)

    def wait_as_with_a_gpu(checkpoints, everything=None):
        if everything is None:  # the run's end
            disk_is_free.set()
        wait(checkpoints, everything is None)

    monkeypatch.setattr(saving, "write_atomically", slow_write)
    monkeypatch.setattr(saving.Checkpoints, "wait", wait_as_with_a_gpu)
    monkeypatch.setattr(run.Run, "best", property(lambda run: run.history[:2][-1]))
    made.train(tmp_path / "run", "--epochs", 4)
    assert [torch.load(tmp_path / "run" / name)["epoch"] for name in ("best.pt", "last.pt")] == [2, 4]
    assert written == ["best.pt", "last.pt"] * 2
