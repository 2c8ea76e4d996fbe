"""The source in train.py that says where the starting weights are, and how the model takes them."""

from pathlib import Path

from ..plan import Plan
from .key_map import key_map_lines
from .paths import path_source
from .text import indented


def weights_location(plan: Plan, out: Path) -> str:
    """An expression: a Path for `read_weights`, or the name of a repository for `download_weights`."""
    assert plan.transfer
    return path_source(plan.transfer.file, plan, out) if plan.transfer.file else repr(plan.transfer.repository)


def transfer_constant(plan: Plan) -> list[str]:
    """Defines TRANSFER, after the function that builds its key map if it needs one."""
    if (transfer := plan.transfer) is None:
        return []
    arguments = [f"{name}={list(getattr(transfer, name))!r}" for name in ("last_stage", "head", "output", "new")]
    if transfer.first_conv:
        arguments.append(f"first_conv={transfer.first_conv!r}")
    function = []
    if transfer.key_map and (statements := key_map_lines(transfer.key_map, plan.network)):
        docstring = '"""The path of each module in torchvision\'s model, to its path in this one."""'
        function = ["def torchvision_keys() -> dict[str, str]:", *indented([docstring, *statements, "return key_map"])]
        arguments.append("key_map=torchvision_keys()")
    return [*function, f"TRANSFER = Transfer({', '.join(arguments)})"]
