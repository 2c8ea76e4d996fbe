"""What `init`'s spec gives with nothing edited: the scores, and the time of train.py as a whole process.

    python benchmarks/defaults.py DATA [SET ...] [--for gpu] [--seeds 3]

DATA holds flowers/, cifar10/, elpv/, aquarium/, bccd/, camvid/ and chase/. cifar2000 is the first 200 training images
of each of cifar10's classes; evaluate.py then scores it on the whole test split, which is not timed. chase is tested on
its last 8 images. Each run decodes its images anew. Weights are downloaded if need be, so time a second run.
"""

import argparse
import json
import shutil
import statistics
from pathlib import Path

from processes import output_of, scratch_folder, seconds_of

SETS = {  # with the answers to `init`'s questions
    "flowers": [],
    "cifar2000": [],
    "elpv": ["--columns", "defect"],
    "aquarium": [],
    "bccd": [],
    "camvid": ["--ignore", "11"],
    "chase": ["--images", "{id}.jpg", "--labels", "{id}_1stHO.png", "--test", "test.txt"],
}


def folder_of(name: str, data: Path, scratch: Path) -> Path:
    if name == "cifar2000":
        for source in (data / "cifar10/train").iterdir():
            (folder := scratch / name / source.name).mkdir(parents=True)
            for file in sorted(source.iterdir())[:200]:
                shutil.copy(file, folder)
    elif name == "chase":
        photos = sorted(shutil.copytree(data / name, scratch / name).glob("*.jpg"))
        (scratch / name / "test.txt").write_text("".join(f"{photo.name}\n" for photo in photos[-8:]))
    return scratch / name if (scratch / name).exists() else data / name


def scores_in(folder: Path, split: str) -> dict[str, float]:
    scores = json.loads((folder / "summary.json").read_text(encoding="utf-8")).get(split, {})
    found = {f"{split} {name}": value for name, value in scores.items() if isinstance(value, float) and name != "loss"}
    if "dice" in scores and len(scores["per_class"]) == 2:
        found[f"{split} foreground's dice"] = list(scores["per_class"].values())[1]["dice"]
    return found


def measure(name: str, options: argparse.Namespace, scratch: Path) -> None:
    spec, project, figures = scratch / f"{name}.toml", scratch / f"{name}_project", dict[str, list[float]]()
    target = ["--for", options.target] if options.target else []
    output_of("-m", "cnngen", "init", folder_of(name, options.data, scratch), "-o", spec, *SETS[name], *target)
    output_of("-m", "cnngen", "render", spec, "-o", project)
    for seed in range(options.seeds):
        run = project / str(seed)
        found = {"seconds": seconds_of(project / "train.py", "--seed", seed, "--out", run, "--no-cache")}
        found |= scores_in(run, "val") | scores_in(run, "test")
        if name == "cifar2000":
            output_of(
                project / "evaluate.py", run / "best.pt", "--data", options.data / "cifar10/test", "--out", run / "test"
            )
            found["test accuracy"] = scores_in(run / "test", "all")["all accuracy"]
        for key, value in found.items():
            figures.setdefault(key, []).append(value)
    print(name)
    for key, values in figures.items():
        each = f"  ({', '.join(f'{value:.4g}' for value in values)})" if len(values) > 1 else ""
        print(f"  {key:24} {statistics.mean(values):.4g}{each}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS), help=", ".join(SETS))
    parser.add_argument("--for", dest="target", choices=("cpu", "gpu", "phone"), help="default: this machine")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    with scratch_folder() as scratch:
        for name in options.sets:
            measure(name, options, scratch)


if __name__ == "__main__":
    main()
