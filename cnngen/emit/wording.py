"""Makes the templates and the runtime, which speak of images, speak of signals or volumes.

Names change along with the prose, everywhere alike. A user's text never comes through here.
"""

import re
from collections.abc import Collection

from ..spec.inputs import IMAGE, INPUT_KINDS, SIGNAL, InputKind

# Marks, the key `images` of [data] and of the files that a run writes, and the name of an ONNX file's input.
KEPT = r"""# (?:only|when): .*|`images`|["']images["']|options\.images|\bimages: str\b"""
BYTES = r",? (?:from|of) 0 to 1\b|,? on the scale of bytes|, on the scale of 0 to 1|; `run` gets 0 to 1"


def kind_among(features: Collection[str]) -> InputKind:
    return next((kind for kind in INPUT_KINDS.values() if kind.name in features), IMAGE)


def reworded(text: str, kind: InputKind) -> str:
    if kind is IMAGE:
        return text
    name, title = kind.name, kind.name.capitalize()
    changes = {
        r"(?m)^(Size|Shape) = tuple\[int, .*": r"\1 = tuple[int, ...]",
        r"(?m)^((?:.*images?\b|    mean: ).*?)(?:" + BYTES + ")": r"\1",
        r"\b([Aa])n image\b": rf"\1 {name}",
        r"(?:\b|(?<=read_)|(?<=map_)|(?<=write_)|(?<=old_))image(?=s?\b|_keys)": name,
        r"(?:\b|(?<=Array))Image(?=s\b|Dataset|Batch)": title,
        r"\b(same|decoded|whole) pixels\b": rf"\1 {'values' if kind is SIGNAL else 'voxels'}",
        r"\bpixel(?=s?\b)": "point" if kind is SIGNAL else kind.cell,
        r"\bH, W\b": kind.letters,
    }
    pieces = re.split(f"({KEPT})", text)
    for pattern, replacement in changes.items():
        pieces[::2] = [re.sub(pattern, replacement, piece) for piece in pieces[::2]]
    return "".join(pieces)
