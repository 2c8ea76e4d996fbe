import ast
import importlib.util
import re
from pathlib import Path
from typing import Any

import click

from ..output.write import create_files
from ..runtime.common.errors import InputError
from ..spec.inputs import check_input, kind_of
from ..spec.problems import Fault

FILE = click.Path(path_type=Path, dir_okay=False)
TASKS = ["classification", "multilabel", "regression", "features"]


def shape(_context: click.Context, _option: click.Parameter, text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\W*(?:[1-9][0-9]{0,6}(?:[ ,x]+|\W*$)){2,4}", text):
        raise click.BadParameter("give the channels, then the size along each axis, such as 3,64,64 or 12,1000")
    sizes = [int(size) for size in re.findall(r"[0-9]+", text)]
    try:
        check_input(sizes, kind_of(sizes).name)  # the limits alone: the model shows whether the shape is meant
    except Fault as fault:
        raise click.BadParameter(f"{fault.message}. {fault.fix}") from None
    return tuple(sizes)


def keywords(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    """Each value is a Python literal, or else text."""
    arguments = {}
    for name, equals, text in (item.partition("=") for item in given):
        if not equals or not name.isidentifier():
            raise click.BadParameter("write NAME=VALUE, such as num_classes=10")
        try:
            arguments[name] = ast.literal_eval(text)
        except (SyntaxError, ValueError):
            arguments[name] = text
    return arguments


@click.command("import")
@click.argument("target", metavar="FILE.py:CLASS")
@click.option("--input", "image", required=True, callback=shape, metavar="C,H,W", help="Or C,L or C,D,H,W.")
@click.option("-o", "--out", type=FILE, help="The spec; printed if not given.")
@click.option("--arg", "arguments", multiple=True, callback=keywords, metavar="NAME=VALUE", help="For the constructor.")
@click.option("--task", type=click.Choice(TASKS), help="For a vector output; features takes any model as it is.")
@click.option("--weights", type=FILE, help="A checkpoint of the model, to convert.")
@click.option("--weights-out", type=FILE, help="Where to write it under the spec's keys: .pt or .safetensors.")
def command(
    target: str,
    image: tuple[int, ...],
    out: Path | None,
    arguments: dict[str, Any],
    task: str | None,
    weights: Path | None,
    weights_out: Path | None,
) -> None:
    """Turn an existing PyTorch CNN into a spec. This RUNS the file, so import only code that you trust.

    CLASS may also be a function that returns the model, and FILE.py a module: torchvision.models:resnet18.
    Nothing is written unless the spec's model gives the same outputs as yours.
    """
    if (weights is None) != (weights_out is None):
        raise click.UsageError("--weights and --weights-out go together")
    if out and out == weights_out:
        raise click.UsageError("-o and --weights-out name the same file")
    for path in (out, weights_out):
        if path and path.exists():
            raise InputError(f"{path} exists already. Remove it, or name a new file")
    if not importlib.util.find_spec("torch"):
        raise InputError("import needs PyTorch to run the model. Install it: pip install torch")
    from ..importing.convert import import_model
    from ..importing.loading import load_model, load_weights, weights_bytes

    model = load_model(target, arguments)
    if weights:
        load_weights(model, weights)
    imported = import_model(model, target, image, task)
    files = {out: imported.text.encode()} if out else {}
    files |= {weights_out: weights_bytes(imported.weights, weights_out.suffix)} if weights_out else {}
    create_files(files)
    if out is None:
        click.echo(imported.text, nl=False)
    verdict = f"{imported.plan.spec.name}, {imported.plan.network.parameters:,} parameters: the outputs are equal"
    lines = [*(f"Note: {note}" for note in imported.notes), verdict, *(f"Wrote {path}" for path in files)]
    click.echo("\n".join(lines), err=True)
