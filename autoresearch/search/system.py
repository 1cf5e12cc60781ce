"""The coordinates under `system` in program.md. A published system is one setting of them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from autoresearch.search.policies import Policy, read_policy
from autoresearch.search.policies.greedy import Greedy
from autoresearch.search.setting import Count, Names, Setting, Switch, nearest
from autoresearch.search.strategy import Scope, Strategy

AnyPolicy = Annotated[Policy, BeforeValidator(read_policy)]
SOURCES = ("references", "memory", "user")  # a role can read these, as it reads another's notes
Want = Literal["holdout", "screen", "check", "second agent", "workers"]


class Role(Setting):
    """A call of an agent that gives a note or a review, and the moment at which it comes."""

    prompt: str
    when: Literal["start", "phase", "stall", "interval", "turn", "review", "end"]
    every: Count = 5  # verdicts, for `interval`
    tools: Literal["none", "read", "edit"] = "none"
    reads: Names = None
    keeps: Count = 1  # of its latest notes, for whoever reads them
    gives: Literal["note", "directions", "policy", "veto", "write-up"] = "note"

    @model_validator(mode="after")
    def _has_an_edit_at_hand(self) -> Self:
        if self.when != "review" and (self.tools == "edit" or self.gives == "veto"):
            raise ValueError("only a role with `when: review` has an edit to amend or to veto.")
        return self


class Phase(Setting):
    """One entry under `phases`, as the user writes it."""

    name: str
    brief: str = ""
    share: PositiveFloat = 1
    scope: Annotated[Scope | None, Switch] = None
    policy: AnyPolicy | None = None
    operator: Literal["improve", "ablate", "bolder"] = "improve"


class System(Setting):
    """How a session searches: its policy, phases and roles, and what its agents see."""

    name: str = "autoresearch"
    about: str = ""
    omits: str = ""

    choice: Literal["order", "weight", "bandit"] = "order"
    policy: AnyPolicy = Greedy()
    phases: list[Phase] = Field(default_factory=list)
    strategy: Strategy = Strategy()
    directions: list[str] = Field(default_factory=list)
    stages: list[str] = Field(default_factory=list)  # a tree's levels, each with directions of its own
    roles: dict[str, Role] = Field(default_factory=dict)
    reads: Names = None  # whose notes the editing agent reads; by default, all that come before its turn
    references: list[str] = Field(default_factory=lambda: ["references/**/*"], min_length=1)
    memory: bool = True
    conversation: Count = 8  # turns, at most, before the agent starts afresh
    recent: Count | None = None  # experiments in the prompt; the rest are listed in a file
    novelty: bool = False
    correct_after: Count | None = None  # attempts in a row that are alike
    max_experiments: Count | None = None
    wants: list[Want] = Field(default_factory=list)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        known = [*self.roles, *SOURCES]
        for name in [*(self.reads or []), *(name for role in self.roles.values() for name in role.reads or [])]:
            if name not in [*known, "*"]:
                raise ValueError(f"`reads` names {name!r}, which is no role here. {nearest(name, known)}")
        if len({phase.name for phase in self.phases}) < len(self.phases):
            raise ValueError("two phases have the same name. Rename one.")
        return self

    def read_by(self, role: Role | None) -> list[str]:
        reads = self.reads
        if role:
            reads = role.reads or []
        if reads is None:
            return [
                name
                for name, other in self.roles.items()
                if other.when not in ("review", "end") and other.gives == "note"
            ]
        if "*" in reads:
            return [*self.roles, *SOURCES]
        return reads

    def coordinates(self) -> dict[str, Any]:
        """Each by its path, as program.md would set it."""
        return dict(_flatten("", {name: value for name, value in self if name not in ("name", "about", "omits")}))


def _flatten(path: str, value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, Policy):
        value = {"name": value.name} | dict(value)
    elif isinstance(value, Setting):
        value = dict(value)
    if isinstance(value, list) and value and isinstance(value[0], Phase):
        value = {phase.name: {key: inner for key, inner in phase if key != "name"} for phase in value}
    if isinstance(value, dict):
        return [pair for key, inner in value.items() for pair in _flatten(f"{path}.{key}".lstrip("."), inner)]
    if value in (None, [], ""):
        return []
    return [(path, value)]
