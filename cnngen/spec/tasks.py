"""What the generator knows about each task. How a task trains and scores is in runtime/."""

from dataclasses import dataclass
from typing import Literal

TaskName = Literal["classification", "multilabel", "regression", "segmentation", "detection", "features"]
BEST_F1 = "(default: the one with the best validation F1)"


@dataclass(frozen=True, kw_only=True)
class Task:
    """The fixed facts of one task, and its defaults."""

    name: TaskName
    labels_key: Literal["classes", "targets"] = "classes"  # the spec's key for what is predicted
    dense: bool = False  # predicts for each pixel or grid cell, not once for the image
    head: Literal["linear", "pixels", "boxes", "none"] = "linear"  # what follows the spec's layers
    exclusive: bool = False  # the classes compete in a softmax, so there must be two or more

    preset: str = "standard"
    fit: Literal["crop", "pad", "stretch"] = "stretch"
    losses: tuple[str, ...]  # the default first
    loss_reason: str  # for the default
    metrics: tuple[str, ...]  # the main one first

    # For the docstrings of model.py: {count} labels, held by the argument {name}; {output} is the output's shape.
    output_summary: str
    output_shape: str
    predict_summary: str  # what the model's `predict` method returns
    predict_code: tuple[str, ...]  # its body
    onnx_output: str  # its name in an exported file
    onnx_meaning: str
    prediction_key: str  # the main key of a prediction
    cutoffs: tuple[tuple[str, str], ...] = ()  # the flags that turn scores into answers, with their help

    @property
    def has_classes(self) -> bool:
        return self.labels_key == "classes"

    @property
    def trains(self) -> bool:
        """Whether it has labels and a loss. A task without them gives a model alone."""
        return self.head != "none"


TASKS: dict[str, Task] = {
    task.name: task
    for task in (
        Task(
            name="classification",
            exclusive=True,
            fit="crop",
            losses=("cross_entropy", "bce"),
            loss_reason="one class for each image",
            metrics=("accuracy",),
            output_summary="{count} class scores",
            output_shape="(N, {name}) logits",
            predict_summary="Class probabilities",
            predict_code=("return self(x).softmax(dim=1)",),
            onnx_output="probabilities",
            onnx_meaning="(N, classes) probabilities",
            prediction_key="label",
            cutoffs=(("threshold", "the probability from which the second class is chosen (default: the run's)"),),
        ),
        Task(
            name="multilabel",
            losses=("bce",),
            loss_reason="each label is a yes or no of its own",
            metrics=("mean_ap",),
            output_summary="{count} label scores",
            output_shape="(N, {name}) logits",
            predict_summary="The probability of each label",
            predict_code=("return self(x).sigmoid()",),
            onnx_output="probabilities",
            onnx_meaning="(N, labels) probabilities",
            prediction_key="labels",
            cutoffs=(("threshold", f"a label's minimum probability {BEST_F1}"),),
        ),
        Task(
            name="regression",
            labels_key="targets",
            losses=("mse", "l1", "huber"),
            loss_reason="squared error, on standardised targets",
            metrics=("mae", "r2"),
            output_summary="{count} predicted values",
            output_shape="(N, {name}) values",
            predict_summary="The values, on the scale that the model was trained on",
            predict_code=("return self(x)",),
            onnx_output="values",
            onnx_meaning="(N, targets) values in the labels' own units",
            prediction_key="values",
        ),
        Task(
            name="segmentation",
            head="pixels",
            dense=True,
            exclusive=True,
            preset="unet",
            losses=("cross_entropy", "dice", "cross_entropy+dice"),
            loss_reason="one class for each pixel",
            metrics=("miou", "dice"),
            output_summary="{count} class scores for each pixel",
            output_shape="(N, {name}, H, W) logits",
            predict_summary="Class probabilities for each pixel",
            predict_code=("return self(x).softmax(dim=1)",),
            onnx_output="logits",
            onnx_meaning="(N, classes, H, W) logits",
            prediction_key="mask",
        ),
        Task(
            name="detection",
            head="boxes",
            dense=True,
            preset="detector",
            fit="pad",
            losses=("multitask",),
            loss_reason="classification plus box regression",
            metrics=("map", "map50"),
            output_summary="boxes of {count} classes",
            output_shape="(N, points, 4 + {name}): corners in pixels, then logits",
            predict_summary="Corners, then class probabilities, before non-maximum suppression",
            predict_code=("points = self(x)", "return torch.cat([points[..., :4], points[..., 4:].sigmoid()], dim=-1)"),
            onnx_output="points",
            onnx_meaning="(N, points, 4 + classes): corners, then probabilities",
            prediction_key="boxes",
            cutoffs=(
                ("threshold", f"a box's minimum score {BEST_F1}"),
                ("iou", "NMS drops a box that overlaps a better one of its class by more"),
            ),
        ),
        Task(
            name="features",
            head="none",
            losses=(),
            loss_reason="",
            metrics=(),
            output_summary="{output} features",
            output_shape="",
            predict_summary="",
            predict_code=(),
            onnx_output="",
            onnx_meaning="",
            prediction_key="",
        ),
    )
}
TRAINED_TASKS = [name for name, task in TASKS.items() if task.trains]
