"""What `weights` names: a file, or a checkpoint on Hugging Face that fits the preset."""

import re

from ..presets import Checkpoint, KeyMap, Preset, all_presets
from ..spec.problems import shown
from .decisions import Decider

SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
HUB_NAME = re.compile(r"(?P<repository>timm/(?P<network>\w+)(?P<tag>\.[\w.-]+)?)(@(?P<revision>\w[\w.-]*))?", re.ASCII)


def preset_in_use(name: str | None, variant: str | None) -> Preset | None:
    """`variant` may turn a preset into another of its file, which has other weights."""
    preset, other = all_presets().get(name or ""), all_presets().get(variant or "")
    return other if preset and other and other.path == preset.path else preset


def choose_checkpoint(weights: str, preset: Preset | None, model: Decider) -> Checkpoint | None:
    """None for a file, and after a refusal."""
    if weights.lower().endswith(SUFFIXES):
        return None
    if weights.lower() == "imagenet":
        if preset and preset.imagenet:
            return preset.checkpoints[preset.imagenet]
        message = f"cnngen has no verified ImageNet weights for {preset.name if preset else 'this network'}"
        model.refuse("weights", message, other_ways(preset))
    elif not (name := HUB_NAME.fullmatch(weights)):
        message = '`weights` is neither "imagenet", nor "timm/NAME", nor a file of weights'
        model.refuse("weights", message, f"Name a {', '.join(SUFFIXES)} file, or {example(preset)}.")
    elif not preset or preset.timm != name["network"]:
        fitting = [each.name for each in all_presets().values() if each.timm == name["network"]]
        fix = f'Write `preset = "{fitting[-1]}"`.' if fitting else f"No preset has that network. Try {example(preset)}."
        model.refuse("weights", f"{shown(weights)} does not fit {preset.name if preset else 'this network'}", fix)
    elif not name["tag"]:
        fix = f"Add the checkpoint's tag after a dot, as in {example(preset)}."
        model.refuse("weights", f"{shown(weights)} names a network, not its weights", fix)
    else:
        listed = preset.checkpoints.get(name["repository"])
        if listed and name["revision"] in (None, listed.revision):
            return listed
        return Checkpoint(name["repository"], name["revision"] or "main")
    return None


def key_maps_for(preset: Preset | None, checkpoint: Checkpoint | None) -> dict[str, KeyMap]:
    """A file may have any library's keys. Libraries that have the same keys need one map."""
    key_maps: dict[str, KeyMap] = {}
    for library, key_map in preset.key_maps.items() if preset else ():
        if (library == "timm" or not checkpoint) and key_map not in key_maps.values():
            key_maps[library] = key_map
    return key_maps


def example(preset: Preset | None) -> str:
    if preset and preset.timm:
        return f'"{preset.imagenet}"' if preset.imagenet else f'"timm/{preset.timm}.TAG"'
    return '"timm/resnet18.tv_in1k" with resnet18'


def other_ways(preset: Preset | None) -> str:
    """For a preset without a listed checkpoint."""
    ways = [f'"imagenet" works with {", ".join(name for name, each in all_presets().items() if each.imagenet)}.']
    if preset and preset.timm:
        ways.append(f"For this one, choose from https://huggingface.co/timm and write `weights = {example(preset)}`.")
    if preset and "torchvision" in preset.key_maps:
        file = f'"{preset.name}.pth"'
        saving = f'torch.save(torchvision.models.{preset.name}(weights="DEFAULT").state_dict(), {file})'
        ways.append(f"Or save torchvision's with `{saving}` and write `weights = {file}`.")
    return " ".join(ways)
