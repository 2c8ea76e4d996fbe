"""Gathers the several masks of one image that "*" or "{class}" in a pattern stand for."""

from dataclasses import replace

from ...common.errors import InputError
from ...common.files import natural_order
from ...images import IGNORED
from ..manifest import Manifest
from .classes import final_name, named_classes, number_classes, plain_name
from .layout import File
from .listing import Listing
from .mask_files import MaskReader, as_value


def gather_layers(masks: list[File]) -> tuple[list[File], dict[str, list[File]]]:
    """One mask for each image, and by its path all of that image's."""
    layers: dict[object, list[File]] = {}
    for mask in masks:
        folders = tuple(folder for folder in mask.folders if folder != mask.layer)
        layers.setdefault((mask.split, folders, mask.id) if mask.id else mask.path, []).append(mask)
    return [own[0] for own in layers.values()], {own[0].path: own for own in layers.values()}


def add_layers(listing: Listing, layers: dict[str, list[File]], labels: dict[str, int]) -> None:
    for samples in listing.splits.values():
        for index, sample in enumerate(samples):
            own = layers[str(sample.mask)]
            if len(own) > 1 or own[0].layer:
                samples[index] = sample._replace(layers=tuple((mask.path, labels[mask.layer]) for mask in own))
                listing.sources.update(mask.path for mask in own)


def by_layer(listing: Listing, layers: dict[str, list[File]]) -> Manifest:
    """Each file marks the pixels of the class that its path names. The first class is the background."""
    options, places = listing.options, {mask.layer: mask.path for own in layers.values() for mask in own}
    finals = {layer: final_name(plain_name(layer), options) for layer in sorted(places, key=natural_order)}
    background = (named_classes(options) or ["background"])[0]
    if background in finals.values() and background != "background":
        raise InputError(f'`classes` must begin with a class for the background, not with "{background}"')
    found = {background: str(listing.root)} | {name: places[layer] for layer, name in finals.items() if name}
    classes, numbers = number_classes(found, options)
    add_layers(listing, layers, {layer: numbers[name] if name else IGNORED for layer, name in finals.items()})
    reader = MaskReader(
        {as_value(value): IGNORED for value in options.ignore}, options.threshold or 1, ascii((classes, finals))
    )
    return replace(listing.finish(classes), read_mask=reader)
