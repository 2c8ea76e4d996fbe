"""The specs, commands and links that the manual shows."""

import re
import shlex
import tomllib

import pytest

import cnngen
from tests.golden import ROOT
from tests.support import cli, run_script

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [body for kind, body in FENCE.findall(page.read_text(encoding="utf-8")) if kind == language]


def commands(page):
    return [words for block in blocks(page, "sh") for line in block.splitlines() if (words := shlex.split(line, True))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_spec_renders(page):
    for block in blocks(page, "toml"):
        values = tomllib.loads(block)
        labels = {} if "targets" in values or values.get("task") == "features" else {"classes": 5}
        compile(cnngen.render({"input": [3, 64, 64], **labels, **values})["model.py"], "model.py", "exec")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    prose = FENCE.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#]+)', prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_shows_what_its_spec_gives():
    assert blocks(README, "python")[0] in cnngen.render(tomllib.loads(blocks(README, "toml")[0]))["model.py"]


def test_the_commands_of_the_readme_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for program, *arguments in commands(README):
        if program == "cnngen":
            result = cli(*arguments)
            assert result.exit_code == 0, result.output
        elif program == "python":
            run_script(*arguments, cwd=tmp_path)
        else:
            assert program == "make"
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text(encoding="utf-8")
    assert (tmp_path / "model.onnx").is_file()


def test_every_command_of_the_manual_has_the_flags_that_it_is_shown_with():
    for name, *arguments in (words[1:] for page in PAGES for words in commands(page) if words[0] == "cnngen"):
        flags = {word for word in arguments if word.startswith("-")}
        assert flags <= set(re.findall(r"-[-\w]+", cli(name, "--help").stdout)), name
