"""The statements of train.py that the rules choose: its criterion, its optimizer and its scheduler."""

from pathlib import Path
from typing import Any

from ..pinning import data_options
from ..plan import Plan
from .config import augment_keys, config_sections
from .features import has_tiers
from .text import comment_lines, commented
from .transfer import transfer_constant, weights_location

ADAM = "({parameters}, config.lr, config.betas, weight_decay=config.weight_decay, fused=True)"
OPTIMIZERS = {
    "sgd": "torch.optim.SGD({parameters}, config.lr, config.momentum, weight_decay=config.weight_decay, fused=True)",
    "adam": f"torch.optim.Adam{ADAM}",
    "adamw": f"torch.optim.AdamW{ADAM}",
    "muon": "Muon(model, config.lr, config.betas, config.weight_decay, bf16{pretrained})",
}
SCHEDULERS = {
    "step": "StepLR(optimizer, step_size * len(loader), config.gamma)",
    "cosine": "CosineAnnealingLR(optimizer, steps)",
    "linear": "LambdaLR(optimizer, lambda done: warm_up_and_decay(done / steps))",
    "constant": "ConstantLR(optimizer, factor=1)",
}
REGRESSION_LOSSES = {"mse": "nn.MSELoss()", "l1": "nn.L1Loss()", "huber": "nn.HuberLoss()"}


def training_values(plan: Plan, out: Path) -> dict[str, Any]:
    train, is_stepped = plan.train, plan.train.schedule.value == "step"
    optimizer = OPTIMIZERS[train.optimizer.value].format(
        parameters="parameters" if plan.transfer else "model.parameters()",
        pretrained=", pretrained=parameters[1:]" if plan.transfer else "",
    )
    scheduler = f"scheduler = torch.optim.lr_scheduler.{SCHEDULERS[train.schedule.value]}"
    return {
        "constants": constants(plan, out),
        "sections": config_sections(plan, out),
        "criterion": explained(f"return {criterion(plan)}", train.loss.reason),
        "optimizer": explained(f"optimizer = {optimizer}", train.optimizer.reason),
        "scheduler": ["step_size = config.step_size or default_step_size(config.epochs)"] * is_stepped
        + explained(scheduler, train.schedule.reason),
        "schedule": train.schedule.value,
        "stopping": ("config.patience" + ", counted_from=step_size" * is_stepped) if train.patience.value else "",
        "augment": [f"{key}=config.{key}" for key in augment_keys(plan)]
        + ["size=INPUT[1:]"] * bool(plan.augment.crop.value),
        "loader_arguments": loader_arguments(plan),
        "backbone_share": train.backbone_share.applies,
        "transfer": plan.transfer,
    }


def explained(statement: str, reason: str) -> list[str]:
    return (
        [*comment_lines(f"{reason[0].upper()}{reason[1:]}.", depth=1), statement]
        if len(statement) > 60
        else commented(statement, reason, depth=1)
    )


def constants(plan: Plan, out: Path) -> list[str]:
    options = {name: repr(value) for name, value in data_options(plan.spec).items()} | {"classes": "CLASSES"}
    if options.pop("input", None) and plan.data.format.value == "arrays":
        options["input"] = "INPUT"
    lines = [] if plan.spec.data.val else comment_lines(plan.data.val.reason.capitalize())
    lines.append(f"DATA_OPTIONS = DataOptions({', '.join(f'{name}={value}' for name, value in options.items())})")
    if plan.network.grids:
        lines += commented(f"GRIDS = {plan.network.grids}", "the rows and columns of each level of the detector")
    if plan.transfer:
        origin = f"from Hugging Face; {plan.transfer.checkpoint.terms}" if plan.transfer.checkpoint else None
        lines += [*commented(f"WEIGHTS = {weights_location(plan, out)}", origin), *transfer_constant(plan)]
    return lines


def criterion(plan: Plan) -> str:
    """torch's own loss wherever that serves."""
    train, is_weighted = plan.train, bool(plan.train.class_weights.value)
    weights = "class_weights(data, config.class_weights)" if is_weighted else "class_weights(data)"
    match plan.spec.task:
        case "classification":
            arguments = [weights] * is_weighted + ["label_smoothing=config.label_smoothing"] * bool(
                train.label_smoothing.value
            )
            kind = "CrossEntropyLoss" if is_weighted or plan.architecture.single_score else "nn.CrossEntropyLoss"
            return f"{kind}({', '.join(arguments)})"
        case "multilabel":
            return f"nn.BCEWithLogitsLoss({f'pos_weight={weights}' * is_weighted})"
        case "regression":
            return REGRESSION_LOSSES[train.loss.value]
        case "segmentation":
            return f"SegmentationLoss({weights}, {train.loss.value!r})"
        case _:
            return f"BoxLoss(GRIDS, INPUT[1:], {weights})"


def loader_arguments(plan: Plan) -> str:
    """Those after the dataset. Batch norm or `accumulate` may need more than one image in a batch."""
    arguments = ["config.batch_size", "device", *["config.tier"] * has_tiers(plan)]
    factors = [str(plan.network.min_batch)] * (plan.network.min_batch > 1)
    factors += ["config.accumulate"] * (plan.train.accumulate.value > 1)
    arguments += [f"min_batch={' * '.join(factors)}"] * bool(factors)
    return ", ".join(arguments + ["min_steps=config.min_steps"] * (plan.train.min_steps.value > 1))
