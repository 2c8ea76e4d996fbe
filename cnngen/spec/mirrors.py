"""Recognises classes that a horizontal flip would turn into one another."""

import re
from collections.abc import Iterable

# Words that tell two sides apart, wherever they stand in a name.
SIDES = (
    ("left", "right"),
    ("links", "rechts"),
    ("gauche", "droite"),
    ("izquierda", "derecha"),
    ("clockwise", "counterclockwise"),
    ("clockwise", "anticlockwise"),
    ("cw", "ccw"),
    ("east", "west"),
)
# These count only where the rest of the two names is the same.
SIGNS = (("l", "r"), ("lt", "rt"), ("os", "od"), ("b", "d"), ("p", "q"), ("<", ">"), ("(", ")"), ("←", "→"))


def mirrored_classes(names: Iterable[str]) -> tuple[str, str] | None:
    """Two of the names, if they seem to be mirror images."""
    words = {name: [w.lower() for w in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\s_-]", name)] for name in names}
    plain = {name: "".join(own) for name, own in words.items()}
    by_plain = {text: name for name, text in plain.items()}
    for first, second in (*SIDES, *SIGNS):
        is_side = (first, second) in SIDES
        others = [name for name in words if second in words[name] and first not in words[name]]
        for name, own in words.items():
            swapped = "".join(second if word == first else word for word in own)
            swapped = plain[name].replace(first, second) if is_side and len(first) > 3 else swapped
            if swapped != plain[name] and swapped in by_plain:
                return name, by_plain[swapped]
            if is_side and first == "left" and first in own and second not in own and others:
                return name, others[0]
    return None
