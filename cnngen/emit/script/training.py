"""The statements of a script's training loop that follow from the decisions of [train]."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ...plan import Plan
from ...rules.decisions import Decision
from ...runtime.training.config import SHORT_RUN, WARM_UP
from ...spec.inputs import IMAGE
from ..text import commented, indented
from .limits import reads_folders
from .lines import block, explained, location, reasons

OPTIMIZERS = {"sgd": "SGD", "adam": "Adam", "adamw": "AdamW"}
STEPS = "args.epochs * len(batches)"


def network(plan: Plan) -> str:
    """The model between what comes before and after it in training."""
    is_image, is_single = plan.network.input_kind is IMAGE, plan.architecture.single_score
    modules = [*["normalize"] * is_image, "model", *["nn.ConstantPad1d((1, 0), 0)"] * is_single]
    whole = f"nn.Sequential({', '.join(modules)})" if len(modules) > 1 else "model"
    lines = commented(f"network = {whole}.to(args.device)", "the first class scores 0" if is_single else None, 1)
    hook = "network.register_forward_pre_hook(lambda _, inputs: (inputs[0] - shift) / scale)"
    return block(lines if is_image else [*lines, *commented(hook, "standardises each batch", 1)])


def optimizer(plan: Plan) -> str:
    train = plan.train
    name, parameters = OPTIMIZERS[train.optimizer.value], "groups" if plan.transfer else "model.parameters()"
    options: dict[str, Decision[Any]] = {"momentum": train.momentum} if name == "SGD" else {}
    if train.betas.source == "spec":  # the rules' betas are torch's own defaults
        options["betas"] = Decision(tuple(train.betas.value or ()), "spec", "")
    if train.weight_decay.value or name == "AdamW":  # the others have none unless they are given one
        options["weight_decay"] = train.weight_decay
    arguments = "".join(f", {key}={setting.value}" for key, setting in options.items())
    code = f"optimizer = optim.{name}({parameters}, args.lr{arguments})"
    reason = reasons(optimizer=train.optimizer, **options)
    return block([*commented(code, reason, 1), *scheduler(plan)])


def scheduler(plan: Plan) -> list[str]:
    train, make = plan.train, "scheduler = optim.lr_scheduler."
    if train.schedule.value == "step":
        size, reason = str(train.step_size.value), "epochs between drops, from the spec"
        if train.step_size.source == "rule":
            size = f"(args.epochs * (8 if args.epochs < {SHORT_RUN} else 3) + 5) // 10"
            reason = f"30% of the run, or 80% below {SHORT_RUN} epochs"
        code = f"{make}StepLR(optimizer, step_size * len(batches), {train.gamma.value})"
        return [*commented(f"step_size = {size}", reason, 1), *commented(code, reasons(gamma=train.gamma), 1)]
    if train.schedule.value == "cosine":
        return commented(f"{make}CosineAnnealingLR(optimizer, {STEPS})", train.schedule.reason, 1)
    if train.schedule.value == "linear":
        rise = f"rise, fall = {WARM_UP} * {STEPS}, {1 - WARM_UP} * {STEPS}"
        code = f"{make}LambdaLR(optimizer, lambda i: min(0.01 + i / rise, 1 - (i - rise) / fall, 1))"
        return [*commented(rise, train.schedule.reason, 1), code]
    return []


def step(plan: Plan) -> str:
    """One update, from a batch of inputs and its `targets`."""
    train, parts, inputs = plan.train, plan.train.accumulate.value, f"{plan.network.input_kind.name}s"
    backward = [f"loss = criterion(network({inputs}.to(args.device)), targets.to(args.device))", "loss.backward()"]
    if parts > 1:
        loop = f"for x, y in zip({inputs}.tensor_split({parts}), targets.tensor_split({parts}), strict=True):"
        part = f"(criterion(network(x.to(args.device)), y.to(args.device)) / {parts}).backward()"
        backward = [*commented(loop, reasons(accumulate=train.accumulate), 3), *indented([part])]
    lines = ["optimizer.zero_grad()", *backward]
    if train.clip.value:
        lines += commented(f"nn.utils.clip_grad_norm_(model.parameters(), {train.clip.value})", train.clip.reason, 3)
    lines.append("optimizer.step()")
    if train.schedule.value != "constant":
        lines.append("scheduler.step()")
    return block(lines, 3)


def rank(plan: Plan) -> str:
    monitor = plan.train.monitor
    sign = "-" if monitor.value in ("loss", "mae") else ""
    key = '-scores["loss"]' if monitor.value == "loss" else f'({sign}scores["{monitor.value}"], -scores["loss"])'
    return explained(f"ranks.append({key})", monitor.reason, 2)


def early_stopping(plan: Plan) -> str:
    patience = plan.train.patience
    if not patience.value:
        return ""
    since = "max(best_epoch, step_size)" if plan.train.schedule.value == "step" else "best_epoch"
    reason = reasons(patience=patience)
    return block([f"elif epoch - {since} >= {patience.value}:", *indented(commented("break", reason, 3))], 2)


def settings(plan: Plan) -> str:
    """The defaults of the flags."""
    train = plan.train
    flags: dict[str, Decision[float]] = {
        "EPOCHS": train.epochs,
        "BATCH_SIZE": train.batch_size,
        "LR": replace(train.lr, value=float(train.lr.value)),
        "SEED": train.seed,
    }
    return "\n".join(explained(f"{name} = {setting.value}", setting.reason, 0) for name, setting in flags.items())


def suits_mps(plan: Plan) -> bool:
    """Apple's backend pools adaptively only to sizes that divide the map's, or, for an image, that are multiples."""
    for op in plan.network.ops:
        if op.kind == "adaptive_avg_pool":
            sides = list(zip(op.inputs[0].shape[1:], op.output.shape[1:], strict=True))
            grows = plan.network.input_kind is IMAGE and all(old < new and new % old == 0 for old, new in sides)
            if not grows and any(old % new for old, new in sides):
                return False
    return True


def data_default(plan: Plan, out: Path) -> str:
    """The last arguments of the flag --data."""
    if plan.spec.data.path:
        return f"default={location(plan.spec.data.path, plan, out)}"
    holds = "class folders, or train/, val/ and test/ with them" if reads_folders(plan) else "for load_data"
    return f'required=True, help="{holds}"'
