"""Generated train.py beside handwritten scripts: the same model, recipe and batch, in one run.

    python benchmarks/training.py DATA [CASE ...] [--precision fp32 bf16] [--rounds 3]

DATA holds cifar10/, and for the other tasks elpv/, camvid/ and bccd/. A case is a preset and a size, as standard-32,
or the data set of another task: tiles, elpv, camvid or bccd. resnet18-224-partial fine-tunes ImageNet weights with that
`freeze`, and resnet18-224-partial-4 also has `views = 4`.

Figures are steady training images a second. With `views` they are those of a run of 30 epochs, and count the whole time
before its first step. The ceiling is timm's model, compiled, on a batch that is already on the device.
"""

import argparse
import json
import os
import re
import statistics
import tempfile
from pathlib import Path

import torch
from data_sets import spec_for
from PIL import Image
from processes import epochs_of, output_of, scratch_folder, seconds_of

import cnngen
from cnngen.runtime.engine.device import find_device, uses_bf16

CUDA = torch.cuda.is_available()
HANDWRITTEN = Path(__file__).with_name("handwritten.py")
OTHER_TASKS = ("tiles", "elpv", "camvid", "bccd")
PRESETS = ("standard", "resnet") if CUDA else ("standard", "shallow", "deep", "vgg", "simple", "resnet")
HEAVY = ("resnet18", "resnet50", "convnext_tiny", "efficientnet_b0")  # timm has them by the same names
DEPTHWISE = HEAVY[2:]  # on a CPU, torch may train these faster in fp32 than in bf16
ALL = (
    *(f"{preset}-32" for preset in PRESETS),
    "standard-224",
    *(f"{preset}-224{freeze}" for preset in HEAVY for freeze in ("", "-partial")),
    "resnet18-224-partial-4",
    *OTHER_TASKS,
)
STYLES = ("plain", "tuned", "compiled", "ceiling")
EPOCHS_WITH_VIEWS = 30
PHOTO = (500, 375)
CPU_MACS = 2e11  # in an epoch: a few seconds


def subset(cifar10: Path, count: int, size: tuple[int, int] | None, out: Path) -> Path:
    """Some of the training images; enlarged, they stand in for photographs."""
    for folder in sorted((cifar10 / "train").iterdir()) if not out.exists() else ():
        (out / folder.name).mkdir(parents=True)
        for file in sorted(folder.iterdir())[: count // 10]:
            if size:
                Image.open(file).resize(size).save(out / folder.name / file.name, quality=90)
            else:
                (out / folder.name / file.name).write_bytes(file.read_bytes())
    return out


def case_spec(case: str, data: Path, scratch: Path) -> dict:
    if case in OTHER_TASKS:
        return spec_for(case, data, scratch)
    preset, side, freeze, views = [*case.split("-"), "", ""][:4]
    model = {"preset": preset} | ({"weights": "imagenet", "freeze": freeze} if freeze else {})
    train = {"views": int(views)} if views else {}
    spec = {"input": [3, int(side), int(side)], "classes": 10, "model": model, "train": train}
    path, is_photo = data / "cifar10", int(side) > 32
    count = (
        (5000 if is_photo else None) if CUDA else min(max(int(CPU_MACS / cnngen.explain(spec)["macs"]), 250), 20_000)
    )
    if count:
        path = subset(path, count, PHOTO if is_photo else None, scratch / f"subset-{count}-{is_photo}")
    return spec | {"data": {"path": path, "size": 45_000, "val": 0.02}}  # the rules then choose Adam and batches of 64


def generated(project: Path, precision: str, has_views: bool, *flags: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        flags = ("--out", out, "--epochs", "4" if CUDA else "2", "--precision", precision, *flags)
        seconds, epochs = seconds_of(project / "train.py", *flags), epochs_of(Path(out))
        images = EPOCHS_WITH_VIEWS * json.loads(Path(out, "summary.json").read_bytes())["train_images"]
    speed = statistics.median(row["images_per_second"] for row in epochs[1:])
    return images / (images / speed + seconds - sum(row["seconds"] for row in epochs)) if has_views else speed


def scripts_for(preset: str, precision: str, styles: list[str] | None) -> list[tuple[str, str, int]]:
    """The style, precision and workers of each handwritten script."""
    cores = os.cpu_count() or 1
    workers = dict.fromkeys(STYLES, (cores,)) if CUDA else {"plain": (0,), "tuned": (0, cores), "compiled": (0,)}
    workers["ceiling"] = (0,) if preset in HEAVY else ()
    styles = styles or list(STYLES if CUDA else STYLES[:2])
    found = [(style, "fp32" if style == "plain" else precision, count) for style in styles for count in workers[style]]
    return found + [("tuned", "fp32", 0)] * (preset in DEPTHWISE and precision != "fp32" and not CUDA)


def measure(case: str, precision: str, options: argparse.Namespace, scratch: Path) -> None:
    spec, project = case_spec(case, options.data.resolve(), scratch), scratch / f"{case}-{precision}"
    cnngen.render(spec | {"output": {"extras": [], "omit": []}}, project)
    script = project / "train.py"  # a few epochs stand for a long run, which autotunes
    script.write_bytes(re.sub(rb"cudnn.benchmark = .*", b"cudnn.benchmark = True", script.read_bytes()))
    reader, preset = cnngen.explain(spec)["decisions"]["format"]["value"], case.partition("-")[0]
    ours = {"generated": "--no-compile"} | ({"generated, --compile": "--compile"} if options.compile else {})
    speeds: dict[str, list[float]] = {}
    for _ in range(options.rounds):  # in turns, so that a busy spell hits all alike
        for name, flag in ours.items():
            speeds.setdefault(name, []).append(generated(project, precision, "views" in spec.get("train", {}), flag))
        for style, bits, workers in scripts_for(preset, precision, options.scripts):
            speed = float(output_of(HANDWRITTEN, project, reader, style, bits, workers, options.seconds, preset))
            speeds.setdefault(style if style == "ceiling" else f"{style}, {bits}, {workers} workers", []).append(speed)
    medians = {name: statistics.median(values) for name, values in speeds.items()}
    best = max((speed for name, speed in medians.items() if name not in (*ours, "ceiling")), default=None)
    print(f"{case}, {precision}")
    for name, speed in medians.items():
        ratios = [f"{speed / best:.2f}x the best script"] if best else []
        ratios += [f"{speed / medians['ceiling']:.0%} of the ceiling"] if "ceiling" in medians else []
        print(f"  {name:30} {speed:9,.0f}  {', '.join(ratios) if name in ours else ''}".rstrip(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=["standard-32"])
    parser.add_argument("--all", action="store_true", help=f"the cases {', '.join(ALL)}")
    fastest = "bf16" if uses_bf16(find_device(), "auto") else "fp16" if CUDA else "fp32"
    parser.add_argument("--precision", nargs="+", choices=["fp32", "bf16", "fp16"], default=[fastest])
    parser.add_argument("--scripts", nargs="+", choices=STYLES, help="default: all that pay")
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=CUDA, help="time that too")
    parser.add_argument("--rounds", type=int, default=1, help="the median of this many")
    parser.add_argument("--seconds", type=float, default=5, help="for which each script is timed")
    options = parser.parse_args()
    print(f"torch {torch.__version__}, {torch.cuda.get_device_name() if CUDA else 'CPU'}, {os.cpu_count()} cores")
    with scratch_folder() as scratch:
        for case in ALL if options.all else options.cases:
            for precision in options.precision:
                measure(case, precision, options, scratch)


if __name__ == "__main__":
    main()
