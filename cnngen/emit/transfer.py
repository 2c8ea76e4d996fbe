"""The constants in train.py that say where the starting weights are, and which layers train."""

from pathlib import Path

from ..plan import Plan
from .paths import path_source
from .text import commented


def transfer_lines(plan: Plan, out: Path) -> list[str]:
    if (transfer := plan.transfer) is None:
        return []
    weights = path_source(transfer.file, plan, out) if transfer.file else repr(transfer.repository)
    modules = {name: list(getattr(transfer, name)) for name in ("last_stage", "head", "output", "new")}
    arguments = [f"{name}={value!r}" for name, value in modules.items()]
    arguments += [f"first_conv={transfer.first_conv!r}"] * bool(transfer.first_conv) + [
        "in_order=True"
    ] * transfer.in_order
    return [
        f"WEIGHTS = {weights}" + ("  # ImageNet weights, from Hugging Face" if transfer.repository else ""),
        *commented(f"FREEZE = {plan.model.freeze.value!r}", plan.model.freeze.reason),
        f"TRANSFER = Transfer(FREEZE, {', '.join(arguments)})",
    ]
