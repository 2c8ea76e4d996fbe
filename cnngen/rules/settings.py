"""The decisions of each of the spec's tables, as typed fields: `plan.train.lr.value` is a float."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any, Literal, Self

from .decisions import Decision, unset

ZERO = unset(0.0)


@dataclass(frozen=True)
class Settings:
    """One table's decisions. A field with a default does not always apply, and then holds that neutral value."""

    @classmethod
    def pick(cls, decisions: Mapping[str, Decision[Any]]) -> Self:
        return cls(**{field.name: decisions[field.name] for field in fields(cls) if field.name in decisions})

    @classmethod
    def absent(cls) -> Self:
        """For a table of which nothing applies, such as [train] for a model alone."""
        return cls(**{field.name: unset(None) for field in fields(cls) if field.default is MISSING})


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    """The decisions of [model] that still matter once the network is built."""

    preset: Decision[str | None] = unset(None)
    init: Decision[str]
    width: Decision[float] = unset(1.0)
    weights: Decision[str | None] = unset(None)
    freeze: Decision[Literal["none", "partial", "all"]] = unset("none")


@dataclass(frozen=True, kw_only=True)
class DataSettings(Settings):
    """The decisions of [data]."""

    format: Decision[str]
    fit: Decision[str]
    val: Decision[float | str]


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Settings):
    """The decisions of [train]."""

    recipe: Decision[Literal["rules", "fast"]]
    # These five depend on the data set's size. A project needs it, but a model alone and `explain` can do without.
    optimizer: Decision[Literal["sgd", "adam", "adamw", "muon"]] = unset("sgd")
    lr: Decision[float] = ZERO
    weight_decay: Decision[float] = ZERO
    batch_size: Decision[int] = unset(1)
    accumulate: Decision[int] = unset(1)

    backbone_share: Decision[float | None] = unset(None)
    views: Decision[int | Literal[False]] = unset(False)
    min_steps: Decision[int] = unset(1)
    momentum: Decision[float] = ZERO
    betas: Decision[list[float] | None] = unset(None)
    epochs: Decision[int]
    schedule: Decision[Literal["step", "cosine", "linear", "constant"]]
    step_size: Decision[int | None] = unset(None)
    gamma: Decision[float] = unset(1.0)
    patience: Decision[int | Literal[False]]
    loss: Decision[str]
    label_smoothing: Decision[float] = ZERO
    class_weights: Decision[Literal["balanced"] | list[float] | None] = unset(None)
    monitor: Decision[str]
    clip: Decision[float | Literal[False]]
    seed: Decision[int]


@dataclass(frozen=True, kw_only=True)
class AugmentSettings(Settings):
    """The decisions of [augment]. With `enabled = false`, every other value is 0, False or None."""

    enabled: Decision[bool]
    content: Decision[Literal["photo", "text", "overhead"] | None] = unset(None)
    flip: Decision[Literal["horizontal", "vertical", "both", False]] = unset(False)
    quarter_turns: Decision[bool] = unset(False)
    rotate: Decision[float] = ZERO
    shift: Decision[float] = ZERO
    zoom: Decision[float] = ZERO
    crop: Decision[float] = ZERO
    mosaic: Decision[float] = ZERO
    brightness: Decision[float] = ZERO
    contrast: Decision[float] = ZERO
    saturation: Decision[float] = ZERO
    gain: Decision[float] = ZERO
    noise: Decision[float] = ZERO
