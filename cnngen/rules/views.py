"""How many augmented views of each image go through a frozen backbone. `init` asks too, and must start quickly."""

import math

MAX_VIEWS = 4
VIEWS_IN_ALL = 2_000  # over all the images; beyond that they are varied enough


def view_count(size: int) -> int:
    return min(math.ceil(VIEWS_IN_ALL / max(size, 1)), MAX_VIEWS)
