"""What every reader returns: a listing of images and their labels. Nothing is decoded yet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..images import IGNORED


@dataclass(frozen=True)
class DataOptions:
    """How to read a data set: the spec's [data] table, its task and its classes."""

    task: str = "classification"
    classes: Sequence[str] | int | None = None  # names in order, or how many to expect; targets for regression
    # only: segmentation
    mask_values: Sequence[int | str] | None = None  # for each class, its index or "#rrggbb" colour in the masks
    # only: images or labels or val or test or not folders
    images: str | None = None  # where the images are, under the root; "{split}" stands for the split's name
    # only: images or labels or val or test or not folders
    labels: str | None = None  # likewise the table, masks or annotations
    # only: images or labels or val or test or not folders
    val: float | str | None = None  # a share to hold out, a folder or a file of names
    # only: images or labels or val or test or not folders
    test: float | str | None = None
    # only: group or not folders
    group: str | None = None  # a column or a file-name pattern whose images stay in one split
    # only: not folders
    columns: Sequence[str] | None = None  # a table's target columns
    # only: table
    header: Sequence[str] | None = None  # the column names of a table that has none
    # only: table
    separator: str | None = None  # between the labels in a cell; empty if a cell is one label
    # only: rename or drop or not folders
    rename: Mapping[str, str] = field(default_factory=dict)
    # only: rename or drop or not folders
    drop: Sequence[str] = ()
    # only: masks or nifti
    ignore: Sequence[int | str] = ()  # mask values or colours that are not scored
    # only: masks
    threshold: float | None = None  # mask values from this one up are one class, and the rest is background
    # only: skip
    skip: Sequence[str] = ()  # files and folders under the root that are not read; "*" stands for any text
    # only: signal or volume
    normalize: str | None = None  # "each" standardises each image by itself; "dataset" keeps their levels apart
    # only: nifti
    spacing: Sequence[float] | None = None  # the millimetres between voxels; by default the training median
    # only: signal or volume
    # only: arrays
    input: Sequence[int] = ()  # tells an array's channels from its other axes; a 0 is not known yet


class Box(NamedTuple):
    """Corners in the upright image's own pixels."""

    left: float
    top: float
    right: float
    bottom: float
    label: int
    crowd: bool = False  # a region that is neither trained on nor scored


class Region(NamedTuple):
    """A part of an image that shows one class. It is the union of its polygons and its runs."""

    label: int
    polygons: tuple[tuple[float, ...], ...] = ()  # each as x, y, x, y, ... in pixels
    runs: tuple[int, ...] = ()  # lengths outside and inside in turn, down each column, as COCO counts them


class Frame(NamedTuple):
    """The picture that an image's boxes or regions were drawn on."""

    height: int
    width: int
    orientation: int = 1  # the EXIF orientation that is still to be applied


class Sample(NamedTuple):
    """One image and whichever label its task has."""

    path: str  # the file that holds the image
    name: str  # unique in the data set: the path under the root, with forward slashes
    label: int = -1  # classification: an index into the classes
    # only: not folders
    values: tuple[float, ...] = ()  # regression: the targets; multilabel: 0 or 1 for each class
    # only: segmentation
    mask: str | None = None  # segmentation: the mask's file
    # only: detection
    boxes: tuple[Box, ...] = ()  # detection
    group: str | None = None  # samples that share a group stay in one split
    # only: arrays or series
    position: int | None = None  # which of the file's images it is, where a file holds many
    # only: masks
    # only: labels
    layers: tuple[tuple[str, int], ...] = ()  # several masks, each with its class, or -1 for its own values
    # only: segmentation
    # only: not masks
    # only: image
    regions: tuple[Region, ...] = ()  # in place of a mask; `mask` is then the file that they are from
    # only: segmentation
    # only: not masks
    # only: image
    frame: Frame | None = None

    # only: segmentation
    @property
    def files(self) -> list[str]:
        """Those that the image and its mask are decoded from."""
        files = [self.path, self.mask] if self.mask else [self.path]
        # only: masks
        # only: labels
        files += [path for path, _ in self.layers]
        return files

    # only: detection
    @property
    def counted_boxes(self) -> list[Box]:
        """Those that are trained on and scored."""
        return [box for box in self.boxes if not box.crowd]

    # only: rename or drop or not folders
    @property
    def class_ids(self) -> list[int]:
        """The classes in the image, one entry for each label or box. It means nothing for regression."""
        # only: detection
        if self.boxes:
            return [box.label for box in self.boxes]
        # only: segmentation
        # only: not masks
        # only: image
        if self.regions:
            return [region.label for region in self.regions if region.label != IGNORED]
        # only: multilabel
        if self.values:
            return [index for index, value in enumerate(self.values) if value]
        return [self.label] if self.label >= 0 else []


@dataclass(frozen=True)
class Manifest:
    """A data set's classes and samples."""

    root: Path
    classes: list[str]
    splits: dict[str, list[Sample]]  # always "train"; "val" and "test" where the data has them
    notes: list[str] = field(default_factory=list)  # what was found and what was repaired, for printing
    # only: segmentation
    # It goes to worker processes and into the cache's key, so it must pickle and have a stable repr.
    read_mask: Callable[[Sample], np.ndarray] | None = None  # class indices or IGNORED, at the image's own size
    # only: signal or volume
    read_values: Callable[[Sample], np.ndarray] | None = None  # (*axes, C), before they are fitted to the input
    # only: signal or volume
    reading: dict[str, Any] = field(default_factory=dict)  # the settings that prediction must read its input by
    # only: arrays
    # only: image
    read_pixels: Callable[[Sample], np.ndarray] | None = None  # (H, W, C), for images that are not image files
    # only: not folders
    sources: set[str] = field(default_factory=set)  # the label files, split lists and class lists that were read
    # only: not folders
    overhanging: list[str] = field(default_factory=list)  # the places of boxes that reached well outside their image
    # only: masks or nifti
    mask_values: list[int | str] | None = None  # what `DataOptions.mask_values` would be for this data
    # only: high_depth
    as_stored: bool = False  # whether deep images are read as checkpoints of version 0.1 know them

    @property
    def samples(self) -> list[Sample]:
        return [sample for samples in self.splits.values() for sample in samples]
