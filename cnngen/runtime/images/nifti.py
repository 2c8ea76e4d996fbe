"""Reads NIfTI files in one orientation and spacing, and writes masks that lie exactly on them."""

import gzip
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import nibabel
import numpy as np
from nibabel import orientations

from ..common.errors import InputError
from .fitting import resized, resized_mask, without_gaps

MAX_VOXELS = 1_000_000_000
MILLIMETRES = {"meter": 1000, "micron": 0.001}


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Turns any failure to read into an InputError that names the file."""
    try:
        yield
    except Exception as error:  # nibabel, gzip and zlib each have their own
        raise InputError(f"{path}: cannot be read as NIfTI: {getattr(error, 'strerror', None) or error}") from None


def opened(path: str) -> Any:
    """Only the header is read."""
    with naming(path):
        scan: Any = nibabel.load(path)
        if len(scan.shape) < 3 or math.prod(scan.shape) > MAX_VOXELS:
            raise ValueError(f"its shape is {scan.shape}, and it needs 3 axes and at most {MAX_VOXELS:,} voxels")
        if np.isnan(orientations.io_orientation(scan.affine)).any():
            raise ValueError("its affine does not place it in space")
    return scan


def upright_grid(scan: Any) -> tuple[np.ndarray, np.ndarray]:
    """The voxels, and the millimetres between them, along the depth, height and width of `upright`."""
    order = np.argsort(orientations.io_orientation(scan.affine)[:, 0])[::-1]
    spacing = np.linalg.norm(scan.affine[:3, :3], axis=0) * MILLIMETRES.get(scan.header.get_xyzt_units()[0], 1)
    return np.array(scan.shape)[order], spacing[order]


def upright(scan: Any) -> np.ndarray:
    """(D, H, W, C) values. However the file stores them, the axes run to the head, the front and the right."""
    with naming(scan.get_filename()):
        values = scan.get_fdata("unchanged", np.float32).reshape(*scan.shape[:3], -1)
    return orientations.apply_orientation(values, orientations.io_orientation(scan.affine)).transpose(2, 1, 0, 3)


def size_at(scan: Any, spacing: Sequence[float]) -> list[int]:
    size, own = upright_grid(scan)
    return np.maximum(size * own / spacing, 1).round().astype(int).tolist()


def read_nifti(path: str, spacing: Sequence[float]) -> np.ndarray:
    """Upright (D, H, W, C) values, resampled to `spacing`."""
    size = size_at(scan := opened(path), spacing)
    if math.prod(size) > MAX_VOXELS:
        raise InputError(
            f"{path}: it would have over {MAX_VOXELS:,} voxels of {spacing} mm. Check its header's spacing"
        )
    values = upright(scan)
    return resized(without_gaps(values) if 0 < np.isnan(values).mean() < 1 else values, size)


def mask_on(path: str, mask: np.ndarray) -> Any:
    """A NIfTI file of an upright mask, with the shape, the orientation and the affine of the file at `path`."""
    scan = opened(path)
    back = orientations.ornt_transform(orientations.axcodes2ornt("RAS"), orientations.io_orientation(scan.affine))
    labels = orientations.apply_orientation(resized_mask(mask, upright_grid(scan)[0].tolist()).T, back)
    result = type(scan)(labels, scan.affine, scan.header, dtype=np.uint8)
    result.header["cal_min"] = result.header["cal_max"] = 0  # a viewer would use the scan's range of values
    return result


def compressed(scan: Any) -> bytes:
    """The content of a .nii.gz file."""
    return gzip.compress(scan.to_bytes(), compresslevel=1, mtime=0)
