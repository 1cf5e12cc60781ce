"""The `Agent` protocol, with the options, input and reply of a turn, and helpers that add up usage.

An agent edits files in a copy. The diff of that copy, and not its reply, says what it changed.
"""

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
    """A model's prices, in dollars per million tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    input: NonNegativeFloat
    output: NonNegativeFloat
    cached: NonNegativeFloat | None = None  # if left out, cached input costs the same as other input

    def cost(self, usage: Usage) -> float:
        cached = self.input if self.cached is None else self.cached
        return (
            usage.input_tokens * self.input + usage.cached_tokens * cached + usage.output_tokens * self.output
        ) / 1e6


class PublishedPrices(Prices):
    """Prices from a public table, for where neither the user nor the back end gives any."""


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
    """The result of one tool call."""

    text: str
    has_failed: bool = False


class Tools(Protocol):
    """The tools that the runner serves to an agent during one turn."""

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
    files: list[str]  # the editable files that exist, relative to `folder`
    env: Mapping[str, str]
    sandbox: Sandbox | None
    log: Log
    history: History
    read: Callable[[str, str], bytes]  # reads a file from a commit, given the commit and the path
    allowance: float | None = None  # dollars that the turn may spend
    role: str | None = None  # a turn in a role has to give a reply, not an edit
    assignment: Assignment = field(default_factory=lambda: Assignment(parent=0))
    planner: Planner | None = None
    low_priority: bool = False
    tools: Tools | None = None
    may_search: bool = False  # whether it may search the web with the back end's own tools
    temperature: float | None = None
    conversation: Conversation | None = None  # set only if the conversation may be resumed

    @property
    def mcp_server(self) -> list[str]:
        return self.tools.mcp_server if self.tools else []

    @property
    def session_id(self) -> str | None:
        """The back end's own id for the conversation to resume, if there is one."""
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
    reads_files: bool  # if not, the files are included in the prompt
    reads_prompt: bool
    can_resume: bool  # whether it can continue an earlier conversation

    @property
    def tool_style(self) -> ToolStyle | None:
        """The way in which the agent calls tools, or None if it cannot."""

    @property
    def knows_cost(self) -> bool: ...

    @property
    def is_local(self) -> bool:
        """Whether the agent's model runs on this machine, and so may share the device with the runs."""

    @property
    def payer(self) -> str | None:
        """A description of the login that pays for the turns, or None if there is none. It is known after `check`."""

    def check(self, folder: Path, files: list[str]) -> None:
        """Raise SetupError, naming the fix, if a turn could not work. This must cost nothing."""

    def needs(self) -> list[Path]:
        """Return the private paths that the agent has to read: its own program, and its login."""

    async def take_turn(self, turn_input: TurnInput) -> Reply: ...


def priced(usage: Usage, options: Options) -> Usage:
    """Return the usage with its cost worked out from `options.prices`, if those are set.

    The user's own prices override the back end's figure, which may lag behind new models. Published ones do not.
    """
    has_tokens = usage.input_tokens or usage.cached_tokens or usage.output_tokens
    is_settled = usage.cost is not None and isinstance(options.prices, PublishedPrices)
    if options.prices and has_tokens and not is_settled:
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
    """Return the tokens that a running total has gained since `earlier`.

    A total that has fallen was reset, so all of it is new.
    """
    counts = {name: getattr(so_far, name) - getattr(earlier, name) for name in Usage.model_fields if name != "cost"}
    return so_far if min(counts.values()) < 0 else Usage(**counts)
