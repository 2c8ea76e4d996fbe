"""Every checkpoint that a preset lists, beside timm's model with the same weights, on real photos.

    python benchmarks/checkpoints.py PHOTOS [PRESET ...]

It downloads each at its pinned revision, and loads it as a rendered train.py does. It fails if a logit differs by 1e-4,
or if the preset's record of the statistics, size, crop or licence is not the repository's.
"""

import argparse
import json
import random
from pathlib import Path

import timm
import torch
from huggingface_hub import ModelCard, hf_hub_download
from PIL import Image

import cnngen
from cnngen.emit.transfer import transfer_constant
from cnngen.plan import make_plan
from cnngen.presets import Checkpoint, Preset, all_presets
from cnngen.runtime.training.pretrained import Transfer
from cnngen.runtime.training.published import download_weights

TOLERANCE = 1e-4


def check_record(checkpoint: Checkpoint) -> None:
    config, card = (
        hf_hub_download(checkpoint.repository, file, revision=checkpoint.revision)
        for file in ("config.json", "README.md")
    )
    facts = json.loads(Path(config).read_bytes())["pretrained_cfg"]
    theirs = facts["mean"], facts["std"], facts["input_size"][-1], facts["crop_pct"], ModelCard.load(card).data.license
    ours = checkpoint.mean, checkpoint.std, checkpoint.size, checkpoint.crop, str(checkpoint.licence).lower()
    if ours != theirs:
        raise SystemExit(f"{checkpoint.repository} is recorded as {ours}, but is {theirs}")


@torch.no_grad()
def largest_difference(preset: Preset, checkpoint: Checkpoint, photos: list[Path]) -> float:
    name = f"{checkpoint.repository}@{checkpoint.revision}"
    reference = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(reference))
    images = torch.stack([transform(Image.open(path).convert("RGB")) for path in photos])

    spec = {"input": list(images.shape[1:]), "classes": 1000, "model": {"preset": preset.name, "weights": name}}
    names = {"Transfer": Transfer}
    exec("\n".join([cnngen.render(spec)["model.py"], *transfer_constant(make_plan(spec, "model"))]), names)
    model = names["Net"]().eval()
    names["TRANSFER"].load(model, download_weights(name), classes=[])
    return (model(images) - reference(images)).abs().max().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("photos", type=Path, help="a folder with .jpg files, at any depth")
    parser.add_argument("presets", nargs="*", default=[name for name in all_presets() if name != "resnet"])
    parser.add_argument("--count", type=int, default=8, help="how many of the photos to use")
    args = parser.parse_args()
    photos = random.Random(0).sample(sorted(args.photos.rglob("*.jpg")), args.count)
    for preset in (all_presets()[name] for name in args.presets):
        for checkpoint in preset.checkpoints.values():
            check_record(checkpoint)
            difference = largest_difference(preset, checkpoint, photos)
            print(f"{preset.name:20} {checkpoint.repository:40} {difference:.1e}", flush=True)
            if not difference < TOLERANCE:
                raise SystemExit(f"{checkpoint.repository} does not give timm's outputs")


if __name__ == "__main__":
    main()
