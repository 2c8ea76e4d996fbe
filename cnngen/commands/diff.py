import json
from pathlib import Path

import click

from ..spec.problems import SpecError


@click.command("diff")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--all", "unfolded", is_flag=True, help="List every layer and key, however many changed.")
def command(old: Path, new: Path, as_json: bool, unfolded: bool) -> None:
    """Compare two specs: layers, cost, decisions, and whether OLD's checkpoints load into NEW."""
    from ..plan import make_plan
    from ..review.diff import comparison
    from ..review.diff_text import comparison_text

    plans, errors = [], []
    for spec in (old, new):
        try:
            plans.append(make_plan(spec, "diff"))
        except SpecError as error:
            errors.append(str(error))
    if errors:
        raise SpecError("\n".join(dict.fromkeys(errors)))
    found = comparison(*plans)
    click.echo(json.dumps(found, indent=2) if as_json else comparison_text(found, unfolded))
