"""Chooses the network that `init` proposes, how much of it trains, and its input."""

import os
import shutil
import subprocess
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from statistics import median

from ..presets import all_presets
from ..runtime.common.errors import InputError, first_few
from ..runtime.data.manifest import Manifest
from ..runtime.images.geometry import Shape
from ..spec.tasks import TASKS
from .pictures import Pictures

BACKBONES = {"cpu": "convnext_tiny", "gpu": "convnext_tiny", "phone": "mobilenet_v3_large"}
NECKS = {"cpu": 64, "gpu": 128, "phone": 64}
MIN_PRETRAINED_SIDE = 28  # smaller images hold too little for ImageNet's features
MANY_SMALL_IMAGES = 10_000  # on a CPU, enlarging more than these costs more than it gains
GPU_UPDATES, TILE_STEPS = 3_000, 32  # for masks and boxes; an epoch of tiles has at least this many steps

STRIDE = 32  # of the deepest presets: its multiples leave no rows unread
SCRATCH_SIDES = {"segmentation": 384, "detection": 416}
SCRATCH_SIDE, PRETRAINED_SIDE, ENLARGED_SIDE = 128, 224, 160
MIN_DENSE_SIDE, MAX_DENSE_SIDE = 256, 640
CROP = 0.8  # of each side
SMALL_BOX, AMPLE_BOX = 16, 24  # the shorter side of a box, in the input's pixels


@dataclass(frozen=True)
class Start:
    """The [model] table of a proposed spec."""

    preset: str
    pretrained: bool = False
    freeze: str | None = None
    neck: int | None = None

    @property
    def caches_features(self) -> bool:
        return self.freeze in ("all", "partial")

    def __str__(self) -> str:
        if not self.pretrained:
            return f"{self.preset}, from scratch"
        trained = "on the cached features of its frozen layers" if self.caches_features else "in every layer"
        return f"{self.preset}, from ImageNet weights, trained {trained}; --no-pretrained does without"


def this_machine() -> str:
    """Whether to tune for a gpu or a cpu. It asks the driver's own tool, since importing torch takes seconds."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    for command, sign in ((["nvidia-smi", "-L"], b"GPU 0"), (["rocm-smi", "--showid"], b"GPU[0]")):
        with suppress(OSError, subprocess.SubprocessError):
            if not hidden and shutil.which(command[0]) and sign in subprocess.check_output(command, timeout=5):
                return "gpu"
    return "cpu"


def known_preset(name: str) -> str:
    known = ["auto", *all_presets()]
    if name.lower() not in known:
        raise InputError(
            f'there is no preset called "{name}". Choose from {first_few(get_close_matches(name, known) or known)}'
        )
    return name.lower()


def weights_win(task: str, target: str, pictures: Pictures, size: int) -> bool:
    """Whether ImageNet's weights give a better model than the same time spent from scratch."""
    if min(pictures.typical) < MIN_PRETRAINED_SIDE or (TASKS[task].dense and not pictures.are_large):
        return False
    if task == "detection" and target == "cpu" and pictures.look_alike:
        return False  # so plain a scene is soon learned from scratch, with tighter boxes than frozen layers give
    is_ordinary = pictures.channels in (1, 3)  # other bands need new first filters, and so every layer at every step
    return target != "cpu" or (is_ordinary and (pictures.are_large or size < MANY_SMALL_IMAGES))


def choose_start(
    task: str, target: str, pictures: Pictures, size: int, preset: str | None, pretrained: bool | None
) -> Start:
    """`preset` and `pretrained` are the user's, or None."""
    with_weights = [name for name, each in all_presets().items() if each.imagenet]
    wants_weights = weights_win(task, target, pictures, size) if pretrained is None else pretrained
    is_dense = TASKS[task].dense
    preset = preset or (BACKBONES[target] if wants_weights else TASKS[task].preset if is_dense else "auto")
    if pretrained and preset not in with_weights:
        raise InputError(
            f"--pretrained: cnngen has no ImageNet weights for {preset}. "
            f"Leave the flag out, or choose --preset from {first_few(with_weights)}"
        )
    if not (wants_weights and preset in with_weights):
        return Start(preset)
    start = Start(preset, True, "none", NECKS[target] if is_dense else None)
    if target != "cpu" or pictures.channels not in (1, 3):
        return start
    # A neck has weights enough of its own. Without one, the last stage adapts to images that are unlike ImageNet's.
    return replace(start, freeze="all" if is_dense or pictures.are_photographs else "partial")


def choose_epochs(start: Start, task: str, target: str, size: int, is_tiled: bool) -> tuple[int | None, str]:
    """With the reason. None leaves the choice to the recipe, which does not know the machine."""
    if not (start.pretrained and TASKS[task].dense):
        return None, ""
    if target == "gpu":
        steps = TILE_STEPS if is_tiled else max(size // 16, 10)
        return min(max(GPU_UPDATES // steps, 20), 100), "a GPU affords a long run"
    return (8, "every layer trains, which is slow on a CPU") if is_tiled and target == "cpu" else (None, "")


def choose_crop(pictures: Pictures, task: str, start: Start, shape: Shape) -> float | None:
    """Only where the images have detail to spare. A crop could cut off one of several labels, or change a target."""
    are_larger = all(own > side for own, side in zip(pictures.typical, shape[1:], strict=True))
    return CROP if task == "classification" and start.pretrained and are_larger else None


def choose_input(pictures: Pictures, manifest: Manifest, task: str, target: str, start: Start) -> tuple[Shape, str]:
    """The images' own size if that serves; else another, square unless they share a shape. With the reason."""
    height, width = pictures.typical
    own = max(height, width)
    longest, reason = longest_side(own, manifest, task, target, start)
    if longest == own and len(set(pictures.sizes)) == 1:
        return (pictures.channels, height, width), "the images' own"
    if not pictures.share_a_shape:
        height = width = 1
    step = STRIDE if longest >= 4 * STRIDE else 8
    height, width = (max(1, round(side * longest / max(height, width) / step)) * step for side in (height, width))
    return (pictures.channels, height, width), "about the images' own" if longest == own else reason


def longest_side(own: int, manifest: Manifest, task: str, target: str, start: Start) -> tuple[int, str]:
    is_dense, by_class = TASKS[task].dense, defaultdict(list)
    for box in (box for sample in manifest.splits["train"] for box in sample.boxes):
        by_class[box.label].append(min(box.right - box.left, box.bottom - box.top))
    limit = SCRATCH_SIDES.get(task, PRETRAINED_SIDE if start.pretrained else SCRATCH_SIDE)
    if is_dense and start.pretrained and target == "gpu":
        limit = MAX_DENSE_SIDE
    reason = "reduced for speed; enlarge it if fine detail matters"
    if by_class and median(side for sides in by_class.values() for side in sides) * limit / own < SMALL_BOX:
        limit, reason = MAX_DENSE_SIDE, "kept large because the objects are small"
    elif by_class and start.pretrained and (ample := own * AMPLE_BOX / min(map(median, by_class.values()))) < limit:
        limit, reason = max(round(ample), MIN_DENSE_SIDE), f"the smallest class's boxes are {AMPLE_BOX} pixels or more"
    if not start.pretrained:
        return min(own, limit), reason
    # A CPU pays for every pixel, so it enlarges only for masks, or to the least that the weights need.
    least = MIN_DENSE_SIDE if is_dense else PRETRAINED_SIDE if target == "gpu" else ENLARGED_SIDE
    wanted = max(2 * own if target != "cpu" or task == "segmentation" else own, least)
    longest = min(wanted, limit)
    return longest, "enlarged, since the weights were trained on larger images" if longest > own else reason
