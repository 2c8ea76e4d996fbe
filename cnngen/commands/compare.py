import json
from pathlib import Path

import click


@click.command("compare")
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("-o", "--out", type=click.Path(path_type=Path), help="Also write a .html page, with the curves overlaid.")
def command(runs: tuple[Path, ...], as_json: bool, out: Path | None) -> None:
    """Compare finished runs: settings, scores, cost, and whether a difference is more than noise."""
    from ..comparing.comparison import comparison
    from ..comparing.page import comparison_page
    from ..comparing.runs import read_runs
    from ..comparing.text import comparison_text
    from ..output.changes import find_changes
    from ..output.stamps import stamped
    from ..output.write import apply_changes, refuse_to_lose_work

    if out and out.suffix.lower() != ".html":
        raise click.BadParameter(f"{out} should end in .html", param_hint="-o")
    finished, skipped = read_runs(runs)
    found = comparison(finished, skipped)
    if out:
        text = comparison_page(found, finished).encode(errors="backslashreplace").decode()  # as a folder's name may be
        changes = find_changes({out.name: stamped(out.name, text)}, out.parent, False)
        refuse_to_lose_work(changes, "Name another file with -o.")
        apply_changes(changes)
    click.echo(json.dumps(found, indent=2, default=str) if as_json else comparison_text(found))
    if out:
        click.echo(f"Wrote {out}", err=True)
