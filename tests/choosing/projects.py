"""Data and specs for runs that take a moment."""

import numpy as np
from PIL import Image


def noisy_images(root, classes=("dark", "light"), seed=0):
    rng = np.random.default_rng(seed)
    for label, name in enumerate(classes):
        (root / name).mkdir(parents=True)
        for index in range(30):
            pixels = rng.normal(rng.normal(100 + 40 * label, 25), 30, (8, 8, 3)).clip(0, 255)
            Image.fromarray(pixels.astype(np.uint8)).save(root / name / f"p{index // 3}_{index}.png")
    return root


def spec_for(data, group=None, **keys):
    usual = {"input": [3, 8, 8], "model": {"layers": [{"conv": 4}]}, "augment": {"enabled": False}}
    table = {"path": str(data)} | ({"group": group} if group else {})
    return usual | {"data": table, "train": {"epochs": 2, "optimizer": "adam", "lr": 0.05}} | keys
