"""The presets: TOML files in the users' own spec language, which may end in a [preset] table of facts about them."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent
FACTS = "\n[preset]\n"


@dataclass(frozen=True)
class BlockKeys:
    """Another library's names for blocks that are built alike."""

    uses: dict[str, str]  # the preset's layer to the library's path, where `{i}` or `{i + 1}` counts a layer's copies
    parts: dict[str, str]  # the library's name for a module or tensor inside the block, to the preset's


@dataclass(frozen=True)
class KeyMap:
    """Another library's names for a preset's modules. Those that it leaves out are the same in both.

    A layer of the preset goes by its `name`, or else by its kind and number: conv1, bn1, block1, fc1. Its checkpoint
    key would not do, since an index in an nn.Sequential moves when a spec adds or removes a dropout.
    """

    layers: dict[str, str]  # the preset's layer to the library's path
    blocks: list[BlockKeys]


@dataclass(frozen=True)
class Preset:
    """A ready-made network: a file, or one of its variants."""

    name: str
    path: Path
    text: str  # the spec, without the [preset] table
    variant: str | None = None
    paper: str | None = None
    imagenet: str | None = None  # a Hugging Face repository whose weights have been loaded and seen to work
    key_maps: dict[str, KeyMap] = field(default_factory=dict)  # by library

    @property
    def summary(self) -> str:
        return self.text.partition("\n")[0].removeprefix("# ")

    @property
    def values(self) -> dict[str, Any]:
        return tomllib.loads(self.text)


def read_presets(path: Path) -> list[Preset]:
    """A file is one preset, or one for each of its variants."""
    text = path.read_text(encoding="utf-8")
    values, spec = tomllib.loads(text), text.partition(FACTS)[0]
    facts = values.get("preset", {})
    by_variant = facts.pop("variants", {})
    facts["key_maps"] = {
        library: KeyMap(keys["layers"], [BlockKeys(**block) for block in keys.get("blocks", [])])
        for library, keys in facts.get("key_maps", {}).items()
    }
    variants = [
        Preset(name, path, spec, name, **facts | by_variant.get(name, {})) for name in values.get("variants", {})
    ]
    return variants or [Preset(path.stem, path, spec, **facts)]


@cache
def all_presets() -> dict[str, Preset]:
    return {preset.name: preset for path in sorted(FOLDER.glob("*.toml")) for preset in read_presets(path)}


def find_preset(name: str) -> Preset | None:
    return all_presets().get(name)
