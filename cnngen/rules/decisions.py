"""A setting's value, with where it came from and why."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from ..spec.fields import Table
from ..spec.problems import Problem

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
Rule = tuple[Any, str]  # a value and its reason


@dataclass(frozen=True)
class Decision(Generic[T_co]):
    """The value of one setting, with its source and its reason."""

    value: T_co
    source: Literal["spec", "rule", "unset"]
    reason: str

    @property
    def applies(self) -> bool:
        return self.source != "unset"


def unset(neutral: T) -> Decision[T]:
    """For a setting that does not apply, such as `momentum` with Adam. It is never listed or explained."""
    return Decision(neutral, "unset", "")


class Decider:
    """Decides the keys of one of the spec's tables, and reports those that the spec sets wrongly."""

    def __init__(
        self, name: str, table: Table, problems: list[Problem], recipe: Mapping[str, Rule] | None = None
    ) -> None:
        self.name, self.table, self.problems, self.recipe = name, table, problems, recipe or {}
        self.decisions: dict[str, Decision[Any]] = {}

    def given(self, key: str) -> Any:
        """The spec's own value, or None."""
        return getattr(self.table, key)

    def is_chosen(self, key: str) -> bool:
        """Whether the spec or the recipe has a value for a setting that is otherwise left out."""
        return self.given(key) is not None or key in self.recipe

    def decide(self, key: str, value: Any, reason: str) -> Any:
        """The spec's value, or else the recipe's, or else this one."""
        return self.guard(key, *self.recipe.get(key, (value, reason)))

    def guard(self, key: str, value: Any, reason: str) -> Any:
        """The spec's value, or else this one. It prevents harm, so no recipe overrides it."""
        given = self.given(key)
        decision = Decision(value, "rule", reason) if given is None else Decision(given, "spec", "from the spec")
        self.decisions[key] = decision
        return decision.value

    def refuse(self, key: str, message: str, fix: str) -> None:
        self.problems.append(Problem((self.name, key), message, fix))

    def refuse_unused(self, key: str, why: str, fix: str = "") -> None:
        """Reports `key` if the spec sets it, since it would do nothing."""
        if self.given(key) is not None:
            self.refuse(key, f"`{key}` does nothing {why}", f"Remove it, or {fix}." if fix else "Remove it.")
