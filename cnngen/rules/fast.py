"""`recipe = "fast"`: the settings that reached the best validation score soonest."""

from math import ceil, prod

from ..network.graph import Op
from ..network.network import Network
from ..spec.inputs import IMAGE, SIGNAL, kind_of
from ..spec.schema import Spec
from .data import is_tiled
from .decisions import Rule
from .fine_tuning import fine_tuning_recipe

EPOCHS = 30
MIN_UPDATES, SIGNAL_UPDATES = 300, 900
STEPS_PER_EPOCH = 80  # the batch is the largest power of two that leaves about this many
MIN_BATCH, MAX_BATCH = 16, 512
MAX_PIXELS = 2**22  # in a batch, so that it fits an ordinary GPU
LARGE_DATA_SET = 20_000  # from this many images, a short run does not overfit
NO_ROTATION: Rule = (0.0, "resampling blurs the image")
DENSE_LR: Rule = (0.004, "a target for each cell steadies the gradient, which bears a high rate")

BY_TASK: dict[str, dict[str, Rule]] = {
    "classification": {"label_smoothing": (0.2, "keeps a short run from growing overconfident")},
    "multilabel": {
        "optimizer": ("adamw", "AdamW scored best on multilabel"),
        "rotate": NO_ROTATION,
        "shift": (0.05, "a small shift keeps every labelled thing in view"),
    },
    "regression": {"lr": (0.001, "a gentle rate gave the least error")},
    "segmentation": {
        "lr": DENSE_LR,
        "loss": ("cross_entropy+dice", "Dice lifts the small classes"),
        "rotate": (5.0, "degrees; cameras tilt"),
        "zoom": (0.4, "things come in many sizes"),
        "shift": (0.1, "things come in many places"),
    },
    "detection": {
        "lr": DENSE_LR,
        "zoom": (0.3, "things come in many sizes"),
        "shift": (0.1, "things come in many places"),
    },
}
BY_KIND: dict[str, dict[str, dict[str, Rule]]] = {
    "signal": {},
    "volume": {
        "classification": {"epochs": (15, "a short run; --epochs lengthens it, and the schedule follows")},
        "segmentation": {
            "epochs": (10, "a short run; --epochs lengthens it, and the schedule follows"),
            "batch_size": (2, "a patch has voxels enough to steady the gradient, so the steps can be many"),
        },
    },
}


def fast_recipe(spec: Spec, network: Network | None) -> dict[str, Rule]:
    """The rules that replace the plain ones, by key."""
    recipe: dict[str, Rule] = {
        "optimizer": ("muon", "Muon on the filters, and AdamW on the rest, learn most in an epoch"),
        "schedule": ("linear", "warms up for 10% of the run, then falls to 0"),
        "epochs": (EPOCHS, "a short run; --epochs lengthens it, and the schedule follows"),
        **BY_TASK.get(spec.task, {}),
    }
    if network and not suits_muon(network):
        recipe["optimizer"] = ("adamw", "Muon needs convolutions that feed a batch norm")
        recipe["lr"] = (0.001, "a gentle rate, for a network with little normalisation")
    if spec.train.optimizer:  # the recipe's rates were tuned for its own optimizer
        recipe.pop("lr", None)
    if spec.data.fit == "tile":
        recipe["shift"] = (0.0, "patches are drawn from anywhere already")
    if spec.task == "classification":
        recipe |= classification_augmentation(spec.data.size or 0)
    if spec.augment.crop:
        recipe["shift"] = (0.0, "each crop is from another place already")
    if spec.model.weights:  # the optimizer and its rate are for weights that start at random
        recipe = {key: rule for key, rule in recipe.items() if key not in ("optimizer", "lr")}
        recipe |= fine_tuning_recipe(spec, network)
    if (kind := kind_of(spec.input)) is not IMAGE:
        recipe |= BY_KIND[kind.name].get(spec.task, {})
    if size := spec.data.size:
        recipe.setdefault("batch_size", batch_size(spec, size))
        updates = SIGNAL_UPDATES if kind is SIGNAL else MIN_UPDATES
        steps = ceil(updates / recipe["epochs"][0])
        if not is_tiled(spec) and size // (spec.train.batch_size or recipe["batch_size"][0]) < steps:
            recipe["min_steps"] = (steps, f"in an epoch, so that {size:,} images still get {updates} updates")
    return recipe


def is_muon_filter(op: Op) -> bool:
    """Whether Muon, and not its AdamW, updates this layer: an ungrouped convolution without a bias."""
    return (
        op.kind in ("conv", "depthwise")
        and "bias" not in op.weights
        and op.weights["weight"][1] == op.inputs[0].shape[0]
    )


def suits_muon(network: Network) -> bool:
    """Whether Muon would update most of the convolutions' parameters."""
    convs = [op for op in network.ops if op.kind == "conv"]
    return 2 * sum(op.parameters for op in convs if is_muon_filter(op)) > sum(op.parameters for op in convs)


def classification_augmentation(size: int) -> dict[str, Rule]:
    if size < LARGE_DATA_SET:
        few = f"fewer than {LARGE_DATA_SET:,} images need the variety"
        return {"rotate": NO_ROTATION, "shift": (0.1, few), "zoom": (0.3, few)}
    no_jitter: Rule = (0.0, f"{LARGE_DATA_SET:,} images and more are varied enough")
    return {
        "rotate": NO_ROTATION,
        "shift": (0.06, "by whole pixels, which does not blur"),
        "brightness": no_jitter,
        "contrast": no_jitter,
    }


def batch_size(spec: Spec, size: int) -> Rule:
    pixels = prod(spec.input[1:]) * (2 if spec.task == "segmentation" else 1)  # its maps stay large
    by_steps, by_memory = min(max(size // STEPS_PER_EPOCH, MIN_BATCH), MAX_BATCH), max(MAX_PIXELS // pixels, 4)
    batch = 1 << (min(by_steps, by_memory).bit_length() - 1)  # rounds down to a power of two
    if by_memory < by_steps:
        return batch, "the most images of this size that fit an ordinary GPU"
    unit = "patches" if is_tiled(spec) else f"{size:,} training images"
    return batch, f"{unit}: large enough to run fast, small enough for many steps"
