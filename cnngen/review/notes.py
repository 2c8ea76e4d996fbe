"""What a reviewer would point out."""

import math
from collections import defaultdict
from collections.abc import Iterator

from ..network.graph import Op, Shape, Step, descend, dimensions
from ..network.heads import PLACE
from ..network.layer import Slot
from ..network.network import Network
from ..plan import Plan
from ..rules.reach import reads_data
from ..runtime.common.errors import counted
from ..spec.inputs import SIGNAL

NARROW_FIELD = 1 / 3  # of the image's side
LINEAR = {"conv", "up_conv", "fc"}
KEEPS_LINEAR = {
    *("batch_norm", "dropout", "identity", "flatten", "pad", "scale"),
    *("avg_pool", "adaptive_avg_pool", "global_avg_pool"),
}
Readers = dict[int, list[Op]]  # of each Op's result


def notes_on(plan: Plan) -> Iterator[str]:
    network = plan.network
    readers: Readers = defaultdict(list)
    for op in network.ops:
        for source in op.inputs[: 1 if op.kind == "upsample" else None]:  # `like` takes a size, and reads no value
            readers[source.source].append(op)
    yield from dict.fromkeys(node.note for node in descend(network.root) if isinstance(node, Step) and node.note)
    if plan.data.fit.value == "tile":
        note = "`input` is a patch: costs are for one, and an image takes up to twice as many as would cover it"
        yield network.input_kind.worded(note)
    yield from narrow_field(plan)
    yield from second_output(network)
    for op in network.ops:
        findings = [*heavy_flatten(op, network, readers), *unread(op, readers), *stacked_linear(op, network, readers)]
        if op.kind == "module":
            findings.append(f"{op.callee} is not imported here, so its shape and cost are as declared")
        yield from (f"{network.paths[op.id]}: {finding}" for finding in findings)
    if not plan.task.trains:
        yield from bounded_reconstruction(network)
    elif not (plan.train.batch_size.applies and plan.train.optimizer.applies):
        keys = "`size` or `path`" if reads_data(plan.spec, "explain") else "`size`"
        yield f"the optimizer and the batch size depend on the data: set {keys} under [data]"
    if plan.task.dense and plan.train.recipe.value == "rules" and not plan.transfer:
        yield f'the rules are known to do badly on {plan.spec.task}: set `recipe = "fast"` under [train]'


def feature_field(plan: Plan) -> Shape:
    """How much of the image one cell of the last map sees, before a head pools or flattens it."""
    network = plan.network
    if plan.task.dense:
        return network.root.output.field
    return (network.backbone[-1].output if network.backbone else network.root.input).field


def narrow_field(plan: Plan) -> Iterator[str]:
    field, image = feature_field(plan), plan.network.input[1:]
    known = plan.task.trains and plan.network.backbone and not any(op.kind == "module" for op in plan.network.ops)
    if known and any(seen < side * NARROW_FIELD for seen, side in zip(field, image, strict=True)):
        kind = plan.network.input_kind
        whole = f"signal of {image[0]} steps" if kind is SIGNAL else f"{dimensions(image)} {kind.name}"
        yield (
            f"the receptive field is {dimensions(field)} in a {whole}, so no feature can describe "
            f"a larger {'pattern' if kind is SIGNAL else 'object'}. Add stages, or make `input` smaller"
        )


def bounded_reconstruction(network: Network) -> Iterator[str]:
    """An autoencoder or a denoiser rarely wants the norm and the ReLU that its last convolution brings along."""
    last = network.ops[-1]
    if network.output == network.input and last.site == (Slot.ACTIVATION,) and last.kind in ("relu", "relu6"):
        yield (
            "the output has the input's shape, and a ReLU keeps it from going below 0. "
            'To reconstruct the input, give the last layer `norm = "none"` and `activation = "none"`'
        )


def second_output(network: Network) -> Iterator[str]:
    linear = [op for op in network.ops if op.kind == "fc"]
    if len(linear) > 1 and linear[-1].place == PLACE and linear[-2].output.shape == network.output:
        yield (
            f"{network.paths[linear[-2].id]} is a hidden layer, and the task adds the output after it. "
            'If it is meant as the output, write `fc = "outputs"`'
        )


def next_linear(op: Op, readers: Readers) -> Op | None:
    """The linear map that alone gets this Op's result, with nothing non-linear on the way."""
    while len(readers[op.id]) == 1:
        op = readers[op.id][0]
        if op.kind not in KEEPS_LINEAR:
            return op if op.kind in LINEAR else None
    return None


def heavy_flatten(op: Op, network: Network, readers: Readers) -> Iterator[str]:
    shape = op.inputs[0].shape
    fc = next_linear(op, readers) if op.kind == "flatten" and math.prod(shape[1:]) > 1 else None
    if fc and 2 * fc.parameters > network.parameters:
        yield (
            f"flattening {dimensions(shape)} gives {network.paths[fc.id]} {fc.parameters / network.parameters:.0%} "
            'of all parameters. `head = "global_avg_pool"`, or another pool, would remove most of them'
        )


def unread(op: Op, readers: Readers) -> Iterator[str]:
    """A projection skips cells by design, so a map that something else reads too gets no note."""
    source = op.inputs[0]
    if not op.windows or len(readers[source.source]) > 1:
        return
    axes = list(zip(op.windows, source.shape[1:], source.input_kind.lines, strict=True))
    gaps = (window.stride > window.kernel or math.gcd(window.stride, window.dilation) > 1 for window in op.windows)
    if any(gap and size > 1 for gap, size in zip(gaps, op.output.shape[1:], strict=True)):
        cells = "values" if source.input_kind is SIGNAL else f"{source.input_kind.cell}s"
        yield f"its stride steps over {cells}, which are never read. Use a larger kernel or a smaller stride"
    elif parts := [counted(window.unread(size), noun) for window, size, noun in axes if window.unread(size)]:
        yield f"its stride leaves the last {' and '.join(parts)} unread"


def stacked_linear(op: Op, network: Network, readers: Readers) -> Iterator[str]:
    if op.kind not in LINEAR or not (second := next_linear(op, readers)):
        return
    # A 1x1 convolution that narrows and one that widens again is a linear bottleneck, as in MobileNetV2.
    pointwise = op.kind == "conv" and set(op.weights["weight"][2:]) == {1}
    if not (pointwise and op.output.shape[0] < min(op.inputs[0].shape[0], second.output.shape[0])):
        yield f"no activation stands between it and {network.paths[second.id]}, so the two are one linear map"
