"""A preset's key map, as source that builds a dict from another library's module paths to the model's."""

import re
from collections import Counter
from collections.abc import Iterable

from ..network.attributes import stem_of
from ..network.graph import Chain, Use, descend
from ..network.network import Network
from ..presets import KeyMap
from .text import indented


def key_map_lines(key_maps: Iterable[KeyMap], network: Network) -> list[str]:
    """Statements that leave the dict in `key_map`; none if the keys are the model's own."""
    paths, layers, loops = paths_by_layer(network), dict[str, str](), list[str]()
    for key_map in key_maps:
        layers |= {theirs: paths[layer][0] for layer, theirs in key_map.layers.items() if layer in paths}
        for block in key_map.blocks:
            copies = {
                theirs: [path for layer in names.split() for path in paths.get(layer, ())]
                for names, theirs in block.uses.items()
            }
            uses = [block_line(theirs, ours) for theirs, ours in copies.items() if ours]
            loops += [f"for theirs, ours in {block.parts!r}.items():", *indented(uses)] if uses else []
    layers = {theirs: ours for theirs, ours in layers.items() if theirs != ours}
    if not layers and not loops:
        return []
    return [f"key_map = {layers!r}" if layers else "key_map: dict[str, str] = {}", *loops]


def library_names(libraries: Iterable[str]) -> str:
    return " or ".join(f"{library}'s" for library in libraries)


def block_line(theirs: str, copies: list[str]) -> str:
    if len(copies) == 1:
        theirs = re.sub(r"\{i(?: \+ (\d+))?\}", lambda counter: counter[1] or "0", theirs)
        return f'key_map[f"{theirs}.{{theirs}}"] = f"{copies[0]}.{{ours}}"'
    stem = copies[0].rstrip("0123456789")
    start = int(copies[0].removeprefix(stem))
    ours = f"{stem}{{i + {start}}}" if start else f"{stem}{{i}}"
    return f'key_map |= {{f"{theirs}.{{theirs}}": f"{ours}.{{ours}}" for i in range({len(copies)})}}'


def paths_by_layer(network: Network) -> dict[str, list[str]]:
    """The model's own modules under the names that a KeyMap uses. A repeated block has a path for each copy."""
    paths: dict[str, list[str]] = {}
    counts: Counter[str] = Counter()
    latest = ""
    for chain in (node for node in descend(network.root, into_blocks=False) if isinstance(node, Chain)):
        for part in chain.parts:
            path = network.paths[part.id]
            if not isinstance(part, Use) or chain.original in (None, chain.id):
                counts[stem_of(part)] += 1
                is_numbered = path.startswith(("features.", "classifier."))
                latest = f"{stem_of(part)}{counts[stem_of(part)]}" if is_numbered else path.partition(".")[0]
            paths.setdefault(latest, []).append(path)
    return paths
