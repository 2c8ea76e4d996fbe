"""Time to Ultralytics' score on bccd: yolo11n from scratch for 100 epochs, beside the fast recipe. Whole processes.

    python -m venv peer && peer/bin/pip install ultralytics
    python benchmarks/peer.py DATA peer/bin/python

DATA holds bccd/. Both sides train on its train split, pick their best epoch on val and are scored on test, at 416
pixels across. Both start with nothing cached.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

from data_sets import spec_for
from PIL import Image
from processes import scratch_folder, seconds_of

import cnngen
from cnngen.runtime.data.manifest import DataOptions
from cnngen.runtime.data.readers import voc

PEER = """
import json, sys
from ultralytics import YOLO
shared = dict(data=sys.argv[1], imgsz=416, plots=False, project=sys.argv[2])
model = YOLO("yolo11n.yaml")
model.train(epochs=int(sys.argv[3]), batch=16, pretrained=False, **shared)
boxes = model.val(split="test", **shared).box
print(json.dumps({"map50": boxes.map50, "map": boxes.map}))
"""


def as_yolo(bccd: Path, out: Path) -> Path:
    dataset = voc.read(bccd, DataOptions(task="detection"))
    for split, samples in dataset.splits.items():
        for folder in ("images", "labels"):
            (out / folder / split).mkdir(parents=True)
        for sample in samples:
            file, (width, height) = Path(sample.path), Image.open(sample.path).size
            (out / "images" / split / file.name).write_bytes(file.read_bytes())
            lines = [
                f"{label} {(left + right) / 2 / width} {(top + bottom) / 2 / height} "
                f"{(right - left) / width} {(bottom - top) / height}\n"
                for left, top, right, bottom, label, _ in sample.boxes
            ]
            (out / "labels" / split / f"{file.stem}.txt").write_text("".join(lines))
    splits = {split: f"images/{split}" for split in dataset.splits}
    (out / "data.yaml").write_text(json.dumps({"path": str(out), "names": dataset.classes, **splits}))
    return out / "data.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("python", help="one that has ultralytics")
    parser.add_argument("--peer-epochs", type=int, default=100)
    parser.add_argument("--epochs", type=int, nargs="+", default=[30], help="of the generated project")
    options = parser.parse_args()
    with scratch_folder() as scratch:
        listing = as_yolo(options.data.resolve() / "bccd", scratch / "yolo")
        command = [options.python, "-c", PEER, listing, scratch / "peer", str(options.peer_epochs)]
        offline = os.environ | {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": str(scratch)}
        start = time.perf_counter()
        result = subprocess.run(command, capture_output=True, text=True, cwd=scratch, env=offline)
        peer = time.perf_counter() - start
        if result.returncode:
            raise SystemExit(result.stderr[-2000:])
        print(f"Ultralytics, {options.peer_epochs} epochs: {peer:.0f} s, {result.stdout.splitlines()[-1]}", flush=True)

        cnngen.render(spec_for("bccd", options.data, scratch, train={"recipe": "fast"}), scratch / "project")
        for epochs in options.epochs:
            run = scratch / f"run-{epochs}"
            seconds = seconds_of(
                scratch / "project/train.py", "--epochs", epochs, "--out", run, "--cache", run / "cache"
            )
            test = json.loads((run / "summary.json").read_text())["test"]
            scores = f"map50 {test['map50']:.3f}, map {test['map']:.3f}"
            print(f"generated, {epochs} epochs: {seconds:.0f} s, {scores}; {peer / seconds:.1f}x sooner", flush=True)


if __name__ == "__main__":
    main()
