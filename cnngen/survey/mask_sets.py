"""Finds the sets of masks that go with a folder's images, however they are named, and gives a pattern for each."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path

from ..runtime.common.errors import InputError
from ..runtime.data.readers.layout import File, split_of
from ..runtime.data.readers.mask_files import decode_mask
from ..runtime.data.readers.pairs import role_of
from .pictures import spread

GAP = r"[-_. ]"
# Ways to cut the id out of a file's stem. A pattern's first group is the id.
ID_PATTERNS = (rf"(.*\d)(?:{GAP}|$)", r"\D*(\d+(?:[-_]\d+)*)", rf"(.+){GAP}", rf".+?{GAP}(.+)")
Key = tuple[str | None, str]  # a split and an id
Members = dict[Key, list[File]]
Sets = dict[str, Members]  # by pattern


@dataclass(frozen=True)
class MaskSets:
    """The patterns of a folder's images, and of each set of masks that is named after them."""

    images: str
    masks: list[str]  # the largest set first
    has_photos: bool  # false if the images look like masks themselves


def find_mask_sets(files: list[File]) -> MaskSets | None:
    """Tries several ways to see an id in the names, and keeps the one that pairs the most files."""
    stems = {file.stem for file in files}
    counts = Counter(file.stem for file in files)
    ways: list[Callable[[File], tuple[str, str]]] = [lambda file: _by_beginning(file, stems)]
    ways += [partial(_by_pattern, pattern=pattern) for pattern in ID_PATTERNS]
    ways += [lambda file: _by_folder(file, counts)]
    best = max((_related(_sets(files, way)) for way in ways), key=_merit)
    if len(best) < 2:
        return None
    looks = {
        pattern: [look_of(own[0]) for own in spread(list(members.values()), 3)] for pattern, members in best.items()
    }

    def image_rank(pattern: str) -> tuple[object, ...]:
        roles = set(map(role_of, pattern.split("/")))
        is_mask = all(look.is_mask for look in looks[pattern])
        is_whole = 2 * len(best[pattern]) > max(map(len, best.values()))
        return is_whole, not is_mask, "label" not in roles, "image" in roles, -len(pattern)

    images = max(best, key=image_rank)
    masks = [
        pattern
        for pattern, members in best.items()
        if pattern != images and all(look.is_mask for look in looks[pattern]) and _is_aligned(members, best[images])
    ]
    return MaskSets(images, masks, not all(look.is_mask for look in looks[images])) if masks else None


@dataclass(frozen=True)
class Look:
    """What a glance at an image file shows."""

    size: tuple[int, ...] = ()
    is_mask: bool = False  # of flat regions, even if smoothing or JPEG has blurred their edges


def look_of(file: File) -> Look:
    try:
        inks, runs, lengths, size = decode_mask(file.path)
    except InputError:
        return Look()
    low, high = min(ink.level for ink in inks), max(ink.level for ink in inks)
    is_extreme = [min(ink.level - low, high - ink.level) < (high - low) / 8 for ink in inks]
    extreme = lengths[[is_extreme[run] for run in runs.tolist()]].sum() / lengths.sum()
    return Look(size, len(inks) <= min(32, lengths.sum() // 4) or lengths.mean() > 8 or extreme > 0.8)


def _is_aligned(masks: Members, images: Members) -> bool:
    """Whether a mask has the size of its image."""
    key = next((key for key in masks if key in images), None)
    if key is None:
        return False
    size = look_of(images[key][0]).size
    return not size or size == look_of(masks[key][0]).size


def _by_beginning(file: File, stems: set[str]) -> tuple[str, str]:
    """The id is the shortest stem of another file with which this one begins: "07" for "07_mask"."""
    ends = [gap.start() for gap in re.finditer(rf"{GAP}|$", file.stem)]
    end = next(end for end in ends if file.stem[:end] in stems)
    return file.stem[:end], "{id}" + file.stem[end:]


def _by_pattern(file: File, pattern: str) -> tuple[str, str]:
    match = re.match(pattern, file.stem)
    start, end = match.span(1) if match else (0, len(file.stem))
    return file.stem[start:end], file.stem[:start] + "{id}" + file.stem[end:]


def _by_folder(file: File, counts: Counter[str]) -> tuple[str, str]:
    """Each image has a folder of its own."""
    own = next((name for name in reversed(file.folders) if not role_of(name) and not split_of(name)), None)
    own = next((name for name in file.folders if re.search(r"\d", name) and not split_of(name)), own)
    if own is None:
        return file.stem, "{id}"
    is_usual = counts[file.stem] > 1 and not re.search(r"\d", file.stem)
    return own, file.stem.replace(own, "{id}") if own in file.stem or is_usual else "*"


def _sets(files: list[File], way: Callable[[File], tuple[str, str]]) -> Sets:
    sets: Sets = defaultdict(dict)
    for file in files:
        id, stem = way(file)
        folders = file.prefix.split("/")[:-1]
        split = next((name for name in file.folders if file.split and split_of(name)), None)
        word = re.search(r"(?i)train(ing)?|val(id(ation)?)?|test(ing)?|dev", split or "")
        for index, name in enumerate(folders):
            if word and name == split:
                folders[index] = name.replace(word[0], "{split}")
            elif name == id or (re.match(rf"{re.escape(name)}{GAP}", id) and not role_of(name)):  # a city or a class
                folders[index] = "{id}" if name == id else "*"
        stem = re.sub(rf"(?<![^-_. ]){word[0]}(?![^-_. ])", "{split}", stem) if word else stem
        sets["/".join([*folders, stem + Path(file.name).suffix.lower()])].setdefault((file.split, id), []).append(file)
    return _joined(sets)


def _joined(sets: Sets) -> Sets:
    """Joins sets that have no id in common and differ only in their suffix, as with .jpg and .jpeg."""
    by_stem = defaultdict(list)
    for pattern in sets:
        by_stem[pattern.rpartition(".")[0]].append(pattern)
    for stem, patterns in by_stem.items():
        joined = {key: own for pattern in patterns for key, own in sets[pattern].items()}
        if len(patterns) > 1 and len(joined) == sum(len(sets[pattern]) for pattern in patterns):
            sets = {pattern: members for pattern, members in sets.items() if pattern not in patterns} | {
                f"{stem}.*": joined
            }
    return sets


def _related(sets: Sets) -> Sets:
    """The largest set, and those whose ids are mostly among its own."""
    ordered = sorted(sets, key=lambda pattern: -len(sets[pattern]))
    largest = sets[ordered[0]].keys()
    related = {p: sets[p] for p in ordered if 2 * len(sets[p].keys() & largest) > len(sets[p])}
    # With one id, such as "mask" from "07_mask", every file would be a set of its own.
    return related if len(related) > 1 and len({id for _, id in largest}) > 1 and len(related) <= 1000 else {}


def _merit(sets: Sets) -> tuple[int, int]:
    """How many files have a partner, and with how few sets."""
    counts = Counter(key for members in sets.values() for key in members)
    # Several files have one id and one pattern only where a "*" stands for their names.
    sizes = [
        len(own) if "*." in p else 1 for p, members in sets.items() for key, own in members.items() if counts[key] > 1
    ]
    return sum(sizes), -len(sets)


def merged_patterns(patterns: Iterable[str]) -> dict[str, str]:
    """Patterns that cover several sets of masks at once, by what they mean."""
    patterns = list(patterns)
    start = re.sub(r"[^-_. /}]+$", "", _common_start(patterns))
    end = re.sub(r"^[^-_. /{]+", "", _common_start([p[len(start) :][::-1] for p in patterns])[::-1])
    middles = [pattern[len(start) : len(pattern) - len(end)] for pattern in patterns]
    if any(re.search(r"[/{}*]", middle) for middle in middles):
        return {}
    found = {}
    if "/" not in end:
        found["all of an image's masks, laid over one another"] = f"{start}*{end}"
    if all(middles) and not any(a != b and b.startswith(f"{a}_") for a in middles for b in middles):
        found[f"a class for each of {', '.join(middles[:8])}"] = f"{start}{{class}}{end}"
    return found


def _common_start(texts: list[str]) -> str:
    return "".join(column[0] for column in takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False)))
