"""Looks at a few of a data set's images, and chooses the network's input from them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

from ..runtime.common.errors import InputError
from ..runtime.data.manifest import Manifest
from ..runtime.images.decoding import load, to_channels
from ..runtime.images.geometry import Shape, Size

Item = TypeVar("Item")

PROBED_IMAGES = 24
LONGEST_SIDES = {"segmentation": 384, "detection": 416}
PRETRAINED_SIDE, SCRATCH_SIDE = 224, 128
SMALL_BOX, SIDE_FOR_SMALL_BOXES = 16, 640
STRIDE = 32  # of the deepest presets: its multiples leave no rows unread


@dataclass(frozen=True)
class Pictures:
    channels: int
    is_deep: bool
    sizes: list[Size]

    @property
    def typical(self) -> Size:
        return round(median(size[0] for size in self.sizes)), round(median(size[1] for size in self.sizes))

    @property
    def are_photographs(self) -> bool:
        """Ordinary colour images, large enough to look like those that published weights were trained on."""
        return self.channels == 3 and not self.is_deep and min(self.typical) >= 96

    @property
    def share_a_shape(self) -> bool:
        height, width = self.typical
        return all(0.85 < (size[0] / size[1]) / (height / width) < 1.18 for size in self.sizes)

    def __str__(self) -> str:
        size = ("" if len(set(self.sizes)) == 1 else "about ") + "{}x{}".format(*self.typical)
        kind = {1: "grey", 3: "colour"}.get(self.channels, f"{self.channels}-band")
        return f"{size} {kind} images" + (" of more than 8 bits" if self.is_deep else "")


def spread(items: Sequence[Item], count: int) -> Sequence[Item]:
    """At most `count` items, from all along the sequence."""
    return items[:: -(-len(items) // count) or 1]


def look_at(manifest: Manifest) -> Pictures:
    shapes, is_deep = [], False
    for sample in spread(manifest.splits["train"], PROBED_IMAGES):
        with suppress(InputError):  # `audit` and training report these
            pixels = (
                to_channels(manifest.read_pixels(sample), None) if manifest.read_pixels else load(sample.path, None)
            )
            shapes.append(pixels.shape)
            is_deep |= pixels.itemsize > 1
    if not shapes:
        load(manifest.splits["train"][0].path, None)  # raises, with the cause
    bands = Counter(shape[2] for shape in shapes)
    channels = max(bands) if bands.keys() <= {1, 3} else bands.most_common(1)[0][0]
    return Pictures(channels, is_deep, [(shape[0], shape[1]) for shape in shapes])


def choose_input(pictures: Pictures, manifest: Manifest, task: str, pretrained: bool) -> tuple[Shape, str]:
    """The images' own size if that is small; else a smaller one, square unless they share a shape. With the reason."""
    height, width = pictures.typical
    longest = LONGEST_SIDES.get(task, PRETRAINED_SIDE if pretrained else SCRATCH_SIDE)
    reason = "reduced for speed; enlarge it if fine detail matters"
    sides = [min(box.right - box.left, box.bottom - box.top) for s in manifest.splits["train"] for box in s.boxes]
    if sides and median(sides) * longest / max(height, width) < SMALL_BOX:
        longest, reason = SIDE_FOR_SMALL_BOXES, "kept large because the objects are small"
    if max(height, width) <= longest and len(set(pictures.sizes)) == 1:
        return (pictures.channels, height, width), "the images' own"
    if max(height, width) <= longest:
        longest, reason = max(height, width), "about the images' own"
    if not pictures.share_a_shape:
        height = width = 1
    step = STRIDE if longest >= 4 * STRIDE else 8
    height, width = (max(1, round(side * longest / max(height, width) / step)) * step for side in (height, width))
    return (pictures.channels, height, width), reason
