"""The lines that set a model's starting weights."""

from ..network.network import Network
from .text import indented

CONVOLUTIONS = ("conv", "depthwise", "up_conv")
SCHEMES = {  # the call, and the kinds of layer that get it
    "kaiming": ('nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")', CONVOLUTIONS),
    "kaiming_fan_in": ('nn.init.kaiming_normal_(module.weight, nonlinearity="relu")', CONVOLUTIONS),
    "xavier": ("nn.init.xavier_uniform_(module.weight)", (*CONVOLUTIONS, "fc")),
    "trunc_normal": ("nn.init.trunc_normal_(module.weight, std=0.02)", (*CONVOLUTIONS, "fc")),
}


def initialisation_lines(scheme: str, network: Network, gives_scores: bool) -> list[str]:
    call, kinds = SCHEMES.get(scheme, ("", ()))
    ops = [op for op in network.ops if op.kind in kinds]
    if not ops:
        return []
    body = [call]
    if any("bias" in op.weights for op in ops):
        body += ["if module.bias is not None:", *indented(["nn.init.zeros_(module.bias)"])]
    types = " | ".join(dict.fromkeys(op.callee for op in ops))
    lines = ["for module in self.modules():", *indented([f"if isinstance(module, {types}):", *indented(body)])]
    last = [op for op in network.ops if op.weights][-1]
    if gives_scores and last in ops and last.id in network.backbone_ops and scheme.startswith("kaiming"):
        weight = f'self.get_parameter("{network.paths[last.id]}.weight")'
        lines.append(f"nn.init.normal_({weight}, std=0.01)  # scores start near 0")
    return lines
