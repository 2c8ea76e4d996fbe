"""Where an image lands when it is fitted to the network's input."""

from dataclasses import dataclass

import numpy as np

Size = tuple[int, int]  # height, width
Shape = tuple[int, int, int]  # channels, height, width


@dataclass(frozen=True)
class Placement:
    """The rectangle of input pixels that the whole original image covers. A crop reaches beyond the input."""

    top: int
    left: int
    height: int
    width: int
    original: Size

    def to_input(self, boxes: np.ndarray) -> np.ndarray:
        """Moves (..., 4) corners, as left, top, right, bottom, from the original's pixels to the input's."""
        return np.asarray(boxes) * self._scale + self._offset

    def to_original(self, boxes: np.ndarray) -> np.ndarray:
        """The inverse of `to_input`. Neither clips."""
        return (np.asarray(boxes) - self._offset) / self._scale

    def paste(self, resized: np.ndarray, target: Size, fill: int) -> np.ndarray:
        """Lays an array of this rectangle's size on a canvas of the input's size."""
        if resized.shape[:2] == target:
            return resized
        top, left = max(-self.top, 0), max(-self.left, 0)
        visible = resized[top : top + target[0], left : left + target[1]]
        canvas = np.full(target + resized.shape[2:], fill, resized.dtype)
        top, left = max(self.top, 0), max(self.left, 0)
        canvas[top : top + visible.shape[0], left : left + visible.shape[1]] = visible
        return canvas

    @property
    def _scale(self) -> np.ndarray:
        return np.array([self.width / self.original[1], self.height / self.original[0]] * 2)

    @property
    def _offset(self) -> np.ndarray:
        return np.array([self.left, self.top] * 2)


def placement(size: Size, target: Size, fit: str) -> Placement:
    """Centres an image of `size` on `target`: "crop" covers it, "pad" fits inside it, "stretch" matches it."""
    original = int(size[0]), int(size[1])
    height, width = target
    if fit != "stretch":
        scale = {"crop": max, "pad": min}[fit](height / original[0], width / original[1])
        height, width = (max(1, round(side * scale)) for side in original)
    return Placement((target[0] - height) // 2, (target[1] - width) // 2, height, width, original)
