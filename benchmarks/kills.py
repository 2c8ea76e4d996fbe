"""Kills training with SIGKILL at random moments, and checks that it then ends with the weights of an unbroken run.

    python benchmarks/kills.py --kills 50

Every run starts with an empty cache. A third of the kills wait for the cache to be half built, a third for a checkpoint
to be half written, and the rest fall anywhere. It needs a POSIX system.
"""

import argparse
import multiprocessing
import os
import random
import runpy
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from itertools import cycle
from multiprocessing.process import BaseProcess
from pathlib import Path

import torch

import cnngen
from cnngen.sample import draw_sample

TASKS = ("classification", "multilabel", "regression", "segmentation", "detection")
LAYERS = [{"conv": 8}, "max_pool", {"conv": 16}, "max_pool", {"conv": 16}, {"dropout": 0.1}]
FLAGS = ("--epochs", "3", "--device", "cpu")
IN_CACHE, IN_CHECKPOINT = "cache/*/source", "run/.*.pt.partial"
# The files that show what a run was doing, latest first. A cache's index is written last.
TRACES = {
    IN_CHECKPOINT: "writing a checkpoint",
    "run/summary.json": "reporting",
    "run/settings.json": "training",
    "cache/*/index.json": "starting",
    IN_CACHE: "building the cache",
}
POLL_SECONDS = 0.0002

# Each trainer is forked from a process that has torch loaded, so that no kill is spent on the import.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["torch", "torch._dynamo"])


def run_trainer(script: Path, folder: Path, flags: tuple[str, ...]) -> None:
    with (folder / "log").open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    multiprocessing.set_start_method("fork", force=True)  # whose locks leave nothing behind when killed
    sys.path.insert(0, str(script.parent))
    sys.argv = [str(script), "--out", str(folder / "run"), "--cache", str(folder / "cache"), *flags]
    runpy.run_path(str(script), run_name="__main__")


def start(script: Path, folder: Path, *flags: str) -> BaseProcess:
    folder.mkdir(exist_ok=True)
    process = PROCESSES.Process(target=run_trainer, args=(script, folder, (*FLAGS, *flags)))
    process.start()
    return process


def finish(script: Path, folder: Path) -> None:
    """Resumes the run in `folder`, or starts it if it never began."""
    process = start(script, folder, *(["--resume"] if (folder / "run/settings.json").exists() else []))
    process.join()
    if process.exitcode:
        raise SystemExit((folder / "log").read_text())


def kill(process: BaseProcess, folder: Path, before: float, awaited: str | None, after: float) -> str:
    """Waits `before` seconds, then for a file like `awaited`, then `after` seconds. Returns what the kill stopped."""
    process.join(before)
    while awaited and process.is_alive() and not any(folder.glob(awaited)):
        time.sleep(POLL_SECONDS)
    process.join(after)
    process.kill()
    process.join()
    if process.exitcode == 0:
        return "already finished"
    return next((activity for pattern, activity in TRACES.items() if any(folder.glob(pattern))), "starting")


def weights_in(folder: Path) -> list[dict[str, torch.Tensor]]:
    return [torch.load(folder / "run" / name, weights_only=True)["model"] for name in ("best.pt", "last.pt")]


def trials(task: str, scratch: Path, rng: random.Random) -> Iterator[str]:
    """For each kill, what it interrupted. Raises if the run then fails or ends with other weights."""
    draw_sample(scratch / "data", task)
    spec = {"task": task, "input": [3, 32, 32], "model": {"layers": LAYERS}, "data": {"path": scratch / "data"}}
    cnngen.render(spec | {"train": {"recipe": rng.choice(["rules", "fast"])}}, scratch / "project")
    script, unbroken, broken = scratch / "project/train.py", scratch / "unbroken", scratch / "broken"
    finish(script, unbroken)
    seconds = (unbroken / "run/report.html").stat().st_mtime - next(unbroken.glob(IN_CACHE)).stat().st_mtime
    for before, awaited, after in cycle([(0, IN_CACHE, 0.05), (seconds / 2, IN_CHECKPOINT, 0), (seconds, None, 0)]):
        activity = kill(start(script, broken), broken, rng.uniform(0, before), awaited, rng.uniform(0, after))
        finish(script, broken)
        torch.testing.assert_close(weights_in(broken), weights_in(unbroken), rtol=0, atol=0)
        shutil.rmtree(broken)
        yield activity


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    flags = parser.parse_args()
    rng = random.Random(flags.seed)
    with tempfile.TemporaryDirectory() as scratch:
        turns = cycle([trials(task, Path(scratch, task), rng) for task in flags.tasks])
        activities = Counter(next(next(turns)) for _ in range(flags.kills))
    for activity, count in activities.most_common():
        print(f"{count:4} {activity}")
    print(f"All {flags.kills} runs ended with the weights of an unbroken one")


if __name__ == "__main__":
    main()
