"""Grad-CAM (Selvaraju et al., 2017): where in an image the evidence for a score lies."""

import re
from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from ...images.geometry import placement
from ...tasks.base import Task
from .folder import OutputFolder
from .pictures import original

RAMP = np.array([(0, 0, 40), (90, 20, 140), (230, 60, 60), (255, 170, 0), (255, 255, 170)])  # from cold to hot


class Heatmaps:
    def __init__(self, model: nn.Module, reader: str, task: Task) -> None:
        """`reader` names the module that reads the last map. The activation that made it may be shared by others."""
        self.model, self.reader, self.task = model, model.get_submodule(reader), task

    def save(self, image: Tensor, file: str, names: Iterable[str], folder: OutputFolder) -> dict[str, str]:
        """The path of a picture for each of the named classes or targets. `image` is normalised."""
        picture, paths = original(file, self.task.preprocessing), {}
        for name in names:
            drawn = self.draw(picture, self.heat(image, self.task.classes.index(name)))
            paths[name] = folder.save(drawn, file, "heatmap-" + re.sub(r"\W+", "_", name)[:20])
        return paths

    def heat(self, image: Tensor, index: int) -> Tensor:
        """(H, W) from 0 to 1, over the network's input."""
        maps: list[Tensor] = []
        hook = self.reader.register_forward_pre_hook(lambda _, given: maps.append(given[0]))
        with hook, torch.enable_grad():
            scores = self.model(image[None].requires_grad_())[0]
            if len(scores) < len(self.task.classes):  # one score stands for two classes
                scores = torch.cat([-scores, scores])
            (gradient,) = torch.autograd.grad(scores[index], maps[-1])
        heat = (gradient.mean((2, 3), keepdim=True) * maps[-1].detach()).sum(1, keepdim=True).relu()
        heat = F.interpolate(heat, self.task.size, mode="bilinear")[0, 0]
        return heat / heat.max().clamp(min=1e-12)

    def draw(self, picture: Image.Image, heat: Tensor) -> Image.Image:
        """What a crop hid from the network stays cold."""
        place = placement((picture.height, picture.width), self.task.size, self.task.preprocessing.fit)
        covered = (place.left, place.top, place.left + place.width, place.top + place.height)
        levels = Image.fromarray((heat * 255).byte().cpu().numpy())
        levels = levels.crop(covered).resize(picture.size, Image.Resampling.BILINEAR)
        stops = np.linspace(0, 255, len(RAMP))
        levels.putpalette(np.array([np.interp(range(256), stops, band) for band in RAMP.T], np.uint8).T.tobytes())
        return Image.blend(picture, levels.convert("RGB"), 0.5)
