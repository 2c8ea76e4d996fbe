import itertools
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import tomlkit

import cnngen
from cnngen.plan import make_plan
from cnngen.presets import all_presets
from cnngen.review.diagram.layout import lay_out
from cnngen.review.diagram.panels import TIMES, panels_of
from tests.support import cli, spec_of

BRANCHES = [
    {"conv": 8, "name": "stem"},
    {
        "concat": [
            [{"conv": 8}, {"add": [[{"conv": 8}], [{"depthwise": 3}]]}],
            [],
            [{"max_pool": 3, "stride": 1, "padding": 1}],
        ]
    },
    {"add": "stem"},
    {"multiply": [[], ["global_avg_pool", "sigmoid"]]},
    {"add": "stem"},
]
SPECS = {
    **{name: spec_of(name, input=preset.input) for name, preset in all_presets().items()},
    **{task: spec_of(task=task, input=[3, 256, 256]) for task in ("segmentation", "detection")},
    "resnet_segmentation": spec_of("resnet18", task="segmentation"),
    "plain_segmentation": spec_of("vgg", task="segmentation"),
    "branches": spec_of(BRANCHES),
    "skip_into_a_branch": spec_of([{"conv": 8}, {"concat": [["relu"], [{"conv": 8}, {"concat": "input"}]]}]),
    "empty": spec_of([]),
}


def drawn(spec, out):
    path = out.with_name("spec.toml")
    path.write_text(tomlkit.dumps(spec))
    assert cli("draw", path, "-o", out).exit_code == 0
    return out.read_text(encoding="utf-8").replace(TIMES, "x")


def crosses(box, start, end):
    (left, right), (top, bottom) = (sorted(pair) for pair in zip(start, end, strict=True))
    return (
        left < box.edge(1, 0)[0]
        and right > box.edge(-1, 0)[0]
        and top < box.edge(0, 1)[1]
        and bottom > box.edge(0, -1)[1]
    )


@pytest.mark.parametrize("name", SPECS)
def test_every_node_leads_on_and_nothing_overlaps(name):
    for panel in panels_of(make_plan(SPECS[name], "model").network):
        assert {source for node in panel.nodes for source in node.inputs} == set(range(len(panel.nodes) - 1))
        layout = lay_out(panel)
        assert len({(box.x, box.y) for box in layout.boxes}) == len(layout.boxes)
        segments = [segment for arrow in layout.arrows for segment in itertools.pairwise(arrow)]
        assert not [box.node for box in layout.boxes for segment in segments if crosses(box, *segment)]


def test_resnet50_is_folded_and_shows_its_block_once(tmp_path):
    svg = ElementTree.fromstring(drawn(SPECS["resnet50"], tmp_path / "net.svg"))
    texts = [element.text for element in svg.iter("{http://www.w3.org/2000/svg}text")]
    assert [text for text in texts if text.endswith("Bottleneck")] == [f"{n} x Bottleneck" for n in (3, 4, 6, 3)] + [
        "Bottleneck"
    ]
    assert {"64x112x112", "256x56x56", "2048x7x7", "+"} <= set(texts)


def test_mermaid_has_each_skip_with_its_shape(tmp_path):
    chart = drawn(SPECS["segmentation"], tmp_path / "net.md").split("```")[1]
    joins = re.findall(r'(n\d+)\(\("concat"\)\)', chart)
    skips = [re.search(rf'-->\|"(\w+)"\| {join}\n', chart)[1] for join in joins]
    assert chart.startswith("mermaid\nflowchart TD") and skips == ["256x32x32", "128x64x64", "64x128x128", "32x256x256"]


def test_only_cnngens_own_diagrams_are_replaced(tmp_path):
    assert drawn(spec_of("vgg"), tmp_path / "net.svg") != drawn(spec_of("simple"), tmp_path / "net.svg")
    (tmp_path / "README.md").write_text("Ours")
    for name, error in {"README.md": "was not written by cnngen", "net.png": "should end in .svg"}.items():
        result = cli("draw", tmp_path / "spec.toml", "-o", tmp_path / name)
        assert result.exit_code == 2 and error in result.stderr
    assert (tmp_path / "README.md").read_text() == "Ours"


def test_a_diagram_and_a_projects_readme_do_not_replace_each_other(tmp_path):
    assert drawn(spec_of("vgg"), tmp_path / "README.md") != drawn(spec_of("simple"), tmp_path / "README.md")
    with pytest.raises(cnngen.OutputError, match=r"README\.md is a diagram"):
        cnngen.render(spec_of(data={"size": 100}), tmp_path)

    readme = cnngen.render(spec_of(data={"size": 100}), tmp_path, force=True)["README.md"]
    result = cli("draw", tmp_path / "spec.toml", "-o", tmp_path / "README.md")
    assert result.exit_code == 2 and "README.md is part of a project" in result.stderr
    assert (tmp_path / "README.md").read_text(encoding="utf-8") == readme


def test_the_picture_in_the_docs_is_current(tmp_path):
    picture = (Path(cnngen.__file__).parents[1] / "docs/diagram.svg").read_text(encoding="utf-8")
    spec = spec_of("resnet50", name="ResNet50", input=[3, 224, 224], classes=1000)
    assert picture.replace(TIMES, "x") == drawn(spec, tmp_path / "net.svg")
