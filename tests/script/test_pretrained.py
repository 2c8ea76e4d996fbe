"""Scripts that start from trained weights."""

from unittest import mock

import pytest
import torch
from safetensors.torch import save_file
from torchvision import models

from tests.data.helpers import class_folders
from tests.script.helpers import imported, run, small_spec
from tests.support import build_model


def changed_modules(spec, folder, start):
    run(spec, folder, "--data", class_folders(folder / "data", a=5, b=5, c=5), "--epochs", 1)
    best = torch.load(folder / "run" / "best.pt", weights_only=True)
    keys = [key for key in start if "num_batches" not in key and not torch.equal(start[key], best["model"][key])]
    return {key.partition(".")[0] for key in keys}, best


def test_imagenet_weights_are_fetched_and_partly_frozen(tmp_path):
    spec = small_spec(input=[3, 32, 32], model={"preset": "resnet18", "weights": "imagenet"})
    start = build_model(spec, num_classes=1000).state_dict()
    download = mock.Mock(side_effect=lambda url, path: save_file(start, path))
    with mock.patch.multiple(torch.hub, download_url_to_file=download, get_dir=lambda: tmp_path / "hub"):
        changed, best = changed_modules(spec, tmp_path, start)
    folder = "https://huggingface.co/timm/resnet18.a1_in1k/resolve/491b427b45c94c7fb0e78b5474cc919aff584bbf"
    assert download.call_args[0][0] == f"{folder}/model.safetensors"
    assert changed == {"layer4", "fc"}
    assert best["preprocessing"]["mean"] == [0.485, 0.456, 0.406]


@pytest.mark.parametrize(("classes", "changed"), [(["a", "b", "c"], set()), (["x", "y", "z"], {"classifier"})])
def test_an_earlier_checkpoint_brings_its_statistics_and_its_head(tmp_path, classes, changed):
    start = build_model(small_spec(model={"preset": "shallow"})).state_dict()
    inputs = {"mean": [0.1, 0.2, 0.3], "std": [0.4, 0.5, 0.6]}
    torch.save({"format": 1, "model": start, "classes": classes, "preprocessing": inputs}, tmp_path / "old.pt")
    model = {"preset": "shallow", "weights": str(tmp_path / "old.pt"), "freeze": "all"}
    found, best = changed_modules(small_spec(model=model, train={"lr": 1e-30}), tmp_path, start)
    assert found == changed and inputs.items() <= best["preprocessing"].items()


def test_torchvisions_file_loads_by_its_keys_and_a_deeper_one_is_refused(tmp_path):
    theirs, path = models.squeezenet1_1(), tmp_path / "weights.pth"
    torch.save(theirs.state_dict(), path)
    script = imported(
        small_spec(labels=1000, input=[3, 64, 64], model={"preset": "squeezenet1_1", "weights": str(path)})
    )
    script.load_pretrained(ours := script.Net(), [])
    images = torch.rand(2, 3, 64, 64)
    torch.testing.assert_close(ours.eval()(images), theirs.eval()(images))
    torch.save(models.resnet34().state_dict(), path)
    script = imported(small_spec(model={"preset": "resnet18", "weights": str(path)}))
    with pytest.raises(SystemExit, match="deeper network"):
        script.load_pretrained(script.Net(), [])
