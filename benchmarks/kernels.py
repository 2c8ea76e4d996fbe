"""Where a generated project's training step spends its time, kernel by kernel.

    python benchmarks/kernels.py DATA resnet50-224 [--compile]

The cases are those of training.py. Further flags go to train.py.
"""

import argparse
import importlib
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from processes import scratch_folder
from training import CUDA, case_spec

import cnngen

STEPS, ROWS = 5, 20


def profile(step, *batch) -> None:
    """Stands in for the first step of the run, and then ends it."""
    step(*batch)
    with torch.profiler.profile() as profiler:
        for _ in range(STEPS):
            step(*batch)
        torch.get_device_module(batch[0].device).synchronize()
    order = "self_device_time_total" if CUDA else "self_cpu_time_total"
    print(f"{STEPS} steps\n{profiler.key_averages().table(sort_by=order, row_limit=ROWS)}")
    sys.exit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("case")
    options, flags = parser.parse_known_args()
    with scratch_folder() as scratch:
        cnngen.render(case_spec(options.case, options.data.resolve(), scratch), scratch / "project")
        sys.path.insert(0, str(scratch / "project"))
        script = importlib.import_module("train")
        graphed = script.graphed

        def profile_and_stop(*arguments):
            torch.backends.cudnn.benchmark = True  # as in a long run
            return partial(profile, graphed(*arguments))

        with (
            mock.patch.object(script, "graphed", profile_and_stop),
            mock.patch.object(sys, "argv", ["train.py", "--no-graph", *flags]),
        ):
            script.main()


if __name__ == "__main__":
    main()
