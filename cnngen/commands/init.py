import re
import shlex
from pathlib import Path
from typing import Any

import click

from ..runtime.common.errors import InputError
from ..spec.formats import FORMATS
from ..spec.tasks import TASKS


def names(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    """The items of an option that may be repeated, or list several between commas."""
    return [name.strip() for text in given for name in text.split(",") if name.strip()] or None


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
    if not re.fullmatch(r"\W*(?:[1-9][0-9]{0,3}(?:[ ,x]+|\W*$)){3}", text):
        raise click.BadParameter("give the channels, height and width, such as 3,64,64")
    channels, height, width = map(int, re.findall(r"[0-9]+", text))
    if width <= 4 < min(channels, height):
        raise click.BadParameter(f"the channels come first: {width},{channels},{height}")
    return channels, height, width


@click.command("init")
@click.argument("data", type=click.Path(path_type=Path))
@click.option("-o", "--out", type=click.Path(path_type=Path), default="spec.toml", show_default=True, help="The spec.")
@click.option("--task", type=click.Choice(TASKS, case_sensitive=False), help="What to predict.")
@click.option("--columns", multiple=True, callback=names, metavar="A,B", help="A table's target columns.")
@click.option("--ignore", multiple=True, callback=mask_values, metavar="VALUE", help="Unlabelled mask values, or none.")
@click.option("--input", callback=shape, metavar="C,H,W", help="The network's input.")
@click.option("--preset", help="The network; `cnngen presets` lists them.")
@click.option("--pretrained/--no-pretrained", default=True, help="Whether a few photographs start from ImageNet.")
@click.option("--format", type=click.Choice(FORMATS, case_sensitive=False), help="The layout, if it is not recognised.")
@click.option("--images", metavar="PATH", help="Where the images are, under DATA; {split} stands for a split's name.")
@click.option("--labels", metavar="PATH", help="Where the table, masks or annotations are, likewise.")
@click.option("--header", multiple=True, callback=names, metavar="A,B", help="Column names for a table that has none.")
def command(data: Path, out: Path, **choices: Any) -> None:
    """Look at a data set and write a commented spec for it."""
    from ..survey.init import propose_spec

    if out.exists():
        raise InputError(f"{out} exists already. Remove it, or name a new file with -o")
    try:
        proposal = propose_spec(data, out, **choices)
    except InputError as error:  # the readers name the spec's keys, and there is no spec yet
        raise InputError(
            re.sub(r"`(images|labels|columns|header|format)`( under \[data\])?", r"--\1", str(error))
        ) from None
    text = proposal.text.encode()
    out.parent.mkdir(parents=True, exist_ok=True)
    with open(out, "xb") as file:
        file.write(text)
    click.echo(
        "\n".join([*proposal.findings, f"Wrote {out}", f"Next: cnngen render {shlex.quote(str(out))} -o project"])
    )
