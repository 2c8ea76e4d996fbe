"""Bad specs: every problem at once, with its line and its fix, and nothing written."""

import copy
import random
import re

import pytest

import cnngen
from tests.random_specs import random_spec
from tests.support import build_model, cli, error_of, spec_of

HEAD = "input = [3, 32, 32]\nclasses = 4\n"


@pytest.fixture
def refusal(tmp_path):
    def render(text, out="model.py"):
        spec = tmp_path / "spec.toml"
        spec.write_bytes(text if isinstance(text, bytes) else text.encode())
        result = cli("render", spec, "-o", tmp_path / out)
        assert (result.exit_code, result.stdout) == (2, "")
        assert list(tmp_path.iterdir()) == [spec]
        return result.stderr.replace(str(spec), "spec.toml")

    return render


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("[model]\nlayers = [\n{ conv = 8, kernal = 5 },\n]", 5, "Did you mean `kernel`?"),
        ("[model]\nlayers = [\n{ conv = 8 },\n{ convv = 8 },\n]", 6, "Did you mean `conv`?"),
        ("[model]\nlayers = [{ conv = 8, kernel_size = 5 }]", 4, "Did you mean `kernel`?"),
        ("[model]\nlayers = [{ kernel = 5, conv = 8 }]", 4, "Put `conv` first"),
        ("[model]\nlayers = [{ max_pool = 2, kernel = 3 }]", 4, "{ max_pool = 3 }"),
        ('[model]\nlayers = ["conv"]', 4, "needs a value"),
        ('[model]\nlayers = [{ conv = 8, padding = "sme" }]', 4, "Did you mean `same`?"),
        ('[model]\nlayers = [{ conv = "depth * 2" }]', 4, "unknown name `depth`"),
        ("[model]\nlayers = [{ conv = \"__import__('os')\" }]", 4, "not an expression"),
        ('[model]\nlayers = [{ conv = "outputs.real" }]', 4, "syntax that expressions do not have"),
        ('[model]\nlayers = [{ conv = "9 ** 9 ** 9" }]', 4, "limit"),
        ('[model]\nlayers = [{ conv = "8 // 0" }]', 4, "cannot be worked out"),
        ('[model]\nlayers = [{ conv = "7 / 2" }]', 4, "whole number"),
        ("[model]\nlayers = [{ conv = 8, when = false, kernal = 1 }]", 4, "kernel"),
        ('[model]\nlayers = ["flatten", { conv = 8 }]', 4, "needs a map"),
        ('[model]\nlayers = [{ add = "nothing" }]', 4, "no earlier layer"),
        ('[model]\nlayers = [{ conv = 8, name = "a" }, { conv = 8, name = "a" }]', 4, "two layers are named"),
        ('[model]\nlayers = [{ conv = 8, name = "forward" }]', 4, "nn.Module already uses it"),
        ('[model]\nlayers = [{ conv = 8, padding = "valid" }, { add = "input" }]', 4, "3x32x32 with 8x30x30"),
        ('[model]\nlayers = [{ conv = 8 }, { add = "input", project = false }]', 4, "3x32x32 with 8x32x32"),
        ('[model]\nlayers = [{ concat = [["max_pool"], []] }]', 4, "3x16x16 with 3x32x32"),
        ('[model]\nlayers = [{ conv = 8 }, { multiply = "input" }]', 4, "3x32x32 with 8x32x32"),
        ('[model]\nlayers = [{ fc = "outputs" }, { fc = 9 }]', 4, "must end with 4"),
        ("[model]\nlayers = [{ conv = 8, repeat = 1000000000 }]", 4, "limit of 20,000"),
        ('[model]\nlayers = [{ block = "A" }]\n[blocks.A]\nlayers = [{ block = "A" }]', 6, "limit of 16"),
        (
            '[model]\nlayers = [{ block = "A", repeat = 9999 }]\n[blocks.A]\nlayers = [{ relu = true, repeat = 9999 }]',
            4,
            "limit",
        ),
        (
            '[model]\nlayers = [{ block = "A", wdth = 8 }]\n[blocks.A]\nparams = { width = 1 }\nlayers = []',
            4,
            "`width`?",
        ),
        ('[model]\npreset = "resnet5O"', 4, "Did you mean `resnet50`?"),
        ('[model]\npreset = "vgg"\nlayers = []', 5, "Keep one"),
        ('[model]\nactivation = "rellu"', 4, "Did you mean `relu`?"),
        ('[model]\nfreeze = "all"', 4, "does nothing without `weights`"),
        ('[model]\npreset = "resnet"\ndropout = 0.2', 5, "does nothing"),
        ("[model]\ndrop_path = 0.1", 4, "does nothing"),
        ('[model]\npreset = "vgg19"\nweights = "imagenet"', 5, "torchvision.models.vgg19"),
        ('[model]\npreset = "resnet18"\nweights = "imagenet"\nwidth = 0.5', 6, "would not fit"),
        ('[model]\npreset = "resnet18"\n[params]\ndepth = 3', 6, "Did you mean `depths`?"),
        ("[model]\nlr = 0.1", 4, "belongs under [train]"),
        ("[train]\nlearning_rate = 0.1", 4, "Did you mean `lr`?"),
        ('[train]\noptimizer = "adam"\nmomentum = 0.9', 5, "does nothing with adam"),
        ("[data]\nsize = 50000\n[train]\nmomentum = 0.9", 6, "does nothing with adam"),
        ('[train]\nschedule = "cosine"\ngamma = 0.5', 5, "does nothing"),
        ('[train]\nloss = "bce"', 4, "there are 4"),
        ('[train]\nloss = "mse"', 4, "cannot use"),
        ("[train]\nclass_weights = [1, 2]", 4, "4 classes"),
        ("[train]\npatience = true", 4, "false"),
        ('[train]\nepochs = "10"', 4, "whole number"),
        ('[augment]\nenabled = false\nflip = "both"', 5, "does nothing"),
        ('[data]\npath = "data\\train"', 4, "backslash"),
        ('[data]\npath = "C:\\Users\\me"', 4, "backslash"),
        ('[data]\nformat = "voc"', 4, "no labels for classification"),
        ("[data]\nignore = 255", 4, "does nothing"),
        ("[trian]\nlr = 1", 4, "Did you mean `train`?"),
        ("name = \u201cNet\u201d", 3, "curly quotes"),
        ('name = "class"', 3, "already uses it"),
        ('name = "nn"', 3, "already uses it"),
        ('name = "3d net"', 3, "starting with a letter"),
        ('[model]\npreset = "mobilenet_v2"\nhead = "flatten"', 5, "have their own global pool"),
        ('[model]\nlayers = ["flatten"]\nhead = "global_avg_pool"', 5, "have their own flatten"),
        ("[model]\nwidth = 0.5\nlayers = [{ fc = 8 }]", 4, "does nothing without convolutions"),
        ('[model]\ninit = "kaiming"\nlayers = [{ fc = 8 }]', 4, "does nothing without convolutions"),
        ('[model]\nnorm = "layer"\nlayers = [{ fc = 8 }]', 4, "does nothing"),
        ("[model]\nbias = true\nlayers = [{ conv = 8, bias = false }]", 4, "does nothing"),
        ('[model]\nactivation = "gelu"\nlayers = [{ conv = 8, activation = "relu" }]', 4, "does nothing"),
        ("[model]\nfc = [8]\nlayers = [{ fc = 4 }]", 4, "Keep one"),
        ('[model]\npreset = "resnet18"\n[blocks.Residul]\nlayers = ["relu"]', 6, "Did you mean `Residual`?"),
        ('[model]\nvariant = "a"\n[variants.a.model]\nweights = "a.pt"', 6, "does nothing in a variant"),
        ('[model]\nlayers = [{ block = "A" }]\n[blocks.A]\nlayers = [{ fc = "outputs" }]', 6, "Give the block a param"),
        ('[model]\nlayers = [{ module = "a.B", args = ["in_channels"] }]', 4, "Put the layer in a block"),
        ('[model]\nlayers = [{ module = "a.B", args = ["input_size * widht"] }]', 4, "unknown name `widht`"),
        ('[model]\nlayers = ["softmax"]', 4, "`predict` applies it"),
        ("[model]\nlayers = []\n[params]\na = [[[[[1]]]]]", 6, "limit of 4"),
        ("[model]\nlayers = [" + "{ conv = 1, stride = 9999 }, " * 4 + "]", 4, "strides"),
        ("[model]\nwidth = 1.3\nlayers = [{ conv = 64 }, { conv = 64, groups = 32 }]", 5, "`width = 1.3` scales them"),
        ("targets = 2", 3, "does nothing for classification"),
    ],
)
def test_one_fault_gives_one_error_at_its_line(text, line, words, refusal):
    message = refusal(HEAD + text)
    assert re.findall(r"^spec.toml:(\d+): ", message, re.M) == [str(line)], message
    assert f"{line:>5} | {(HEAD + text).splitlines()[line - 1]}\n" in message
    assert words in message


def test_all_faults_are_reported_in_one_run(refusal):
    text = (
        "input = [3, 32, 32]\nclasses = true\n[model]\ndropout = 1\nlayers = [\n  { conv = 0 },\n"
        "  { conv = 8, groups = 3 },\n]\n[train]\nlr = nan\n"
    )
    assert re.findall(r"^spec.toml:(\d+): ", refusal(text), re.M) == ["2", "4", "6", "7", "10"]


def test_groups_must_divide_the_input_too_even_after_another_fault(refusal):
    text = HEAD + "[model]\nlayers = [\n{ conv = 0 },\n{ conv = 6 },\n{ conv = 8, groups = 4 },\n]"
    assert re.findall(r"^spec.toml:(\d+): ", refusal(text), re.M) == ["5", "7"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("input = [224, 224, 3]\nclasses = 4", "write [3, 224, 224]"),
        ("input = [28, 28, 1]\nclasses = 4", "write [1, 28, 28]"),
        ("input = [32, 32]\nclasses = 4", "channels, height and width"),
        ("input = [3, 32, 32]\nclasses = 1", "at least two classes"),
        ('input = [3, 32, 32]\nclasses = ["a", "a"]', "listed 2 times"),
        ("input = [3, 32, 32]", "`classes` is missing"),
        ("", "`input` is missing"),
        (HEAD.encode("utf-16"), "UTF-8"),
        (HEAD + "#" * 1_000_000, "limit of 1,000,000 bytes"),
        ("a = " + "[" * 5000 + "]" * 5000, "limit of 64"),
        ("a." * 5000 + "a = not read", "limit of 64"),
        (HEAD + "name = 0x" + "f" * 5000, "limit of 100 digits"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_faults_of_the_whole_file(text, words, refusal):
    assert words in refusal(text)


def test_a_project_needs_a_size_or_a_path(refusal):
    assert "set `path`" in refusal(HEAD, out="project")
    assert "no data at" in refusal(HEAD + '[data]\npath = "absent"', out="project")


def test_lists_cannot_grow_from_parameter_to_parameter():
    params = {"a": [1] * 90, "b": f"[{'a, ' * 90}]", "c": f"[{'b, ' * 90}]"}
    assert error_of(spec_of([], params=params)).startswith("spec: params.b: a list holds more than the limit of 1,000")
    assert "limit of 200" in error_of(spec_of([], params={f"p{number}": 1 for number in range(201)}))


def test_the_limit_on_layers_is_the_one_that_it_names():
    skipped = [{"relu": True, "when": False}]
    assert cnngen.explain(spec_of(skipped * 39_990))["parameters"] == 40
    assert "limit of 40,000 layers" in error_of(spec_of(skipped * 40_001))


def test_repeats_that_multiply_past_the_limit_are_refused_before_they_are_built(monkeypatch):
    blocks = {"Many": {"layers": [{"conv": 8, "repeat": 300}]}}
    assert cnngen.explain(spec_of([{"block": "Many", "repeat": 300, "when": False}], blocks=blocks))["parameters"] == 40
    built = []
    monkeypatch.setattr("cnngen.network.walk.check_map", lambda *arguments: built.append(arguments))
    assert "limit of 40,000 layers" in error_of(spec_of([{"block": "Many", "repeat": 300}], blocks=blocks))
    assert "limit of 40,000 layers" in error_of(spec_of([{"conv": 8, "repeat": 20_000}] * 3))
    assert "limit of 40,000 layers" in error_of(spec_of({"pattern": {"convs": 1000, "stages": 1000}}))
    growing = {"Grow": {"layers": [{"conv": 4}, {"concat": "input"}]}}
    assert "limit of 40,000 layers" in error_of(spec_of([{"block": "Grow", "repeat": 20_000}], blocks=growing))
    assert 0 < len(built) < 1000


def test_a_flood_of_faults_ends_after_fifty(refusal):
    for layer in ('{ add = "absent" }', '"absent"'):
        message = refusal(HEAD + "[model]\nlayers = [\n" + f"{layer},\n" * 300 + "]")
        assert re.findall(r"^spec.toml:(\d+): ", message, re.M) == [str(line) for line in range(5, 55)]
        assert message.endswith("... and more.\n")


@pytest.mark.parametrize("end", ["", "[model]\nbias = true\n"])
def test_a_list_of_tables_that_another_table_splits_gets_its_lines(end, refusal):
    layers = '[[model.layers]]\nmodule = "a.B"\n[data]\nsize = 9\n[model.layers.args]\na = 1\n'
    message = refusal(f"{HEAD}{layers}[[model.layers]]\nconv = 0\n{end}")
    assert message.startswith("spec.toml:10: `conv` is 0")


@pytest.mark.parametrize("path", ["~nobody-of-that-name/data", "long" * 2000], ids=["home", "long"])
def test_a_path_that_cannot_exist(path, refusal):
    assert "no data at" in refusal(f'{HEAD}[data]\npath = "{path}"', out="project")


def test_a_missing_spec(tmp_path):
    result = cli("explain", tmp_path / "none.toml")
    assert result.exit_code == 2
    assert "cannot read the spec" in result.stderr


def test_a_dict_gets_its_keys_in_place_of_lines():
    assert error_of(spec_of([{"conv": 0}])).startswith("spec: model.layers[0].conv: ")


def test_a_byte_order_mark_crlf_and_letter_case_change_nothing(tmp_path):
    plain, saved = tmp_path / "plain.toml", tmp_path / "saved.toml"
    plain.write_text(HEAD + '[model]\npreset = "standard"\n')
    saved.write_bytes(b"\xef\xbb\xbf" + (HEAD + '[model]\npreset = "Standard"\n').replace("\n", "\r\n").encode())
    assert cnngen.render(saved) == cnngen.render(plain)


def test_a_note_stays_a_comment():
    model = build_model(spec_of([{"conv": 4, "note": "one\nraise SystemExit\r\x00\u2028 " + "word " * 50}]))
    assert model.features[0].out_channels == 4


JUNK = [
    0,
    -1,
    1.5,
    10**30,
    float("inf"),
    True,
    "",
    "x",
    "1 +",
    "input",
    "auto",
    [],
    [[]],
    [0, 0],
    [[], []],
    {},
    {"a": 1},
]


def damaged(spec, rng):
    spec = copy.deepcopy(spec) | {"train": {"lr": 0.1}, "data": {"size": 100}, "params": {"a": 1}}
    for _ in range(rng.randint(1, 3)):
        parent = spec
        while True:
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if not (isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.9):
                break
            parent = parent[key]
        if rng.random() < 0.2 and len(parent) > 1:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(rng.choice(JUNK))
    return spec


def test_damaged_specs_give_a_model_or_an_error():
    refused = 0
    for seed in range(400):
        try:
            compile(cnngen.render(damaged(random_spec(seed), random.Random(seed)))["model.py"], "model.py", "exec")
        except cnngen.SpecError as error:
            assert error.problems, seed
            refused += 1
    assert 100 < refused < 400
