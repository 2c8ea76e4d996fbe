"""What every task has."""

from dataclasses import dataclass
from typing import ClassVar

from ..engine.preprocessing import Preprocessing


@dataclass
class Task:
    """All that prediction needs besides the model. A checkpoint keeps every field, those of a subclass too."""

    name: ClassVar[str]
    classes: list[str]  # or the names of a regression's targets
    preprocessing: Preprocessing
