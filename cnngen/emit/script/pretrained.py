"""The statements of a script that fetch pretrained weights, and decide which layers train at what rate."""

from pathlib import Path
from typing import Any

from ...plan import Plan
from ...runtime.training.freezing import RATES, rate_shares
from ..loading_note import prefixes, statistics
from ..text import INDENT, LINE_LENGTH, commented, indented, quoted
from .lines import block, listed, location


def pretrained_values(plan: Plan, out: Path) -> dict[str, Any] | None:
    """What templates/script/pretrained.py.jinja needs, or None for a model that starts from random weights."""
    if (transfer := plan.transfer) is None:
        return None
    mean, std = statistics(plan)
    return {
        "repository": transfer.repository,
        "checkpoint": transfer.checkpoint,
        "file": location(transfer.file, plan, out) if transfer.file else None,
        "output": prefixes(transfer.output),
        "mean": mean,
        "std": std,
        "groups": groups(plan),
        "freezes": 0 in RATES[plan.model.freeze.value],
    }


def groups(plan: Plan) -> str:
    """Gives each parameter its share of --lr, and freezes those whose share is 0."""
    assert plan.transfer
    head, last_stage, earlier = rate_shares(plan.model.freeze.value, plan.train.backbone_share.value)
    modules = {"head": plan.transfer.head, "last": plan.transfer.last_stage}
    parts = {name: prefixes(paths) for name, paths in modules.items()}
    rest = f"{last_stage} if key.startswith({{last}}) else {earlier}" if last_stage else "0"
    share = f"share = {head} if key.startswith({{head}}) else {rest}"
    tuples = []
    for name in sorted(parts, key=lambda name: -len(parts[name])):  # a long list of modules gets a line of its own
        if f"{{{name}}}" in share and 2 * len(INDENT) + len(share.format(**parts)) > LINE_LENGTH:
            tuples.append(listed(plan, f"{name} = (", (quoted(f"{path}.") for path in modules[name]), 1, ")"))
            parts[name] = name
    loop = commented("for key, tensor in model.named_parameters():", plan.model.freeze.reason, 1)
    append = 'groups.append({"params": [tensor.requires_grad_(share > 0)], "lr": args.lr * share})'
    return "\n".join([*tuples, block([*loop, *indented([share.format(**parts), append])])])
