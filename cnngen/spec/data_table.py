"""The keys of [data]."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from .fields import AnyCase, Count, MaskValue, Names, OneOrMany, PathText, Positive, Share, Table, Text, key
from .formats import FORMATS

if TYPE_CHECKING:
    FormatName = str
else:
    FormatName = Literal[*FORMATS]


class Data(Table):
    path: PathText | None = key("The data set's folder, relative to the spec.")
    size: Count | None = key("How many images train, after any are held out.")
    format: Annotated[FormatName, AnyCase] | None = key("The data set's layout.")
    images: PathText | None = key("Where the images are, under `path`: a folder, or a pattern with {split} and {id}.")
    labels: PathText | None = key("Where the table, masks or annotations are, likewise.")
    val: Share | PathText | None = key("The validation split: a share to hold out, a folder or a file of names.")
    test: Share | PathText | None = key("The test split, likewise.")
    group: str | None = key('A column or file-name pattern whose images stay in one split, or `""` for none.')
    columns: Annotated[Names, OneOrMany] | None = key("A table's target columns.")
    header: Names | None = key("The column names of a table that has none.")
    separator: str | None = key('What separates the labels in a cell; "" if each cell is one label.')
    rename: dict[str, Text] | None = key("New names for classes; those given one name are merged.")
    drop: Annotated[Names, OneOrMany] | None = key("Classes to leave out.")
    ignore: Annotated[list[MaskValue], OneOrMany] | None = key("Mask values or colours that are not scored.")
    threshold: Positive | None = key("Mask values from this one up are one class, and the rest is background.")
    skip: Annotated[list[PathText], OneOrMany] | None = key("Files and folders not to read; * stands for any text.")
    high_depth: bool | None = key("Whether images may have over 8 bits a value. If left out, the data is looked at.")
    normalize: Annotated[Literal["each", "dataset"], AnyCase] | None = key(
        "Whether each signal or volume is standardised by itself. If left out, MR volumes are."
    )
    spacing: Annotated[list[Positive], Field(min_length=3, max_length=3)] | None = key(
        "The millimetres between voxels that NIfTI files are resampled to. If left out, the training median."
    )
    fit: Annotated[Literal["crop", "pad", "stretch", "tile"], AnyCase] | None = key(
        "How other shapes become `input`. With tile, `input` is a patch of images that keep their size."
    )
