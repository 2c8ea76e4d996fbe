"""Grad-CAM (Selvaraju et al., 2017): where in an image the evidence for a score lies."""

import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor, nn

from ..engine.preprocessing import Preprocessing
from ..images.geometry import placement


def grad_cam(model: nn.Module, layer: str, image: Tensor, index: int) -> Tensor:
    """(H, W) heat from 0 to 1 for one class of a normalised (1, C, H, W) image, from the map that goes into `layer`."""
    maps: list[Tensor] = []
    hook = model.get_submodule(layer).register_forward_pre_hook(lambda _, given: maps.append(given[0]))
    with hook, torch.enable_grad():
        scores = model(image.requires_grad_())[0]
        # only: single_score
        scores = torch.cat([-scores, scores]) if len(scores) == 1 else scores  # one score stands for two classes
        (gradient,) = torch.autograd.grad(scores[index], maps[-1])
    heat = (gradient.mean((2, 3), keepdim=True) * maps[-1].detach()).sum(1, keepdim=True).relu()
    heat = F.interpolate(heat, image.shape[2:], mode="bilinear")[0, 0]
    return heat / heat.max().clamp(min=1e-12)


def draw_heat(heat: Tensor, picture: Image.Image, preprocessing: Preprocessing) -> Image.Image:
    """Lays the heat over the original image. What a crop hid from the network stays cold."""
    place = placement((picture.height, picture.width), preprocessing.input[1:], preprocessing.fit)
    covered = (place.left, place.top, place.left + place.width, place.top + place.height)
    levels = Image.fromarray((heat * 255).byte().cpu().numpy())
    levels = levels.crop(covered).resize(picture.size, Image.Resampling.BILINEAR)
    return Image.blend(picture, ImageOps.colorize(levels, black="#000028", mid="#e63c3c", white="#ffffaa"), 0.5)
