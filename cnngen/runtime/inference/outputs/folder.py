"""The folder that prediction writes its pictures to. No file is ever replaced."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from PIL import Image

NAME_BYTES = 160  # kept of an image's name, which leaves room for the rest within a file system's limit


class OutputFolder:
    """Mirrors the folders in which the images differ, so `a/1.jpg` and `b/1.jpg` keep their names."""

    def __init__(self, folder: str | Path, files: Sequence[Path]) -> None:
        self.folder = Path(folder)
        parents = [absolute(parent).parts for parent in {file.parent for file in files}]
        shared = takewhile(lambda names: len(set(names)) == 1, zip(*parents, strict=False))
        self.shared = max(len(list(shared)), 1)  # a drive's letter is never kept

    def save(self, picture: Image.Image, source: str, kind: str) -> str:
        """Writes `name.kind.png`, or `name.kind-2.png` if that is taken, and returns its path."""
        folder = self.folder.joinpath(*absolute(source).parts[self.shared : -1])
        folder.mkdir(parents=True, exist_ok=True)
        stem = os.fsencode(Path(source).stem)[:NAME_BYTES].decode(errors="ignore")
        path, attempt = folder / f"{stem}.{kind}.png", 1
        while True:
            with suppress(FileExistsError), path.open("xb") as file:
                picture.save(file, "PNG", compress_level=1)  # several times faster than the default
                return str(path)
            attempt += 1
            path = folder / f"{stem}.{kind}-{attempt}.png"


def absolute(path: str | Path) -> Path:
    """Without "..", which would lead out of the folder."""
    return Path(os.path.abspath(path))
