"""Settled values, each with where it came from and why."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..spec.fields import Table
from ..spec.problems import Problem

Rule = tuple[Any, str]  # a value and its reason


@dataclass(frozen=True)
class Decision:
    value: Any
    source: Literal["spec", "rule"]
    reason: str


class Decider:
    """Settles the keys of one of the spec's tables: the spec wins, then the recipe, then the plain rule."""

    def __init__(
        self, name: str, table: Table, problems: list[Problem], recipe: Mapping[str, Rule] | None = None
    ) -> None:
        self.name, self.table, self.problems, self.recipe = name, table, problems, recipe or {}
        self.decisions: dict[str, Decision] = {}

    def given(self, key: str) -> Any:
        return getattr(self.table, key, None)

    def settle(self, key: str, value: Any, reason: str) -> Any:
        return self.insist(key, *self.recipe.get(key, (value, reason)))

    def insist(self, key: str, value: Any, reason: str) -> Any:
        """A guard: only the spec overrides it."""
        given = self.given(key)
        decision = Decision(value, "rule", reason) if given is None else Decision(given, "spec", "from the spec")
        self.decisions[key] = decision
        return decision.value

    def refuse(self, key: str, message: str, fix: str) -> None:
        self.problems.append(Problem((self.name, key), message, fix))

    def idle(self, key: str, why: str, fix: str = "") -> None:
        """Reports `key` if the spec sets it, since it would do nothing."""
        if self.given(key) is not None:
            self.refuse(key, f"`{key}` does nothing {why}", f"Remove it, or {fix}." if fix else "Remove it.")
