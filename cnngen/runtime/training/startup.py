"""What train.py does before it has a model, and how it ends when something stops it."""

import os
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from ..common.errors import InputError, plain_errors
from ..data.manifest import DataOptions, Manifest
from ..data.prepare import Prepared, limit, prepare
from ..images.geometry import Shape
from .settings import SMOKE_IMAGES, Settings


def load_data(
    read: Callable[[Path, DataOptions], Manifest], options: DataOptions, shape: Shape, fit: str, settings: Settings
) -> Prepared:
    """Lists the data set, decodes it unless it is cached, and says what was found."""
    assert settings.data
    dataset = read(settings.data.resolve(), options)
    if settings.smoke:
        dataset = limit(dataset, max(SMOKE_IMAGES, 3 * len(dataset.classes)))
    data = prepare(dataset, options, shape, fit, cache=settings.cache, skip_bad=settings.skip_bad)
    if os.environ.get("RANK", "0") == "0":
        print(*data.notes, sep="\n", flush=True)
    return data


@contextmanager
def training_errors() -> Iterator[None]:
    """Ends with a plain message on bad input, Ctrl-C, SIGTERM, a batch too large for the device or a lost process."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with plain_errors(interrupted="Interrupted. `--resume` continues from the last finished epoch."):
        try:
            yield
        except torch.OutOfMemoryError:
            fix = "Lower --batch-size, or keep it and set `accumulate = 2` or more under [train] in the spec"
            raise InputError(f"the device ran out of memory. {fix}. `--tier mapped` frees the images' share") from None
        except RuntimeError as error:
            if not re.search(r"(?i)gloo|nccl", cause := str(error).partition("\n")[0]):  # gloo has no error class
                raise
            raise InputError(f"lost another process of this run; see its message. {cause}") from None
