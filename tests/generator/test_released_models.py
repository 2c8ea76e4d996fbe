"""Specs of the first release give the models that they gave then, so that its checkpoints keep working.

fixtures/format_1/models.jsonl was written by that release, with fingerprint.py. Never regenerate it.
"""

import json

import pytest

from tests.generator.fingerprint import keys_digest, output_sum
from tests.golden import ROOT

LINES = (ROOT / "tests/fixtures/format_1/models.jsonl").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("released", list(map(json.loads, LINES)), ids=lambda released: released["id"])
def test_keys_and_outputs_are_the_released_ones(released):
    assert keys_digest(released["spec"]) == released["keys"]
    if "output" in released:
        assert output_sum(released["spec"]) == pytest.approx(released["output"], rel=1e-4)
