import sys
from pathlib import Path

import click


@click.command("audit")
@click.argument("path", metavar="SPEC", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(path: Path, as_json: bool) -> None:
    """Check a spec's data set; exit 1 on what would stop or spoil training."""
    from ..pinning import data_options, data_root, format_of
    from ..runtime.data.manifest import DataOptions
    from ..spec.inputs import kind_of
    from ..spec.load import load_spec
    from ..spec.problems import Problem
    from ..spec.source import read_source
    from ..survey.audit import audit

    # No plan is made: that would read the data, and report its faults as the spec's.
    source = read_source(path)
    problems: list[Problem] = []
    spec = load_spec(source.values, problems)
    root = data_root(spec, source.folder)
    if not problems and (root is None or not root.exists()):
        message = f"there is no data at {root}" if root else "there is no data set to check"
        problems.append(Problem(("data", "path"), message, "Set `path` under [data] to its folder."))
    if problems or root is None:
        raise source.error(problems)
    options = DataOptions(**data_options(spec))
    layout = spec.data.format or format_of(spec, root, options)
    result = audit(root, layout, options, tuple(spec.input), spec.data.fit)
    click.echo(result.as_json() if as_json else result.as_text(kind_of(spec.input)))
    sys.exit(1 if result.failed else 0)
