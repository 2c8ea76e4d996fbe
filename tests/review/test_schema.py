"""The JSON Schema, the spec reference and shell completion."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

import cnngen
from cnngen.cli import main
from cnngen.network import expressions, limits, options
from cnngen.presets import all_presets
from cnngen.reference.tables import REGION, all_tables, refreshed
from cnngen.spec import fields, inputs, source
from tests.support import cli, error_of, spec_of

DOCS = Path(cnngen.__file__).parents[1] / "docs"
PAGE = (DOCS / "spec.md").read_text(encoding="utf-8")
EXAMPLES = [tomllib.loads(text) for text in re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)]
GOOD = [
    *(example if example.get("task") == "features" else spec_of() | example for example in EXAMPLES),
    spec_of({"fc": 64}, data={"size": 10, "val": 0.1}, train={"clip": False, "lr": 1}, augment={"flip": False}),
    spec_of(task="segmentation", classes={"road": 0, "sky": "#808080"}, data={"ignore": 255}),
    spec_of([{"conv": "auto", "kernel": [1, "1 + 2"]}, "max_pool", {"depthwise": True}, {"fc": 8, "dropout": 0}]),
    spec_of([{"module": "ours.Gate", "args": {"size": 3}, "output": [8, 4, 4]}, {"add": [[], ["relu"]]}]),
]
BAD = [
    {"classes": 3},
    *(spec_of(**keys) for keys in ({"input": [3]}, {"classes": True}, {"task": "ranking"}, {"epochs": 3})),
    *(spec_of(train=keys) for keys in ({"lr": 0}, {"optimizer": "lion"}, {"betas": [0.9]}, {"clip": True})),
    *(spec_of(model) for model in ("resnet19", {"dropout": 1}, ["conv"], ["rlu"], [{"convv": 8}], [{"conv": 0}])),
    *(spec_of([{"conv": 8, **keys}]) for keys in ({"kernal": 5}, {"kernel": [1, 2, 3, 4]}, {"norm": "spectral"})),
    *(spec_of([layer]) for layer in ({"add": [["relu"]]}, {"concat": [[], [{"conv": 1.5}]]}, {"dropout": 1})),
    spec_of(blocks={"Unit": {"layers": [{"max_pool": 2, "kernel": 2}]}}),
]


@pytest.fixture(scope="module")
def validator():
    found = json.loads(cli("schema").stdout)
    Draft202012Validator.check_schema(found)
    return Draft202012Validator(found)


def test_every_preset_validates(validator):
    for name in all_presets():
        validator.validate(tomllib.loads(cli("presets", name).stdout))
        validator.validate(spec_of(name))


@pytest.mark.parametrize("spec", GOOD)
def test_good_specs_pass_both_the_schema_and_cnngen(validator, spec):
    validator.validate(spec)
    cnngen.explain(spec)


@pytest.mark.parametrize("spec", BAD)
def test_bad_specs_fail_both(validator, spec):
    assert not validator.is_valid(spec) and error_of(spec)


def test_every_key_has_a_description(validator):
    definitions = validator.schema["$defs"]
    for table in (validator.schema, *definitions.values(), *definitions["Layer"]["anyOf"]):
        assert [key for key, each in table.get("properties", {}).items() if not each.get("description")] == []


def test_the_reference_has_every_table_and_is_current():
    assert {region[2] for region in REGION.finditer(PAGE)} == set(all_tables())
    assert refreshed(PAGE) == PAGE, "run `python -m cnngen.reference.tables docs/spec.md`"


def test_the_reference_states_the_limits_and_functions_of_the_code():
    stated = [source.MAX_BYTES, source.MAX_NESTING, inputs.MAX_SIDE, fields.MAX_CLASSES, expressions.MAX_ITEMS]
    stated += [limits.MAX_REPEAT, limits.MAX_LAYERS, limits.MAX_DEPTH, limits.MAX_PARAMS]
    for limit in (*stated, expressions.MAX_LENGTH, options.MAX_COUNT):
        assert f"| {limit:,} " in PAGE
    assert all(f"`{name}`" in PAGE for name in expressions.FUNCTIONS)


@pytest.mark.parametrize(
    ("line", "expected"),
    [("cnngen im", ["import"]), ("cnngen render --ke", ["--keep-edited"]), ("cnngen presets inc", ["inception_time"])],
)
def test_shell_completion(line, expected):
    variables = {"_CNNGEN_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    output = CliRunner().invoke(main, env=variables, prog_name="cnngen").stdout
    assert [item.partition(",")[2] for item in output.split()] == expected
