"""The settings that every run has: their flags, the schedule's defaults, and how a run stores them to be resumed."""

import argparse
import json
import math
import os
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin, get_type_hints

from ..common.errors import InputError

RUNS = Path(__file__).parents[2] / "runs"
RUN_FILES = ["best.pt", "last.pt", "metrics.csv", "settings.json", "split.csv", "summary.json"]
# only: report
RUN_FILES += ["report.html"]
# only: intervals
RUN_FILES += ["results.npz"]
MAY_CHANGE = {"data", "out", "resume", "device", "overridden"}  # in a resumed run
# only: fast_cuda
MAY_CHANGE |= {"graph", "compile", "tier"}
# only: cache
MAY_CHANGE |= {"cache", "no_cache"}
SHORT_RUN = 30  # epochs
WARM_UP = 0.1  # of the run


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The settings that the runtime reads. train.py's Config gives the first ones their values, and adds its own."""

    data: Path | None
    out: Path | None
    epochs: int
    batch_size: int
    lr: float
    seed: int
    monitor: str
    resume: Annotated[bool, "continue the run in --out, or the newest"] = False
    smoke: Annotated[bool, "a few steps of everything, to check the setup"] = False
    skip_bad: Annotated[bool, "go on without unreadable images"] = False
    device: Annotated[str | None, "cuda, cuda:N, mps or cpu; by default the fastest"] = None
    precision: Annotated[Literal["auto", "bf16", "fp16", "fp32"], "auto is the fastest on the device"] = "auto"
    # only: fast_cuda
    graph: Annotated[bool, "on CUDA, replay each step as one graph"] = True
    # only: fast_cuda
    compile: Annotated[bool | None, "use torch.compile; by default in long runs on CUDA"] = None
    # only: tier
    tier: Annotated[Literal["auto", "resident", "mapped"], "keep the images on the device, or read each batch"] = "auto"
    # only: cache
    cache: Annotated[Path | None, "where decoded images are kept; by default in your cache folder"] = None
    # only: cache
    no_cache: Annotated[bool, "decode every image now, and keep nothing"] = False

    def resolved(self, given: Collection[str] = ()) -> Self:
        """The settings that the run goes by. A resumed run keeps those that it began with, and refuses others."""
        if min(self.epochs, self.batch_size) < 1 or not 0 < self.lr < math.inf or self.seed < 0:
            raise InputError("--epochs, --batch-size and --lr should be above 0, and --seed 0 or more")
        # only: not fast_cuda
        if self.precision == "fp16" and not hasattr(self, "graph"):
            raise InputError("this project has no fp16. Set `omit = []` under [output] in the spec")
        out = self.out and Path(self.out)
        if not self.resume:
            if out and (taken := [name for name in RUN_FILES if (out / name).exists()]):
                raise InputError(f"{out} already holds {taken[0]}. Choose another --out, or --resume if it is a run")
            return replace(self, out=out, epochs=min(self.epochs, 2) if self.smoke else self.epochs)
        runs = [path for path in RUNS.glob("*/settings.json") if not path.parent.name.startswith("smoke-")]
        if not (stored := read_settings(out := out or (max(runs, key=os.path.getmtime).parent if runs else RUNS))):
            raise InputError(f"there is no run to resume in {out}. Name one with --out, or start one without --resume")
        now = json.loads((config := self.with_settings(stored, given)).to_json())
        if changed := [name for name in now if name not in MAY_CHANGE and stored.get(name, now[name]) != now[name]]:
            changes = "; ".join(f"--{name.replace('_', '-')} was {stored[name]}" for name in changed)
            raise InputError(f"cannot resume {out} with other settings: {changes}. Start a new run instead")
        return replace(config, out=out)

    def with_settings(self, stored: dict[str, Any], given: Collection[str] = ()) -> Self:
        """Gives the fields that are at their defaults, and not `given`, the values that a run was started with."""
        unset = {field.name for field in fields(self) if getattr(self, field.name) == field.default} - set(given)
        values = {name: stored[name] for name in stored.get("overridden", stored) if name in unset - MAY_CHANGE}
        if "data" in unset and os.path.exists(stored.get("data") or ""):
            values["data"] = Path(stored["data"])
        return replace(self, **values)

    def to_json(self) -> str:
        overridden = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        settings = asdict(self) | {"data": self.data and Path(self.data).resolve(), "overridden": overridden}
        return json.dumps(settings, indent=2, default=str) + "\n"


def read_settings(run: Path) -> dict[str, Any]:
    """Empty if the folder is not a run's."""
    text = (run / "settings.json").read_bytes() if (run / "settings.json").is_file() else b""
    return json.loads(text) if b'"skip_bad": ' in text else {}


def parse_flags(kind: type[RunConfig], description: str | None) -> dict[str, Any]:
    """Gives each field a flag, and returns those that the command line sets."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    for field in fields(kind):
        hint = get_type_hints(kind)[field.name]
        hint = get_args(hint)[0] if get_origin(hint) in (Union, UnionType) else hint
        options: dict[str, Any] = {"choices": get_args(hint)} if get_origin(hint) is Literal else {"type": hint}
        if hint is bool:
            options = {"action": "store_true" if field.default is False else argparse.BooleanOptionalAction}
        elif get_origin(hint) in (tuple, list):
            options = {"type": get_args(hint)[0], "nargs": "+"}
        meaning, *_ = getattr(field.type, "__metadata__", [f"default: {field.default}".replace("%", "%%")])
        parser.add_argument(f"--{field.name.replace('_', '-')}", default=argparse.SUPPRESS, help=meaning, **options)
    # only: not folds
    if "folds" not in get_type_hints(kind):
        how = '--folds needs "folds" among the `extras` under [output] in the spec'
        parser.add_argument("--folds", type=lambda _: parser.error(how), default=argparse.SUPPRESS, help=how)
    return vars(parser.parse_args())


def default_step_size(epochs: int) -> int:
    """30% of the run. A short run drops its rate once, after 80%, since early drops cost it points."""
    return (epochs * (8 if epochs < SHORT_RUN else 3) + 5) // 10


def warm_up_and_decay(done: float) -> float:
    """The factor of the rate once this share of the run is done. It rises to 1, then falls linearly to 0."""
    return min(0.01 + done / WARM_UP, (1 - done) / (1 - WARM_UP), 1.0)
