"""The boxes in a patch."""

from typing import Any

import numpy as np
import torch

from ...images.windows import window_corners
from ...tasks.boxes import intersections
from ..tiles import TiledDataset
from .detection import in_view


class TiledDetectionDataset(TiledDataset):
    """Each target is (slots, 6): corners in the patch's pixels, a label or -1 in an empty slot, and 1 for a crowd."""

    def make_targets(self) -> Any:
        """Each image's boxes. All batches get the same number of slots, except one that needs more."""
        boxes = [np.array(sample.boxes, np.float32).reshape(-1, 6) for sample in self.prepared.samples]
        most = []
        for index, row in enumerate(self.rows):
            corners = window_corners(self.size(index), self.window)[:, ::-1]
            views = np.hstack([corners, corners + self.window[::-1]])
            most.append(max(np.count_nonzero(intersections(view[None], boxes[row])) for view in views))
        self.slots = int(1.5 * np.quantile(most, 0.9)) + 4
        return boxes

    def find_objects(self, row: int) -> list[np.ndarray]:
        boxes = self.targets[row][self.targets[row][:, 5] == 0]
        centres = (boxes[:, [1, 0]] + boxes[:, [3, 2]]) / 2
        return [centres[boxes[:, 4] == label] for label in np.unique(boxes[:, 4])]

    def targets_at(self, rows: np.ndarray, corners: np.ndarray) -> np.ndarray:
        seen = []
        for row, (top, left) in zip(rows, corners, strict=True):
            moved = torch.from_numpy(self.targets[row] - np.array([left, top, left, top, 0, 0], np.float32))
            boxes = in_view(moved, self.window).numpy()
            seen.append(boxes[boxes[:, 4] >= 0])
        targets = np.zeros((len(rows), max(self.slots, *map(len, seen)), 6), np.float32)
        targets[..., 4] = -1
        for target, boxes in zip(targets, seen, strict=True):
            target[: len(boxes)] = boxes
        return targets
