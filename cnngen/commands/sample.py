from pathlib import Path

import click

from ..spec.inputs import KIND_NAMES
from ..spec.tasks import TRAINED_TASKS


@click.command("sample")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--task", type=click.Choice(TRAINED_TASKS, case_sensitive=False), default="classification", show_default=True
)
@click.option("--kind", type=click.Choice(KIND_NAMES, case_sensitive=False), default="image", show_default=True)
def command(folder: Path, task: str, kind: str) -> None:
    """Draw a small labelled data set, so that anything can be tried offline."""
    from ..sample import draw_sample

    click.echo(draw_sample(folder, task, kind))
