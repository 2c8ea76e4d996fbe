"""model.py: the network as a standalone module."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from ..network.graph import dimensions
from ..network.network import Network
from ..plan import Plan
from .classes import ClassSource, write_classes
from .formatting import fill
from .loading_note import loading_note
from .text import in_docstring

LAYER_CLASSES = Path(__file__).with_name("layer_classes.py")
SINGLE_SCORE = ("one score, for the second of 2 classes", "(N, 1) logits for two classes, else (N, {name})")


def model_source(plan: Plan) -> str:
    architecture, network = plan.architecture, plan.network
    classes = write_classes(architecture, network, plan.model.init.value)
    output = "single_score" if architecture.single_score else architecture.task
    takes_count = architecture.count_name in classes[-1].signature
    gives, returns = (
        text.format(
            count=f"{architecture.labels:,}", name=architecture.count_name if takes_count else architecture.labels
        )
        for text in (SINGLE_SCORE if architecture.single_score else (plan.task.output_summary, plan.task.output_shape))
    )
    uncounted = any(op.kind == "module" and not op.weights for op in network.ops)
    summary = f"{architecture.name}: {dimensions(network.input)} images to {gives}. {network.parameters:,} parameters"
    takes = f"Takes (N, {dimensions(network.input, ', ')})"
    if network.takes_any_size:
        least = network.min_input[1:]
        takes += f", or any image of at least {dimensions(least)}" if max(least) > 1 else ", or an image of any size"
    helpers = helper_classes(network)
    return fill(
        "model.py",
        summary=summary + (", not counting imported modules." if uncounted else "."),
        loading=[in_docstring(line) for line in loading_note(plan)],
        imports=imports_for(network, classes, helpers, output),
        helpers=helpers,
        classes=classes,
        takes=f"{takes}.",
        returns=f"Returns {returns}.",
        output=output,
    )


def helper_classes(network: Network) -> list[str]:
    callees = {op.callee for op in network.ops if op.callee.isidentifier()}
    if not callees:
        return []
    text = LAYER_CLASSES.read_text(encoding="utf-8")
    nodes = [node for node in ast.parse(text).body if isinstance(node, ast.ClassDef) and node.name in callees]
    return [ast.get_source_segment(text, node) or "" for node in nodes]


def imports_for(network: Network, classes: list[ClassSource], helpers: list[str], output: str) -> list[str]:
    code = "\n".join([*helpers, *(line for source in classes for line in source.forward)])
    lines = []
    if re.search(r"\btorch\.", code) or output in ("single_score", "detection"):
        lines.append("import torch")
    if re.search(r"\bF\.", code):
        lines.append("import torch.nn.functional as F")
    lines.append("from torch import Tensor, nn")
    return [*lines, *own_imports(network)]


def own_imports(network: Network) -> Iterator[str]:
    """The user's modules, in isort's sections: torch's own, other packages, then relative ones."""
    statements: dict[tuple[int, str, str], list[str]] = {}
    for path, alias in sorted(network.imported.items()):
        module, name = path.split(":")
        section = 0 if module.partition(".")[0] == "torch" else 2 if module.startswith(".") else 1
        key, imported = ("", name) if alias == name else (name, f"{name} as {alias}")
        statements.setdefault((section, module, key), []).append(imported)
    previous = 0
    for (section, module, _), names in sorted(statements.items()):
        yield from [""] * (section != previous)
        yield f"from {module} import {', '.join(names)}"
        previous = section
