"""How many augmented views of each image go through a frozen backbone. `init` asks too, and must start quickly."""

import math

from ..spec.tasks import TASKS

MAX_VIEWS = 4
VIEWS_IN_ALL = 2_000  # over all the images; beyond that they are varied enough
FEW_IMAGES = 200


def view_count(size: int, task: str, freeze: str | None) -> int:
    """A linear head has few weights to overfit with, so two views serve it unless the images are very few."""
    is_linear = freeze == "all" and not TASKS[task].dense
    return min(math.ceil(VIEWS_IN_ALL / max(size, 1)), 2 if is_linear and size >= FEW_IMAGES else MAX_VIEWS)
