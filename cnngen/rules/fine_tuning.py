"""What `recipe = "fast"` does for a network that starts from pretrained weights."""

from ..network.network import Network
from ..spec.schema import Spec
from ..spec.tasks import TASKS
from .decisions import Rule
from .training import has_new_decoder, why_no_views
from .views import view_count

FOLLOWS = "--epochs lengthens the run, and the schedule follows"


def fine_tuning_recipe(spec: Spec, network: Network | None) -> dict[str, Rule]:
    """The rules that replace those for training from scratch, by key."""
    size, recipe = spec.data.size or 0, rates(spec, network)
    if spec.model.freeze == "all" and not why_no_views(spec):
        views = view_count(size, spec.task, spec.model.freeze)
        recipe["views"] = (views, "of each image; the frozen layers run once on each")
    if spec.task == "classification":
        recipe["label_smoothing"] = (0.1, "keeps a short run from growing overconfident")
    if spec.task == "detection":
        recipe["mosaic"] = (0.5, "the share of images that are made from parts of four")
    if TASKS[spec.task].dense:
        recipe["epochs"] = (20, f"a short run; {FOLLOWS}")
    elif spec.train.views and spec.model.freeze != "all":
        recipe["epochs"] = (5, f"the last stage soon overfits a few views; {FOLLOWS}")
        recipe["backbone_share"] = (0.2, "of `lr`, for the last stage")
        if size >= 1_000:
            recipe["batch_size"] = (32, "the last stage has many weights to update, for few pixels")
    else:
        recipe["epochs"] = (10, f"pretrained weights need few; {FOLLOWS}")
    return recipe


def rates(spec: Spec, network: Network | None) -> dict[str, Rule]:
    """The optimizer, the rate of the new layers, and the share of it that suits the backbone."""
    recipe: dict[str, Rule] = {}
    with_muon = has_new_decoder(spec) and spec.train.optimizer in (None, "muon")
    if with_muon or not spec.train.optimizer:
        recipe["optimizer"] = ("adamw", "AdamW fine-tunes pretrained weights")
        recipe["weight_decay"] = (0.05, "the usual decay")
        recipe["lr"] = (0.004 if with_muon else 0.001, "the rate of the new layers")
    if with_muon:
        recipe["optimizer"] = ("muon", "Muon on the new filters, and AdamW on the rest, learn most in an epoch")
    if network:
        if any(op.kind == "batch_norm" and op.id in network.backbone_ops for op in network.ops):
            share, why = 0.3, "batch norm steadies them"
        else:
            share, why = 0.05, "without batch norm a high rate undoes them"
        recipe["backbone_share"] = (share / 2 if with_muon else share, f"of `lr`, for the pretrained layers; {why}")
    return recipe
