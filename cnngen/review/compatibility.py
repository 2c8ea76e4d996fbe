"""Whether one network's `state_dict` loads into another, worked out without torch."""

from dataclasses import dataclass

from ..network.graph import Shape
from ..network.network import Network
from .outline import arguments_of

OPAQUE = ".*"  # stands for all the keys of an imported module


@dataclass(frozen=True)
class Compatibility:
    """What `load_state_dict` would say of the old network's checkpoint."""

    loads: bool | None  # None if that depends on imported modules
    missing: list[str]
    unexpected: list[str]
    resized: dict[str, tuple[Shape, Shape]]
    unknown: list[str]  # imported modules that differ


def compatibility(old: Network, new: Network) -> Compatibility:
    before, after = (
        {key: shape for key, shape in network.state_shapes.items() if not key.endswith(OPAQUE)}
        for network in (old, new)
    )
    old_modules, new_modules = imported_modules(old), imported_modules(new)
    unknown = [path for path in old_modules | new_modules if old_modules.get(path) != new_modules.get(path)]
    hidden = tuple(f"{path}." for path in unknown)
    # Batch norm fills in its own count of batches, so that key is never missed.
    missing = [key for key in after if key not in before and not key.endswith(".num_batches_tracked")]
    unexpected = [key for key in before if key not in after]
    missing, unexpected = ([key for key in keys if not key.startswith(hidden)] for keys in (missing, unexpected))
    resized = {key: (shape, after[key]) for key, shape in before.items() if after.get(key, shape) != shape}
    loads = False if missing or unexpected or resized else None if unknown else True
    return Compatibility(loads, missing, unexpected, resized, unknown)


def imported_modules(network: Network) -> dict[str, object]:
    return {network.paths[op.id]: (op.callee, arguments_of(op)) for op in network.ops if op.kind == "module"}
