"""Recognises the label formats that no reader takes, so that a message can say what to do about them."""

import re

AS_BOXES = "as COCO, YOLO or Pascal VOC"
NO_BOXES = f"a table of boxes. Export them {AS_BOXES} instead"
# What each format's files contain, and how to describe them.
SIGNS = {
    r"<annotations>": f"CVAT's own XML. Export the task {AS_BOXES} instead",
    r"<imagesize>": "the LabelMe web tool's XML. Export the task as COCO instead",
    r'"(completed_by|from_name|annotation_id)"\s*:': "Label Studio's JSON. Export it as COCO, YOLO or CSV instead",
    r'"coordinates"\s*:\s*\{': f"CreateML's JSON. Export the data set {AS_BOXES} instead",
    r'"dm_format_version"': f"Datumaro's JSON. Export the task {AS_BOXES} instead",
    r"\A\d+,-?\d+(,-?\d+\.\d+){4}(,-?[\d.]+){3,4}\n": f"MOT's tracks. Export the task {AS_BOXES} instead",
    r"\A\S+\.\w{3,4}( \d+(,\d+){4})+ *(\n|\Z)": NO_BOXES,  # as Keras ports of YOLO have it
}
BRUSH_MASK = re.compile(r"task-\d+-annotation-\d+-")


def other_format(text: str) -> str | None:
    """What a file is that begins with `text`."""
    return next((what for sign, what in SIGNS.items() if re.search(sign, text)), None)
