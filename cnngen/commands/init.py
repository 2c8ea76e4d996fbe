import math
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from ..runtime.common.errors import InputError, itemised
from ..spec.formats import FORMATS
from ..spec.inputs import KIND_NAMES, MAX_SIDE, kind_of
from ..spec.tasks import TRAINED_TASKS

TARGETS = click.Choice(("cpu", "gpu", "phone"), case_sensitive=False)


def names(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    """The items of an option that may be repeated, or list several between commas."""
    return [name.strip() for text in given for name in text.split(",") if name.strip()] or None


def class_names(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    """As `names`, but a repeated option keeps its commas, which a class's name may hold."""
    return list(given) if len(given) > 1 else names(context, option, given)


def classes(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str] | int | None:
    found = class_names(context, option, given)
    return int(found[0]) if found and len(found) == 1 and re.fullmatch(r"[1-9][0-9]{0,5}", found[0]) else found


def renamings(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
    pairs = [text.partition("=")[::2] for text in given]
    if not all(map(all, pairs)):
        raise click.BadParameter("give a class and its new name, such as pug=dog")
    return dict(pairs) or None


def paths(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    return [path.replace("\\", "/") for path in given] or None


def text_or_none(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return {"none": "", "space": " "}.get(text, text) if text else None


def split(_context: click.Context, _option: click.Parameter, text: str | None) -> float | str | None:
    return float(text) if text and re.fullmatch(r"0?\.[0-9]*[1-9][0-9]*", text) else text


def threshold(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter("give a mask value above 0, such as 1 or 128")
    return int(value) if value and value.is_integer() else value


def mask_values(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[int | str] | None:
    values = [value.lower() for value in names(context, option, given) or ()]
    if values == ["none"]:
        return []
    if not all(re.fullmatch(r"[0-9]{1,9}|#[0-9a-f]{6}", value) for value in values):
        raise click.BadParameter('give mask values such as 255, colours such as "#000000", or none')
    return [int(value) if value.isdecimal() else value for value in values] or None


def shape(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r"\W*(?:[1-9][0-9]{0,6}(?:[ ,x]+|\W*$)){2,4}", text):
        raise click.BadParameter("give the channels, height and width, such as 3,64,64; or C,L or C,D,H,W")
    sides = tuple(map(int, re.findall(r"[0-9]+", text)))
    if sides[0] > MAX_SIDE or max(sides[1:]) > kind_of(sides).max_side:
        raise click.BadParameter(f"a side can be at most {kind_of(sides).max_side:,}")
    if len(sides) != 3:
        return sides
    channels, height, width = sides
    if width <= 4 < min(channels, height):
        raise click.BadParameter(f"the channels come first: {width},{channels},{height}")
    return channels, height, width


@click.command("init")
@click.argument("data", type=click.Path(path_type=Path))
@click.option("-o", "--out", type=click.Path(path_type=Path), default="spec.toml", show_default=True, help="The spec.")
@click.option("--task", type=click.Choice(TRAINED_TASKS, case_sensitive=False), help="What to predict.")
@click.option("--kind", type=click.Choice(KIND_NAMES, case_sensitive=False), help="What arrays hold, if in doubt.")
@click.option("--columns", multiple=True, callback=names, metavar="A,B", help="A table's target columns.")
@click.option("--ignore", multiple=True, callback=mask_values, metavar="VALUE", help="Unlabelled mask values, or none.")
@click.option("--input", callback=shape, metavar="C,H,W", help="The network's input; or C,L or C,D,H,W.")
@click.option("--for", "target", type=TARGETS, help="What the spec is tuned for; by default, this machine.")
@click.option("--preset", help="The network; `cnngen presets` lists them.")
@click.option("--pretrained/--no-pretrained", default=None, help="From ImageNet; by default, wherever that wins.")
@click.option("--format", type=click.Choice(FORMATS, case_sensitive=False), help="The layout, if it is not recognised.")
@click.option("--images", metavar="PATH", help="Where the images are, under DATA; may hold {split} and {id}.")
@click.option("--labels", metavar="PATH", help="Where the table, masks or annotations are, likewise.")
@click.option("--header", multiple=True, callback=names, metavar="A,B", help="Column names for a table that has none.")
@click.option("--separator", callback=text_or_none, help="Between the labels in a cell: a sign, space, or none.")
@click.option("--classes", multiple=True, callback=classes, metavar="A,B", help="The classes, or how many there are.")
@click.option("--rename", multiple=True, callback=renamings, metavar="OLD=NEW", help="Rename or merge a class.")
@click.option("--drop", multiple=True, callback=class_names, metavar="A,B", help="Classes to leave out.")
@click.option("--threshold", type=float, callback=threshold, help="Mask values from this one up are one class.")
@click.option("--val", callback=split, metavar="PATH", help="The validation split: a folder, a list or a share.")
@click.option("--test", callback=split, metavar="PATH", help="The test split, likewise.")
@click.option("--group", callback=text_or_none, help="A column or name pattern whose images stay together, or none.")
@click.option("--skip", multiple=True, callback=paths, metavar="PATH", help="A file or folder not to read; may hold *.")
def command(data: Path, out: Path, **choices: Any) -> None:
    """Look at a data set and write a commented spec for it."""
    from ..runtime.data.readers.questions import Question
    from ..survey.init import propose_spec

    if os.path.lexists(out):
        raise InputError(f"{out} exists already. Remove it, or name a new file with -o")
    try:
        proposal = propose_spec(data, out, **choices)
    except Question as question:
        lines = [
            f"{meaning}:\n    {command_line(data, out, choices, keys)}" for meaning, keys in question.answers.items()
        ]
        raise InputError(itemised(with_flags(question.text), lines)) from None
    except InputError as error:
        raise InputError(with_flags(str(error))) from None
    text = proposal.text.encode()
    out.parent.mkdir(parents=True, exist_ok=True)
    with open(out, "xb") as file:
        file.write(text)
    click.echo(
        "\n".join([*proposal.findings, f"Wrote {out}", f"Next: cnngen render {shlex.quote(str(out))} -o project"])
    )


def with_flags(message: str) -> str:
    """The readers name the spec's keys, and there is no spec yet."""
    keys = "|".join(str(option.name) for option in command.params)
    message = re.sub(rf'`({keys}) = "([^`"]*)"`', r"--\1 \2", message)
    return re.sub(rf"`({keys})`( under \[data\])?", r"--\1", message)


def command_line(data: Path, out: Path, choices: Mapping[str, Any], answer: Mapping[str, Any]) -> str:
    """The command that was given, with an answer added."""
    merged = {**choices, **answer, "skip": [*(choices["skip"] or ()), *answer.get("skip", ())]}
    merged["rename"] = [
        f"{old}={new}" for old, new in {**(choices["rename"] or {}), **answer.get("rename", {})}.items()
    ]
    merged["for"] = merged.pop("target")
    words = ["cnngen", "init", str(data), *(["-o", str(out)] if out != Path("spec.toml") else [])]
    for key, value in merged.items():
        if isinstance(value, bool):
            words.append(f"--{key}" if value else f"--no-{key}")
        elif key in ("skip", "rename") or (isinstance(value, list) and any("," in str(item) for item in value)):
            words += [word for item in value for word in (f"--{key}", item)]
        elif value is not None:
            text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            words += [f"--{key}", {"": "none", " ": "space"}.get(text, text)]
    return shlex.join(words)
