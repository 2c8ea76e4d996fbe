"""The source of projects for signals and volumes."""

import re

import cnngen
from tests.deploy.test_project import CONFIG, tool

EVERYTHING = {"extras": ["report", "find_lr", "export", "int8", "folds", "torchrun"]}
PROJECTS = [
    ([1, 64], "classification", {"format": "series", "group": "patient"}, EVERYTHING),
    ([3, 64], "regression", {"format": "arrays"}, {"extras": []}),
    ([1, 16, 16, 16], "multilabel", {"format": "arrays"}, {}),
    ([1, 16, 16, 16], "classification", {"format": "nifti", "skip": "old", "val": 0.1}, {"extras": []}),
    ([2, 16, 16, 16], "segmentation", {"format": "nifti", "ignore": 9}, EVERYTHING),
]


def test_projects_are_clean_and_hold_only_their_own_kind(tmp_path):
    for number, (shape, task, data, output) in enumerate(PROJECTS):
        labels = {"targets" if task == "regression" else "classes": ["an image", "pixels"]}
        spec = {"input": shape, "task": task, "data": data | {"size": 100}, "output": output, **labels}
        spec |= {"model": {"preset": "unet3d"}, "train": {"recipe": "fast"}}
        files = cnngen.render(spec, tmp_path / f"project_{number}", package=True)
        assert '["an image", "pixels"]' in files["constants.py"]
        foreign = "EXIF|/ 255|" + ("voxel|nibabel" if len(shape) == 2 else "classlabel")
        assert not [path for path, text in files.items() if re.search(foreign, text)]
    projects = sorted(tmp_path.iterdir())
    tool("black", "--check", "--config", CONFIG, *projects, cwd=tmp_path)
    tool("ruff", "check", "--no-cache", "--config", CONFIG, *projects, cwd=tmp_path)
    tool("mypy", "--config-file", CONFIG, "--cache-dir", CONFIG.with_name(".mypy_cache"), *projects, cwd=tmp_path)
