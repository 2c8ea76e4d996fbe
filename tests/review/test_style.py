"""[output] line_length and header."""

import ast
import re
import subprocess
import sys

import black
import pytest

import cnngen
from cnngen.output.style import styled
from tests.support import build_model, cli, spec_of

PROJECTS = {
    60: spec_of({"preset": "resnet18", "weights": "imagenet"}, data={"size": 500}),
    79: spec_of(task="detection", data={"size": 500, "format": "yolo"}, train={"recipe": "fast"}),
    160: spec_of(task="segmentation", data={"size": 500}),
}


def meaning(source):
    """The syntax tree, but for where docstrings break their lines."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = str(node.value.value).split()
    return ast.dump(tree)


def comment_words(source):
    source = source.replace("  # noqa: E501", "")
    return sorted(" ".join(re.findall(r"(?:^| )# (?!Generated)(.*)", source, re.MULTILINE)).split())


@pytest.mark.parametrize("length", PROJECTS)
def test_a_project_passes_black_and_ruff_and_says_the_same(tmp_path, length):
    plain = cnngen.render(PROJECTS[length], tmp_path / "plain")
    files = cnngen.render(PROJECTS[length] | {"output": {"line_length": length}}, tmp_path / "styled")
    for path in (path for path in plain if path.endswith(".py")):
        assert meaning(files[path]) == meaning(plain[path]), path
        assert comment_words(files[path]) == comment_words(plain[path]), path
        assert black.format_str(files[path], mode=black.Mode(line_length=length)) == files[path], path
    rules = ["--isolated", "--no-cache", "--select", "E,F,W,RUF100", "--line-length", str(length)]
    subprocess.run([sys.executable, "-m", "ruff", "check", *rules, "."], cwd=tmp_path / "styled", check=True)


def test_a_comment_that_does_not_fit_goes_above_and_its_statement_stays_whole():
    source = "RATE = max(0.1, 0.2)  # a reason that is far too long for the rest of this line\n"
    assert (
        styled(source, 60, None) == "# a reason that is far too long for the rest of this line\nRATE = max(0.1, 0.2)\n"
    )


@pytest.mark.parametrize(
    "code",
    [
        'x = f"{name!r:>{width}} has # no comment, {{braces that are text}} and {a + b} at the end of it all"',
        'x = "one two three four five six seven eight nine ten eleven twelve \\" thirteen %s".upper() % name',
        'x = r"one \\d two \\ three four five six seven eight nine ten eleven twelve thirteen fourteen \\\\"',
        'x = """\nnot a docstring, so these words have to stay on one line however long it is # too\n"""',
    ],
)
def test_strings_keep_their_values(code):
    result = styled(f"{code}\n", 60, None)
    assert ast.dump(ast.parse(result)) == ast.dump(ast.parse(code))
    assert max(map(len, result.splitlines())) <= 60 or result.endswith('"""  # noqa: E501\n')


def test_a_header_stays_a_comment():
    header = 'coding: rot13\r\nraise SystemExit\rraise SystemExit\x0c"""\x00\n\n    indented\n' + "word " * 40
    spec = spec_of(output={"header": header})
    source = cnngen.render(spec)["model.py"]
    assert ast.dump(ast.parse(source.encode())) == ast.dump(ast.parse(cnngen.render(spec_of())["model.py"]))
    assert "\n#\n#     indented\n" in source and max(map(len, source.splitlines())) <= 120
    assert black.format_str(source, mode=black.Mode(line_length=120)) == source
    assert build_model(spec).training


def test_every_python_file_gets_the_header_and_passes_the_check(tmp_path):
    spec = tmp_path / "spec.toml"
    spec.write_text('input = [3, 8, 8]\nclasses = 3\ndata.size = 9\noutput.header = "# SPDX-License-Identifier: MIT"')
    files = cnngen.render(spec, tmp_path / "out", package=True)
    assert all(("\n# SPDX-License-Identifier: MIT\n" in text) == path.endswith(".py") for path, text in files.items())
    assert cli("render", spec, "-o", tmp_path / "out", "--package", "--check").exit_code == 0
