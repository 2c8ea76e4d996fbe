"""Builds HTML and SVG in which text stays text."""

from html import escape


class Markup(str):
    """Already escaped. Any other string is escaped when it goes into a tag."""


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """`tag("p", "a < b", class_="note")`. An underscore inside an attribute's name becomes a hyphen."""
    given = "".join(f' {key.strip("_").replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items())
    inner = "".join(child if isinstance(child, Markup) else escape(str(child)) for child in children)
    return Markup(f"<{name}{given}>" if name in ("img", "meta") else f"<{name}{given}>{inner}</{name}>")
