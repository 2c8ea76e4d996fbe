"""A spec's top-level keys, and those of [train], [augment] and [output]."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from .data_table import Data
from .fields import (
    AnyCase,
    ClassCount,
    Count,
    Fraction,
    MaskValue,
    Names,
    NonNegative,
    OneOrMany,
    PathText,
    Positive,
    Share,
    Table,
    Text,
    key,
)
from .inputs import MAX_LENGTH, InputName
from .model_table import Block, Model
from .tasks import TASKS, TaskName

DefaultExtra = Literal["report", "find_lr", "heatmap", "export"]
Extra = Literal[DefaultExtra, "int8", "folds", "tensorboard", "torchrun"]
StandardPart = Literal["cache", "embed", "evaluate", "fast_cuda", "intervals", "tensors", "tests"]
Loss = Literal["cross_entropy", "bce", "mse", "l1", "huber", "dice", "cross_entropy+dice", "multitask"]


class Train(Table):
    """Training settings. A key that is not set is decided by a rule."""

    recipe: Annotated[Literal["rules", "fast"], AnyCase] | None = key("Which set of rules chooses the other settings.")
    optimizer: Annotated[Literal["sgd", "adam", "adamw", "muon"], AnyCase] | None = key("The optimizer.")
    lr: Positive | None = key("The learning rate, above 0; with `weights`, the head's.")
    backbone_share: Annotated[float, Field(gt=0, le=1)] | None = key(
        "With `weights`: the rate of the pretrained layers that train, as a share of `lr`."
    )
    views: Annotated[int, Field(ge=1, le=100)] | Literal[False] | None = key(
        "Runs the frozen layers once, on this many augmented views of each image, and trains the rest on their outputs."
    )
    momentum: Fraction | None = key("SGD's momentum.")
    betas: Annotated[list[Fraction], Field(min_length=2, max_length=2)] | None = key("Adam's two decay rates.")
    weight_decay: NonNegative | None = key("Weight decay; 0 for none.")
    schedule: Annotated[Literal["step", "cosine", "linear", "constant"], AnyCase] | None = key(
        "How the rate changes; linear warms up, then falls to 0."
    )
    step_size: Count | None = key("Epochs between the step schedule's drops.")
    gamma: Share | None = key("What each drop multiplies the rate by.")
    batch_size: Count | None = key("Images in each update.")
    accumulate: Count | None = key("Splits each batch into this many parts, for one that does not fit the device.")
    loss: Annotated[Loss, AnyCase] | None = key("The loss; each task has its own choices.")
    label_smoothing: Fraction | None = key("The share of each label spread over all classes.")
    epochs: Count | None = key("Passes over the training images.")
    min_steps: Count | None = key("The fewest updates in an epoch; a small data set is gone over several times.")
    patience: Count | Literal[False] | None = key("Epochs without a better score before stopping, or false.")
    monitor: Annotated[Text, AnyCase] | None = key("The task's metric, or loss, that picks best.pt and stops early.")
    clip: Positive | Literal[False] | None = key("The largest gradient norm, or false.")
    class_weights: Annotated[Literal["balanced"], AnyCase] | list[NonNegative] | None = key(
        'The weight of each class in the loss, or "balanced".'
    )
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = key("Seeds the weights, the order and the augmentation.")


class Augment(Table):
    """Random changes to training images. A key that is not set is decided by a rule."""

    enabled: bool | None = key("false turns all augmentation off.")
    content: Annotated[Literal["photo", "text", "overhead"], AnyCase] | None = key(
        "What the images show: text is never flipped; overhead gets both flips and quarter turns."
    )
    flip: Annotated[Literal["horizontal", "vertical", "both", False], AnyCase] | None = key("Flips half the images.")
    rotate: Annotated[float, Field(ge=0, le=180)] | None = key("The largest rotation, in degrees.")
    shift: Fraction | None = key("The largest shift, as a share of the side.")
    zoom: Fraction | None = key("The largest change of scale, as a fraction.")
    crop: Annotated[float, Field(ge=0.5, le=1)] | None = key(
        "Trains on random crops that keep this share of each side. The images are stored large enough for that."
    )
    mosaic: Annotated[float, Field(ge=0, le=1)] | None = key("Detection: the share of images made from parts of four.")
    brightness: Fraction | None = key("The largest change of brightness, as a fraction.")
    contrast: Fraction | None = key("The largest change of contrast, as a fraction.")
    saturation: Fraction | None = key("The largest change of saturation, as a fraction.")
    gain: Fraction | None = key("Signals and volumes: the largest change of amplitude, as a fraction.")
    noise: Fraction | None = key("Signals and volumes: the most noise, as a share of the standard deviation.")


class Output(Table):
    """The style of the generated files, and which of them are written."""

    line_length: Annotated[int, Field(ge=60, le=320)] = key("The longest line of generated Python.", 120)
    header: Text | None = key("A licence notice for the top of every generated Python file.")
    extras: list[Annotated[Extra, AnyCase]] = key(
        "The optional parts of a project. Others are int8, folds, tensorboard and torchrun; [] leaves all out.",
        list(get_args(DefaultExtra)),
    )
    omit: list[Annotated[StandardPart, AnyCase]] | None = key(
        "Any of cache, embed, evaluate, fast_cuda, intervals, tensors and tests. `extras = []` omits them all."
    )
    own: Annotated[list[PathText], OneOrMany] = key(
        'Files that you have taken over, such as ["train.py"]: written if missing, else left alone.', []
    )

    @property
    def parts(self) -> set[str]:
        """The extras and the standard parts that a project gets."""
        standard = set(get_args(StandardPart))
        omitted = self.omit if self.omit is not None else () if self.extras else standard
        return {*self.extras, *standard.difference(omitted)}


class Spec(Table):
    """A convolutional network, its data and its training."""

    name: Text = key("The model's class name.", "Net")
    task: Annotated[TaskName, AnyCase] = key("What the model predicts.", "classification")
    input: Annotated[list[Annotated[int, Field(ge=1, le=MAX_LENGTH)]], Field(min_length=2, max_length=4)] = key(
        "An image's channels, height and width, such as [3, 64, 64]; [C, L] for a signal, [C, D, H, W] for a volume.",
        ...,
    )
    input_kind: Annotated[InputName, AnyCase] | None = key("Confirms an `input` that looks like a mistake.")
    classes: ClassCount | Names | Annotated[dict[str, MaskValue], Field(min_length=1)] | None = key(
        "How many classes there are, or their names in order; for masks, names with their values or colours."
    )
    targets: ClassCount | Names | None = key("For regression: how many targets there are, or their names.")
    model: Model = Field(default_factory=Model, description="The network.")
    params: dict[str, Any] = key("Values that expressions in [model] layers can use.", {})
    variants: dict[str, dict[str, Any]] = key("Named sets of [params]; `model` in one sets [model] keys.", {})
    blocks: dict[str, Block] = key("Groups of layers; each becomes one class.", {})
    data: Data = Field(default_factory=Data, description="The data set.")
    train: Train = Field(default_factory=Train, description="Training settings; each overrides its rule.")
    augment: Augment = Field(default_factory=Augment, description="Random changes to training images.")
    output: Output = Field(default_factory=Output, description="How the generated files are written.")

    @property
    def labels(self) -> int | list[str] | dict[str, int | str] | None:
        """`targets` or `classes`, whichever the task has."""
        return self.classes if TASKS[self.task].has_classes else self.targets

    @property
    def label_names(self) -> list[str] | None:
        return None if self.labels is None or isinstance(self.labels, int) else list(self.labels)

    @property
    def label_count(self) -> int | None:
        return self.labels if self.labels is None or isinstance(self.labels, int) else len(self.labels)
