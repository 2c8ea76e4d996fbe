"""Runs Python scripts as a user would, each in a process of its own."""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

WITH_PEAK_MEMORY = """
import atexit, os, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
del sys.argv[0]
sys.path[0] = os.path.dirname(sys.argv[0])
(runpy.run_path if sys.argv[0].endswith(".py") else runpy.run_module)(sys.argv[0], run_name="__main__")
"""


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder, which also holds the cache of decoded images."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CNNGEN_CACHE"] = str(Path(scratch, "cache"))
        yield Path(scratch)


def output_of(*arguments: object, statuses: tuple[int, ...] = (0,)) -> str:
    result = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if result.returncode not in statuses:
        raise SystemExit(result.stdout + result.stderr)
    return result.stdout


def seconds_of(*arguments: object, rounds: int = 1, statuses: tuple[int, ...] = (0,)) -> float:
    """The median time of the whole process."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        output_of(*arguments, statuses=statuses)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def cost_of(program: object, *arguments: object) -> tuple[float, float]:
    """The seconds that a script or a module takes, and the most megabytes that it holds. For Linux."""
    start, statuses = time.perf_counter(), (0, 1) if program == "cnngen" else (0,)
    output = output_of("-c", WITH_PEAK_MEMORY, program, *arguments, statuses=statuses)
    return time.perf_counter() - start, int(output.split()[-1]) / 1000


def epochs_of(run: Path) -> list[dict[str, float]]:
    with (run / "metrics.csv").open(encoding="utf-8") as file:
        return [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]
