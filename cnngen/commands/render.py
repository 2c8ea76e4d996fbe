import shlex
import sys
from pathlib import Path

import click

from ..output.changes import Change
from ..output.write import apply_changes, refuse_to_lose_work

KEEP_EDITS = "Move the edits into the spec, list the files in `own` under [output], or drop the edits with --force"


@click.command("render")
@click.argument("spec", type=click.Path(path_type=Path))
@click.option("-o", "--out", type=click.Path(path_type=Path), help="A .py file for the model alone, or a folder.")
@click.option("--script", is_flag=True, help="Write the model and its training as one plain .py file.")
@click.option("--package", is_flag=True, help="Make a project's imports relative, for vendoring inside a package.")
@click.option("--check", is_flag=True, help="Write nothing; print a diff and exit 1 if OUT is not what the spec gives.")
@click.option("--keep-edited", is_flag=True, help="Leave edited files alone, show how they differ, and write the rest.")
@click.option("--force", is_flag=True, help="Replace files even if they were edited, or are not cnngen's.")
def command(
    spec: Path, out: Path | None, script: bool, package: bool, check: bool, keep_edited: bool, force: bool
) -> None:
    """Write a spec's model, or a script or a whole project that trains it. Without -o, print it."""
    from ..emit.loading_note import loading_note
    from ..output.owning import owned_names
    from ..rendering import render_files, render_script

    if check + keep_edited + force > 1:
        raise click.UsageError("give only one of --check, --keep-edited and --force")
    if out is None and (check or keep_edited or force or package):
        raise click.UsageError("--check, --keep-edited, --force and --package need -o")
    if package and script:
        raise click.UsageError("--package is for a project: a script imports nothing from beside it")
    if package and out and out.suffix.lower() == ".py":
        raise click.UsageError("--package is for a project: a model alone imports only torch, so it works anywhere")
    rendering = render_script(spec, out) if script else render_files(spec, out, package)
    for substitute in rendering.substitutes:
        click.echo(f"{substitute}.", err=True)
    if rendering.plan.pins:
        heading = f"Read from the data. Put this in {spec}, so that the output no longer depends on it:"
        click.echo(f"{heading}\n\n{rendering.plan.pins.as_toml()}", err=True)
    if (model := rendering.plan.spec.model).max_parameters or model.max_macs:
        width = rendering.plan.model.width
        click.echo(f"width = {width.value}: {width.reason}", err=True)
    if out is None:
        click.echo(rendering.files["train.py" if script else "model.py"].encode(), nl=False)
        return
    changes = rendering.changes()
    if check:
        show(changes)
        click.echo(verdict(changes, spec, out), err=True)
        sys.exit(1 if changes else 0)
    kept = [change for change in changes if change.loses_work and keep_edited]
    changes = [change for change in changes if change not in kept]
    if not force:
        refuse_to_lose_work(changes)
    owned = [name for name in owned_names(rendering.plan) if (rendering.folder / name).exists()]
    apply_changes(changes)
    show(kept)
    done = f"Wrote {out}" if changes else f"Nothing to write in {out}" if kept else f"{out} is up to date"
    click.echo(f"{done}: {rendering.plan.spec.name}, {rendering.plan.network.parameters:,} parameters", err=True)
    if owned:
        click.echo(f"Left alone, as `own` asks: {', '.join(owned)}", err=True)
    if script:
        from ..emit.script.limits import reads_folders

        click.echo(next_step(reads_folders(rendering.plan), bool(rendering.plan.spec.data.path), out), err=True)
    elif not rendering.is_project and (note := loading_note(rendering.plan)):
        click.echo("\n".join(["", *note]), err=True)
    elif rendering.is_project and changes and not package:
        click.echo(f"Next: python {shlex.quote((out / 'train.py').as_posix())}", err=True)


def next_step(is_complete: bool, has_data: bool, script: Path) -> str:
    run = f"python {shlex.quote(script.as_posix())}{'' if has_data else ' --data DATA'}"
    return f"Next: {run}" if is_complete else f"Next: fill in its `load_data`, then {run}"


def show(changes: list[Change]) -> None:
    for change in changes:
        click.echo(f"{change}\n{change.diff()}", nl=False)


def verdict(changes: list[Change], spec: Path, out: Path) -> str:
    if not changes:
        return f"{out} is up to date"
    edited = any(change.loses_work for change in changes)
    fix = KEEP_EDITS if edited else "Run this again without --check"
    return f"{out} is not what {spec} gives. {fix}."
