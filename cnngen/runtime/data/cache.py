"""Keeps decoded images on disk, so that a data set is decoded once.

An entry is a folder named `<slot>-<stamp>`. The slot stands for a data folder and a way of decoding it, the stamp for
the state of its files. An entry is built under the slot's lock and renamed when complete. It replaces the slot's last
one, from which it copies the images that have not changed.
"""

import json
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ..common.errors import InputError
from ..images.geometry import Shape
from .cache_entry import ELSEWHERE, Cached, open_entry, write_entry
from .decoding import Decoded, decode_all, digest
from .manifest import Manifest

FORMAT = 2  # raise it when the same file would be decoded or stored differently
UNUSED_DAYS = 14
ENTRY_NAME = re.compile(r"([0-9a-f]{32})-([0-9a-f]{32}|partial)")


def default_folder() -> Path:
    if chosen := os.environ.get("CNNGEN_CACHE"):
        return Path(chosen).expanduser()
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Caches" / "cnngen"
    base = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return Path(base or Path.home() / ".cache") / "cnngen"


def cached(manifest: Manifest, shape: Shape, fit: str, folder: Path | None = None) -> Cached:
    """The data set's fitted images and masks, decoded now unless they are already in `folder`."""
    folder = folder or default_folder()
    slot = digest(ascii((FORMAT, str(manifest.root.resolve()), shape, fit, manifest.is_subset)).encode())
    states = _states(manifest)
    entry = folder / f"{slot}-{digest(json.dumps(states).encode())}"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder / f"{slot}.lock"):
            with suppress(FileNotFoundError, ValueError):  # not built yet, or damaged since
                if not _has_recovered(stored := open_entry(entry, shape), manifest, shape, fit):
                    return stored
                del stored  # Windows cannot remove a file that is mapped
            _remove_stale(folder, slot)
            _build(entry, manifest, states, shape, fit)
            return open_entry(entry, shape)
    except OSError as error:
        raise InputError(f"cannot keep decoded images in {folder}: {error.strerror or error}. {ELSEWHERE}") from None


def in_memory(manifest: Manifest, shape: Shape, fit: str) -> Cached:
    """What `cached` gives, with nothing left on disk."""
    with tempfile.TemporaryDirectory() as folder:
        stored = cached(manifest, shape, fit, Path(folder))
        masks = None if stored.masks is None else np.array(stored.masks)
        stored = replace(stored, images=np.array(stored.images), masks=masks)  # unmaps them, as Windows needs
    return stored


def _states(manifest: Manifest) -> list[str]:
    """For each sample, a text that changes when its files do, or the way that they are read."""

    @cache  # a file may hold many samples
    def state(path: str | None) -> str:
        with suppress(OSError):  # decoding will report it
            if stat := path and os.stat(path):
                # The change time catches a rewrite that keeps the size and date. The inode tells apart files that were
                # unpacked in one tick of the clock, when one takes the other's place as their folders are renamed.
                return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
        return ""

    hooks = digest(ascii((manifest.read_pixels, manifest.read_mask)).encode())
    return [f"{hooks} {state(sample.path)} {state(sample.mask)} {sample.name}" for sample in manifest.samples]


def _has_recovered(stored: Cached, manifest: Manifest, shape: Shape, fit: str) -> bool:
    """Whether a file that failed can now be read, as when a codec was missing or a network drive was away."""
    samples = manifest.samples
    failed = replace(manifest, splits={"train": [samples[place] for place in stored.faults]})
    return bool(stored.faults) and not all(isinstance(each, str) for each in decode_all(failed, shape, fit))


def _build(entry: Path, manifest: Manifest, states: list[str], shape: Shape, fit: str) -> None:
    slot = entry.name.partition("-")[0]
    partial = entry.with_name(f"{slot}-partial")
    shutil.rmtree(partial, ignore_errors=True)
    earlier = list(entry.parent.glob(f"{slot}-*"))
    if shutil.disk_usage(entry.parent).free < len(states) * shape[1] * shape[2] * (4 * shape[0] + 1):
        _remove(earlier)  # there may be no room for both
    partial.mkdir(mode=0o700)
    try:
        (partial / "source").write_bytes(os.fsencode(manifest.root.resolve()))
        (partial / "states.json").write_text(json.dumps(states), encoding="utf-8")
        write_entry(partial, _copied_or_decoded(earlier, manifest, states, shape, fit), manifest, shape)
        _remove(earlier)
        partial.rename(entry)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _copied_or_decoded(
    earlier: list[Path], manifest: Manifest, states: list[str], shape: Shape, fit: str
) -> Iterator[Decoded | str]:
    rows: dict[str, int] = {}
    with suppress(IndexError, FileNotFoundError, ValueError):  # there is none, or it is damaged
        old, known = open_entry(earlier[0], shape), json.loads((earlier[0] / "states.json").read_text(encoding="utf-8"))
        rows = {state: row for row, state in enumerate(s for place, s in enumerate(known) if place not in old.faults)}
    new = [sample for sample, state in zip(manifest.samples, states, strict=True) if state not in rows]
    with closing(decode_all(replace(manifest, splits={"train": new}), shape, fit)) as decoded:
        yield from (old.row(rows[state]) if state in rows else next(decoded) for state in states)


def _remove(entries: list[Path]) -> None:
    for entry in entries:
        shutil.rmtree(entry, ignore_errors=True)


def _remove_stale(folder: Path, own_slot: str) -> None:
    """Removes other slots' entries that are unfinished, long unused or made from a folder now gone."""
    for entry in list(folder.iterdir()):
        if not (match := ENTRY_NAME.fullmatch(entry.name)) or match[1] == own_slot:
            continue
        with suppress(Timeout, OSError), FileLock(folder / f"{match[1]}.lock", timeout=0):
            is_unused = time.time() - entry.stat().st_mtime > UNUSED_DAYS * 24 * 3600
            if match[2] == "partial" or is_unused or not os.path.exists((entry / "source").read_bytes()):
                shutil.rmtree(entry)
