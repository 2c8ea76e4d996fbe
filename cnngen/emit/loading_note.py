"""The lines that load a spec's `weights` without the runtime: for model.py's docstring, and for a single script."""

from ..plan import Plan
from ..rules.transfer import Transfer
from ..runtime.training.imagenet import IMAGENET_MEAN, IMAGENET_STD, statistics_for
from .formatting import formatted
from .key_map import key_map_lines
from .text import indented, quoted


def reading_code(transfer: Transfer) -> tuple[list[str], list[str]]:
    """The imports, and the statements that leave the stored tensors in `weights`."""
    location = quoted(transfer.repository or transfer.file or "")
    if transfer.repository:
        imports = ["from huggingface_hub import hf_hub_download", "from safetensors.torch import load_file"]
        return imports, [f'weights = load_file(hf_hub_download({location}, "model.safetensors"))']
    if (transfer.file or "").lower().endswith(".safetensors"):
        return ["from safetensors.torch import load_file"], [f"weights = load_file({location})"]
    return ["import torch"], [
        f'weights = torch.load({location}, "cpu", weights_only=True)',
        'weights = weights.get("model", weights)  # a best.pt holds more than the state dict',
    ]


def filling_code(plan: Plan) -> list[str]:
    """The statements that copy `weights` into `model`. They leave the new layers as they are."""
    transfer = plan.transfer
    assert transfer
    skipped = tuple(f"{path}." for path in transfer.new)
    code = ["state = model.state_dict()"]
    is_old = f"not key.startswith({skipped!r}) and " if skipped else ""
    code.append(f'keys = [key for key in state if {is_old}"num_batches" not in key]')
    if statements := key_map_lines(transfer.key_maps.values(), plan.network):
        statements += [
            "stored, weights = weights, {}",
            "for key, tensor in stored.items():",
            '    module, _, name = key.rpartition(".")',
            '    weights[key_map.get(key, f"{key_map.get(module, module)}.{name}")] = tensor',
        ]
        code += ["if not set(keys) <= set(weights):  # the file has another library's keys", *indented(statements)]
    if transfer.first_conv and (channels := plan.network.input[0]) != len(IMAGENET_MEAN):
        first = f"weights[{quoted(f'{transfer.first_conv}.weight')}]"
        spread = f".repeat(1, {channels}, 1, 1) / {channels}" if channels > 1 else ""
        code += [f"if {first}.shape[1] != {channels}:", *indented([f"{first} = {first}.sum(1, keepdim=True){spread}"])]
    code.append("model.load_state_dict(state | {key: weights[key].reshape_as(state[key]) for key in keys})")
    return code


def loading_note(plan: Plan) -> list[str]:
    if plan.transfer is None:
        return []
    imports, reading = reading_code(plan.transfer)
    body = indented([*imports, "", f"model = {plan.architecture.name}()", *reading, *filling_code(plan)])
    example = formatted("\n".join(["if True:", *body, ""])).splitlines()[1:]  # indented, so that black leaves room
    channels = plan.network.input[0]
    mean, std = (statistics_for(values, channels) for values in (IMAGENET_MEAN, IMAGENET_STD))
    statistics = f"mean {mean} and std {std}" if channels == 3 else f"mean {mean[0]} and std {std[0]}"
    lines = ["The constructor loads nothing, so the weights start random. To load the pretrained ones:", ""]
    lines += [*example, "", f"ImageNet weights expect pixels from 0 to 1, normalised by {statistics}."]
    return lines if plan.transfer.repository else [*lines, 'A best.pt has its own statistics, under "preprocessing".']
