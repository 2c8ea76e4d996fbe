"""Large masks and large inputs cost no more than they must."""

import json
import weakref

import numpy as np

from tests.data.helpers import photo, save

from .projects import new_project, train


def masks_project(root, count, side, input):
    for n in range(count):
        save(root / f"data/images/{n}.jpg", photo(n, side))
        save(root / f"data/masks/{n}.png", np.tri(side, k=n, dtype=np.uint8))
    return new_project(root, root / "data", task="segmentation", input=[3, input, input])


def test_masks_at_their_own_size_are_scored_one_at_a_time(tmp_path, monkeypatch):
    project = masks_project(tmp_path, 30, 64, 16)
    kind, alive, counts = project.module("runtime.tasks.segmentation").Segmentation, [], []

    def counting(task, logits, size, mask=kind.mask):
        alive.append(weakref.ref(found := mask(task, logits, size)))
        counts.append(sum(each() is not None for each in alive) if tuple(size) == (64, 64) else 0)
        return found

    monkeypatch.setattr(kind, "mask", counting)
    train(project, epochs=1)
    assert len(counts) >= 6 and 0 < max(counts) <= 2  # the last one goes once the next is made


def test_a_smoke_run_takes_fewer_images_the_larger_they_are(tmp_path):
    project = train(masks_project(tmp_path, 12, 32, 384), "--smoke", epochs=1)
    assert json.loads((project.run / "summary.json").read_text())["train_images"] == 3
