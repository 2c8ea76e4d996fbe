"""The types of value that a spec's tables share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import PydanticCustomError

MAX_CLASSES = 1_000_000
CONTROL_CHARACTER = "control_character"  # the type of a validation error


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _checked_path(path: str) -> str:
    if any(character < " " for character in path):
        raise PydanticCustomError(CONTROL_CHARACTER, "holds a control character, which a backslash made")
    return path.replace("\\", "/")


AnyCase = BeforeValidator(_lower_case)
OneOrMany = BeforeValidator(_listed)
Text = Annotated[str, Field(min_length=1)]
PathText = Annotated[Text, AfterValidator(_checked_path)]
Count = Annotated[int, Field(ge=1, le=10**12)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
ClassCount = Annotated[int, Field(ge=1, le=MAX_CLASSES)]
Names = Annotated[list[Text], Field(min_length=1)]
MaskValue = Annotated[int, Field(ge=0)] | Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")]


def key(description: str, default: Any = None) -> Any:
    return Field(default, description=description)


class Table(BaseModel):
    """A table of the spec. It is frozen, refuses unknown keys, and converts no value to another type."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)
