"""Makes the templates and the runtime, which speak of images, speak of signals or volumes.

Names change along with the prose, everywhere alike. A user's text never comes through here.
"""

import re
from collections.abc import Collection

from ..spec.inputs import IMAGE, INPUT_KINDS, SIGNAL, InputKind

# Marks, the key `images` of [data] and of the files that a run writes, and the name of an ONNX file's input.
KEPT = r"""# (?:only|when): .*|`images`|["']images["']|options\.images|\bimages: str\b"""
BYTES = r",? (?:from|of) 0 to 1\b|,? on the scale of bytes|, on the scale of 0 to 1|; `run` gets 0 to 1"
PHRASES = {  # in modules of which only a part is left
    "Which way up a photo is meant to be seen, and where it lands when it is fitted to the network's input": "Shapes",
    "Finds the images that show the same picture: a photo saved twice, augmented copies, or the frames of a clip": (
        "The signature by which copies of an image are known"
    ),
    "Hashes of the pixels and of the photo that they come from, and random projections of an 8x8 grey thumbnail": (
        "Only the first field, a hash of the values, is compared"
    ),
    "picture: Image.Image, source": "picture: bytes, source",
    "`name.kind.png`, or `name.kind-2.png`": "`name.kind.nii.gz`, or `name.kind-2.nii.gz`",
    "Decodes one image": "Reads one image",
    "model_and_images": "model_and_inputs",
}


def kind_among(features: Collection[str]) -> InputKind:
    return next((kind for kind in INPUT_KINDS.values() if kind.name in features), IMAGE)


def reworded(text: str, kind: InputKind) -> str:
    if kind is IMAGE:
        return text
    name, title = kind.name, kind.name.capitalize()
    changes = {
        **{re.escape(old): new for old, new in PHRASES.items()},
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


def with_sorted_imports(text: str) -> str:
    """runtime/images/ has another place in the alphabet under its new name."""
    statement = r"from {}[\w.]+ import (?:\([^)]*\)|.*)\n"

    def in_order(run: re.Match[str]) -> str:
        return "".join(sorted(re.findall(statement.format(""), run[0])))

    for start in (r"\.?runtime\.", r"\.\.(?=\w)", r"\.\.\.(?=\w)"):
        text = re.sub(f"(?m)^(?:{statement.format(start)})+", in_order, text)
    return text
