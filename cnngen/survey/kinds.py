"""Tells from a data set's files whether it holds signals, images or volumes, and in which format."""

import re
from contextlib import suppress
from pathlib import Path

from ..runtime.common.errors import InputError, first_few
from ..runtime.common.files import NIFTI_SUFFIXES, is_image, walk
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers.arrays import ARRAY_FILE, array_shapes
from ..runtime.data.readers.layout import File
from ..runtime.data.readers.pairs import role_by_place, role_of
from ..runtime.images.rows import is_number
from ..runtime.images.series import SERIES_SUFFIXES
from ..spec.formats import formats_for
from ..spec.inputs import IMAGE, SIGNAL, VOLUME, InputKind
from .inventory import PROBED_BYTES, PROBED_FILES, Inventory

PREVIEWS = 2  # so many pictures may lie beside data of another kind
MANY_PICTURES = 1000
MIN_NUMBERS = 8  # in a row that is taken for a signal
FEW_CHANNELS, LONG = 15, 8  # a signal has few channels, and is at least so many times as long
MIN_VOLUME_SIDE = 16


def is_plainly_images(root: Path) -> bool:
    """Spares a large set of images a second listing."""
    pictures = 0
    for _, names in walk(str(root)) if root.is_dir() else ():
        if any(name.lower().endswith(NIFTI_SUFFIXES) for name in names):
            return False
        if (pictures := pictures + sum(map(is_image, names))) > MANY_PICTURES:
            return True
    return False


def kind_in(inventory: Inventory, options: DataOptions) -> InputKind:
    """Images, unless the files clearly say otherwise."""
    pictures = sum(len(folder.files) for folder in inventory.image_folders)
    if sum(file.name.lower().endswith(NIFTI_SUFFIXES) for file in inventory.others) > pictures:
        check_masks_match(inventory)
        return VOLUME
    if not pictures and any(ARRAY_FILE.fullmatch(file.name) for file in inventory.others):
        with suppress(InputError, ValueError):  # which the reader reports
            return kind_of_array(max(array_shapes(inventory.path, options), key=len))
        return IMAGE
    tables = [file for file in inventory.others if file.name.lower().endswith(SERIES_SUFFIXES)]
    least = 4 * MIN_NUMBERS if pictures else MIN_NUMBERS
    has_rows = pictures <= PREVIEWS and any(
        holds_signals(file, least, bool(pictures)) for file in tables[:PROBED_FILES]
    )
    return SIGNAL if has_rows else IMAGE


def check_masks_match(inventory: Inventory) -> None:
    """Stops at NIfTI files whose only masks are pictures, and the reverse: either half alone may read as a data set."""
    if not (volumes := [file for file in inventory.others if file.name.lower().endswith(NIFTI_SUFFIXES)]):
        return
    for inputs, masks in ((volumes, inventory.images), (inventory.images, volumes)):
        if inputs and masks and all(map(_is_named_as_mask, masks)) and not any(map(_is_named_as_mask, inputs)):
            raise InputError(
                f"{inventory.root} has files such as {inputs[0].name}, but masks such as {masks[0].name}, and the two "
                "cannot be paired. Save both as NIfTI, or both as a picture for each slice. "
                f"If those are not its masks, list them in `skip`: {first_few(inventory.skip_paths(masks), 4)}"
            )


def _is_named_as_mask(file: File) -> bool:
    return "label" in (role_by_place(file), role_of(file.stem))


def kind_of_array(shape: tuple[int, ...]) -> InputKind:
    """(N, 3, 200) is likelier three sensors than a flat image, and (N, 28, 28, 28) a cube than 28 bands."""
    sides = sorted(shape[1:])
    if len(sides) == 1 and sides[0] >= MIN_NUMBERS:
        return SIGNAL
    if len(sides) == 2 and sides[0] <= FEW_CHANNELS and sides[1] >= LONG * sides[0]:
        return SIGNAL
    return VOLUME if len(sides) == 4 or (len(sides) == 3 and sides[0] >= max(MIN_VOLUME_SIDE, sides[2] / 2)) else IMAGE


def holds_signals(file: File, least: int, beside_pictures: bool) -> bool:
    """Beside pictures, one or two long rows may be the outlines of objects."""
    with open(file.path, "rb") as stream:
        text = stream.read(4 * PROBED_BYTES).decode(errors="replace")
    if file.name.lower().endswith(".ts"):
        return "@data" in text.lower()
    if beside_pictures and file.name.lower().endswith(".txt"):
        return False
    rows = [re.split(r"[\s,;]+", line.strip()) for line in text.split("\n", 5)[:5]]
    return any(sum(map(is_number, row)) >= max(least, len(row) / 2) for row in rows)


def format_for(root: Path, kind: InputKind, options: DataOptions) -> str:
    """The format that a data set of signals or volumes is in."""
    names = [file.name.lower() for file in Inventory(root, options).others]
    if kind is VOLUME and any(name.endswith(NIFTI_SUFFIXES) for name in names):
        return "nifti"
    if any(map(ARRAY_FILE.fullmatch, names)):
        return "arrays"
    if kind is SIGNAL and any(name.endswith(SERIES_SUFFIXES) for name in names):
        return "series"
    expected = ", or ".join(each.expects for each in formats_for(None, kind.name))
    raise InputError(f"{root} holds no {kind.name}s: expected {expected}")


def notes_for(kind: InputKind, manifest: Manifest) -> list[str]:
    """The reader's notes, in the words that suit the kind."""
    if kind is IMAGE:
        return manifest.notes
    notes = [re.sub("^Images:", f"{kind.name.capitalize()}s:", note) for note in manifest.notes]
    return [re.sub(r"^(Found \w+) images", rf"\1 {kind.name}s", note) for note in notes]
