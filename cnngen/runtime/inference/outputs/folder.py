"""The folder that prediction writes its pictures to. No file is ever replaced."""

import os
import re
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from PIL import Image


class OutputFolder:
    """Mirrors the folders in which the images differ, so `a/1.jpg` and `b/1.jpg` keep their names."""

    def __init__(self, folder: str | Path, items: object) -> None:
        files = items if isinstance(items, list) else []  # an iterator cannot be read ahead, so nothing is mirrored
        self.parents = {Path(os.path.abspath(file)).parts[:-1] for file in files if isinstance(file, str)}
        shared = takewhile(lambda names: len(set(names)) == 1, zip(*self.parents, strict=False))
        self.folder, self.shared = Path(folder), max(len(list(shared)), 1)  # a drive's letter is never kept

    def save(self, picture: Image.Image, source: str, kind: str) -> str:
        """Writes `name.kind.png`, or `name.kind-2.png` if that is taken, and returns its path."""
        parent = Path(os.path.abspath(source)).parts[:-1]
        folder = self.folder.joinpath(*parent[self.shared :]) if parent in self.parents else self.folder
        folder.mkdir(parents=True, exist_ok=True)
        stem = os.fsencode(Path(source).stem)[:160].decode(errors="ignore")  # file systems limit a name's length
        name, attempt = stem + "." + re.sub(r"[^\w-]+", "_", kind)[:28], 1
        while True:
            path = folder / (f"{name}-{attempt}.png" if attempt > 1 else f"{name}.png")
            with suppress(FileExistsError), path.open("xb") as file:
                picture.save(file, "PNG", compress_level=1)  # several times faster than the default
                return str(path)
            attempt += 1
