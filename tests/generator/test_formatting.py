"""Formatting, and the imports that rendering a model costs."""

import subprocess
import sys

import pytest

import cnngen
from tests.support import spec_of

WIDE = {"kernel": [3, 5], "stride": [1, 1], "dilation": [2, 3], "groups": 8, "bias": False, "padding": [2, 6]}


@pytest.mark.parametrize("note", ["fmt: off", "fmt: skip", "yapf: disable", "type: bottleneck"])
def test_a_note_gives_no_orders_to_black_or_mypy(note):
    layers = [{"conv": 8, "note": note}, {"conv": 8000, "name": "a" * 50, **WIDE}]
    source = cnngen.render(spec_of(layers))["model.py"]
    assert f"# {note.capitalize()}\n" in source
    assert max(map(len, source.splitlines())) <= 120


def test_a_model_alone_loads_nothing_that_only_projects_or_data_need(tmp_path):
    (tmp_path / "spec.toml").write_text("input = [3, 32, 32]\nclasses = 10")
    script = "import sys; from cnngen.cli import main; main(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", script, "render", tmp_path / "spec.toml", "-o", tmp_path / "model.py"]
    loaded = set(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split())
    assert "cnngen.emit.model" in loaded
    assert not loaded & {"torch", "numpy", "PIL", "tomlkit", "cnngen.emit.project", "cnngen.output.style"}
