"""Settles all that a spec must say for its data to be read, from the data and from what the user has said."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..runtime.common.errors import InputError, first_few
from ..runtime.common.files import is_image, scan
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers import arrays
from ..spec.formats import FORMATS, formats_for
from .accounting import UnusedFiles
from .answers import Evident, with_settings
from .detect import detect_format, require_data, require_task, task_of_annotations
from .inventory import Inventory
from .kinds import check_masks_match
from .mask_values import check_void
from .reading import read_checked
from .tables import table_options


@dataclass(frozen=True)
class Reading:
    """A data set, and the settings that read it."""

    format: str
    options: DataOptions
    manifest: Manifest
    findings: list[str]  # what was found and decided, a line each


def settle(data: Path, format: str | None, task: str | None, options: DataOptions, is_void_settled: bool) -> Reading:
    require_data(data)
    inventory = Inventory(data, options)
    check_masks_match(inventory)
    given = [key for each in formats_for(None) for key in each.keys if getattr(options, key) not in (None, ())]
    is_chosen = bool(format or task or given or options.labels)
    format = format or next((each.name for each in formats_for(None) if set(each.keys) & set(given)), None)
    format = format or _format_of_labels(inventory, options, task) or detect_format(inventory, task)
    if task:
        require_task(format, task)
    if idle := [key for key in given if key not in FORMATS[format].keys]:
        raise InputError(f"`{idle[0]}` does nothing with the {format} layout")
    options, remark = _with_task(inventory, format, options, task)
    findings = [remark] if remark else []
    while True:
        try:
            manifest = read_checked(inventory, format, options)
            break
        except Evident as evident:
            if (answered := with_settings(options, evident.settings)) == options:
                raise
            inventory = inventory if answered.skip == options.skip else Inventory(data, answered)
            options = answered
            findings.append(evident.text.removesuffix("."))
        except UnusedFiles as unused:
            if not is_chosen or not unused.rivals:
                raise
            options = with_settings(options, {"skip": unused.rivals})
            inventory = Inventory(data, options)
            findings.append(f"Passed over, labels of other kinds: {first_few(unused.rivals)}")
    findings += manifest.notes
    if format == "masks":
        is_named = not all(name[0] in "#-0123456789" for name in manifest.classes)
        findings.append(check_void(manifest, options, is_void_settled, is_named))
    return Reading(format, options, manifest, findings)


def _format_of_labels(inventory: Inventory, options: DataOptions, task: str | None) -> str | None:
    """Masks, if `labels` names images."""
    if not options.labels or task not in (None, "segmentation"):
        return None
    path = inventory.root / options.labels
    holds_images = path.is_dir() and (names := scan(str(path))[1]) and all(map(is_image, names))
    return "masks" if is_image(options.labels) or holds_images else None


def _with_task(inventory: Inventory, format: str, options: DataOptions, task: str | None) -> tuple[DataOptions, str]:
    """The options with the task, and a remark on its choice."""
    if format == "table":
        options = table_options(inventory, options, task)
        return options, f"Images with the same {options.group} stay in one split" if options.group else ""
    if task or len(FORMATS[format].tasks) == 1:
        return replace(options, task=task or FORMATS[format].tasks[0]), ""
    if format != "arrays":
        task, remark = task_of_annotations(inventory, format, options)
        return replace(options, task=task), remark
    for task in ("classification", "multilabel"):  # the most particular task that the labels allow
        with suppress(InputError):
            arrays.read(inventory.path, replace(options, task=task))
            return replace(options, task=task), ""
    return replace(options, task="regression"), ""
