"""The size, scores and latency of float and int8 ONNX files; and one frame through `Predictor` beside the bare model.

    python benchmarks/quantisation.py DATA WORK [CASE ...]

DATA holds flowers, camvid and bccd. WORK keeps the projects, the runs and the files: a case is trained only if
WORK/runs/CASE has no best.pt, and quantised only if that has no best.int8.onnx. The case "frame" uses resnet18's run.
"""

import argparse
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from data_sets import SPECS
from PIL import Image

import cnngen

CASES = {  # the data set, the [model] table, and train.py's flags
    "resnet18": ("flowers", {"preset": "resnet18", "weights": "imagenet"}, ["--epochs", 4]),
    "mobilenet_v2": ("flowers", {"preset": "mobilenet_v2", "weights": "imagenet"}, ["--epochs", 5, "--lr", 0.003]),
    "camvid": ("camvid", {"preset": "unet"}, ["--epochs", 4]),
    "bccd": ("bccd", {"preset": "detector"}, ["--epochs", 14]),
}
FRAMES = [(224, 224), (480, 640), (720, 1280)]


def run(*command: object) -> None:
    subprocess.run([sys.executable, *map(str, command)], stdout=sys.stderr, check=True)


def trained(case: str, data: Path, work: Path) -> tuple[Path, Path]:
    """The case's project and checkpoint."""
    (name, model, flags), project, out = CASES[case], work / f"project_{case}", work / "runs" / case
    spec = SPECS[name] | ({"input": [3, 224, 224]} if name == "flowers" else {})
    spec |= {"data": spec.get("data", {}) | {"path": str(data / name)}, "model": model, "train": {"recipe": "fast"}}
    cnngen.render(spec | {"output": {"extras": ["export", "int8"]}}, project)
    if not (out / "best.pt").exists():
        run(project / "train.py", "--out", out, *flags)
    return project, out / "best.pt"


def medians(actions: list[Callable], rounds: int) -> list[float]:
    """Milliseconds for each action. They take turns of five calls, so that noise is shared and caches are warm."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds):
        for action, own in zip(actions, times, strict=True):
            action()
            for _ in range(5):
                start = time.perf_counter()
                action()
                own.append(1e3 * (time.perf_counter() - start))
    return [statistics.median(own) for own in times]


def one_image(file: Path) -> Callable:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or idle threads would slow the other file
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    image = np.random.default_rng(0).random((1, *session.get_inputs()[0].shape[1:]), np.float32)
    return partial(session.run, None, {"images": image})


def scores(project: Path, file: Path, split: str) -> str:
    with tempfile.TemporaryDirectory() as out:
        run(project / "evaluate.py", file, "--split", split, "--out", out)
        figures = json.loads(Path(out, "summary.json").read_text())[split]
    return ", ".join(f"{name} {figures[name]:.4f}" for name in ("accuracy", "miou", "map50", "map") if name in figures)


def compare_files(case: str, project: Path, checkpoint: Path, rounds: int) -> None:
    files = {"float32": checkpoint.with_suffix(".onnx"), "int8": checkpoint.with_suffix(".int8.onnx")}
    for precision, file in files.items():
        if not file.exists():
            run(project / "export.py", checkpoint, *["--int8"] * (precision == "int8"))
    has_test = "test" in json.loads(checkpoint.with_name("summary.json").read_text())
    latencies = medians([one_image(file) for file in files.values()], rounds)
    for (precision, file), latency in zip(files.items(), latencies, strict=True):
        size = f"{file.stat().st_size / 1e6:.2f} MB ({file.stat().st_size / files['float32'].stat().st_size:.2f})"
        val, test = scores(project, file, "val"), scores(project, file, "test") if has_test else ""
        print(f"| {case} | {precision} | {size} | {latency:.1f} ms | {val} | {test} |", flush=True)


def compare_frames(project: Path, checkpoint: Path, photo: Path, rounds: int) -> None:
    """The bare model is model.py's as it comes, in eval mode, on a tensor that is ready."""
    sys.path.insert(0, str(project))
    predictor = importlib.import_module("predict").Predictor(checkpoint, "cpu")
    model, image = importlib.import_module("model").Net().eval(), torch.randn(1, 3, 224, 224)
    model.load_state_dict(torch.load(checkpoint)["model"])
    frames = [np.array(Image.open(photo).resize(size[::-1])) for size in FRAMES]
    actions = [partial(torch.inference_mode()(model), image), *(lambda f=f: next(predictor(f)) for f in frames)]
    bare, *found = medians(actions, rounds)
    print("\n| Frame | Predictor | Bare resnet18 at 224 px | Ratio |\n|---|---|---|---|")
    for (height, width), own in zip(FRAMES, found, strict=True):
        print(f"| {height}x{width} | {own:.1f} ms | {bare:.1f} ms | {own / bare:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("cases", nargs="*", default=[*CASES, "frame"], help=f"of {', '.join(CASES)} and frame")
    parser.add_argument("--rounds", type=int, default=10)
    flags = parser.parse_args()

    print(f"Threads: {torch.get_num_threads()}\n\n| Case | File | Size | One image | val | test |\n{'|---' * 6}|")
    for case in (case for case in flags.cases if case != "frame"):
        compare_files(case, *trained(case, flags.data, flags.work), flags.rounds)
    if "frame" in flags.cases:
        photo = min((flags.data / "flowers").rglob("*.jpg"))
        compare_frames(*trained("resnet18", flags.data, flags.work), photo, flags.rounds)


if __name__ == "__main__":
    main()
