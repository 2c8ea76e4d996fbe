"""train.py's command line, and the settings that a run stores so that it can be resumed."""

import argparse
import ast
import json
import math
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from ..common.errors import InputError

SETTINGS_FILE = "settings.json"
RESULT_FILES = ("best.pt", "last.pt", "metrics.csv", "summary.json")
FIXED = ("epochs", "batch_size", "lr", "seed", "precision", "smoke", "skip_bad")  # a resumed run cannot change these
SMOKE_EPOCHS, SMOKE_STEPS, SMOKE_IMAGES = 2, 3, 64
LONG_WORD = 20  # a comment that ends this close to the margin goes on in the next line


@dataclass(frozen=True)
class Settings:
    data: Path | None
    epochs: int
    batch_size: int
    lr: float
    seed: int
    out: Path = Path()
    device: str | None = None
    precision: str = "auto"
    compile: bool | None = None
    tier: str = "auto"
    cache: Path | Literal[False] | None = None
    resume: bool = False
    smoke: bool = False
    skip_bad: bool = False
    constants: dict[str, tuple[str, str]] = field(default_factory=dict)  # train.py's, as written, with their reasons

    @property
    def most_steps(self) -> int | None:
        return SMOKE_STEPS if self.smoke else None


def number(kind: type, least: float) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        if not (math.isfinite(value := kind(text)) and value >= least):
            raise argparse.ArgumentTypeError(f"{text} should be {'above 0' if least else '0 or more'}")
        return value

    parse.__name__ = kind.__name__  # for argparse's own message
    return parse


def fraction(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:
        raise argparse.ArgumentTypeError(f"{text} should be from 0 to 1")
    return value


def new_parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def command_line(description: str | None, defaults: Settings) -> argparse.ArgumentParser:
    parser = new_parser(description)
    add = parser.add_argument
    add("--data", type=Path, help="the data set's folder")
    add("--out", type=Path, help="the run's folder (default: a new one under runs/)")
    add("--epochs", type=number(int, 1), help=f"default: {defaults.epochs}; the schedule follows it")
    add("--batch-size", type=number(int, 1), help=f"default: {defaults.batch_size}")
    add("--lr", type=number(float, math.ulp(0)), help=f"default: {defaults.lr}")
    add("--seed", type=number(int, 0), help=f"default: {defaults.seed}; the split does not depend on it")
    add("--resume", action="store_true", default=None, help="continue the run in --out, or the newest")
    add("--smoke", action="store_true", default=None, help="a few steps of everything, to check the setup")
    add("--skip-bad", action="store_true", default=None, help="go on without unreadable images")
    add("--device", help="cuda, cuda:N, mps or cpu (default: the fastest)")
    add("--precision", choices=("auto", "bf16", "fp32"), help="default: bf16 where it is native")
    add("--compile", action=argparse.BooleanOptionalAction, help="use torch.compile (default: in long GPU runs)")
    add("--tier", choices=("auto", "resident", "mapped"), help="keep the images on the device, or read each batch")
    add_cache_flags(parser)
    return parser


def add_cache_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--cache", type=Path, help="where decoded images are kept (default: your cache folder, or $CNNGEN_CACHE)")
    add("--no-cache", dest="cache", action="store_const", const=False, help="decode into memory, and keep nothing")


def read_settings(parser: argparse.ArgumentParser, defaults: Settings, script: Path) -> Settings:
    given = vars(parser.parse_args())
    flags = {each.name: given[each.name] for each in fields(Settings) if given.get(each.name) is not None}
    runs = script.parent / "runs"
    defaults = replace(defaults, constants=constants_of(script))
    if flags.get("resume"):
        return resumed(replace(defaults, out=flags.get("out") or newest_run(runs)), flags)
    if flags.get("smoke"):
        flags["epochs"] = min(flags.get("epochs", SMOKE_EPOCHS), SMOKE_EPOCHS)
    flags.setdefault("out", new_run(runs, "smoke-" if flags.get("smoke") else ""))
    settings = replace(defaults, **flags)
    refuse_earlier_run(settings)
    if settings.data is None:
        raise InputError("say where the data set is, with --data")
    return settings


def refuse_earlier_run(settings: Settings) -> None:
    if not settings.resume and any((settings.out / name).exists() for name in RESULT_FILES):
        raise InputError(f"{settings.out} holds an earlier run. Pass --resume to continue it, or choose another --out")


def constants_of(script: Path) -> dict[str, tuple[str, str]]:
    """Each constant's source and its comment. A comment such as "No flip: why" is listed too, without a value."""
    text = script.read_text(encoding="utf-8")
    lines, found = text.split("\n"), dict[str, tuple[str, str]]()
    margin = max(len(line) for line in lines)
    for before, node in pairwise(ast.parse(text).body):
        remarks = comments_in(lines[before.end_lineno : node.lineno - 1], margin - LONG_WORD) if found else []
        constant = {}
        if isinstance(node, ast.Assign) and (name := ast.unparse(node.targets[0])).isupper():
            beside = lines[(node.end_lineno or 0) - 1].encode()[node.end_col_offset :].decode().lstrip(" #")
            value = " ".join(str(ast.get_source_segment(text, node.value)).split())
            constant[name] = (value, beside or (remarks.pop() if remarks else ""))
        found |= {what: ("", why) for what, _, why in (remark.partition(": ") for remark in remarks)} | constant
    return found


def comments_in(lines: list[str], full: int) -> list[str]:
    comments: list[str] = []
    for above, line in pairwise(["", *lines]):
        if line.startswith("#") and (words := line[1:].split()):
            goes_on = comments and len(above) > full and not words[0].istitle()  # a capital starts a new remark
            comments.append(" ".join([comments.pop(), *words] if goes_on else words))
    return comments


def new_run(runs: Path, prefix: str) -> Path:
    """The random ending keeps apart runs that start in the same second, as those of a sweep do."""
    return runs / f"{prefix}{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def newest_run(runs: Path) -> Path:
    found = [path for path in runs.glob(f"*/{SETTINGS_FILE}") if not path.parent.name.startswith("smoke-")]
    if not found:
        raise InputError(f"there is no run to resume in {runs}. Name one with --out, or start one without --resume")
    return max(found, key=lambda path: path.stat().st_mtime_ns).parent


def resumed(defaults: Settings, flags: dict[str, Any]) -> Settings:
    path = defaults.out / SETTINGS_FILE
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        raise InputError(f"there is no run to resume in {defaults.out}. Start one without --resume") from None
    changes = [
        f"--{name.replace('_', '-')} was {stored[name]}"
        for name in FIXED
        if flags.get(name, stored[name]) != stored[name]
    ]
    by_flag = {"HERE", "DATA", "EPOCHS", "BATCH_SIZE", "LEARNING_RATE", "SEED"}  # the stored settings stand for these
    before, now = (
        {name: value for name, (value, _) in each.items() if value}
        for each in (stored["constants"], defaults.constants)
    )
    changed = sorted(name for name in (before.keys() | now.keys()) - by_flag if before.get(name) != now.get(name))
    changes += [f"{name} in train.py was {before.get(name, 'not set')}" for name in changed]
    if changes:
        raise InputError(
            f"cannot resume {defaults.out} with other settings: {'; '.join(changes)}. Start a new run instead"
        )
    data = defaults.data if defaults.data and not Path(stored["data"]).exists() else Path(stored["data"])
    kept = {name: stored[name] for name in FIXED}
    return replace(defaults, **{**kept, "data": data, **flags})


def as_json(settings: Settings) -> str:
    values = {name: getattr(settings, name) for name in (*FIXED, "constants")}
    return json.dumps({"data": str(settings.data and settings.data.resolve()), **values}, indent=2) + "\n"
