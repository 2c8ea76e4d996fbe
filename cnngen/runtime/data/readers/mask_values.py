"""Works out which mask value is which class."""

from collections import defaultdict

from ...common import workers
from ...common.errors import InputError, first_few
from ...images import IGNORED
from ..manifest import DataOptions
from .classes import final_name, named_classes
from .listing import Listing
from .mask_files import SMOOTHED, Ink, MaskReader, Value, as_value, count_inks, decode_mask


def tied_values(options: DataOptions) -> tuple[list[str], dict[Value, int]]:
    """The classes whose values the spec gives. `rename` and `drop` may name further values."""
    values = [as_value(value) for value in options.mask_values or ()]
    classes = named_classes(options) or [str(value) for value in values]
    names = dict(zip(values, classes, strict=True))
    names |= {as_value(key): key for key in (*options.rename, *options.drop) if key not in classes}
    finals = {value: final_name(name, options) for value, name in names.items()}
    if unknown := {name for name in finals.values() if name and name not in classes}:
        raise InputError(f"`rename` gives {first_few(sorted(unknown))}, which is not in `classes`")
    return classes, {value: classes.index(name) if name else IGNORED for value, name in finals.items()}


def discover_values(listing: Listing, paths: list[str]) -> tuple[list[str], dict[Value, int]]:
    """The classes that the masks' own values give."""
    options = listing.options
    files = _files_by_value(paths, options)
    finals = {value: final_name(str(value), options) for value in files}
    found = list(dict.fromkeys(filter(None, finals.values())))
    if len(found) < 2:
        for path in paths:  # the cause may be that they cannot be read
            with listing.at():
                decode_mask(path)
        listing.check()
        left = f"{len(found)} ({first_few(found)})" + (" after `ignore`" if options.ignore else "")
        raise InputError(f"segmentation needs two classes or more, background included; the masks have {left}")
    names = named_classes(options)
    count = len(names) or (options.classes if isinstance(options.classes, int) else len(found))
    indices = [str(index) for index in range(count)]
    if names and set(found) <= set(names):
        order = names
    elif len(found) == count and not set(found) <= set(indices):
        order = found
        if names and any(name.startswith("#") for name in found):
            tied = f'{{ {names[0]} = "{found[0]}", ... }}'
            listing.faults.append(
                f"the masks have the colours {first_few(found)}. Say which is which: `classes = {tied}`"
            )
        listing.notes.append(f"The mask values {first_few(found)} are the classes, in that order")
    else:
        order = indices

    numbers: dict[Value, int] = {index: index for index in range(count)} if order is indices else {}
    for value, name in finals.items():
        if name is None or name in order:
            numbers[value] = order.index(name) if name else IGNORED
        else:
            fault = f"{value} is not one of the {count} classes; the masks have {first_few(found)}"
            listing.faults.append(
                f"{first_few(files[value], 3)}: {fault}. Change `classes`, or add the value to `ignore`{SMOOTHED}"
            )
    return names or order, numbers


def _files_by_value(paths: list[str], options: DataOptions) -> dict[Value, list[str]]:
    """The masks that hold each value that is not ignored, in the order of the values."""
    ignoring = MaskReader({as_value(value): IGNORED for value in options.ignore})
    inks: dict[Ink, list[str]] = defaultdict(list)
    merges_values = False
    for path, counts in zip(paths, workers.each(count_inks, paths, "Reading masks"), strict=True):
        is_jpeg = path.lower().endswith((".jpg", ".jpeg"))
        if len(counts) > (16 if is_jpeg else IGNORED + 1) or any(ink[:2] == (None, None) for ink in counts):
            fix = "Save the masks as PNG, with one whole value for each class"
            raise InputError(f"{path}: the mask has {len(counts):,} values. {fix}{SMOOTHED}")
        merges_values |= len({ink.colour for ink in counts} - {None}) < len(counts)
        for ink in counts:
            if ignoring.number(ink) is None:
                inks[ink].append(path)
    values, colours = {ink.value for ink in inks}, {ink.colour for ink in inks}
    # An optimiser gives each file its own palette, and white is 1, 255 or 65535 by the depth. Colours then mean more.
    painted = [ink for ink in inks if ink.in_palette]
    palettes_differ = len({ink.value for ink in painted}) < len(painted)
    by_colour = None in values or (not merges_values and (palettes_differ or len(colours) < len(values)))
    if by_colour and (deep := [ink for ink in inks if ink.colour is None]):
        raise InputError(f"{inks[deep[0]][0]} holds numbers, but other masks hold colours. Save them alike")
    files: dict[Value, list[str]] = defaultdict(list)
    for ink, holders in inks.items():
        files[str(ink.colour) if by_colour or ink.value is None else ink.value] += holders
    return dict(sorted(files.items()))
