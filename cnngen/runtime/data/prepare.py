"""Stores a data set's decoded images in one memory-mapped file, and splits them."""

import tempfile
from collections.abc import Iterable
from functools import cached_property
from typing import IO, Any, cast

import numpy as np

from ..common.errors import InputError
from ..common.messages import counted, itemised
from ..images.geometry import Shape
from .decoding import Decoded, decode_all, digest
from .manifest import DataOptions, Manifest
from .ragged import Ragged
from .sameness import SIGNATURE, same_pictures, without_lumps
from .split import with_held_out, without_groups, without_twins


class Prepared:
    """A decoded data set, with a row for each sample."""

    def __init__(self, manifest: Manifest, file: Any, index: list[dict[str, Any]], shape: Shape) -> None:
        self.manifest, self.classes, self.samples = manifest, manifest.classes, manifest.samples
        self.index = index  # each image's "size", "digest" and "signature", or else its "fault"
        self.pixel_hashes = np.array([entry.get("signature", "")[:16] for entry in index])
        self.signatures = np.frombuffer(bytes.fromhex("".join(e.get("signature", "0" * 160) for e in index)), SIGNATURE)
        self.overlap: dict[str, dict[str, int]] = {"left_out": {}}  # with training: each kind's images, by split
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
            manifest = self.manifest
            # only: table
            manifest = manifest if options.group else without_groups(manifest)
            self.splits = with_held_out(manifest, options, own, digests)
        if not resumed or resumed != self.fingerprint():
            own, self.overlap["left_out"] = without_twins(own, self.twins_of(own["train"]))
            self.splits = with_held_out(self.manifest, options, own, self.clusters, self.clusters != digests)
        for split in (split for split in self.splits if split not in own):
            print(f"Held out {counted(len(self.splits[split]), 'image')} as {split}")
        self.count_near_copies()
        # only: group or table
        for split, rows in self.splits.items():
            if split != "train" and (shared := self.groups_of(rows) & self.groups_of(self.splits["train"])):
                print(f"warning: train and {split} share {counted(len(shared), 'group')}, which flatters the score")

    @cached_property
    def clusters(self) -> list[str]:
        """For each image, a digest that it shares with its copies."""
        rows = without_lumps(self.pictures, self.signatures, self.samples)
        return [self.index[row].get("digest", "") for row in rows]

    def twins_of(self, rows: Any) -> np.ndarray:
        """Whether each image has the same pixels as one of these."""
        return np.isin(self.pixel_hashes, self.pixel_hashes[rows])

    @cached_property
    def pictures(self) -> np.ndarray:
        return same_pictures(self.signatures, [sample.name for sample in self.samples])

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
            image = image._replace(pixels=np.dstack([image.pixels, image.mask]))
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
    (bands, height, width), dtype = shape, "uint8"
    # only: high_depth
    dtype = "float32" if any("high_depth" in entry for entry in index) else dtype
    # only: segmentation
    bands += any("mask_digest" in entry for entry in index)
    # only: tile
    if any(tuple(entry["shape"]) != (height, width, bands) for entry in index if "shape" in entry):
        return cast(np.ndarray, Ragged(np.asarray(np.memmap(file, dtype, "r")), index))
    return np.asarray(np.memmap(file, dtype, "r", shape=(count, height, width, bands))) if count else np.empty((0, 1))
