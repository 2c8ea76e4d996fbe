"""The scores that generated projects reach, and how long the whole process takes once the images are cached.

    python benchmarks/quality.py DATA [RUN ...] [--seeds 3] [--set train.lr=0.004 ...]

DATA holds cifar10/, flowers/, elpv/, camvid/ and bccd/. `--set` changes a key of each spec, for trying a recipe; test
scores are then not shown, since they must not steer a choice.
"""

import argparse
import json
import statistics
import tomllib
from pathlib import Path

from data_sets import spec_for
from processes import output_of, scratch_folder, seconds_of

import cnngen

EXAMPLES = Path(__file__).parent.parent / "examples"
FAST = {"recipe": "fast"}
RUNS = {  # the data set, and the spec's other tables
    "cifar10-rules": ("cifar10", {"train": {"epochs": 10}}),
    "cifar10-fast": ("cifar10", {"train": FAST | {"epochs": 10}}),
    "cifar10-example": ("cifar10", "cifar10_fast.toml"),
    "flowers-rules": ("flowers", {"train": {"epochs": 30}}),
    "flowers-fast": ("flowers", {"train": FAST}),
    "flowers-transfer": ("flowers", "transfer.toml"),
    **{f"{name}-fast": (name, {"train": FAST}) for name in ("tiles", "elpv", "camvid", "bccd", "scenes")},
}


def spec_of(run: str, options: argparse.Namespace, scratch: Path) -> dict:
    name, tables = RUNS[run]
    if isinstance(tables, str):
        spec = tomllib.loads((EXAMPLES / tables).read_text(encoding="utf-8"))
        spec["data"]["path"] = options.data.resolve() / name
    else:
        spec = spec_for(name, options.data, scratch, **tables)
    return spec | {name: spec.get(name, {}) | keys for name, keys in tomllib.loads("\n".join(options.set)).items()}


def measure(run: str, options: argparse.Namespace, scratch: Path) -> None:
    project, figures = scratch / run, {}
    spec = spec_of(run, options, scratch)
    cnngen.render(spec, project)
    fill_cache = "t.load_data(t.Config())"
    output_of("-c", f"import sys; sys.path.insert(0, {str(project)!r}); import train as t; {fill_cache}")
    for seed in range(options.seeds):
        whole = seconds_of(project / "train.py", "--seed", seed, "--out", project / str(seed))
        summary = json.loads((project / str(seed) / "summary.json").read_text(encoding="utf-8"))
        found = {"epochs": summary["epochs"], "seconds in epochs": summary["seconds"], "seconds in all": whole}
        for split in ("val",) if options.set else ("val", "test"):
            scores = summary.get(split, {})
            found |= {f"{split} {name}": scores[name] for name in scores if name not in ("loss", "per_class")}
        for name, value in found.items():
            figures.setdefault(name, []).append(value)
    print(f"{run}, {summary['device']}")
    for name, values in figures.items():
        each = f"  ({', '.join(f'{value:.4g}' for value in values)})" if len(set(values)) > 1 else ""
        print(f"  {name:20} {statistics.mean(values):.4g}{each}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", nargs="*", default=list(RUNS), help=", ".join(RUNS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--set", nargs="+", default=[], metavar="TABLE.KEY=VALUE")
    options = parser.parse_args()
    with scratch_folder() as scratch:
        for run in options.runs:
            measure(run, options, scratch)


if __name__ == "__main__":
    main()
