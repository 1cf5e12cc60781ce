"""The settings under `system` in program.md. Each published system is one choice of these settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, model_validator

from autoresearch.history.turns import REPLIES
from autoresearch.history.values import ToolName
from autoresearch.search.policies import Policy, read_policy
from autoresearch.search.policies.greedy import Greedy
from autoresearch.search.setting import ALL_TOOLS, Count, Names, Setting, Switch, Tools, nearest
from autoresearch.search.strategy import Scope, Strategy

AnyPolicy = Annotated[Policy, BeforeValidator(lambda value: read_policy(value))]
SOURCES = ("references", "memory", "user", REPLIES)  # a role can read these, as it reads another's notes
Want = Literal["holdout", "screen", "check", "second agent", "workers"] | ToolName
Temperature = Annotated[float, Field(ge=0, le=2)]  # of the model's sampling


class Role(Setting):
    """A call of an agent that gives a note or a review, and the moment at which it is made."""

    prompt: str
    when: Literal["start", "phase", "stall", "interval", "turn", "review", "handover", "end"]
    every: Count = 5  # the number of verdicts between calls, for `when: interval`
    tools: Literal["none", "read", "edit"] = "none"
    uses: Tools = Field(default_factory=list)  # which of the runner's tools it gets, if the user allows them
    temperature: Temperature | None = None
    conversation: Count = 1
    reads: Names = None
    rounds: Annotated[int, Field(ge=0, le=10)] = 0  # times that it may send the work back to its author
    keeps: Count = 1  # how many of its latest notes a reader is shown
    gives: Literal["note", "directions", "policy", "veto", "write-up"] = "note"

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if self.when != "review" and (self.tools == "edit" or self.gives == "veto"):
            raise ValueError("only a role with `when: review` has an edit to amend or to veto.")
        if {"shell", "trial"} & set(self.uses):
            if self.tools == "none":
                raise ValueError("`shell` and `trial` work in a copy of the files. Add `tools: read`.")
            if self.when == "end":
                raise ValueError("at the end, the closing check has the device. Take `shell` and `trial` from `uses`.")
        return self


class Reminder(Setting):
    """Text that is added to the editing agent's prompt at intervals, or when the search stalls."""

    prompt: str
    when: Literal["interval", "stall"] = "interval"
    every: Count = 1  # experiments; for `stall`, those in a row that did not beat their island's best


class Phase(Setting):
    """One entry under `phases`, as the user writes it."""

    name: str
    brief: str = ""
    share: PositiveFloat = 1
    scope: Annotated[Scope | None, Switch] = None
    policy: AnyPolicy | None = None
    operator: Literal["improve", "ablate", "bolder"] = "improve"
    tools: Tools | None = None  # in place of the system's
    temperature: Temperature | None = None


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
    reminders: dict[str, Annotated[Reminder | None, Switch]] = Field(default_factory=dict)
    tools: Tools = ALL_TOOLS  # the editing agent's tools, as far as the user allows them
    temperature: Temperature | None = None
    references: list[str] = Field(default_factory=lambda: ["references/**/*"], min_length=1)
    memory: bool = True
    conversation: Count = 8  # turns, at most, before the agent starts afresh
    recent: Count | None = None  # experiments in the prompt; the rest are listed in a file
    sees: Literal["all", "island", "siblings"] = "all"  # whose results the prompt lists
    logs: NonNegativeInt = 0  # how many of the latest runs are shown with their curves and the end of their output
    novelty: bool = False
    correct_after: Count | None = None  # warn the agent after this many similar attempts in a row with no keep
    max_experiments: Count | None = None
    wants: list[Want] = Field(default_factory=list)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        known = [*self.roles, *SOURCES]
        for name in [*(self.reads or []), *(name for role in self.roles.values() for name in role.reads or [])]:
            if name not in [*known, "*"]:
                raise ValueError(f"`reads` names {name!r}, which is not a role of this system. {nearest(name, known)}")
        for name, role in self.roles.items():
            author = self.roles.get(role.reads[0]) if role.reads else None
            if role.rounds and role.when != "review" and (not author or author is role or author.when != role.when):
                raise ValueError(f"the {name} has `rounds`, so its `reads` must begin with a role of the same `when`.")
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

    @property
    def sources(self) -> set[str]:
        """The names of all the roles and other sources that the editing agent or any role reads."""
        return {name for role in [None, *self.roles.values()] for name in self.read_by(role)}

    @property
    def policies(self) -> list[Policy]:
        return [self.policy, *(phase.policy for phase in self.phases if phase.policy)]

    def in_phase(self, name: str | None) -> tuple[list[ToolName], float | None]:
        """Return the editing agent's tools and temperature in the named phase."""
        phase = next((phase for phase in self.phases if phase.name == name), Phase(name=""))
        tools = self.tools if phase.tools is None else phase.tools
        return tools, self.temperature if phase.temperature is None else phase.temperature

    def coordinates(self) -> dict[str, Any]:
        """Return each setting under its dotted path, as program.md would set it."""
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
    if value == [] and path.endswith("tools"):
        return [(path, "none")]
    if value in (None, [], ""):
        return []
    return [(path, value)]
