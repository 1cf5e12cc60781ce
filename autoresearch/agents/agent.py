"""What every agent is given, and what it gives back. It edits files in a copy; the diff is the truth."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat, PositiveInt, StringConstraints

from autoresearch.agents.conversation import Conversation
from autoresearch.errors import SetupError
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment, Failure, Usage
from autoresearch.process.log import Log
from autoresearch.process.sandbox import Sandbox
from autoresearch.search.planner import Planner

MOST_STEPS = 60  # calls of the model in one turn

ToolStyle = Literal["functions", "commands"]


class AbsentError(SetupError):
    """The agent is not installed, is not logged in or has nothing to work on, so `auto` passes over it."""


class Prices(BaseModel):
    """Dollars for a million tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    input: NonNegativeFloat
    output: NonNegativeFloat
    cached: NonNegativeFloat | None = None  # left out, cached input costs as much as any

    def cost(self, usage: Usage) -> float:
        cached = self.input if self.cached is None else self.cached
        return (
            usage.input_tokens * self.input + usage.cached_tokens * cached + usage.output_tokens * self.output
        ) / 1e6


class Options(BaseModel):
    """One entry under `agent` in program.md."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    name: str
    model: str | None = None
    command: str | None = None
    base_url: str | None = None
    prices: Prices | None = None
    max_tokens: PositiveInt | None = None
    timeout: PositiveFloat = 20 * 60
    weight: PositiveFloat | None = None
    prompt: str | None = None
    reasoning_effort: Annotated[str, StringConstraints(pattern=r"^\w+$", to_lower=True)] | None = None
    readable: list[str] = []
    writable: list[str] = []

    @property
    def label(self) -> str:
        return f"{self.name} ({self.model})" if self.model else self.name


@dataclass(frozen=True)
class ToolAnswer:
    """What a call of a tool gives back."""

    text: str
    has_failed: bool = False


class Tools(Protocol):
    """Those that the runner serves during one turn."""

    functions: list[dict[str, Any]]  # each with its name, description and parameters
    mcp_server: list[str]  # the command that serves them to an agent's CLI

    async def call(self, name: str, arguments: object) -> ToolAnswer: ...


@dataclass(frozen=True)
class TurnInput:
    """All that an agent is given for one turn."""

    turn: int
    prompt: str
    folder: Path  # the copy to edit
    temporary: Path
    files: list[str]  # the editable ones that exist, from `folder`
    env: Mapping[str, str]
    sandbox: Sandbox | None
    log: Log
    history: History
    read: Callable[[str, str], bytes]  # a file of a commit
    allowance: float | None = None  # dollars that the turn may spend
    role: str | None = None  # a role owes a reply, not an edit
    assignment: Assignment = field(default_factory=lambda: Assignment(parent=0))
    planner: Planner | None = None
    low_priority: bool = False
    tools: Tools | None = None
    may_search: bool = False  # the web, by the back end's own means
    temperature: float | None = None
    conversation: Conversation | None = None  # if it may be resumed

    @property
    def mcp_server(self) -> list[str]:
        return self.tools.mcp_server if self.tools else []

    @property
    def session_id(self) -> str | None:
        """The back end's own, to resume."""
        return self.conversation.session_id if self.conversation else None


@dataclass(frozen=True)
class Reply:
    """What an agent said in a turn, what that cost, and why it failed if it did."""

    text: str = ""
    usage: Usage = field(default_factory=Usage)
    failure: Failure | None = None


class Agent(Protocol):
    """Anything that can take a turn: a coding agent's CLI, an endpoint, a command or the tuner."""

    options: Options
    reads_files: bool  # otherwise the prompt carries them
    reads_prompt: bool
    can_resume: bool  # a conversation

    @property
    def tool_style(self) -> ToolStyle | None:
        """How it calls tools, if it can."""

    @property
    def knows_cost(self) -> bool: ...

    @property
    def is_local(self) -> bool:
        """Whether its model may share the device with the runs."""

    @property
    def payer(self) -> str | None:
        """The login that pays for its turns, in words, once it has been checked. None if there is none."""

    def check(self, folder: Path, files: list[str]) -> None:
        """Raises SetupError, with the fix, if a turn could not work. It spends nothing."""

    def needs(self) -> list[Path]:
        """The private paths that it has to read: its own program, and its login."""

    async def take_turn(self, turn_input: TurnInput) -> Reply: ...


def priced(usage: Usage, options: Options) -> Usage:
    """The user's prices come first, since published tables lag behind the models."""
    has_tokens = usage.input_tokens or usage.cached_tokens or usage.output_tokens
    if options.prices and has_tokens:
        return usage.model_copy(update={"cost": options.prices.cost(usage)})
    return usage


def total(usages: list[Usage]) -> Usage:
    costs = [usage.cost for usage in usages if usage.cost is not None]
    return Usage(
        input_tokens=sum(usage.input_tokens for usage in usages),
        cached_tokens=sum(usage.cached_tokens for usage in usages),
        output_tokens=sum(usage.output_tokens for usage in usages),
        cost=sum(costs) if costs else None,
    )


def beyond(so_far: Usage, earlier: Usage) -> Usage:
    """What a running total has gained. One that has fallen has begun again."""
    counts = {name: getattr(so_far, name) - getattr(earlier, name) for name in Usage.model_fields if name != "cost"}
    return so_far if min(counts.values()) < 0 else Usage(**counts)
