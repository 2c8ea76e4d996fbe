from pathlib import Path

import pytest

from tests.data.journeys import cnngen


@pytest.fixture(autouse=True)
def cache(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Path:
    folder = tmp_path_factory.mktemp("home") / "cache"
    monkeypatch.setenv("CNNGEN_CACHE", str(folder))
    return folder


@pytest.fixture
def run(tmp_path: Path, monkeypatch: pytest.MonkeyPatch):
    """Runs cnngen in a scratch folder."""
    monkeypatch.chdir(tmp_path)
    return cnngen
