"""Tells a data set's format and task from its files."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ..runtime.common.errors import InputError, first_few
from ..runtime.data.manifest import DataOptions, Region
from ..runtime.data.readers.layout import Folder, files_in, split_of
from ..runtime.data.readers.masks import masks_among
from ..runtime.data.readers.pairs import bare_stem, role_of
from ..runtime.data.readers.questions import Question, Settings
from ..spec.formats import FORMATS, formats_for
from ..spec.tasks import TASKS
from .accounting import describe
from .answers import try_reading
from .inventory import PROBED_FILES, Document, Inventory, ends_of
from .mask_edges import JPEG
from .mask_sets import find_mask_sets, look_of
from .other_formats import BRUSH_MASK
from .pictures import spread


def require_task(format: str, task: str) -> None:
    if task not in FORMATS[format].tasks:
        raise InputError(f'`format = "{format}"` serves {", ".join(FORMATS[format].tasks)}, not {task}')


def require_data(root: Path) -> None:
    if not root.is_dir() and not (root.is_file() and root.name.lower().endswith(FORMATS["arrays"].suffixes)):
        hint = ", after unpacking it" if root.suffix.lower() in (".zip", ".tar", ".gz", ".tgz", ".7z") else ""
        raise InputError(f"{root} is not a folder. Name the folder that holds the data{hint}")


def detect_format(inventory: Inventory, task: str | None) -> str:
    """The one format that the data is in and that serves `task`, or any task."""
    root = inventory.root
    if brushed := [folder for folder in inventory.image_folders if BRUSH_MASK.match(folder.files[-1])]:
        raise InputError(
            f"{brushed[0].path} holds Label Studio's brush masks, whose names give a task's number and not its image. "
            "Rename each after its image and its class, as in masks/IMAGE_CLASS.png"
        )
    if not (examples := _formats_present(inventory, task)):
        if not inventory.image_folders and inventory.others:
            raise InputError(
                f"{root} has no images, only files such as {inventory.others[0].name}. "
                "Annotation tools often leave them out of an export: copy them into the folder"
            )
        expected = ", or ".join(each.expects for each in formats_for(task))
        unread = [document for document in inventory.documents if document.kind == "labels"]
        if unread and not unread[0].format:
            raise InputError(f"{unread[0].file.path} {describe(unread[0])}")
        raise InputError(
            f"cannot tell the layout of {root}: expected {expected}. Add labels, or give `format` and `labels`"
        )
    if len(examples) > 1:
        check_one_format(inventory)
        answers: dict[str, Settings] = {}
        for name, example in examples.items():
            usual = FORMATS[name].tasks[0]
            is_own = sum(usual in FORMATS[other].tasks for other in examples) == 1 and len(FORMATS[name].tasks) == 1
            answers[f"{FORMATS[name].expects}, as in {example}"] = {"task": usual} if is_own else {"format": name}
        raise Question(f"{root} has labels of several kinds. Which are to be learnt?", answers)
    return next(iter(examples))


def check_one_format(inventory: Inventory) -> None:
    """Stops if the splits' objects are labelled in different formats, so that no one reader would find them all."""
    splits: dict[str, set[str | None]] = {}
    for document in inventory.documents:
        if document.format and "detection" in FORMATS[document.format].tasks:
            splits.setdefault(document.format, set()).add(document.file.split)
    every = set().union(*splits.values())
    if len(splits) > 1 and None not in every and every not in splits.values():
        found = [f"{FORMATS[name].expects} in {' and '.join(sorted(map(str, own)))}" for name, own in splits.items()]
        raise InputError(
            f"{inventory.root} has {', but '.join(found)}. A project reads one format: "
            "export every split in the same one, or list a split's folders in `skip` to do without it"
        )


def detect_spec_format(root: Path, options: DataOptions, names_task: bool) -> str:
    """The format for a spec that gives none. Folders are not taken for classes only because the task was left out."""
    require_data(root)
    inventory = Inventory(root, options)
    if not names_task:
        others = [name for name in _formats_present(inventory, None) if options.task not in _tasks_of(inventory, name)]
        if others:
            answers = {task: {"task": task} for task in (*_tasks_of(inventory, others[0]), options.task)}
            raise Question(f"{root} has {FORMATS[others[0]].expects}. Which task is the spec for?", answers)
    return detect_format(inventory, options.task)


def _formats_present(inventory: Inventory, task: str | None) -> dict[str, str]:
    """Each format that there are signs of, with one of its files."""
    served = [each.name for each in formats_for(task)]
    if not inventory.image_folders:
        arrays = [file.name for file in inventory.others if file.name.lower().endswith(FORMATS["arrays"].suffixes)]
        return {"arrays": arrays[0]} if arrays and "arrays" in served else {}
    found: dict[str, str] = {}
    for document in inventory.documents:
        if document.format in served and document.format != "table":
            found.setdefault(str(document.format), document.file.name)
    found = {name: example for name, example in found.items() if task in (None, *_tasks_of(inventory, name))}
    has_classes = "folders" in served and _has_class_folders(inventory.image_folders)
    if "masks" in served and (masks := _masks_example(inventory, has_classes)):
        found["masks"] = masks
    elif has_classes and not found:  # beside other labels, folders are batches
        found["folders"] = inventory.image_folders[-1].prefix
    tables = [each for each in inventory.documents if each.format == "table" and "table" in served]
    if found:
        tables = [table for table in tables if _rivals_other_labels(inventory, table)]
    if tables:
        found["table"] = tables[0].file.name
    elif not found and "table" in served:  # whose reader says what is wrong with the file
        names = [file.name for file in inventory.others if file.name.lower().endswith((".csv", ".tsv"))]
        found |= {"table": names[0]} if names else {}
    return found


def _tasks_of(inventory: Inventory, format: str) -> tuple[str, ...]:
    """A format's tasks. LabelMe's depend on whether its files have shapes or flags."""
    if format != "labelme":
        return FORMATS[format].tasks
    texts = [ends_of(each.file) for each in spread(_documents_of(inventory, format), PROBED_FILES)]
    has_flags = any(re.search(r'"flags"\s*:\s*\{[^{}]*\btrue\b', text.partition('"shapes"')[0]) for text in texts)
    has_shapes = any(re.search(FORMATS[format].outlines, text) for text in texts) or not has_flags
    return tuple(task for task in FORMATS[format].tasks if (has_shapes if TASKS[task].dense else has_flags))


def _documents_of(inventory: Inventory, format: str) -> list[Document]:
    return [document for document in inventory.documents if document.format == format]


def _rivals_other_labels(inventory: Inventory, table: Document) -> bool:
    """Not a list of names or boxes, and not a table that labels only the images for validation."""
    if table.kind != "labels" or (table.file.name.lower().endswith(".txt") and "label" not in table.file.stem.lower()):
        return False
    named = inventory.images_named_in(table)
    return any(image.split in (None, "train") for image in inventory.images if image.name in named)


def _has_class_folders(folders: list[Folder]) -> bool:
    """Whether images are in several folders whose names are more than "images", "train" or "images_part_2"."""
    counts = Counter(folder.parts[-1] for folder in folders if folder.parts)
    # In "cat/images" and "dog/images", or "cat/test" and "dog/test", the class is the folder above.
    shared = {name for name, n in counts.items() if n > 1 and (role_of(name) == "image" or split_of(name))}
    shared = set(counts) if len(counts) == 1 else shared
    paths = [folder.parts[:-1] if shared & {*folder.parts[-1:]} else folder.parts for folder in folders]
    leaves = {parts[-1] for parts in paths if parts}
    return len(leaves) > 1 and any(role_of(name) != "image" and not split_of(name) for name in leaves)


def _masks_example(inventory: Inventory, has_classes: bool) -> str | None:
    """One of the masks, if there are any. Classes such as "mask" and "no_mask" are photographs, and so are not."""
    folders = inventory.image_folders
    names = {name for folder in folders for name in (*folder.parts, *folder.files[:3], folder.files[-1])}
    roles = set(map(role_of, names))
    if "label" in roles:
        masks = set(masks_among(inventory.images))
        stems = {bare_stem(file) for file in inventory.images if file not in masks}
        is_photo = all(mask.name.lower().endswith(JPEG) for mask in masks)
        if 2 * sum(bare_stem(mask) in stems for mask in masks) > len(masks) and ("image" in roles or not is_photo):
            return min(mask.name for mask in masks)
    # The names do not say. Opening a few files is worth it unless these are plainly class folders.
    suffixes = {Path(name).suffix.lower() for folder in folders for name in (*folder.files[:3], folder.files[-1])}
    if has_classes and len(suffixes) == 1 and roles == {None}:
        return None
    probes = [folder._replace(files=[*folder.files[:3], folder.files[-1]]) for folder in spread(folders, 6)]
    files = [
        file for file in files_in(inventory.root, probes) if "label" in roles or not file.name.lower().endswith(JPEG)
    ]
    if any(look_of(file).is_mask for file in files) and (sets := find_mask_sets(inventory.images)):
        in_siblings = (
            Path(sets.masks[0]).name.startswith("{id}.") and Path(sets.masks[0]).parent != Path(sets.images).parent
        )
        if has_classes and in_siblings and (roles == {None} or not sets.has_photos):
            answers = {f"{sets.masks[0]} are masks": {"format": "masks"}, "they are classes": {"format": "folders"}}
            raise Question(f"The folders in {inventory.root} hold files of the same names. What are they?", answers)
        return sets.masks[0]
    return None


def task_of_annotations(inventory: Inventory, format: str, options: DataOptions) -> tuple[str, str]:
    """The task, and a remark on its choice. Asks where the objects have outlines as well as boxes."""
    if "detection" not in _tasks_of(inventory, format):
        has_one_each = try_reading(inventory.root, format, replace(options, task="classification"))
        return "classification" if has_one_each else "multilabel", ""
    files = [document.file for document in _documents_of(inventory, format)]
    outlines = FORMATS[format].outlines
    if not outlines or not any(re.search(outlines, ends_of(file)) for file in spread(files, PROBED_FILES)):
        return "detection", ""
    if not (manifest := try_reading(inventory.root, format, replace(options, task="segmentation"))):
        return "detection", "Some objects have outlines; --task segmentation says what keeps them from serving as masks"
    are_boxes = {_is_box(region) for sample in manifest.samples for region in sample.regions}
    if are_boxes == {True}:
        return "detection", ""
    if format == "labelme" and are_boxes == {False}:  # it has no boxes of its own
        return "segmentation", "The polygons are read as masks; with --task detection they are read as boxes"
    answers = {"boxes": {"task": "detection"}, "masks": {"task": "segmentation"}}
    text = f"The objects in {first_few((file.name for file in files), 2)} have outlines, such as polygons."
    raise Question(f"{text} Both detection and segmentation are possible. Which is to be learnt?", answers)


def _is_box(region: Region) -> bool:
    sides = [len(set(polygon[axis::2])) for polygon in region.polygons for axis in (0, 1)]
    return sides == [2, 2] and len(region.polygons[0]) >= 8
