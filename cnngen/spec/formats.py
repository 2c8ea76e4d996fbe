"""What the generator knows about each data format. Each has a reader of the same name in runtime/data/readers/."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Format:
    """One way to store labels, and the signs by which its files are recognised."""

    name: str
    expects: str  # what the data folder holds, for messages
    tasks: tuple[str, ...]  # the usual one first
    keys: tuple[str, ...] = ()  # the keys of [data] that are its own

    suffixes: tuple[str, ...] = ()  # of its label files
    contents: bytes = b""  # a regular expression that is found near the start or the end of a label file
    file_per_image: bool = False


WHOLE_IMAGE_TASKS = ("classification", "multilabel", "regression")

# A task's usual format is the first one here that serves it.
FORMATS: dict[str, Format] = {
    each.name: each
    for each in (
        Format(name="folders", expects="a folder of images for each class", tasks=("classification",)),
        Format(
            name="table",
            expects="a table beside the images",
            tasks=WHOLE_IMAGE_TASKS,
            keys=("columns", "header"),
            suffixes=(".csv", ".tsv", ".txt"),
        ),
        Format(
            name="arrays",
            expects="arrays",
            tasks=WHOLE_IMAGE_TASKS,
            suffixes=(".npz", ".npy", "ubyte", "ubyte.gz", ".idx", ".idx.gz", ".idx1", ".idx1.gz", ".idx3", ".idx3.gz"),
        ),
        Format(name="masks", expects="a mask for each image", tasks=("segmentation",), keys=("ignore",)),
        Format(
            name="voc",
            expects="VOC annotations",
            tasks=("detection",),
            suffixes=(".xml",),
            file_per_image=True,
        ),
        Format(
            name="coco",
            expects="COCO annotations",
            tasks=("detection",),
            suffixes=(".json",),
            contents=rb'"(annotations|categories|category_id)"\s*:',
        ),
        Format(
            name="yolo",
            expects="YOLO annotations",
            tasks=("detection",),
            suffixes=(".txt",),
            file_per_image=True,
        ),
    )
}


def formats_for(task: str | None) -> list[Format]:
    """Those that serve a task, or all of them."""
    return [each for each in FORMATS.values() if task in (None, *each.tasks)]
