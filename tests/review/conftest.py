from pathlib import Path

import pytest

import cnngen
from tests.review.on_disk import SPEC, snapshot


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered")
    (folder / "spec.toml").write_text(SPEC)
    cnngen.render(folder / "spec.toml", folder / "out")
    return snapshot(folder)


@pytest.fixture
def out(rendered, tmp_path, monkeypatch):
    """A rendered project, beside its spec.toml in the working directory."""
    monkeypatch.chdir(tmp_path)
    for path, content in rendered.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)
    return Path("out")
