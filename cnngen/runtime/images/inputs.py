"""Reads the files that are given for prediction."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..common.errors import InputError
from ..common.files import NIFTI_SUFFIXES
from .fitting import unstacked
from .nifti import read_nifti
from .series import SERIES_SUFFIXES, read_series

SUFFIXES: tuple[str, ...] = (".npy",)
# only: signal
SUFFIXES += SERIES_SUFFIXES
# only: nifti
SUFFIXES += NIFTI_SUFFIXES


def read_file(path: str, shape: Sequence[int], reading: Mapping[str, Any]) -> list[tuple[str, np.ndarray]]:
    """The name and the (*axes, C) values of each image in a file. A row is named by its line, from 1."""
    # only: signal
    if len(shape) == 2 and path.lower().endswith(SERIES_SUFFIXES):
        # If the training rows differed in length, nothing tells whether these have labels, and so they must.
        widths = reading.get("widths") or [shape[1] + len(reading.get("columns", "1"))]
        rows = read_series(path, reading.get("columns"), widths[0] if len(widths) == 1 else None).rows
        return [(f"{path}:{row.line}", row.values) for row in rows]
    # only: nifti
    if "spacing" in reading and path.lower().endswith(NIFTI_SUFFIXES):
        return [(path, read_nifti(path, reading["spacing"]))]
    if not path.lower().endswith(".npy"):
        raise InputError(f"{path}: this model reads only {', '.join(SUFFIXES)} files")
    try:
        batch = unstacked(np.load(path, mmap_mode="r", allow_pickle=False), shape)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: {error}") from None
    return [(f"{path}:{index}" if len(batch) > 1 else path, values) for index, values in enumerate(batch)]
