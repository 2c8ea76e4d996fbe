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

    # The preset's layer, or several in a row, to the library's path. `{i}` or `{i + 1}` counts the blocks.
    uses: dict[str, str]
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
class Checkpoint:
    """Weights on Hugging Face. A preset lists those that benchmarks/checkpoints.py has compared with timm's model."""

    repository: str
    revision: str = "main"
    # The rest is known only for those that are listed.
    licence: str | None = None
    mean: list[float] | None = None
    std: list[float] | None = None
    size: int | None = None  # the side of the images that it was trained on
    crop: float | None = None  # the share of the shorter side that is kept, when it is scored

    @property
    def terms(self) -> str:
        return f"licence: {self.licence}" if self.licence else "not verified by cnngen; its page states the licence"


@dataclass(frozen=True)
class Preset:
    """A ready-made network: a file, or one of its variants."""

    name: str
    path: Path
    text: str  # the spec, without the [preset] table
    variant: str | None = None
    paper: str | None = None
    input: list[int] = field(default_factory=lambda: [3, 224, 224])  # one that suits it
    timm: str | None = None  # timm's name for this network, if it has it
    imagenet: str | None = None  # the one of `checkpoints` that `weights = "imagenet"` means
    checkpoints: dict[str, Checkpoint] = field(default_factory=dict)  # by repository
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
    variants = [
        make_preset(name, path, spec, facts | {"variant": name} | by_variant.get(name, {}))
        for name in values.get("variants", {})
    ]
    return variants or [make_preset(path.stem, path, spec, facts)]


def make_preset(name: str, path: Path, spec: str, facts: dict[str, Any]) -> Preset:
    tables, key_maps = facts.get("key_maps", {}), {}
    for library, keys in tables.items():
        if library in facts.get("absent_from", ()):
            continue
        keys = tables[keys] if isinstance(keys, str) else keys  # the name of a library that has the same keys
        key_maps[library] = KeyMap(keys["layers"], [BlockKeys(**block) for block in keys.get("blocks", [])])
    timm = facts.get("timm", name) if "timm" in key_maps else None
    checkpoints = {
        repository: Checkpoint(repository, **known)
        for repository, known in facts.get("checkpoints", {}).items()
        if repository.startswith(f"timm/{timm}.")
    }
    facts = {key: value for key, value in facts.items() if key != "absent_from"}
    facts |= {"timm": timm, "checkpoints": checkpoints, "key_maps": key_maps}
    return Preset(name, path, spec, **facts)


@cache
def all_presets() -> dict[str, Preset]:
    return {preset.name: preset for path in sorted(FOLDER.glob("*.toml")) for preset in read_presets(path)}


def find_preset(name: str) -> Preset | None:
    return all_presets().get(name)
