"""The scripts that people write by hand: a Dataset, a DataLoader and torchvision's transforms.

training.py runs this in a process of its own. It trains a generated project's model with the rules' recipe and the
project's freezing, and prints its steady training images a second. The style "ceiling" loads nothing: it trains timm's
model, compiled, on a batch that is already on the device.
"""

import argparse
import importlib
import itertools
import sys
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn
from torchvision import tv_tensors
from torchvision.transforms import v2

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Files(torch.utils.data.Dataset):
    """Like ImageFolder, for the labels of any task."""

    def __init__(self, samples, task, channels, transform):
        self.samples, self.task, self.transform = samples, task, transform
        self.mode = "L" if channels == 1 else "RGB"
        self.slots = max(len(sample.boxes) for sample in samples) if task == "detection" else 0

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        sample = self.samples[index]
        image = Image.open(sample.path).convert(self.mode)
        if self.task == "segmentation":
            image, mask = self.transform(image, tv_tensors.Mask(Image.open(sample.mask)))
            return image, mask[0].long()
        if self.task == "detection":
            table = torch.tensor(sample.boxes).view(-1, 6)
            boxes = tv_tensors.BoundingBoxes(table[:, :4], format="XYXY", canvas_size=image.size[::-1])
            image, table[:, :4] = self.transform(image, boxes)
            return image, F.pad(table, (0, 0, 0, self.slots - len(table)), value=-1)
        return self.transform(image), sample.label if self.task == "classification" else torch.tensor(sample.values)


def transforms(script, task, stored_size):
    size = script.INPUT[1:]
    resize = [v2.Resize(min(size)), v2.CenterCrop(size)] if task == "classification" else [v2.Resize(size)]
    return v2.Compose(
        [
            *(resize if stored_size != size else []),
            *([v2.RandomHorizontalFlip()] if hasattr(script.Config, "flip") else []),
            *([v2.RandomRotation(script.Config.rotate)] if hasattr(script.Config, "rotate") else []),
            v2.ColorJitter(script.Config.brightness, script.Config.contrast),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize([0.5] * script.INPUT[0], [0.25] * script.INPUT[0]),
        ]
    )


def loss_for(script, task, classes, device):
    if task == "detection":  # torchvision has none for this head, so both sides use the project's
        return script.BoxLoss(script.GRIDS, script.INPUT[1:], torch.ones(classes, device=device))
    ignored = next(iter(getattr(script.DATA_OPTIONS, "ignore", ())), -100)
    return {"multilabel": nn.BCEWithLogitsLoss(), "regression": nn.MSELoss()}.get(
        task, nn.CrossEntropyLoss(ignore_index=ignored)
    )


def model_for(script, classes, timm_name):
    """The project's model or timm's, with the same layers frozen."""
    model = ours = script.Net()
    if timm_name:
        model = importlib.import_module("timm").create_model(timm_name, num_classes=len(classes))
    if hasattr(script, "TRANSFER"):
        pretrained = importlib.import_module("runtime.training.pretrained")
        weights = script.download_weights(script.WEIGHTS)
        script.TRANSFER.load(ours, weights, classes)
        script.TRANSFER.parameter_groups(ours, weights, script.Config.freeze, script.Config.lr)
        for key, weight in model.named_parameters() if timm_name else ():
            weight.requires_grad_(ours.get_parameter(pretrained.renamed(key, script.TRANSFER.key_map)).requires_grad)
        pretrained.freeze_statistics(model)
    return model


def images_per_second(options):
    sys.path.insert(0, str(options.project))
    script = importlib.import_module("train")
    config, task, tuned = script.Config(), script.DATA_OPTIONS.task, options.style != "plain"
    device, batch = torch.device("cuda" if torch.cuda.is_available() else "cpu"), config.batch_size
    dataset = getattr(script, options.reader).read(config.data.resolve(), script.DATA_OPTIONS)
    samples = dataset.splits["train"]
    files = Files(samples, task, script.INPUT[0], transforms(script, task, Image.open(samples[0].path).size[::-1]))
    sampler = torch.utils.data.RandomSampler(files, num_samples=10**8)
    loader = torch.utils.data.DataLoader(
        files, batch, sampler=sampler, num_workers=options.workers, pin_memory=device.type == "cuda"
    )

    torch.backends.cudnn.benchmark = tuned
    layout = torch.channels_last if tuned else torch.contiguous_format
    if options.style == "ceiling":
        images, targets = next(iter(loader))
        loader = itertools.repeat((images.to(device, memory_format=layout), targets.to(device)))
    model = model_for(script, dataset.classes, options.style == "ceiling" and options.model)
    model.to(device, memory_format=layout)
    parameters = [weight for weight in model.parameters() if weight.requires_grad]
    settings = {"lr": config.lr, "weight_decay": config.weight_decay, "fused": tuned or None}
    if hasattr(config, "momentum"):
        optimizer = torch.optim.SGD(parameters, momentum=config.momentum, **settings)
    else:
        optimizer = torch.optim.Adam(parameters, **settings)
    forward = torch.compile(model, mode="reduce-overhead") if options.style in ("compiled", "ceiling") else model
    loss_of = loss_for(script, task, len(dataset.classes), device)
    scaler = torch.amp.GradScaler(device.type, enabled=options.precision == "fp16")

    warm_up = 2 * options.workers + 3  # which also uses up what the workers read ahead
    for step, (images, targets) in enumerate(loader):
        if step == warm_up:
            torch.get_device_module(device).synchronize()
            start = time.perf_counter()
        elif step > warm_up and time.perf_counter() - start > options.seconds:
            break
        images, targets = images.to(device, non_blocking=True), targets.to(device, non_blocking=True)
        with torch.autocast(device.type, DTYPES[options.precision], enabled=options.precision != "fp32"):
            outputs = forward(images.contiguous(memory_format=layout))
        loss = loss_of(outputs.float(), targets)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(parameters, config.clip)
        scaler.step(optimizer)
        scaler.update()
    torch.get_device_module(device).synchronize()
    return batch * (step - warm_up) / (time.perf_counter() - start)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("reader")
    parser.add_argument("style", choices=["plain", "tuned", "compiled", "ceiling"])
    parser.add_argument("precision", choices=DTYPES)
    parser.add_argument("workers", type=int)
    parser.add_argument("seconds", type=float)
    parser.add_argument("model", help="timm's name for it, for the ceiling")
    print(images_per_second(parser.parse_args()))
