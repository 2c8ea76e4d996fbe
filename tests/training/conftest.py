import functools

import pytest

from cnngen.sample import draw_sample
from tests.support import Project

SMALL_NET = {"layers": [{"conv": 8}, "max_pool", {"conv": 16}, "max_pool", {"conv": 16}]}


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The folder of a task's sample data."""

    @functools.cache
    def folder_of(task):
        folder = tmp_path_factory.mktemp(task) / "data"
        draw_sample(folder, task)
        return folder

    return folder_of


@pytest.fixture
def project(sample, tmp_path):
    """Renders a small project on sample data. Keywords replace the spec's top-level keys."""

    def make(task="classification", **keys):
        spec = {
            "task": task,
            "input": [3, 32, 32],
            "model": SMALL_NET,
            "output": {"extras": [], "omit": ["cache", "tests"]},
            **keys,
        }
        spec["data"] = {"path": str(sample(task)), **keys.get("data", {})}
        return Project(spec, tmp_path)

    return make
