"""From a spec to the files that it gives."""

from dataclasses import dataclass
from pathlib import Path

from .emit.model import model_source
from .emit.text import LINE_LENGTH
from .output.changes import Change, find_changes
from .output.owning import check_owned_names, owned_names, runtime_uses
from .output.stamps import stamped
from .output.write import OutputError
from .plan import Plan, SpecLike, make_plan
from .spec.inputs import IMAGE


@dataclass(frozen=True)
class Rendering:
    """The files that a spec gives, and where they go."""

    plan: Plan
    folder: Path
    files: dict[str, str]  # by path under `folder`
    is_project: bool
    substitutes: tuple[str, ...] = ()  # what a script does in place of a setting that it cannot express

    def changes(self) -> list[Change]:
        return find_changes(self.files, self.folder, self.is_project, owned_names(self.plan))


def render_files(spec: SpecLike, out: Path | None, package: bool = False) -> Rendering:
    """A module alone for a path that ends in .py, or for none; else a project."""
    if out is None or out.suffix.lower() == ".py":
        out, plan = out or Path("model.py"), make_plan(spec, "model")
        return Rendering(plan, out.parent, finished({out.name: model_source(plan)}, plan), is_project=False)
    from .emit.project import project_files

    plan = make_plan(spec, "project")
    files = project_files(plan, out, package, runtime_uses(plan, out))
    check_owned_names(plan, files, out)
    return Rendering(plan, out, finished(files, plan), is_project=True)


def render_script(spec: SpecLike, out: Path | None) -> Rendering:
    """The model and its training, as one file."""
    from .emit.script.limits import script_plan
    from .emit.script.source import script_source

    out = out or Path("train.py")
    if out.suffix.lower() != ".py":
        raise OutputError(
            f"{out} cannot be a script, which is one file\n  Name a .py file, such as {out / 'train.py'}."
        )
    plan, substitutes = script_plan(spec)
    files = {out.name: script_source(plan, out)}
    check_owned_names(plan, files, out.parent)
    return Rendering(plan, out.parent, finished(files, plan), is_project=False, substitutes=substitutes)


def finished(files: dict[str, str], plan: Plan) -> dict[str, str]:
    """The files in the style of [output], each with its hash unless the user owns it."""
    output = plan.spec.output
    if plan.network.input_kind is not IMAGE:  # its words are longer than "image"
        from .output.style import at_length

        long = [path for path, text in files.items() if max(map(len, text.split("\n"))) > LINE_LENGTH]
        files = files | {path: at_length(files[path], LINE_LENGTH) for path in long if path.endswith(".py")}
    if output.header or output.line_length != LINE_LENGTH:
        from .output.style import styled

        python = [path for path in files if path.lower().endswith(".py")]
        files = files | {path: styled(files[path], output.line_length, output.header) for path in python}
    owned = owned_names(plan)
    return {path: text if path in owned else stamped(path, text) for path, text in files.items()}
