"""The lines that load a spec's `weights` into a model.py that stands alone."""

from ..plan import Plan
from ..runtime.training.imagenet import IMAGENET_MEAN, IMAGENET_STD, statistics_for
from .text import indented, quoted


def loading_note(plan: Plan) -> list[str]:
    transfer, channels = plan.transfer, plan.network.input[0]
    if transfer is None:
        return []
    if transfer.repository:
        imports = ["from huggingface_hub import hf_hub_download", "from safetensors.torch import load_file"]
        stored = f'load_file(hf_hub_download({quoted(transfer.repository)}, "model.safetensors"))'
    elif (transfer.file or "").lower().endswith(".safetensors"):
        imports, stored = ["from safetensors.torch import load_file"], f"load_file({quoted(transfer.file or '')})"
    else:
        imports, stored = ["import torch"], f'torch.load({quoted(transfer.file or "")}, "cpu", weights_only=True)'
    new = "".join(f"{quoted(f'{path}.')}, " for path in transfer.new).removesuffix(
        ", " if len(transfer.new) > 1 else " "
    )
    code = [*imports, "", f"model = {plan.architecture.name}()", f"own, stored = model.state_dict(), {stored}"]
    code.append('keys = [key for key in own if "num_batches" not in key]')
    if "torch.load" in stored:
        code.append('stored = stored.get("model", stored)')
        if transfer.in_order:
            scales = any(op.kind == "scale" for op in plan.network.ops)
            code.append("if not set(keys) <= set(stored):  # torchvision's keys, in the same order")
            body = ['tensors = [tensor for key, tensor in stored.items() if "num_batches" not in key]']
            if scales:
                body += ["keys.sort(key=lambda key: own[key].ndim != 3)", "tensors.sort(key=lambda t: t.ndim != 3)"]
            code += indented([*body, "stored = dict(zip(keys, tensors))"])
    if transfer.first_conv and channels != 3:
        first = f"stored[{quoted(f'{transfer.first_conv}.weight')}]"
        spread = f".repeat(1, {channels}, 1, 1) / {channels}" if channels > 1 else ""
        code += [f"if {first}.shape[1] != {channels}:", *indented([f"{first} = {first}.sum(1, keepdim=True){spread}"])]
    code += [
        f"kept = [key for key in keys if not key.startswith(({new}))]",
        "model.load_state_dict(own | {key: stored[key].reshape_as(own[key]) for key in kept})",
    ]
    mean, std = (statistics_for(values, channels) for values in (IMAGENET_MEAN, IMAGENET_STD))
    statistics = f"mean {mean} and std {std}" if channels == 3 else f"mean {mean[0]} and std {std[0]}"
    lines = ["The constructor loads nothing, so the weights start random. To load the pretrained ones:", ""]
    lines += [*indented(code), "", f"ImageNet weights expect pixels from 0 to 1, normalised by {statistics}."]
    return lines if transfer.repository else [*lines, 'A best.pt has its own statistics, under "preprocessing".']
