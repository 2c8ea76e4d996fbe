"""Measures the mean and the standard deviation that the network's input is standardised by."""

import numpy as np

from ..data.prepare import Prepared
from ..engine.preprocessing import Preprocessing
from ..images.geometry import Shape

MEASURED_VALUES = 2**26  # a larger training split is measured on evenly spaced images


def measure_channels(prepared: Prepared, shape: Shape, fit: str) -> Preprocessing:
    """Each channel's, over the training split."""
    rows = prepared.splits["train"]
    rows = rows[:: len(rows) * prepared.images[rows[0]].size // MEASURED_VALUES + 1]
    tables = [prepared.images[row].reshape(-1, shape[0]) for row in rows]
    count = sum(map(len, tables))
    mean = np.sum([table.sum(0, np.float64) for table in tables], 0) / count
    std = np.sqrt(np.sum([np.square(table - mean).sum(0) for table in tables], 0) / count)
    std = np.where(std > 1e-6 * abs(mean), std, 1)  # a constant channel stays as it is
    return Preprocessing(shape, fit, mean.tolist(), std.tolist(), reading=prepared.manifest.reading)
