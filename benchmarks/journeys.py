"""Each command and script from a folder of data to an exported model, on a small input and on ten times as much.

    python benchmarks/journeys.py [JOURNEY ...] [--scale 1]

The data is noise, and the networks are small and train for one epoch, so the figures show what everything else costs.
Each step is a whole process. For Linux.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
import tomlkit
from PIL import Image
from processes import cost_of, scratch_folder

RNG = np.random.default_rng(0)
SMALL = {"layers": [{"conv": 16}, "max_pool", {"conv": 32}, "max_pool", {"conv": 32}]}


def save(pixels: np.ndarray, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def noise(side: int) -> np.ndarray:
    return RNG.integers(256, size=(side, side, 3), dtype=np.uint8)


def folders(data: Path, count: int) -> dict:
    for index in range(count):
        save(noise(40), data / "abc"[index % 3] / f"{index}.jpg")
    return {"input": [3, 32, 32], "augment": {"crop": 0.8}}


def views(data: Path, count: int) -> dict:
    model = {"preset": "mobilenet_v3_small", "weights": "imagenet", "freeze": "all"}
    return folders(data, count) | {"model": model, "train": {"recipe": "fast", "epochs": 1, "min_steps": 1}}


def labelme(data: Path, count: int) -> dict:
    for index in range(count):
        save(noise(64), data / f"{index}.jpg")
        shape = {"label": "a", "shape_type": "polygon", "points": RNG.integers(64, size=(5, 2)).tolist()}
        (data / f"{index}.json").write_text(json.dumps({"imagePath": f"{index}.jpg", "shapes": [shape]}))
    return {"input": [3, 32, 32]}


def tiles(data: Path, kilopixels: int) -> dict:
    side = round((1000 * kilopixels / 5) ** 0.5)
    for index in range(5):
        save(noise(side), data / "images" / f"{index}.jpg")
        save((np.indices((side, side)).sum(0) % 50 == index).astype(np.uint8), data / "masks" / f"{index}.png")
    return {"input": [3, 64, 64], "data": {"fit": "tile"}}


def signals(data: Path, count: int) -> dict:
    data.mkdir()
    table = np.column_stack([np.arange(count) % 3, RNG.normal(size=(count, 128))])
    np.savetxt(data / "noise_TRAIN.tsv", table, "%.4g", "\t")
    return {}


def volumes(data: Path, count: int) -> dict:
    for index in range(count):
        scan = RNG.normal(size=(32, 32, 32)).astype(np.float32)
        for folder, values in (("images", scan), ("labels", (scan > 1).astype(np.uint8))):
            (data / folder).mkdir(parents=True, exist_ok=True)
            nibabel.Nifti1Image(values, np.eye(4)).to_filename(data / folder / f"{index}.nii.gz")
    return {"input": [1, 16, 16, 16]}


SIZES = {folders: 1000, views: 200, labelme: 200, tiles: 1000, signals: 1000, volumes: 10}
JOURNEYS = {make.__name__: make for make in SIZES}


def steps(name: str, size: int, folder: Path) -> Iterator[tuple[str, tuple]]:
    """Each step's name and its command, which must have run before the next is asked for."""
    data, spec, project = folder / "data", folder / "spec.toml", folder / "project"
    changes, best, onnx = JOURNEYS[name](data, size), folder / "run/best.pt", folder / "run/model.onnx"
    inputs = next((each for each in (data / "images", data / "noise_TRAIN.tsv") if each.exists()), data)
    yield "init", ("cnngen", "init", data, "-o", spec, "--no-pretrained")
    values = tomlkit.loads(spec.read_text(encoding="utf-8")).unwrap() | {"params": {}}
    values |= {"model": SMALL, "train": {"epochs": 1}, "output": {"extras": ["report", "export", "int8", "folds"]}}
    spec.write_text(tomlkit.dumps(values | changes | {"data": values["data"] | changes.get("data", {})}))
    if name != "views":
        yield "audit", ("cnngen", "audit", spec)
    yield "render", ("cnngen", "render", spec, "-o", project)
    yield "train.py", (project / "train.py", "--out", best.parent)
    if name in ("folders", "views"):
        yield "train.py --folds 3", (project / "train.py", "--out", folder / "folds", "--folds", 3)
    if name == "views":
        return
    yield "evaluate.py", (project / "evaluate.py", best, "--split", "all")
    yield "predict.py", (project / "predict.py", best, inputs)
    yield "export.py --int8", (project / "export.py", best, "--int8", "-o", onnx)
    yield "evaluate.py model.onnx", (project / "evaluate.py", onnx, "--split", "all")
    if name == "folders":
        yield "run_onnx.py", (project / "run_onnx.py", onnx, *data.rglob("*.jpg"))
        yield "compare", ("cnngen", "compare", *sorted((folder / "folds").glob("fold-*")), "-o", folder / "runs.html")
        spec.write_text(tomlkit.dumps(values | changes | {"output": {}}))
        yield "render --script", ("cnngen", "render", spec, "-o", folder / "script.py", "--script")
        yield "the script", (folder / "script.py", "--out", folder / "script")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("journeys", nargs="*", default=list(JOURNEYS), help=", ".join(JOURNEYS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies both sizes")
    options = parser.parse_args()
    for name in options.journeys:
        size, costs = round(SIZES[JOURNEYS[name]] * options.scale), dict[str, list[tuple[float, float]]]()
        for each in (size, 10 * size):
            with scratch_folder() as folder:
                for step, command in steps(name, each, folder):
                    costs.setdefault(step, []).append(cost_of(*command))
        print(f"{name}, {size:,} and {10 * size:,}")
        for step, (small, large) in costs.items():
            print(f"  {step:24} {small[0]:5.1f} s {large[0]:5.1f} s {small[1]:6.0f} MB {large[1]:5.0f} MB", flush=True)


if __name__ == "__main__":
    main()
