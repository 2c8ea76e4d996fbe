"""Generated train.py beside handwritten scripts, for signals and volumes: the same model, recipe and batch.

    python benchmarks/kinds.py DATA [signals] [volumes] [--precision fp32]

DATA holds ucr/ECG5000/ and hippocampus/. Figures are steady training signals, or patches, a second. The scripts keep
their data in memory, and augment each item in a Dataset. "plain" is fp32; "tuned" has the project's precision, a fused
optimizer and channels-last filters.
"""

import argparse
import importlib.util
import itertools
import random
import time
from pathlib import Path

import nibabel
import numpy as np
import torch
import torch.nn.functional as F
from processes import epochs_of, scratch_folder, seconds_of

import cnngen

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
PATCH = (40, 56, 40)
SPECS = {
    "signals": {
        "input": [1, 140],
        "model": {"preset": "inception_time"},
        "data": {"path": "ucr/ECG5000"},
        "train": {"optimizer": "adam", "batch_size": 16},
    },
    "volumes": {
        "task": "segmentation",
        "input": [1, *PATCH],
        "model": {"preset": "unet3d"},
        "params": {"width": 8},
        "data": {"path": "hippocampus"},
        "train": {"optimizer": "adam", "batch_size": 2},
    },
}


class Signals(torch.utils.data.Dataset):
    """Shifts and scales each signal."""

    def __init__(self, root):
        self.table = torch.tensor(np.loadtxt(root / "ECG5000_TRAIN.tsv"), dtype=torch.float32)

    def __len__(self):
        return len(self.table)

    def __getitem__(self, index):
        row = self.table[index]
        return row[None, 1:].roll(random.randint(-7, 7), 1) * random.uniform(0.9, 1.1), row[0].long() - 1


class Volumes(torch.utils.data.Dataset):
    """Pads or crops each volume to a patch, and turns, shifts, zooms and scales it."""

    def __init__(self, root):
        self.pairs = []
        for path in sorted((root / "images").glob("*.nii.gz"))[:64]:
            scan, mask = (nibabel.load(root / folder / path.name).get_fdata().T for folder in ("images", "labels"))
            pair = torch.tensor(np.stack([(scan - scan.mean()) / scan.std(), mask]), dtype=torch.float32)
            self.pairs.append(
                F.pad(pair, [n for a, b in zip(PATCH[::-1], scan.shape[::-1], strict=True) for n in (0, a - b)])
            )

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, index):
        scan, mask = self.pairs[index][:, None, None]
        grid = F.affine_grid((torch.eye(3, 4) + 0.1 * torch.rand(3, 4) - 0.05)[None], scan.shape, align_corners=False)
        mask = F.grid_sample(mask, grid, "nearest", align_corners=False)[0, 0].long()
        return F.grid_sample(scan, grid, align_corners=False)[0] * random.uniform(0.9, 1.1), mask


def handwritten(project, dataset, batch, tuned, bf16, seconds):
    module = importlib.util.module_from_spec(spec := importlib.util.spec_from_file_location("m", project / "model.py"))
    spec.loader.exec_module(module)
    model = module.Net().to(DEVICE)
    if tuned and isinstance(dataset, Volumes):
        model.to(memory_format=torch.channels_last_3d)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, weight_decay=1e-4, fused=tuned or None)
    sampler = torch.utils.data.RandomSampler(dataset, num_samples=10**6)
    loader = iter(torch.utils.data.DataLoader(dataset, batch, sampler=sampler, num_workers=4 * (DEVICE.type == "cuda")))
    for step in itertools.count(-3):
        if step == 0:
            torch.get_device_module(DEVICE).synchronize()
            start = time.perf_counter()
        elif step > 0 and time.perf_counter() - start > seconds:
            torch.get_device_module(DEVICE).synchronize()
            return batch * step / (time.perf_counter() - start)
        inputs, targets = (each.to(DEVICE) for each in next(loader))
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=bf16):
            outputs = model(inputs)
        optimizer.zero_grad()
        F.cross_entropy(outputs.float(), targets).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("kinds", nargs="*", default=list(SPECS))
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="bf16" if DEVICE.type == "cuda" else "fp32")
    parser.add_argument("--seconds", type=float, default=5, help="for which each script is timed")
    parser.add_argument("--rounds", type=int, default=1, help="the median of this many")
    options = parser.parse_args()
    print(f"torch {torch.__version__}, {DEVICE.type}, {torch.get_num_threads()} threads, {options.precision}")
    with scratch_folder() as scratch:
        for kind in options.kinds:
            spec, project = SPECS[kind], scratch / kind
            root = options.data.resolve() / spec["data"]["path"]
            cnngen.render(spec | {"data": {"path": root}, "output": {"extras": [], "omit": []}}, project)
            dataset, batch = (Signals if kind == "signals" else Volumes)(root), spec["train"]["batch_size"]
            rounds = []
            for run in (project / str(number) for number in range(options.rounds)):
                seconds_of(project / "train.py", "--out", run, "--epochs", "2", "--precision", options.precision)
                plain = handwritten(project, dataset, batch, False, False, options.seconds)
                tuned = handwritten(project, dataset, batch, True, options.precision == "bf16", options.seconds)
                rounds.append((epochs_of(run)[-1]["images_per_second"], plain, tuned))
            ours, plain, tuned = np.median(rounds, axis=0)
            print(f"{kind}: generated {ours:,.1f}, plain {plain:,.1f}, tuned {tuned:,.1f}", end="; ")
            print(f"{ours / max(plain, tuned):.2f}x the best script", flush=True)


if __name__ == "__main__":
    main()
