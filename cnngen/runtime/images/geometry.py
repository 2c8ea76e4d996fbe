"""Where an image lands when it is fitted to the network's input."""

from dataclasses import dataclass

import numpy as np

Size = tuple[int, int]  # height, width
Shape = tuple[int, int, int]  # channels, height, width
MAX_PIXELS = 150_000_000
IGNORED = 255  # in a mask of class indices: a pixel that is neither trained on nor scored


@dataclass(frozen=True)
class Placement:
    """The rectangle of input pixels that the whole original image covers. A crop reaches beyond the input."""

    top: int
    left: int
    height: int
    width: int
    original: Size

    # only: detection
    def to_input(self, boxes: np.ndarray) -> np.ndarray:
        """Moves (..., 4) corners, as left, top, right, bottom, from the original's pixels to the input's."""
        return np.asarray(boxes) * self._scale + self._offset

    # only: detection
    def to_original(self, boxes: np.ndarray) -> np.ndarray:
        """The inverse of `to_input`. Neither clips."""
        return (np.asarray(boxes) - self._offset) / self._scale

    # only: detection
    @property
    def _scale(self) -> np.ndarray:
        return np.array([self.width / self.original[1], self.height / self.original[0]] * 2)

    # only: detection
    @property
    def _offset(self) -> np.ndarray:
        return np.array([self.left, self.top] * 2)


def placement(size: Size, target: Size, fit: str) -> Placement:
    """Centres an image of `size` on `target`: "crop" covers it, "pad" fits inside it, "stretch" matches it."""
    original = int(size[0]), int(size[1])
    # only: tile
    if fit == "tile":  # the image stays as it is
        return Placement(0, 0, *original, original)
    height, width = target
    if fit != "stretch":
        scale = {"crop": max, "pad": min}[fit](height / original[0], width / original[1])
        height, width = (max(1, round(side * scale)) for side in original)
    return Placement((target[0] - height) // 2, (target[1] - width) // 2, height, width, original)


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise ValueError(f"{height}x{width} is over the limit of {MAX_PIXELS:,} pixels. Reduce or tile the image")
