"""Finds the images that show the same picture: a photo saved twice, augmented copies, or the frames of a clip."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from PIL import Image

from .manifest import Sample

# Hashes of the pixels and of the photo that they come from, and random projections of an 8x8 grey thumbnail.
SIGNATURE = np.dtype([("pixels", "<i8"), ("photo", "<i8"), ("sketch", "<i2", 32)])
SIGNS = np.frombuffer(hashlib.shake_128(b"").digest(1024 * 32), np.uint8).reshape(-1, 32) % 2 * np.float32(2) - 1
PROJECTION = np.c_[np.ones(64), (SIGNS[:64] - SIGNS[:64].mean(0))[:, 1:]]  # only the first sees the brightness
COPY, NEXT_FRAME = 0.15, 0.4  # how far apart two sketches may be, as a share of their contrast


def signature_of(pixels: np.ndarray, name: str) -> str:
    """A SIGNATURE in hex. Roboflow calls each augmented copy of a photo NAME_jpg.rf.HASH.jpg."""
    pixel_hash = hashlib.sha256(pixels.tobytes()).hexdigest()[:16]
    photo = re.sub(r"\b(train|val|valid|test)/|\.rf\.\w+\.\w+$", "", name) if ".rf." in name else pixel_hash
    # only: high_depth
    if pixels.dtype != np.uint8 or pixels.shape[2] != 3:  # made grey, on the scale of bytes
        grey = np.nan_to_num(pixels, posinf=0, neginf=0).mean(2, np.float64, keepdims=True)
        pixels = (grey if pixels.dtype == np.uint8 else grey * 255 / (abs(grey).max() or 1)).astype("f4").repeat(3, 2)
    thumbnail = Image.fromarray(pixels @ np.array([0.3, 0.59, 0.11], "f4")).resize((8, 8), Image.Resampling.BILINEAR)
    sketch = np.rint(np.asarray(thumbnail).ravel() @ PROJECTION).astype("<i2").tobytes().hex()
    return pixel_hash + hashlib.sha256(ascii(photo).encode()).hexdigest()[:16] + sketch


def same_pictures(signatures: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """For each image, the index of one that stands for all those that copies or consecutive frames link it to."""
    sketches = signatures["sketch"].astype(np.float32)  # whole numbers, whose sums are the same on every machine
    centred = sketches - signatures["sketch"].mean(0).round().astype(np.float32)
    # What all the images have in common, such as a fixed camera's view, does not make two of them copies.
    contrast = np.minimum(squared_length(sketches[:, 1:]), squared_length(centred[:, 1:]))
    # Only neighbours are compared: in the order of the names, and in orders that put similar sketches side by side.
    padded = [re.sub(r"\d+", lambda number: number[0].zfill(9), name) for name in names]
    keys = padded, [name.rpartition("/")[2] for name in padded]  # a clip may be spread over several folders
    orders = [(np.array(sorted(range(len(key)), key=key.__getitem__)), NEXT_FRAME) for key in keys]
    sides = (np.packbits(centred[:, 1:] @ each.T > 0, 1).view(">u8")[:, 0] for each in np.split(SIGNS[:, 1:], 16))
    links = [(np.arange(len(names)), first_equal(signatures[key])) for key in ("pixels", "photo")]
    for order, limit in orders + [(side.argsort(kind="stable"), COPY) for side in sides]:
        a, b = order[:-1], order[1:]
        is_near = squared_length(np.diff(centred[order], axis=0)) < limit**2 * np.minimum(contrast[a], contrast[b])
        links.append((a[is_near], b[is_near]))
    pictures, pairs = np.arange(len(names)), np.hstack(links)
    while np.diff(ends := np.sort(pictures[pairs], 0), axis=0).any():  # connected components
        np.minimum.at(pictures, ends[1], ends[0])
        pictures = pictures[pictures]
    return pictures


def without_lumps(pictures: np.ndarray, signatures: np.ndarray, samples: Sequence[Sample]) -> np.ndarray:
    """Parts the images that are nearly all of their class, or nothing of that class could be held out."""
    labels = [sample.label for sample in samples]
    sizes, totals = Counter(zip(pictures.tolist(), labels, strict=True)), Counter(labels)
    is_parted = np.isin(pictures, [key for (key, label), size in sizes.items() if size > max(10, 0.9 * totals[label])])
    # only: group or table
    is_parted |= np.array([bool(sample.group) for sample in samples], bool)  # a few lookalikes would chain all groups
    return np.where(is_parted, first_equal(signatures["photo"]), pictures)


def squared_length(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)


def first_equal(keys: np.ndarray) -> np.ndarray:
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]
