"""Decodes a data set's images into one memory-mapped file, and splits them."""

import hashlib
import re
import tempfile
from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from functools import cached_property, partial
from io import BytesIO
from typing import IO, Any, NamedTuple, cast

import numpy as np
from PIL import Image

from ..common import workers
from ..common.errors import InputError, counted, itemised
from ..images.decoding import fit_mask, fit_pixels, read_as_stored, read_fitted, to_channels
from ..images.fitting import fitted, resized_mask
from ..images.geometry import Shape, Size
from ..images.levels import as_meant, as_stored
from .manifest import DataOptions, Manifest, Sample
from .ragged import Ragged
from .sameness import SIGNATURE, same_pictures, signature_of, without_lumps
from .split import with_held_out, without_groups, without_twins

OVER_8_BITS = re.compile(r";(16|32|64)[BLNSF]|'[IF][;']")  # in Pillow's raw modes


class Decoded(NamedTuple):
    """One image, fitted to the network's input."""

    pixels: np.ndarray  # (H, W, C)
    size: Size  # of the upright original
    digest: str  # equal for identical files
    signature: str  # its first 16 digits are equal for the same pixels
    # only: segmentation
    mask: np.ndarray | None = None
    # only: segmentation
    mask_digest: str = ""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def described(pixels: np.ndarray, size: Size, data: bytes, name: str) -> Decoded:
    return Decoded(pixels, size, digest(data), signature_of(pixels, name))


def decode_all(manifest: Manifest, samples: list[Sample], shape: Shape, fit: str) -> Generator:
    """For each sample, its image or else what is wrong with it."""
    # when: signal or volume
    if manifest.read_values:
        convert = partial(from_values, replace(manifest, splits={}), shape, fit)
        # when: nifti
        if "spacing" in manifest.reading:
            return workers.each(convert, samples, "Decoding", group=workers.WORKERS, ahead=False)
        return (convert(sample) for sample in samples)  # the reader may hold only one large array at a time
    decode = partial(decode_one, shape, fit)
    # only: arrays
    if manifest.read_pixels:  # the images are in memory already, and each worker would load them all again
        read = as_stored if manifest.as_stored else as_meant
        return (from_array(read(manifest.read_pixels(sample)), shape, fit, sample) for sample in samples)
    # only: segmentation
    if manifest.read_mask:
        decode = partial(with_mask, manifest.read_mask, shape, fit)
    # only: high_depth
    if manifest.as_stored:
        decode = partial(with_stored_values, decode, shape, fit)
    # only: tile
    if fit == "tile":  # whole images are large, so few are held at a time
        return workers.each(decode, samples, "Decoding", group=workers.WORKERS, ahead=False)
    return workers.each(decode, samples, "Decoding", group=2**22 // (shape[1] * shape[2]) + 4 * workers.WORKERS)


def from_values(manifest: Manifest, shape: Shape, fit: str, sample: Sample) -> Decoded | str:
    assert manifest.read_values
    try:
        raw = manifest.read_values(sample)
        values = fitted(raw, shape, fit, manifest.reading)
        key = digest(values.tobytes())
        result = Decoded(
            values, raw.shape[:-1], key, key.ljust(2 * SIGNATURE.itemsize, "0")
        )  # only exact copies are sought
        # only: segmentation
        if manifest.read_mask:
            mask = resized_mask(manifest.read_mask(sample), values.shape[:-1])
            return result._replace(mask=mask, mask_digest=digest(mask.tobytes()))
        return result
    except InputError as error:
        return str(error)
    except ValueError as error:
        return f"{sample.name}: {error}"


def decode_one(shape: Shape, fit: str, sample: Sample) -> Decoded | str:
    try:
        pixels, size, data = read_fitted(sample.path, shape, fit)
    except InputError as error:
        return str(error)
    # only: not high_depth
    # Cut down to 8 bits, faint images would lose their signal. Only the raw mode of the tiles shows the depth.
    if pixels.dtype == np.uint8 and data[:2] != b"\xff\xd8" and OVER_8_BITS.search(str(Image.open(BytesIO(data)).tile)):
        return f"{sample.path}: it has more than 8 bits a value. Set `high_depth = true` under [data] in the spec"
    return described(pixels, size, data, sample.name)


def with_stored_values(decode: Callable, shape: Shape, fit: str, sample: Sample) -> Decoded | str:
    if isinstance(image := decode(sample), str) or image.pixels.dtype == np.uint8:
        return image
    return image._replace(pixels=read_as_stored(sample.path, shape, fit))


def from_array(values: np.ndarray, shape: Shape, fit: str, sample: Sample) -> Decoded | str:
    try:
        pixels = to_channels(values, shape[0])
    except ValueError as error:
        return f"{sample.path}: {error}"
    return described(fit_pixels(pixels, shape[1:], fit), (len(pixels), pixels.shape[1]), pixels.tobytes(), sample.name)


def with_mask(read_mask: Callable[[Sample], np.ndarray], shape: Shape, fit: str, sample: Sample) -> Decoded | str:
    if isinstance(image := decode_one(shape, fit, sample), str):
        return image
    try:
        mask = read_mask(sample)
    except InputError as error:
        return str(error)
    if mask.shape != image.size:
        return "{}: the mask is {}x{}, but its image is {}x{}".format(sample.mask, *mask.shape, *image.size)
    return image._replace(mask=fit_mask(mask, shape[1:], fit), mask_digest=digest(mask.tobytes()))


class Prepared:
    """A decoded data set, with a row for each sample."""

    def __init__(self, manifest: Manifest, file: Any, index: list[dict[str, Any]], shape: Shape) -> None:
        self.manifest, self.classes, self.samples = manifest, manifest.classes, manifest.samples
        self.index = index  # each image's "size", "digest" and "signature", or else its "fault"
        self.signatures = np.frombuffer(bytes.fromhex("".join(e.get("signature", "0" * 160) for e in index)), SIGNATURE)
        self.overlap: dict[str, dict[str, int]] = {"left_out": {}}  # with training: each kind's images, by split
        # only: crop
        self.at_shape: Callable[[Shape], Prepared]  # decodes the same samples again
        # only: folds
        # only: views
        self.shared_views: dict | None = None  # cross-validation keeps the frozen layers' features here
        self.images = map_images(file, index, shape)  # (N, H, W, C)
        # only: segmentation
        self.images, self.masks = self.images[..., : shape[0]], self.images[..., -1]
        names = [split for split, samples in manifest.splits.items() for _ in samples]
        readable = [row for row, entry in enumerate(index) if "digest" in entry]
        self.splits = {split: [row for row in readable if names[row] == split] for split in manifest.splits}

    def check(self, skip_bad: bool) -> None:
        if faults := [entry["fault"] for entry in self.index if "fault" in entry]:
            if not (skip_bad and all(self.splits.values())):
                fix = "They are a whole split" if skip_bad else "Fix or remove them, or pass --skip-bad"
                raise InputError(itemised(f"{counted(len(faults), 'image')} cannot be used. {fix}:", faults))
            print(itemised(f"Skipped {counted(len(faults), 'image')}:", faults))

    def hold_out(self, options: DataOptions, resumed: str | None = None) -> None:
        """Leaves only unseen images for validation and test. `resumed` is the fingerprint of a run that goes on."""
        own, digests = self.splits, [entry.get("digest", "") for entry in self.index]
        if resumed:  # version 0.1 knew only identical files, and a run that it began keeps its split
            # only: not table
            self.splits = with_held_out(self.manifest, options, own, digests)
            # only: table
            manifest = self.manifest if options.group else without_groups(self.manifest)
            # only: table
            self.splits = with_held_out(manifest, options, own, digests)
        if not resumed or resumed != self.fingerprint():
            own, self.overlap["left_out"] = without_twins(own, self.twins_of(own["train"]))
            self.splits = with_held_out(self.manifest, options, own, self.clusters, self.clusters != digests)
        for split in (split for split in self.splits if split not in own):
            print(f"Held out {counted(len(self.splits[split]), 'image')} as {split}")
        # only: image
        self.count_near_copies()
        # only: group or table
        for split, rows in self.splits.items():
            if split != "train" and (shared := self.groups_of(rows) & self.groups_of(self.splits["train"])):
                print(f"warning: train and {split} share {counted(len(shared), 'group')}, which flatters the score")

    @cached_property
    def clusters(self) -> list[str]:
        """For each image, a digest that it shares with its copies."""
        # when: signal or volume
        if self.manifest.read_values:
            return [entry.get("digest", "") for entry in self.index]
        rows = without_lumps(self.pictures, self.signatures, self.samples)
        return [self.index[row].get("digest", "") for row in rows]

    def twins_of(self, rows: Any) -> np.ndarray:
        """Whether each image has the same pixels as one of these."""
        return np.isin(self.signatures["pixels"], self.signatures["pixels"][rows])

    # only: image
    @cached_property
    def pictures(self) -> np.ndarray:
        return same_pictures(self.signatures, [sample.name for sample in self.samples])

    # only: image
    def count_near_copies(self) -> None:
        is_near = np.isin(self.pictures, self.pictures[self.splits["train"]])
        self.overlap["near_copies"] = {key: int(is_near[self.splits[key]].sum()) for key in list(self.splits)[1:]}

    # only: group or table
    def groups_of(self, rows: list[int]) -> set[str]:
        return {group for row in rows if (group := self.samples[row].group)}

    def key(self, row: int) -> int:
        """A number that stands for an image's contents, or 0 if it cannot be read."""
        return int(self.index[row].get("digest", "0")[:15], 16)

    def fingerprint(self) -> str:
        """Changes with the images, the labels or the split, but not with where or when the files were written."""
        digests = ([entry.get(key, "") for entry in self.index] for key in ("digest", "mask_digest"))
        labels = [(each.label, getattr(each, "values", ()), getattr(each, "boxes", ())) for each in self.samples]
        return digest(ascii((self.classes, *digests, labels, self.splits)).encode())


def decoded(manifest: Manifest, shape: Shape, fit: str) -> Prepared:
    """Decodes the images into a temporary file, which has no name and so leaves nothing behind."""
    with tempfile.TemporaryFile() as file:
        return Prepared(manifest, file, write_images(file, decode_all(manifest, manifest.samples, shape, fit)), shape)


def write_images(file: IO[bytes], images: Iterable[Decoded | str]) -> list[dict[str, Any]]:
    """Writes each image at its row, and returns the index."""
    index: list[dict[str, Any]] = []
    # only: high_depth
    dtype = "uint8"
    # only: tile
    end, last_row = 0, -1
    for row, image in enumerate(images):
        if isinstance(image, str):
            index.append({"fault": image})
            continue
        index.append({"size": image.size, "digest": image.digest, "signature": image.signature})
        # only: segmentation
        if image.mask is not None:  # it is stored as one more band
            index[row]["mask_digest"] = image.mask_digest
            image = image._replace(pixels=np.concatenate([image.pixels, image.mask[..., None]], -1))
        # only: high_depth
        if image.pixels.dtype != np.uint8:  # one such image makes all rows float32
            index[row]["high_depth"], dtype = True, dtype if dtype == "float32" else widen(file)
        # only: high_depth
        image = image._replace(pixels=image.pixels.astype(dtype, copy=False))
        # only: tile
        start = end + (row - last_row - 1) * image.pixels.size  # an unreadable image leaves a gap
        # only: tile
        index[row] |= {"start": start, "shape": image.pixels.shape}
        # only: tile
        end, last_row = start + image.pixels.size, row
        # only: not tile
        file.seek(row * image.pixels.nbytes)
        # only: tile
        file.seek(start * image.pixels.itemsize)
        file.write(image.pixels.tobytes())
    file.flush()
    return index


def widen(file: IO[bytes]) -> str:
    """Rewrites the bytes that the file holds as float32, the last first, so that none is lost before it is read."""
    end = file.tell()
    for start in reversed(range(0, end, 2**20)):
        file.seek(start)
        values = np.frombuffer(file.read(min(2**20, end - start)), np.uint8)
        file.seek(4 * start)
        file.write(values.astype(np.float32).tobytes())
    return "float32"


def map_images(file: Any, index: list[dict[str, Any]], shape: Shape) -> np.ndarray:
    count = max((row + 1 for row, entry in enumerate(index) if "digest" in entry), default=0)
    # when: signal or volume
    if len(shape) != 3:
        (bands, *size), dtype = shape, "float32"
    else:
        (bands, *size), dtype = shape, "uint8"
    # only: high_depth
    dtype = "float32" if any("high_depth" in entry for entry in index) else dtype
    # only: segmentation
    bands += any("mask_digest" in entry for entry in index)
    # only: tile
    if any(tuple(entry["shape"]) != (*size, bands) for entry in index if "shape" in entry):
        return cast(np.ndarray, Ragged(np.asarray(np.memmap(file, dtype, "r")), index))
    return np.asarray(np.memmap(file, dtype, "r", shape=(count, *size, bands))) if count else np.empty((0, 1))
