"""Asks about folders that could be classes or could be something else."""

import re
from collections import defaultdict

from ..runtime.common.errors import InputError, first_few
from ..runtime.data.manifest import DataOptions, Manifest
from ..runtime.data.readers import folders
from ..runtime.data.readers.classes import named_classes
from ..runtime.data.readers.layout import SPLIT_WORD, chosen_splits, split_of
from ..runtime.data.readers.pairs import role_of
from ..runtime.data.readers.questions import Question, Settings
from .answers import Evident, working
from .inventory import Inventory

UNSORTED = re.compile(
    r"no[-_ ]?label|un(labell?ed|sorted|classified)|to[-_ ]?(label|sort|predict)|predict(ions?)?", re.I
)
HELD_OUT = re.compile(r"h[eo]ld|eval|check|unseen", re.IGNORECASE)


class Tree:
    """The top two levels of the folders that hold images, inside any that only wrap the data."""

    def __init__(self, inventory: Inventory, options: DataOptions) -> None:
        chosen = tuple(f"{place}/" for place in chosen_splits(options).values())
        found = [folders.Folder(f.path, f.prefix, f.parts, f.files) for f in inventory.image_folders]
        self.paths: dict[str, str] = {}  # of each top folder, under the root
        self.inside: dict[str, set[str]] = defaultdict(set)
        for folder in folders.unwrap([each for each in found if not each.prefix.startswith(chosen)], set()):
            if folder.parts:
                self.paths[folder.parts[0]] = "/".join(folder.prefix.split("/")[: -len(folder.parts)])
                self.inside[folder.parts[0]].update(folder.parts[1:2])


def read_class_folders(inventory: Inventory, options: DataOptions) -> Manifest:
    tree = Tree(inventory, options)
    if not options.images:
        _check_splits_beside_others(inventory, options, tree)
        _check_inner_folders(inventory, options, tree)
    if options.classes is None:
        _check_case(options, tree)
    try:
        manifest = folders.read(inventory.root, options)
    except InputError:
        _find_table(inventory, options, set())
        raise
    if sum(map(len, manifest.splits.values())) < sum(len(folder.files) for folder in inventory.image_folders):
        _find_table(inventory, options, {sample.name for sample in manifest.samples})
    if "val" not in manifest.splits and not options.val and not options.images:
        _check_flat_val(inventory, options, tree, manifest)
    if options.classes is None:
        _check_names(inventory, options, manifest)
    return manifest


def _check_splits_beside_others(inventory: Inventory, options: DataOptions, tree: Tree) -> None:
    """In bus/day, car/day and train/day, "train" is a class. In holdout/cat and train/cat it is a split."""
    named = {name.casefold() for name in (*named_classes(options), *options.rename, *options.drop)}
    splits = {top: split for top in tree.paths if (split := split_of(top))}
    others = [top for top in tree.paths if top not in splits]
    if not others or not any(tree.inside[top] for top in splits) or named.intersection(map(str.casefold, others)):
        return
    classes = {name for top in splits for name in tree.inside[top]}
    alike = [top for top in others if tree.inside[top] & classes]
    are_plain_splits = len(splits) > 1 and any(SPLIT_WORD.fullmatch(top.lower()) for top in splits)
    is_settled = named or are_plain_splits or ("train" not in splits.values() and classes <= set(others))
    if is_settled and not alike:
        return
    skip = {"skip": [tree.paths[top] for top in others]}
    if all(map(UNSORTED.fullmatch, others)):
        raise Evident(f"The images in {first_few(others)} have no class.", skip)
    free = [split for split in ("val", "test") if split not in splits.values() and not getattr(options, split)]
    as_splits: dict[str, Settings] = {}
    for top in alike if "train" in splits.values() else ():
        rest = {"skip": [tree.paths[other] for other in others if other != top]} if len(others) > 1 else {}
        as_splits |= {f"{top} is the {split} split": {split: tree.paths[top], **rest} for split in free}
    as_classes: dict[str, Settings] = {f"{first_few(tree.paths, 5)} are the classes": {"classes": list(tree.paths)}}
    if any(HELD_OUT.search(top) for top in others):
        answers = as_splits | as_classes
    else:
        answers = as_classes | (as_splits if len(others) == 1 else {})
    answers[f"to do without {first_few(others, 5)}"] = skip
    text = f"The folders in {inventory.root} ({first_few(tree.paths, 8)}) could be classes or splits. What are they?"
    if answers := working(inventory.root, "folders", options, answers):
        raise Question(text, answers)


def _check_inner_folders(inventory: Inventory, options: DataOptions, tree: Tree) -> None:
    """The splits may lie inside the classes, as in cat/test, and the classes inside batches, as in batch1/cat."""
    if len(tree.paths) < 2 or any(map(split_of, tree.paths)):
        return
    inner = sorted(set().union(*tree.inside.values()))
    if inner and all(SPLIT_WORD.fullmatch(name.lower()) for name in inner) and "train" in map(split_of, inner):
        held_out = {str(split_of(name)): name for name in inner if split_of(name) != "train"}
        if held_out and not any(getattr(options, split) for split in held_out):
            raise Evident(f"Each class has its own {first_few(held_out.values())}.", held_out)
    shared = set.intersection(*tree.inside.values())
    if options.classes is None and len(shared) > 1 and len({re.sub(r"\d+", "", top) for top in tree.paths}) == 1:
        around = "".join(next(iter(tree.paths.values())).rpartition("/")[:2])
        answers: dict[str, Settings] = {
            first_few(inner, 5): {"images": f"{around}*"},
            first_few(tree.paths, 5): {"classes": len(tree.paths)},
        }
        text = f"The folders in {inventory.root} all have subfolders of the same names. Which are the classes?"
        if len(answers := working(inventory.root, "folders", options, answers)) > 1:
            raise Question(text, answers)


def _check_case(options: DataOptions, tree: Tree) -> None:
    """val/cat is the class of train/Cat."""
    trained = {name for top, names in tree.inside.items() if split_of(top) == "train" for name in names}
    held_out = {name for top, names in tree.inside.items() if split_of(top) for name in names} - trained
    spelling = {name.casefold(): name for name in trained}
    rename = {name: spelling[name.casefold()] for name in sorted(held_out) if name.casefold() in spelling}
    if rename.keys() - options.rename.keys() and len(spelling) == len(trained):
        raise Evident(f"The splits spell {first_few(rename)} in different cases.", {"rename": rename})


def _check_flat_val(inventory: Inventory, options: DataOptions, tree: Tree, manifest: Manifest) -> None:
    """A test split often has no labels, but one for validation is of no use without them."""
    paths = [path for top, path in tree.paths.items() if split_of(top) == "val" and top not in options.drop]
    if paths and not any(sample.name.startswith(f"{paths[0]}/") for sample in manifest.samples):
        text = f"The images in {inventory.root / paths[0]} are not in class folders of train."
        fix = "Sort them into some, or set `labels` to a table of their classes."
        raise Question(f"{text} {fix}", {"to do without them": {"skip": paths}})


def _find_table(inventory: Inventory, options: DataOptions, labelled: set[str]) -> None:
    """Raises if a table may give the classes of the images outside class folders."""
    tables = [each for each in inventory.documents if each.format == "table" and not options.labels]
    answers: dict[str, Settings] = {each.file.name: {"labels": each.file.name} for each in tables}
    if not (found := working(inventory.root, "folders", options, answers)) and tables:
        # A table of just these images is tried even so, to show its faults.
        held_out = {image.name for image in inventory.images if image.split in ("val", "test")} - labelled
        named = {each.file.name: inventory.images_named_in(each) for each in tables if each.kind == "labels"}
        found = {name: answers[name] for name, images in named.items() if images and images <= held_out}
    if len(found) > 1:
        raise Question("Which table gives the classes of the images outside class folders?", found) from None
    for name, settings in found.items():
        text = f"{inventory.root / name} gives the classes of the images outside class folders."
        raise Evident(text, settings) from None


def _check_names(inventory: Inventory, options: DataOptions, manifest: Manifest) -> None:
    """A folder called test or unlabelled is seldom a class. Nor is masks beside images, or "cat dog" beside both."""
    classes, keep = manifest.classes, {"classes": manifest.classes}
    if {"image", "label"} <= set(map(role_of, classes)) and len(classes) < 5:
        text = f"The folders {first_few(classes)} look like images and their masks, but their names do not pair."
        raise Question(f"{text} Give `images` and `labels`, unless they are classes.", {"they are": keep})
    for name in classes:
        if UNSORTED.fullmatch(name) or (SPLIT_WORD.fullmatch(name.lower()) and split_of(name) != "train"):
            answers: dict[str, Settings] = {"its images have no class": {"drop": [*options.drop, name]}}
            raise Question(f'Is the folder "{name}" in {inventory.root} a class?', answers | {"it is a class": keep})
    if joined := [name for name in classes if len(set(name.split())) > 1 and set(name.split()) <= set(classes)]:
        text = f"The folders {first_few(joined, 5)} join the names of others, as Roboflow does for several labels."
        answers = {"each is a class of its own": keep, "to do without them": {"drop": [*options.drop, *joined]}}
        raise Question(f"{text} To learn those, export the labels as a table.", answers)
