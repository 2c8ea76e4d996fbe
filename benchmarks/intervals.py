"""How often the scores' intervals hold the truth, and how long they take.

python benchmarks/intervals.py [--trials 400]
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))

from cnngen.runtime.training import metrics
from cnngen.runtime.training.metrics import intervals
from tests.choosing import simulated

CASES = [  # the task, the images, the model's skill, and the images in a group
    ("classification", 20, 0.8, 1),
    ("classification", 30, 0.98, 1),
    ("classification", 100, 0.98, 1),
    ("classification", 200, 0.8, 1),
    ("classification", 100, 0.8, 10),
    ("classification", 300, 0.95, 10),
    ("two_classes", 40, 0.8, 1),
    ("two_classes", 40, 0.95, 1),
    ("two_classes", 200, 0.98, 1),
    ("multilabel", 30, 0.8, 1),
    ("multilabel", 60, 0.95, 1),
    ("multilabel", 200, 0.8, 1),
    ("regression", 20, 0.8, 1),
    ("regression", 200, 0.98, 1),
    ("regression", 200, 0.8, 10),
    ("segmentation", 8, 0.8, 1),
    ("segmentation", 20, 0.98, 1),
    ("segmentation", 100, 0.8, 1),
    ("detection", 15, 0.8, 1),
    ("detection", 30, 0.98, 1),
    ("detection", 100, 0.8, 1),
]
LARGE = [("classification", 50_000, {}), ("two_classes", 50_000, {}), ("multilabel", 50_000, {"classes": 20})]
LARGE += [("regression", 50_000, {}), ("segmentation", 5000, {"classes": 150})]
LARGE += [("detection", 5000, {"classes": 80, "boxes": 7, "false": 93})]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    trials = parser.parse_args().trials
    for task, images, skill, group in CASES:
        shares = simulated.coverage(task, images, skill, group, trials)
        found = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
        print(f"{task}, {images} images in groups of {group}, skill {skill}: {found}", flush=True)
    for task, images, options in LARGE:
        table = getattr(simulated, task)(np.random.default_rng(0), np.full(images, 0.8), **options)
        measure, started = getattr(metrics, task)(**table), time.process_time()
        intervals(measure, np.arange(images), sum(map(np.size, table.values())))
        print(f"{task}, {images:,} images {options or ''}: {time.process_time() - started:.2f} s")


if __name__ == "__main__":
    main()
