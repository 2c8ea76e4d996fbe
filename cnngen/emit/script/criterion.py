"""The statements that define a script's `criterion`, for each task."""

from ...plan import Plan
from ..text import commented, indented
from .lines import block, explained, listed, reasons

REGRESSION = {"mse": "mse_loss", "l1": "l1_loss", "huber": "huber_loss"}
# From the training split's `counts` or `pixels`, which the task's template defines. An absent class gets 0.
BALANCED = {
    "classification": "(counts.gt(0) / counts.clamp(min=1))",
    "multilabel": '((len(splits["train"]) - counts).clamp(min=1) / counts.clamp(min=1))',
    "segmentation": "torch.stack(pixels).sum(0)[: len(classes)].reciprocal().nan_to_num(posinf=0)",
}


def criterion(plan: Plan) -> str:
    train, task = plan.train, plan.spec.task
    if task == "regression":
        code = f"return nn.functional.{REGRESSION[train.loss.value]}(outputs, (targets - center) / spread)"
        return explained(code, train.loss.reason, 2)
    weights = class_weights(plan)
    if "dice" in train.loss.value:
        return "\n".join([*weights, with_dice(plan, bool(weights))])
    arguments = [f"{'pos_weight=' if task == 'multilabel' else ''}weight"] if weights else []
    if train.label_smoothing.value:
        arguments.append(f"label_smoothing={train.label_smoothing.value}")
    if task == "segmentation":
        arguments.append("ignore_index=IGNORED")
    code = f"criterion = nn.{'BCEWithLogits' if task == 'multilabel' else 'CrossEntropy'}Loss({', '.join(arguments)})"
    reason = reasons(label_smoothing=train.label_smoothing) if train.label_smoothing.value else train.loss.reason
    return "\n".join([*weights, explained(code, reason)])


def class_weights(plan: Plan) -> list[str]:
    """Defines `weight`, if the spec asks for one."""
    weights = plan.train.class_weights.value
    if weights == "balanced":
        return [explained(f"weight = {BALANCED[plan.spec.task]}.to(args.device)", "balanced")]
    if not isinstance(weights, list):
        return []
    return [listed(plan, "weight = torch.tensor([", map(repr, map(float, weights)), 1, "]).to(args.device)")]


def with_dice(plan: Plan, weighted: bool) -> str:
    loss = plan.train.loss
    dice = "((1 - dice) * weight).sum() / weight.sum()" if weighted else "1 - dice.mean()"
    entropy = f"nn.functional.cross_entropy(outputs, masks, {'weight, ' if weighted else ''}ignore_index=IGNORED)"
    kind = plan.network.input_kind
    summed = (0, *range(2, 2 + len(kind.axes)))
    body = [
        f"truth = masks[:, None] == torch.arange(len(classes), device=masks.device)[:{', None' * len(kind.axes)}]",
        f"guess = outputs.softmax(1) * truth.any(1, keepdim=True)  # 0 where a {kind.cell} is ignored",
        f"dice = (2 * (guess * truth).sum({summed}) + 1) / ((guess + truth).sum({summed}) + 1)",
        *([f"entropy = {entropy}"] if "cross_entropy" in loss.value else []),
        *commented(f"return {'entropy + ' if 'cross_entropy' in loss.value else ''}{dice}", loss.reason, 2),
    ]
    return block(["", "def criterion(outputs: Tensor, masks: Tensor) -> Tensor:", *indented(body), ""])
