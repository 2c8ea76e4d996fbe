import pytest

from tests.support import Project

from .projects import noisy_images, spec_for


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """Two classes that overlap, in ten groups of six images."""
    root = tmp_path_factory.mktemp("choosing")
    output = {"extras": ["report", "folds"], "omit": ["cache", "fast_cuda", "tests"]}
    return Project(spec_for(noisy_images(root / "data"), group=r"(p\d+)_", output=output), root)
