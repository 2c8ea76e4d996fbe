"""What the generator knows about each data format. Each has a reader of the same name in runtime/data/readers/."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Format:
    """One way to store labels, and the signs by which its files are recognised."""

    name: str
    expects: str  # what the data folder holds, for messages
    tasks: tuple[str, ...]  # the usual one first
    keys: tuple[str, ...] = ()  # the keys of [data] that are its own
    kinds: tuple[str, ...] = ("image",)  # of input

    suffixes: tuple[str, ...] = ()  # of its label files
    contents: str = ""  # a regular expression that is found near the start or the end of a label file
    outlines: str = ""  # likewise, in a file whose objects may serve as masks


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
            keys=("columns", "header", "separator"),
            suffixes=(".csv", ".tsv", ".txt"),
        ),
        Format(
            name="series",
            expects="a signal and its label on each row",
            tasks=WHOLE_IMAGE_TASKS,
            keys=("columns",),
            kinds=("signal",),
        ),
        Format(
            name="nifti",
            expects="NIfTI files",
            tasks=(*WHOLE_IMAGE_TASKS, "segmentation"),
            keys=("columns", "ignore", "spacing"),
            kinds=("volume",),
        ),
        Format(
            name="arrays",
            kinds=("signal", "image", "volume"),
            expects="arrays",
            tasks=WHOLE_IMAGE_TASKS,
            suffixes=(".npz", ".npy", "ubyte", "ubyte.gz", ".idx", ".idx.gz", ".idx1", ".idx1.gz", ".idx3", ".idx3.gz"),
        ),
        Format(name="masks", expects="a mask for each image", tasks=("segmentation",), keys=("ignore", "threshold")),
        Format(
            name="voc",
            expects="VOC annotations",
            tasks=("detection",),
            suffixes=(".xml",),
            contents=r"(?is)<(\w+:)?annotation[\s>](?!.*<imagesize>)",  # which the LabelMe web tool has
        ),
        Format(
            name="coco",
            expects="COCO annotations",
            tasks=("detection", "segmentation"),
            suffixes=(".json",),
            contents=r'"(category_id|file_name)"\s*:',
            outlines=r'"segmentation"\s*:\s*(\[\s*\[?\s*-?\d|\{)',
        ),
        Format(
            name="yolo",
            expects="YOLO annotations",
            tasks=("detection", "segmentation"),
            suffixes=(".txt",),
            contents=r"(?m)^\d+(\.0*)?([ \t]+-?[01]?\.?\d+([eE]-?\d+)?){4}",
            outlines=r"(?m)^\d\S*([ \t]+\S+){6}",
        ),
        Format(
            name="labelme",
            expects="LabelMe annotations",
            tasks=("detection", "segmentation", "classification", "multilabel"),
            suffixes=(".json",),
            contents=r'"shapes"\s*:\s*\[',
            outlines=r'"points"',
        ),
    )
}


def formats_for(task: str | None, kind: str = "image") -> list[Format]:
    """Those that serve a task, or any task, for one kind of input."""
    return [each for each in FORMATS.values() if task in (None, *each.tasks) and kind in each.kinds]
