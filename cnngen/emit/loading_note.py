"""How a model.py that stands alone gets its `weights`: a `load_pretrained` method, and the lines that call it."""

import textwrap
from collections.abc import Iterable

from ..plan import Plan
from ..presets import Checkpoint
from ..rules.transfer import Transfer
from ..runtime.training.imagenet import IMAGENET_MEAN, IMAGENET_STD, statistics_for
from .formatting import formatted
from .key_map import key_map_lines, library_names
from .text import LINE_LENGTH, indented, quoted

IN_A_PROJECT = "The constructor loads nothing, so the weights start random. train.py loads the pretrained ones."
RENAMING = (
    "stored, weights = weights, {}",
    "for key, tensor in stored.items():",
    '    module, _, name = key.rpartition(".")',
    '    weights[key_map.get(key, f"{key_map.get(module, module)}.{name}")] = tensor',
)


def loading_method(plan: Plan) -> str:
    """The source of the model's `load_pretrained`, indented for its class. It needs only torch."""
    transfer = plan.transfer
    assert transfer
    is_old = f"not key.startswith({prefixes(transfer.new)}) and " if transfer.new else ""
    body = [
        '"""Copies the weights in by key. A layer that is new keeps its random start, unless they fit it."""',
        "state = self.state_dict()",
        f'keys = [key for key in state if {is_old}"num_batches" not in key]',
    ]
    if key_map := key_map_lines(transfer.key_maps.values(), plan.network):
        names = library_names(transfer.key_maps)
        if transfer.checkpoint:
            body += [f"# The path of each module in {names} model, to its path in this one.", *key_map, *RENAMING]
        else:
            body += [f"if not set(keys) <= set(weights):  # they have {names} keys", *indented([*key_map, *RENAMING])]
    if (transfer.file or plan.spec.params) and (roots := backbone_roots(plan)):
        body += [
            "unused = [key for key in weights if key not in state and weights[key].shape[3:] > (1,)]",
            f"if deeper := [key for key in unused if key.startswith({prefixes(roots)})]:",
            '    raise ValueError(f"{deeper[0]} is of a deeper network, and has no place in this one")',
        ]
    if transfer.first_conv and (channels := plan.network.input[0]) != len(IMAGENET_MEAN):
        key = quoted(f"{transfer.first_conv}.weight")
        spread = f".repeat(1, {channels}, 1, 1) / {channels}" if channels > 1 else ""
        body += [
            f"if weights[{key}].shape[1] != {channels}:  # summed filters respond to a grey image as before",
            f"    weights = weights | {{{key}: weights[{key}].sum(1, keepdim=True){spread}}}",
        ]
    body += [
        "state |= {key: weights[key] for key in state if key in weights and weights[key].shape == state[key].shape}",
        "self.load_state_dict(state | {key: weights[key].reshape_as(state[key]) for key in keys})",
    ]
    method = ["def load_pretrained(self, weights: dict[str, Tensor]) -> None:", *indented(body)]
    return "\n".join(formatted_block(method))


def backbone_roots(plan: Plan) -> list[str]:
    """The top-level modules of the backbone, and other libraries' names for those that hold its blocks."""
    assert plan.transfer
    paths = [plan.network.paths[op.id] for op in plan.network.ops if op.weights and op.id in plan.network.backbone_ops]
    paths += [path for keys in plan.transfer.key_maps.values() for block in keys.blocks for path in block.uses.values()]
    return sorted({path.partition(".")[0] for path in paths})


def prefixes(modules: Iterable[str]) -> str:
    """An argument for `key.startswith`."""
    literals = [quoted(f"{module}.") for module in modules]
    return literals[0] if len(literals) == 1 else f"({', '.join(literals)})"


def formatted_block(lines: list[str]) -> list[str]:
    """Indented by one level, which black must leave room for."""
    return formatted("\n".join(["class Outer:", *indented(lines), ""])).splitlines()[1:]


def loading_note(plan: Plan) -> list[str]:
    if (transfer := plan.transfer) is None:
        return []
    imports, reading = reading_code(transfer)
    example = [*imports, "", *reading, f"model = {plan.architecture.name}()", "model.load_pretrained(weights)"]
    return [
        "The constructor loads nothing, so the weights start random. To load the pretrained ones:",
        "",
        *formatted_block(example),
        "",
        *textwrap.wrap(about_weights(plan), LINE_LENGTH, break_long_words=False, break_on_hyphens=False),
    ]


def reading_code(transfer: Transfer) -> tuple[list[str], list[str]]:
    """The imports, and the statements that leave the stored tensors in `weights`."""
    if checkpoint := transfer.checkpoint:
        return ["from huggingface_hub import hf_hub_download", "from safetensors.torch import load_file"], [
            f"repository, revision = {quoted(checkpoint.repository)}, {quoted(checkpoint.revision)}",
            'weights = load_file(hf_hub_download(repository, "model.safetensors", revision=revision))',
        ]
    file = transfer.file or ""
    if file.lower().endswith(".safetensors"):
        return ["from safetensors.torch import load_file"], [f"weights = load_file({quoted(file)})"]
    return ["import torch"], [
        f'weights = torch.load({quoted(file)}, "cpu", weights_only=True)',
        'weights = weights.get("model", weights)  # a best.pt holds more than the state dict',
    ]


def statistics(plan: Plan) -> tuple[list[float], list[float]]:
    """The mean and std for the model's channels: the checkpoint's where they are known, and else ImageNet's."""
    known = (plan.transfer and plan.transfer.checkpoint) or Checkpoint("")
    mean, std, channels = known.mean or IMAGENET_MEAN, known.std or IMAGENET_STD, plan.network.input[0]
    return statistics_for(tuple(mean), channels), statistics_for(tuple(std), channels)


def about_weights(plan: Plan) -> str:
    assert plan.transfer
    checkpoint = plan.transfer.checkpoint
    mean, std = (values if len(values) == 3 else values[0] for values in statistics(plan))
    inputs = f"expect pixels from 0 to 1, normalised by mean {mean} and std {std}."
    if checkpoint is None:
        is_timms = (plan.transfer.file or "").lower().endswith(".safetensors")
        own = (
            "timm's files have theirs in config.json." if is_timms else 'A best.pt has its own, under "preprocessing".'
        )
        return f"ImageNet weights {inputs} {own}"
    if checkpoint.mean:
        return f"They {inputs} Their licence is {checkpoint.licence}."
    return (
        "They expect pixels from 0 to 1, normalised by the mean and std in the repository's config.json. "
        f"Their licence is stated at https://huggingface.co/{checkpoint.repository}."
    )
