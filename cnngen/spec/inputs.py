"""Signals, images and volumes: all that follows from the number of axes in `input`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .problems import Fault, shown

InputName = Literal["signal", "image", "volume"]
MAX_SIDE = 16_384
MAX_LENGTH = 1_000_000  # of a signal
FEW = 4  # up to this many values are likelier an image's channels than one of its sides
IMAGE_CHANNELS = (1, 3)
SMALLEST_IMAGE, WIDEST_IMAGE = 8, 4  # its height, and its width as a multiple of that


@dataclass(frozen=True)
class InputKind:
    """What a network takes, by its number of spatial axes."""

    name: InputName
    axes: tuple[str, ...]
    cell: str  # one position in it
    lines: tuple[str, ...]  # what each axis counts
    linear: str  # torch's name for linear interpolation along every axis
    max_side: int = MAX_SIDE

    @property
    def letters(self) -> str:
        """As in "H, W"."""
        return ", ".join(axis[0].upper() for axis in self.axes)

    def worded(self, text: str) -> str:
        """One of cnngen's own sentences about images, as it reads for this kind. Never for a user's text."""
        if self is IMAGE:
            return text
        text = re.sub(r"\b(\d+)x\1\b", r"\1-tap" if self is SIGNAL else r"\1x\1x\1", text)
        text = re.sub(r"\bimage(?=s?\b)", self.name, re.sub(r"\ban image\b", "a image", text))
        text = re.sub(r"\bImage(?=s?\b)", self.name.capitalize(), text)
        return re.sub(r"\bpixel(?=s?\b)", self.cell, text).replace(IMAGE.letters, self.letters)


SIGNAL = InputKind("signal", ("length",), "step", ("step",), "linear", MAX_LENGTH)
IMAGE = InputKind("image", ("height", "width"), "pixel", ("row", "column"), "bilinear")
VOLUME = InputKind("volume", ("depth", "height", "width"), "voxel", ("slice", "row", "column"), "trilinear")
INPUT_KINDS = {len(kind.axes): kind for kind in (SIGNAL, IMAGE, VOLUME)}
KIND_NAMES: dict[str, InputKind] = {kind.name: kind for kind in INPUT_KINDS.values()}


def kind_of(shape: Sequence[int]) -> InputKind:
    """`shape` starts with the channels."""
    return INPUT_KINDS[len(shape) - 1]


def check_input(shape: list[int], declared: InputName | None) -> None:
    """Refuses a shape that is past the limits, is not of the `declared` kind, or without one is a likely mistake."""
    kind = kind_of(shape)
    if shape[0] > MAX_SIDE or max(shape[1:]) > kind.max_side:
        fix = f"Only a signal's length can be more, up to {MAX_LENGTH:,}."
        raise Fault(f"`input` is {shown(shape)}, which is past the limit of {MAX_SIDE:,}", fix)
    if declared and declared != kind.name:
        axes = next(each.axes for each in INPUT_KINDS.values() if each.name == declared)
        message = f'`input` has {len(shape)} numbers, and `input_kind = "{declared}"` needs {len(axes) + 1}'
        raise Fault(message, f"Write [channels, {', '.join(axes)}].")
    if not declared and (mistake := likely_mistake(shape)):
        asked = f"{shape[0]} channels of {'x'.join(map(str, shape[1:]))} {kind.cell}s"
        raise Fault(f"`input` asks for {asked}", f'{mistake} If you do mean that, add `input_kind = "{kind.name}"`.')


def likely_mistake(shape: Sequence[int]) -> str | None:
    """How to write what the shape more probably means, if there is such a thing."""
    first, *middle, last = shape
    order = f"`input` is channels, {', '.join(kind_of(shape).axes)}: write {[last, first, *middle]}."
    if kind_of(shape) is SIGNAL:
        if first >= SMALLEST_IMAGE and first > WIDEST_IMAGE * last:
            return order
        if first >= SMALLEST_IMAGE and last <= WIDEST_IMAGE * first:
            return f"For an image, give its channels, height and width: {[3, *shape]}, or {[1, *shape]} for grey."
        return None
    if last <= FEW < min(middle) and first > FEW * last and (kind_of(shape) is IMAGE or first == middle[0]):
        return order
    if kind_of(shape) is VOLUME:
        batch = "`input` is one image, without the batch and with the channels first: write"
        if middle[0] in IMAGE_CHANNELS or middle[0] <= FEW < first:
            return f"{batch} {[*middle, last]}."
        if last in IMAGE_CHANNELS and min(middle) > FEW:
            return f"{batch} {[last, *middle]}, or {[last, first, *middle]} for a volume."
    return None
