"""model.py: the network as a standalone module."""

import ast
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..network.graph import dimensions
from ..network.network import Network
from ..plan import Plan
from ..presets import all_presets
from ..spec.inputs import SIGNAL
from .classes import write_classes
from .formatting import fill, formatted
from .loading_note import IN_A_PROJECT, loading_method, loading_note
from .text import INDENT, LINE_LENGTH, in_docstring, printable

LAYER_CLASSES = Path(__file__).with_name("layer_classes.py")
IMPORTS = {"torch": "import torch", "F": "import torch.nn.functional as F"}
QUOTES = '"""'
SINGLE_SCORE_SUMMARY = "one score, for the second of 2 classes"
SINGLE_SCORE_SHAPE = "(N, 1) logits for two classes, else (N, {name})"
SINGLE_SCORE_PREDICT = (
    "logits = self(x)",
    "if logits.shape[1] > 1:",
    "    return logits.softmax(dim=1)",
    "return torch.cat([-logits, logits], dim=1).sigmoid()",
)


@dataclass(frozen=True)
class ModelParts:
    """What model.py and a script share."""

    imports: list[str]  # of torch
    own_imports: list[str]  # of other modules, as lines, with an empty one before each section
    classes: str


def model_source(plan: Plan, in_project: bool = False) -> str:
    parts = model_parts(plan, in_project)
    note = [IN_A_PROJECT] if plan.transfer and in_project else loading_note(plan)
    header = docstring([summary(plan), *origin(plan)], verbatim=note)
    return formatted("\n".join([header, "", *parts.imports, *parts.own_imports, "", "", parts.classes]))


def model_parts(plan: Plan, in_project: bool = False) -> ModelParts:
    """Outside a project, a model with `weights` has a method that loads them."""
    architecture, network = plan.architecture, plan.network
    *blocks, model = classes = write_classes(architecture, network, plan.model.init.value)
    predict = SINGLE_SCORE_PREDICT if architecture.single_score else plan.task.predict_code
    helpers = helpers_for(network)
    used = {name for source in classes for name in source.libraries}
    used |= {name for code in (*helpers, "\n".join(predict)) for name in names_in(code)}
    imports = [line for name, line in IMPORTS.items() if name in used]
    docstrings = {block.name: docstring([block.note], depth=1) for block in blocks if printable(block.note or "")}
    docstrings[model.name] = class_docstring(plan, takes_count=architecture.count_name in model.parameters)
    text = fill(
        "model_classes",
        helpers=helpers,
        classes=classes,
        docstrings=docstrings,
        predict_summary=network.input_kind.worded(plan.task.predict_summary),
        predict=predict,
        loading=loading_method(plan) if plan.transfer and not in_project else None,
    )
    of_torch, others = own_imports(network)
    return ModelParts([*imports, "from torch import Tensor, nn", *of_torch], others, text)


def summary(plan: Plan) -> str:
    architecture, network = plan.architecture, plan.network
    wording = SINGLE_SCORE_SUMMARY if architecture.single_score else plan.task.output_summary
    purpose = network.input_kind.worded(f"images to {wording}")
    purpose = purpose.format(count=f"{architecture.labels:,}", output=dimensions(network.output))
    uncounted = any(op.kind == "module" and not op.weights for op in network.ops)
    return (
        f"{architecture.name}: {dimensions(network.input)} {purpose}. "
        f"{network.parameters:,} parameters{', not counting imported modules' if uncounted else ''}."
    )


def origin(plan: Plan) -> list[str]:
    if not plan.architecture.preset:
        return []
    preset = all_presets()[plan.architecture.preset]
    return [f"Built from the {preset.name} preset" + (f", after {preset.paper}." if preset.paper else ".")]


def class_docstring(plan: Plan, takes_count: bool) -> str:
    architecture, network = plan.architecture, plan.network
    takes, others = f"Takes (N, {dimensions(network.input, ', ')})", other_sizes(network)
    if plan.task.trains:
        shape = network.input_kind.worded(SINGLE_SCORE_SHAPE if architecture.single_score else plan.task.output_shape)
        returns = f"Returns {shape.format(name=architecture.count_name if takes_count else architecture.labels)}."
        sentences = [f"{takes}, or {others}." if others else f"{takes}.", returns]
    else:
        sentences = [f"{takes} and returns (N, {dimensions(network.output, ', ')})."]
        sentences += [f"It also takes {others}."] if others else []
    one_line = docstring([" ".join(sentences)], depth=1)
    return docstring(sentences, depth=1) if "\n" in one_line else one_line


def other_sizes(network: Network) -> str | None:
    if not network.takes_any_size:
        return None
    kind, smallest = network.input_kind, network.min_input[1:]
    if max(smallest) == 1:
        return kind.worded("an image of any size")
    return f"any {kind.name} of at least {dimensions(smallest)}{' steps' if kind is SIGNAL else ''}"


def docstring(paragraphs: Sequence[str | None], depth: int = 0, verbatim: Sequence[str] = ()) -> str:
    """A string literal, for the template to indent. The paragraphs are wrapped, and the `verbatim` lines follow."""
    width = LINE_LENGTH - len(INDENT) * depth - 2 * len(QUOTES)
    escaped = (in_docstring(printable(paragraph or "")) for paragraph in paragraphs)
    parts = [textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False) for text in escaped]
    text = "\n\n".join([*parts, *([in_docstring("\n".join(verbatim))] if verbatim else [])])
    ending = "\n" if "\n" in text else " " if text.endswith('"') else ""
    return f"{QUOTES}{text}{ending}{QUOTES}"


def helpers_for(network: Network) -> list[str]:
    """The source of each definition in layer_classes.py that the network uses."""
    callees = {op.callee for op in network.ops}
    text = LAYER_CLASSES.read_text(encoding="utf-8")
    definitions = (node for node in ast.parse(text).body if isinstance(node, ast.ClassDef | ast.FunctionDef))
    sources = (ast.get_source_segment(text, node) or "" for node in definitions if node.name in callees)
    return [network.input_kind.worded(source).replace("_image", f"_{network.input_kind.name}") for source in sources]


def names_in(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}


def own_imports(network: Network) -> tuple[list[str], list[str]]:
    """The user's modules, in isort's sections: torch's own; and other packages, then relative ones."""
    statements: dict[tuple[int, str, str], list[str]] = {}
    for path, alias in sorted(network.imported.items()):
        module, name = path.split(":")
        section = 0 if module.partition(".")[0] == "torch" else 2 if module.startswith(".") else 1
        key, imported = ("", name) if alias == name else (name, f"{name} as {alias}")
        statements.setdefault((section, module, key), []).append(imported)
    previous, of_torch, others = 0, list[str](), list[str]()
    for (section, module, _), names in sorted(statements.items()):
        lines = others if section else of_torch
        lines += [*[""] * (section != previous), f"from {module} import {', '.join(names)}"]
        previous = section
    return of_torch, others
