"""Finds the image that a table, an annotation or a list of names refers to."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from ...common.errors import InputError, first_few
from ...common.files import is_image
from .layout import first_split

UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # which Label Studio puts before a file's name


class NameIndex:
    """Looks up paths as people write them: with backslashes, in another case, with no suffix, from another machine."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._by_upload: dict[str, list[str]] = defaultdict(list)  # an upload's name has no spaces or brackets
        self._folders: set[str] = set()
        for name in names:
            *folders, file = _parts(name)
            self._folders.update(folders)
            self._by_upload[re.sub(r"[^-\w.]", "", file.replace(" ", "_"))].append(name)
            for last in {file, file.rpartition(".")[0] if is_image(file) else file}:
                for start in range(len(folders) + 1):
                    self._by_ending[*folders[start:], last].append(name)

    def matches(self, reference: str) -> list[str]:
        """The names that share the longest ending with `reference`."""
        found = self._longest_match(_parts(reference))
        if found or not re.search(r"[%?]|[0-9a-f]{8}[-_]", reference):
            return found
        # Annotation tools give an address, such as "/data/local-files/?d=my%20set/1.jpg" or "https://.../1.jpg?key=".
        parts = _parts(unquote(re.sub(r"\?.*", "", re.sub(r"^.*\?d=", "", reference))))
        original = UPLOAD_PREFIX.sub("", "".join(parts[-1:]))
        if (found := self._longest_match(parts)) or (original,) == parts[-1:]:
            return found
        return self._longest_match((original,)) or self._by_upload.get(original, [])

    def _longest_match(self, parts: tuple[str, ...]) -> list[str]:
        for start in range(len(parts)):
            if found := self._by_ending.get(parts[start:]):
                if start and parts[start - 1] in self._folders:  # "cats/1.jpg" is missing, and is not "dogs/1.jpg"
                    return [name for name in found if parts[start - 1] in _parts(name)]
                return found
        return []

    def find(self, reference: str, beside: str = "", split: str | None = None) -> str:
        """The one name that is meant. Ties go to the `split`, then to the folder `beside`, where the reference is."""
        found = self.matches(reference)
        if not found:
            raise InputError(f'there is no image "{reference}". Add the image or remove this entry')
        if len(found) > 1:
            written = reference.strip().replace("\\", "/").removeprefix("./")
            found = [name for name in found if split and first_split(name.split("/")[:-1]) == split] or found
            found = [name for name in found if name.startswith(beside)] or found
            found = [name for name in found if name in (written, beside + written)] or found
            found = [name for name in found if f"/{name}".endswith(f"/{written}")] or found
        if len(found) > 1:
            raise InputError(f'"{reference}" could be {first_few(found, 3)}. Give more of its path, or set `images`')
        return found[0]


def _parts(path: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFC", path).strip().casefold().replace("\\", "/")
    return tuple(part for part in plain.split("/") if part not in ("", ".", ".."))
