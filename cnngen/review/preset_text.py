"""The list of presets, and one preset as a spec to edit."""

import textwrap
from itertools import groupby

import tomlkit

from ..presets import Preset, all_presets

HEADER = 'name = "Net"\ninput = {input}\nclasses = 10\n'


def preset_list() -> str:
    lines = ["auto", "    shallow, standard or deep, by the number of training images."]
    for _, family in groupby(all_presets().values(), key=lambda preset: preset.path):
        presets = list(family)
        lines += [*textwrap.wrap(", ".join(preset.name for preset in presets), 100), f"    {presets[0].summary}"]
    return "\n".join(lines)


def preset_spec(preset: Preset) -> str:
    """The preset's file, with its variant's values put in place."""
    summary, _, body = preset.text.partition("\n")
    document = tomlkit.parse(body)
    if preset.variant:
        chosen = preset.values["variants"][preset.variant]
        document["model"].update(chosen.pop("model", {}))
        document["params"].update(chosen)
        del document["variants"]
    return f"{summary}\n{HEADER.format(input=preset.input)}\n{document.as_string()}"
