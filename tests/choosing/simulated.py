"""Results of imagined models, each as the arguments of its task's metrics. `skill` has a value for each image."""

from collections import defaultdict
from statistics import NormalDist

import numpy as np

from cnngen.runtime.training import metrics
from cnngen.runtime.training.metrics import WORK, intervals


def classification(rng, skill, classes=3):
    truth = rng.integers(classes, size=len(skill))
    wrong = (truth + rng.integers(1, classes, len(skill))) % classes
    return {"truth": truth, "guess": np.where(rng.random(len(skill)) < skill, truth, wrong)}


def scores_for(rng, truth, skill):
    """Their sign is right with the probability `skill`."""
    distance = np.array([NormalDist().inv_cdf(each) for each in skill.clip(1e-6, 1 - 1e-6)])
    return (distance * (2 * truth.T - 1)).T + rng.normal(size=truth.shape)


def two_classes(rng, skill):
    truth = (rng.random(len(skill)) < 0.35).astype(int)
    score = scores_for(rng, truth, skill)
    return {"truth": truth, "guess": (score > 0).astype(int), "score": score}


def multilabel(rng, skill, classes=4):
    truth = rng.random((len(skill), classes)) < 0.3
    score = scores_for(rng, truth, skill)
    return {"truth": truth, "score": score, "given": score > 0}


def regression(rng, skill):
    truth = rng.normal(size=(len(skill), 1))
    return {"truth": truth, "predicted": truth + rng.normal(size=truth.shape) * np.sqrt(1 - skill[:, None])}


def segmentation(rng, skill, classes=3):
    truth = rng.gamma(2, 1000, (len(skill), classes)).astype(int)
    recall = rng.beta(20 * skill, 20 * (1 - skill))[:, None]  # some images are far harder than others
    right = rng.binomial(truth, recall)
    return {"truth": truth, "guess": right + np.roll(truth - right, 1, axis=1), "right": right}


def detection(rng, skill, classes=3, boxes=4, false=2):
    truth = rng.poisson(boxes / classes, (len(skill), classes))
    found, wrong = rng.binomial(truth, skill[:, None]), rng.poisson(false / classes, truth.shape)
    cells = np.concatenate([np.repeat(np.arange(truth.size), each.ravel()) for each in (found, wrong)])
    (image, label), is_real = np.divmod(cells, classes), np.arange(len(cells)) < found.sum()
    score, overlap = scores_for(rng, is_real, skill[image]), rng.uniform(0.5, 1, len(cells)) * is_real
    at_cutoff = [np.bincount(image[chosen], minlength=len(skill)) for chosen in ((score > 0) & is_real, score > 0)]
    order, fate = np.lexsort((-score, label)), (overlap[:, None] >= np.linspace(0.5, 0.95, 10)).astype(np.int8)
    ranked = {"image": image[order], "label": label[order], "fate": fate[order]}
    return {"truth": truth, "at_cutoff": np.transpose(at_cutoff), **ranked}


def draw(task, rng, images, skill, group):
    """The images of a group share its difficulty."""
    skills = rng.beta(4 * skill, 4 * (1 - skill), images // group) if group > 1 else np.full(images, skill)
    return globals()[task](rng, skills.repeat(group))


def coverage(task, images, skill, group, trials, draws=100):
    """How often each interval holds the figure of 100,000 images. Those of the first class stand for all classes."""
    rng, held = np.random.default_rng(0), defaultdict(list)
    truth = getattr(metrics, task)(**draw(task, rng, 100_000, skill, group))(np.ones(100_000, int))
    for _ in range(trials):
        table = draw(task, rng, images, skill, group)
        found = intervals(getattr(metrics, task)(**table), np.arange(images) // group, WORK // draws)
        for name, (low, high) in found["overall"].items():
            held[name].append(low <= truth["overall"][name] <= high)
        for name, ((low, high), *_) in found["per_class"].items():
            held[f"a class's {name}"].append(low <= truth["per_class"][name][0] <= high)
    return {name: float(np.mean(each)) for name, each in held.items()}
