"""The bytes that training holds in fp32: weights, gradients, the optimizer's state, and what autograd saves."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, prod

from ..network.graph import Op
from ..network.network import Network
from ..plan import Plan
from ..rules.fast import is_muon_filter

FLOAT, INDEX = 4, 8  # bytes
SAVES_NOTHING = {"add", "concat", "flatten", "pad", "upsample", "global_avg_pool", "drop_path", "dropout", "identity"}
SAVES_OUTPUT = {"relu", "tanh", "sigmoid"}
SAVES_OUTPUT_IN_PLACE = {"leaky_relu", "elu"}  # other activations copy their input before they overwrite it


@dataclass(frozen=True)
class Memory:
    """The bytes that training needs, by what holds them."""

    batch_size: int  # images in one forward pass; 1 while the batch size is undecided
    weights: int
    gradients: int
    optimizer: int | None  # None while the optimizer is undecided
    activations: int
    total: int


def training_memory(plan: Plan) -> Memory:
    network, trained = plan.network, trained_ops(plan)
    batch = ceil(plan.train.batch_size.value / plan.train.accumulate.value)
    weights = FLOAT * sum(map(prod, network.state_shapes.values()))
    gradients = FLOAT * sum(op.parameters for op in trained)
    optimizer = (
        FLOAT * sum(optimizer_states(op, plan) * op.parameters for op in trained)
        if plan.train.optimizer.applies
        else None
    )
    activations = batch * saved_bytes(network, trained)
    return Memory(
        batch, weights, gradients, optimizer, activations, weights + gradients + (optimizer or 0) + activations
    )


def trained_ops(plan: Plan) -> list[Op]:
    if plan.transfer:
        return list(plan.transfer.trained)
    return [op for op in plan.network.ops if op.weights or op.kind == "module"]


def optimizer_states(op: Op, plan: Plan) -> int:
    """How many numbers the optimizer keeps for each of the Op's parameters."""
    if plan.train.optimizer.value == "sgd":
        return 1 if plan.train.momentum.value else 0
    return 1 if plan.train.optimizer.value == "muon" and is_muon_filter(op) else 2


def saved_bytes(network: Network, trained: Sequence[Op]) -> int:
    """For one image. A tensor that several Ops save, or that one overwrote, counts once."""
    storage = {0: 0}  # for each Op, the one that allocated its result
    needs_gradient = {op.id for op in trained}
    saved: dict[int, int] = {}
    private = 0
    for op in network.ops:
        in_place = op.id in network.in_place
        reuses = in_place or op.kind == "flatten"
        storage[op.id] = storage[op.inputs[op.overwrites or 0].source] if reuses else op.id
        if op.id not in needs_gradient and not any(map.source in needs_gradient for map in op.inputs):
            continue
        needs_gradient.add(op.id)
        values = prod(op.output.shape)
        private += {"max_pool": INDEX, "dropout": FLOAT}.get(op.kind, 0) * values  # where each maximum was; the mask
        if op.kind in SAVES_OUTPUT or (in_place and op.kind in SAVES_OUTPUT_IN_PLACE):
            saved[storage[op.id]] = FLOAT * values
        elif op.kind in SAVES_NOTHING:
            continue
        elif in_place:
            private += FLOAT * values
        else:
            saved |= {storage[map.source]: FLOAT * prod(map.shape) for map in op.inputs}
    return private + sum(saved.values())
