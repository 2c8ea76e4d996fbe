"""What is wrong with a spec, and where."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

MAX_SHOWN = 50  # problems; a stage stops looking once there are more
MAX_CHOICES = 200  # that a suggestion is picked from
Place = tuple[str | int, ...]  # the keys and indices that lead to a value, such as ("model", "layers", 3, "kernel")


@dataclass(frozen=True)
class Problem:
    """One mistake in a spec: where it is, what is wrong, and how to put it right."""

    place: Place
    message: str
    fix: str = ""
    preset_fix: str = ""  # replaces `fix` where the place is in a preset, which the user cannot edit


class Fault(Exception):
    """A problem raised by code that does not know its place. `key` narrows it to one option."""

    def __init__(self, message: str, fix: str = "", key: str | None = None) -> None:
        super().__init__(message)
        self.message, self.fix, self.key = message, fix, key

    def at(self, place: Place) -> Problem:
        return Problem(place if self.key is None else (*place, self.key), self.message, self.fix)


class SpecError(ValueError):
    """Everything that is wrong with a spec. Its text is ready to show."""

    def __init__(self, text: str, problems: Iterable[Problem] = ()) -> None:
        super().__init__(text)
        self.problems = tuple(problems)


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """The nearest choice as a question, or nothing if none is near."""
    by_lower_case = {choice.lower(): choice for choice in islice(choices, MAX_CHOICES)}
    nearest = difflib.get_close_matches(str(word).lower()[:100], by_lower_case, n=1)
    return f"Did you mean `{by_lower_case[nearest[0]]}`?" if nearest else ""


def suggest(word: object, choices: Iterable[str], lead: str = "Choose from") -> str:
    """The nearest choice as a question, or else all of them."""
    listed = list(dict.fromkeys(islice(choices, MAX_CHOICES)))
    return did_you_mean(word, listed) or (f"{lead} {', '.join(listed)}." if listed else "")


def shown(value: object) -> str:
    """A value as its author would have typed it, kept short."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(shown, value[:8]))}{', ...' if len(value) > 8 else ''}]"
    if isinstance(value, dict):
        return "a table"
    text = f'"{repr(value)[1:-1]}"' if isinstance(value, str) else str(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
