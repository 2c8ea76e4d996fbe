"""Trains on 60,000 and on 600,000 image files in the mapped tier: private memory, and speed beside the resident tier.

    python benchmarks/scale.py DATA [--sides 32 64]

DATA holds cifar10/, whose files are linked to ten times over. Memory is read from /proc, so this needs Linux.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from processes import epochs_of, scratch_folder

import cnngen


def repeated(cifar10: Path, copies: int, out: Path) -> Path:
    for folder in sorted(cifar10.resolve().glob("*/*/")):
        (out / folder.name).mkdir(parents=True, exist_ok=True)
        for name in os.listdir(folder):
            for copy in range(copies):
                os.symlink(f"{folder}/{name}", f"{out}/{folder.name}/{folder.parent.name}-{copy}-{name}")
    return out


def watched(project: Path, tier: str, epochs: int) -> tuple[float, float]:
    """Images a second in the last epoch, and the most private memory, in MB."""
    command = [
        sys.executable,
        project / "train.py",
        "--tier",
        tier,
        "--out",
        project / tier,
        f"--epochs={epochs}",
        "--no-compile",
    ]
    most = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            sizes = re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            most = max([most, *map(int, sizes)])
            time.sleep(0.05)
    return epochs_of(project / tier)[-1]["images_per_second"], most / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--sides", type=int, nargs="+", default=[32, 64], help="of the decoded images")
    parser.add_argument("--preset", default="shallow")
    parser.add_argument("--epochs", type=int, default=1)
    options = parser.parse_args()
    with scratch_folder() as scratch:
        for copies in options.copies:
            data = repeated(options.data / "cifar10", copies, scratch / f"data-{copies}")
            for side in options.sides:
                project = scratch / f"project-{copies}-{side}"
                spec = {"input": [3, side, side], "model": {"preset": options.preset}, "data": {"path": data}}
                cnngen.render(spec | {"output": {"extras": [], "omit": []}}, project)
                mapped, resident = (watched(project, tier, options.epochs) for tier in ("mapped", "resident"))
                print(
                    f"{60_000 * copies:,} images of {side} px, {0.18 * copies * side**2:,.0f} MB: "
                    f"mapped {mapped[0]:,.0f} a second in {mapped[1]:,.0f} MB of private memory; "
                    f"resident {resident[0]:,.0f} in {resident[1]:,.0f} MB; {mapped[0] / resident[0]:.0%} of its speed",
                    flush=True,
                )


if __name__ == "__main__":
    main()
