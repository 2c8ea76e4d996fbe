"""The patches of masks."""

import numpy as np

from ...images import IGNORED
from ...images.windows import padded_to, window_at
from ..tiles import TiledDataset

POINTS_PER_CLASS = 256


class TiledSegmentationDataset(TiledDataset):
    """Each target is a patch of class indices, with IGNORED beyond the image."""

    def make_targets(self) -> np.ndarray:
        return self.prepared.masks

    def find_objects(self, row: int) -> list[np.ndarray]:
        """An image's commonest class is taken for its background."""
        mask, found = self.targets[row], []
        labels, counts = np.unique(mask[mask != IGNORED], return_counts=True)
        for label in labels[np.argsort(-counts, kind="stable")[1:]]:
            pixels = np.flatnonzero(mask == label)
            found.append(np.transpose(np.unravel_index(pixels[:: len(pixels) // POINTS_PER_CLASS + 1], mask.shape)))
        return found

    def targets_at(self, rows: np.ndarray, corners: np.ndarray) -> np.ndarray:
        masks = (self.targets[row][window_at(corner, self.window)] for row, corner in zip(rows, corners, strict=True))
        return np.array([padded_to(mask, self.window, IGNORED) for mask in masks], np.int64)
