"""The source in train.py that says where the starting weights are, and how the model takes them."""

from pathlib import Path

from ..plan import Plan
from .key_map import key_map_lines, library_names
from .paths import path_source
from .text import indented


def weights_location(plan: Plan, out: Path) -> str:
    """An expression: a Path for `read_weights`, or a repository and its revision for `download_weights`."""
    assert plan.transfer
    if checkpoint := plan.transfer.checkpoint:
        return repr(f"{checkpoint.repository}@{checkpoint.revision}")
    return path_source(plan.transfer.file or "", plan, out)


def transfer_constant(plan: Plan) -> list[str]:
    """Defines TRANSFER, after the function that builds its key map if it needs one."""
    if (transfer := plan.transfer) is None:
        return []
    arguments = [f"{name}={list(getattr(transfer, name))!r}" for name in ("last_stage", "head", "output", "new")]
    if transfer.first_conv:
        arguments.append(f"first_conv={transfer.first_conv!r}")
    function = []
    if statements := key_map_lines(transfer.key_maps.values(), plan.network):
        name = f"{next(iter(transfer.key_maps))}_keys" if len(transfer.key_maps) == 1 else "library_keys"
        libraries = library_names(transfer.key_maps)
        docstring = f'"""The path of each module in {libraries} model, to its path in this one."""'
        function = [f"def {name}() -> dict[str, str]:", *indented([docstring, *statements, "return key_map"])]
        arguments.append(f"key_map={name}()")
    return [*function, f"TRANSFER = Transfer({', '.join(arguments)})"]
