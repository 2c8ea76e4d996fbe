"""From a model to a spec that is proved equal to it, and to its weights under the spec's keys."""

import copy
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..emit.model import model_source
from ..emit.text import printable
from ..network.graph import Shape, dimensions
from ..network.layer import Defaults
from ..plan import Plan, make_plan
from ..runtime.common.errors import InputError, first_few
from ..spec.inputs import INPUT_KINDS, kind_of, likely_mistake
from ..spec.names import check_class_name
from ..spec.problems import Fault, SpecError
from ..spec.tasks import TASKS
from .listing import Listing
from .loading import users_code
from .modules import Conv, InstanceNorm, Keys, axes_of, unless_default
from .recording import BATCH
from .spec_text import shortened, spec_text, usual_settings
from .tracing import FIX, Graph, trace

TOLERANCE = 1e-8  # of the largest output, in double precision


@dataclass(frozen=True)
class Imported:
    """A model as a spec: its text, its plan, its weights under the new keys, and what was left out."""

    text: str
    plan: Plan
    weights: dict[str, Tensor]
    notes: list[str]


def import_model(model: nn.Module, target: str, shape: Shape, task: str | None) -> Imported:
    check_axes(model, shape)
    graph = trace(model, shape, gives_scores=task is None or (TASKS[task].trains and TASKS[task].has_classes))
    listing = Listing(graph)
    scores = listing.order[-1].shape
    is_multilabel = isinstance(graph.final_activation, nn.Sigmoid) and len(scores) == 1 and scores[0] > 1
    top, train = problem_keys(listing, task or ("multilabel" if is_multilabel else None))
    layers = [node.keys for node in listing.order[1:]]
    paths = [path for node in listing.order for path in node.modules]
    usual = usual_settings(layers)
    top = {"name": class_name(model), **top}
    comment = printable(f"Imported from {target}.")
    text = spec_text(comment, top, usual | norm_eps(model, paths), shortened(listing.layers, usual), train)
    try:
        plan = make_plan(tomllib.loads(text), "model")
    except SpecError as error:
        raise InputError(f"{target} gives a spec that cnngen refuses:\n{error}") from None
    new_paths = [plan.network.paths[op.id] for op in plan.network.ops if op.weights]
    if len(paths) != len(new_paths):
        raise InputError(f"{target} has layers that {plan.spec.task} would drop or add to\n  {FIX}")
    renamed = dict(zip(paths, new_paths, strict=True))
    compare_outputs(model, graph, plan, renamed)
    unused = dict.fromkeys(path for key in model.state_dict() if (path := key.rpartition(".")[0] or key) not in renamed)
    notes = graph.notes + (
        [f"the output does not depend on {first_few(unused, 5)}, so they are left out"] if unused else []
    )
    return Imported(text, plan, converted(model, renamed), notes)


def check_axes(model: nn.Module, shape: Shape) -> None:
    """Given an axis too few, torch may take the batch for the channels and raise no error."""
    found = {axes_of(module) for module in model.modules() if isinstance(module, Conv)}
    if found and len(shape) - 1 not in found:
        kind = INPUT_KINDS[max(found)]
        fix = f"Give --input as channels,{','.join(kind.axes)}, without the batch."
        raise InputError(f"{type(model).__name__} convolves {kind.name}s, and --input is {dimensions(shape)}\n  {fix}")


def class_name(model: nn.Module) -> str:
    name = type(model).__name__
    try:
        check_class_name(name)
    except Fault:
        return "Net"
    return "Net" if type(model) is nn.Sequential else name


def problem_keys(listing: Listing, task: str | None) -> tuple[Keys, Keys]:
    """The spec's top keys and its [train], from the output's shape. Gives the last layer `outputs`."""
    image, output = listing.image.shape, listing.order[-1].shape
    count, is_map = output[0], len(output) > 1
    given: Keys = {"input": list(image), **({"input_kind": kind_of(image).name} if likely_mistake(image) else {})}
    if task == "features":
        return {"task": task, **given}, {}
    if is_map and output[1:] != image[1:]:
        fix = "Add --task features to import it as it is, without a head."
        raise InputError(
            f"the output, {dimensions(output)}, is neither a vector nor a map of the input's size\n  {fix}"
        )
    if is_map and task:
        raise InputError(
            f"the model gives a map, which is segmentation, not {task}\n  Leave --task out, or give --task features."
        )
    task = "segmentation" if is_map else task or "classification"
    last = next((node for node in reversed(listing.order) if "bias" in node.keys), None)
    if last is None or last.kind == "depthwise" or last.shape[0] != count:
        fix = f"{FIX} If it has no head, add --task features."
        raise InputError(f"the model's {count} outputs do not come from one linear layer or convolution\n  {fix}")
    last.keys[last.kind] = "outputs"
    top: Keys = given if task == "classification" else {"task": task, **given}
    if task != "classification":
        return top | {TASKS[task].labels_key: count}, {}
    # Two classes share one output, unless their loss is cross entropy.
    return top | {"classes": max(count, 2)}, {"loss": "cross_entropy"} if count == 2 else {}


def norm_eps(model: nn.Module, paths: list[str]) -> Keys:
    weightless = [path for path, module in model.named_modules() if isinstance(module, InstanceNorm)]
    norms = {module.eps: path for path in (*paths, *weightless) if hasattr(module := model.get_submodule(path), "eps")}
    if len(norms) > 1:
        found = first_few(f"{eps} in {path}" for eps, path in norms.items())
        raise InputError(f"the norms differ in eps, and a spec has one `norm_eps`: {found}\n  Give them all the same.")
    return unless_default(norm_eps=(next(iter(norms), Defaults.norm_eps), Defaults.norm_eps))


def converted(model: nn.Module, renamed: Mapping[str, str]) -> dict[str, Tensor]:
    states = ((new, model.get_submodule(old).state_dict()) for old, new in renamed.items())
    return {f"{path}.{name}": tensor for path, state in states for name, tensor in state.items()}


@torch.no_grad()
def compare_outputs(model: nn.Module, graph: Graph, plan: Plan, renamed: Mapping[str, str]) -> None:
    """Runs the model against the spec's own source, with perturbed norms and biases, since new ones change nothing."""
    name, generator = type(model).__name__, torch.Generator().manual_seed(0)
    images = torch.randn(BATCH, *plan.network.input, dtype=torch.float64, generator=generator)
    namespace: dict[str, Any] = {}
    exec(model_source(plan), namespace)
    with users_code(f"{name} cannot be compared with its spec", FIX):
        original, rendered = copy.deepcopy(model).double(), namespace[plan.spec.name]().double().eval()
        for tensor in original.state_dict().values():
            if tensor.ndim == 1 and tensor.is_floating_point():
                tensor.add_(torch.rand(tensor.shape, generator=generator), alpha=0.2)
        rendered.load_state_dict(converted(original, renamed))
        expected, found = original(images.clone()), (graph.final_activation or nn.Identity())(rendered(images))
    if found.shape != expected.shape or not (found - expected).abs().max() <= TOLERANCE * expected.abs().max():
        fix = (
            "It does something that tracing does not show, such as a hook or a change in place. Write the spec by hand."
        )
        raise InputError(f"{name} and the spec that was traced from it give different outputs\n  {fix}")
