"""Keeps decoded images on disk, so that each file is decoded once.

An entry is a folder whose name begins with its slot, which stands for a data folder and a way of decoding it. When
files change, a new entry copies the unchanged images from the slot's last one, and replaces it.
"""

import json
import math
import os
import shutil
import sys
import tempfile
import time
import weakref
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ..common.errors import InputError
from ..images.geometry import Shape
from .manifest import Manifest
from .prepare import Decoded, Prepared, decode_all, digest, map_images, write_images

FORMAT = 5  # raise it when the same file would be decoded or stored differently
UNUSED_SECONDS = 14 * 24 * 3600
USUAL_FOLDERS = {"darwin": "~/Library/Caches", "win32": os.environ.get("LOCALAPPDATA")}


def cached(manifest: Manifest, shape: Shape, fit: str, folder: Path | None = None) -> Prepared:
    """The data set's fitted images, decoded now unless they are already in the cache's `folder`."""
    usual = USUAL_FOLDERS.get(sys.platform, os.environ.get("XDG_CACHE_HOME")) or "~/.cache"
    folder = Path(folder or os.environ.get("CNNGEN_CACHE") or f"{usual}/cnngen").expanduser()
    slot = digest(ascii((FORMAT, str(manifest.root.resolve()), shape, fit)).encode())
    # only: high_depth
    slot = digest(f"{slot} as stored".encode()) if manifest.as_stored else slot
    # only: signal or volume
    slot = digest(f"{slot} {manifest.reading!a}".encode()) if manifest.reading else slot
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder / f"{slot}.lock", is_singleton=True):
            data = updated(folder, slot, manifest, shape, fit)
            remove_stale(folder, slot)
            return data
    except OSError as error:
        raise InputError(f"cannot cache images in {folder}: {error.strerror}. Name another with --cache") from None


def updated(folder: Path, slot: str, manifest: Manifest, shape: Shape, fit: str) -> Prepared:
    samples, rows = manifest.samples, dict[str, int]()
    states = [f"{sample.name} {state_of(sample.path)}" for sample in samples]
    # only: segmentation
    if manifest.read_mask:  # a stored mask also depends on its files, and on how their labels are numbered
        reader = digest(ascii(manifest.read_mask).encode())
        states = [digest(ascii((reader, each, [*map(state_of, each.files)])).encode()) for each in samples]
    with suppress(ValueError, FileNotFoundError):  # there is no entry yet, or it is damaged
        entry = max(folder.glob(f"{slot}-*/index.json"), key=os.path.getmtime).parent
        old_index, old_states = json.loads((entry / "index.json").read_bytes())
        old_images = map_images(entry / "images", old_index, shape)
        rows = {state: row for row, state in enumerate(old_states) if "digest" in old_index[row]}
    changed = [sample for sample, state in zip(samples, states, strict=True) if state not in rows]
    # A file that failed is tried again, since a codec may have been missing or a network drive away.
    if rows and old_states == states and all(isinstance(e, str) for e in decode_all(manifest, changed, shape, fit)):
        return opened(entry, manifest, old_index, shape)
    if shutil.disk_usage(folder).free < len(states) * math.prod(shape):  # there is no room for two entries
        rows, changed, old_images = {}, samples, np.empty(0)
    remove_stale(folder, "" if rows else slot)
    entry, new = Path(tempfile.mkdtemp(prefix=f"{slot}-", dir=folder)), decode_all(manifest, changed, shape, fit)
    (entry / "source").write_bytes(os.fsencode(manifest.root.resolve()))
    images = (copied(old_images[rows[s]], old_index[rows[s]]) if s in rows else next(new) for s in states)
    with open(entry / "images", "w+b") as file:
        index = write_images(file, images)
    (entry / "index.json").write_text(json.dumps([index, states]), encoding="utf-8")
    return opened(entry, manifest, index, shape)


def state_of(path: str) -> str:
    """A text that changes with the file, even if it keeps its size and date, or trades places with another."""
    with suppress(OSError):  # decoding will report it
        stat = os.stat(path)
        return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
    return ""


def copied(pixels: np.ndarray, entry: dict) -> Decoded:
    # only: high_depth
    pixels = pixels if "high_depth" in entry else pixels.astype(np.uint8)
    # only: segmentation
    if "mask_digest" in entry:
        image = Decoded(pixels[..., :-1], entry["size"], entry["digest"], entry["signature"])
        return image._replace(mask=pixels[..., -1], mask_digest=entry["mask_digest"])
    return Decoded(pixels, entry["size"], entry["digest"], entry["signature"])


def opened(entry: Path, manifest: Manifest, index: list, shape: Shape) -> Prepared:
    """A lock that lives as long as the data keeps other runs from removing the entry."""
    data = Prepared(manifest, entry / "images", index, shape)
    weakref.finalize(data, FileLock(entry / f"{os.getpid()}-{id(data)}.lock").acquire().lock.release)
    return data


def remove_stale(folder: Path, own_slot: str) -> None:
    """Removes this slot's other entries, and those that are unfinished, long unused or made from a folder now gone."""
    for entry in folder.glob(f"{'[0-9a-f]' * 32}-*"):
        slot = entry.name.partition("-")[0]
        with suppress(Timeout, OSError), FileLock(folder / f"{slot}.lock", is_singleton=True).acquire(timeout=0):
            is_recent = time.time() - entry.stat().st_mtime < UNUSED_SECONDS and (entry / "index.json").exists()
            if slot == own_slot or not is_recent or not os.path.exists((entry / "source").read_bytes()):
                for path in entry.glob("*.lock"):  # one that a run still holds raises Timeout
                    FileLock(path).acquire(timeout=0).lock.release()
                shutil.rmtree(entry)
