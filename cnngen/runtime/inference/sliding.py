"""Runs a model over an image of any size, a few windows at a time."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from ..engine.device import inference_batch_size
from ..images.geometry import Shape
from ..images.windows import padded_to, window_at, window_corners


def slide(run: Callable[[Tensor], Tensor], image: Tensor, shape: Shape, model: nn.Module) -> Iterator[Tensor]:
    """The outputs of each window, on the CPU. `image` is (C, H, W) on the scale of bytes; `run` gets 0 to 1."""
    pixels, window, device = image.movedim(0, -1).numpy(), shape[1:], next(model.parameters()).device
    corners, size = window_corners(pixels.shape[:-1], window), inference_batch_size(model, shape)
    for batch in np.split(corners, range(size, len(corners), size)):
        windows = np.array([padded_to(pixels[window_at(corner, window)], window) for corner in batch])
        # when: volume
        if len(shape) != 3:
            yield from run(torch.from_numpy(windows).to(device).movedim(-1, 1)).cpu()
        else:
            yield from run(torch.from_numpy(windows).to(device).movedim(-1, 1) / 255).cpu()
