"""Judges whether shrinking the images would lose what is labelled, so that they are better cut into tiles."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..runtime.common.errors import InputError
from ..runtime.data.manifest import Manifest
from ..runtime.images import IGNORED
from ..runtime.images.decoding import fit_mask
from ..runtime.images.geometry import Shape
from .pictures import Pictures, spread
from .starting import BACKBONES, STRIDE, Start

MIN_SIDE = 700  # an image that is smaller gives too few tiles to be worth the context that they lose
MAX_SCALE = 0.7  # milder shrinking loses little
PROBED_MASKS = 6
MIN_KEPT = 0.9  # the mean IoU of the objects' masks with themselves, once shrunk and enlarged again
MIN_BOX = 12  # pixels, for the median box's shorter side once shrunk
PATCH, MAX_PATCH = 256, 640


def choose_tiles(pictures: Pictures, manifest: Manifest, task: str, shape: Shape) -> tuple[Shape, str] | None:
    """A patch's shape and the reason, if tiles are better than shrinking the images to `shape`."""
    scale = max(shape[1:]) / max(pictures.typical)
    if max(pictures.typical) < MIN_SIDE or scale > MAX_SCALE:
        return None
    shrunk, side, reason = "shrunk to {}x{}".format(*shape[1:]), PATCH, ""
    if task == "segmentation" and (kept := kept_of_masks(manifest, shape)) < MIN_KEPT:
        reason = f"{shrunk}, the masks' thin parts would keep an IoU of only {kept:.2f}"
    boxes = [box for sample in manifest.splits["train"] for box in sample.counted_boxes]
    if task == "detection" and boxes:
        sides = np.sort([(box.right - box.left, box.bottom - box.top) for box in boxes])
        if (across := np.median(sides[:, 0]) * scale) < MIN_BOX:
            reason = f"{shrunk}, a typical box would be only {across:.0f} pixels across"
        side = int(np.clip(4 * np.quantile(sides[:, 1], 0.9), PATCH, MAX_PATCH))  # most boxes then fit the overlap
    height, width = (max(min(side, length) // STRIDE, 1) * STRIDE for length in pictures.typical)
    return ((shape[0], height, width), reason) if reason else None


def start_for_tiles(start: Start, task: str, target: str, preset: str | None) -> Start:
    """New patches have no cached features, so a CPU needs a light backbone. `preset` is the user's, or None."""
    if not start.pretrained:
        return start
    # Thin parts need the U-Net decoder, and a map at half the input's size, which ConvNeXt does not have.
    backbone = BACKBONES["phone"] if target != "gpu" else "resnet18" if task == "segmentation" else start.preset
    return replace(start, preset=preset or backbone, freeze="none", neck=None if task == "segmentation" else start.neck)


def kept_of_masks(manifest: Manifest, shape: Shape) -> float:
    """The mean IoU of all classes but the commonest, between a few masks and their shrunk copies."""
    shared, before, after = np.zeros((3, IGNORED + 1))
    for sample in spread(manifest.splits["train"], PROBED_MASKS) if manifest.read_mask else ():
        with suppress(InputError):  # `audit` and training report these
            assert manifest.read_mask
            mask = manifest.read_mask(sample)
            again = fit_mask(fit_mask(mask, shape[1:], "stretch"), mask.shape, "stretch")
            for counts, values in ((shared, mask[mask == again]), (before, mask), (after, again)):
                counts += np.bincount(values.ravel(), minlength=IGNORED + 1)
    objects = [label for label in np.argsort(-before[:IGNORED])[1:] if before[label]]
    return float(np.mean(shared[objects] / (before + after - shared)[objects])) if objects else 1.0
