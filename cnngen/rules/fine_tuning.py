"""What `recipe = "fast"` does for a network that starts from pretrained weights."""

from ..network.network import Network
from ..spec.schema import Spec
from ..spec.tasks import TASKS
from .decisions import Rule
from .training import why_no_views
from .views import view_count


def fine_tuning_recipe(spec: Spec, network: Network | None) -> dict[str, Rule]:
    """The rules that replace those for training from scratch, by key."""
    is_dense, size = TASKS[spec.task].dense, spec.data.size or 0
    recipe: dict[str, Rule] = {}
    if not spec.train.optimizer:
        recipe["optimizer"] = ("adamw", "AdamW fine-tunes pretrained weights")
        recipe["weight_decay"] = (0.05, "the usual decay")
        recipe["lr"] = (0.002 if is_dense else 0.001, "the rate of the new layers")
    if network:
        has_batch_norm = any(op.kind == "batch_norm" and op.id in network.backbone_ops for op in network.ops)
        recipe["backbone_share"] = (
            (0.3, "of `lr`, for the pretrained layers; batch norm steadies them")
            if has_batch_norm
            else (0.05, "of `lr`, for the pretrained layers; without batch norm a high rate undoes them")
        )
    if spec.model.freeze == "all" and not why_no_views(spec):
        recipe["views"] = (view_count(size), "of each image; the frozen layers run once on each")
    if spec.task == "classification":
        recipe["label_smoothing"] = (0.1, "keeps a short run from growing overconfident")
    if spec.task == "detection":
        recipe["mosaic"] = (0.5, "the share of images that are made from parts of four")
    if not is_dense:
        recipe["epochs"] = (10, "pretrained weights need few; --epochs lengthens the run, and the schedule follows")
    return recipe
