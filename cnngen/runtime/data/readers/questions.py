"""The error for data that can be read in more than one way."""

import json
from collections.abc import Mapping

from ...common.errors import InputError, itemised

Settings = Mapping[str, object]  # keys of the spec, with their values


class Question(InputError):
    """Holds each possible reading with the spec's keys that choose it. `cnngen init` turns them into commands."""

    def __init__(self, text: str, answers: Mapping[str, Settings]) -> None:
        self.text, self.answers = text, answers
        lines = [
            f"{meaning}: " + ", ".join(f"`{key} = {as_toml(value)}`" for key, value in keys.items())
            for meaning, keys in answers.items()
        ]
        super().__init__(itemised(f"{text}\nAnswer in the spec:", lines))


def as_toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{as_toml(key)} = {as_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)  # JSON's strings, numbers and lists are TOML's too
