"""The events of the journal, one for each line."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from autoresearch.history.cause import stored_cause
from autoresearch.history.values import (
    Assignment,
    Failure,
    Limits,
    Proposal,
    Review,
    Run,
    RunRequest,
    Task,
    Usage,
    UserRequest,
    Value,
    Verdict,
)

FORMAT_VERSION = 3
FIRST_CHECK_SEED = 1001  # above the largest `reruns`

Purpose = Literal["search", "check", "trial"]
IdleCause = Literal["agent", "gates", "limit"]


class Stamped(Value):
    """The base of all events, which holds the time of each by both clocks."""

    at: float = 0.0  # Unix time
    elapsed: float = 0.0  # seconds for which the session had a runner


class Began(Stamped):
    """The first line of a journal."""

    type: Literal["began"] = "began"
    version: int = FORMAT_VERSION
    tag: str
    task: Task
    commit: str
    seed_offset: int = 0  # added to every seed that the task sees
    first_check_seed: int = FIRST_CHECK_SEED  # above those of earlier sessions' closing checks
    earlier_rows: int = 0  # rows of the log that already named this commit


class Launched(Stamped):
    """A runner started on the session: at its start, at each resume, or for `verify` or `try`.

    The stored purpose is `check` for `verify`, and `trial` for `try`.
    """

    type: Literal["launched"] = "launched"
    version: int = FORMAT_VERSION  # of the lines that follow, since a later release may resume the session
    purpose: Purpose = "search"
    fingerprint: str
    process: int = 0
    machine: str = ""
    hardware: str = ""  # in words
    setup_line: str = ""
    nodes_setup_line: str = ""  # under Ray, where the runner's own machine makes no runs
    parsers: str = ""  # the versions on which the shapes of edits depend
    shapes: dict[str, int] = Field(default_factory=dict)  # of the earlier experiments, if the parsers have changed
    flags: dict[str, str] = Field(default_factory=dict)
    limits: Limits = Limits()
    budget: float | None = None  # of `verify --budget`
    system: str = ""
    workers: int = 1
    unprotected: str | None = None


class Asked(Stamped):
    """The user asked for a `try` or an `undo`."""

    type: Literal["asked"] = "asked"
    wish: UserRequest


class StopAsked(Stamped):
    """The user asked for a stop."""

    type: Literal["stop_asked"] = "stop_asked"
    now: bool
    check: bool  # whether the closing check is wanted


class TurnBegan(Stamped):
    """An agent is about to be called."""

    type: Literal["turn_began"] = "turn_began"
    turn: int
    agent: str
    member: int | None = None  # the agent's place under `agent`
    program: str | None = None  # the version of program.md that it saw
    assignment: Assignment | None = None
    role: str | None = None  # instead of an assignment
    moment: str | None = None  # the occasion on which that role is called
    wish: str | None = None  # the id of the user's request that it serves


class ToolUsed(Stamped):
    """An agent's call of a tool has finished."""

    type: Literal["tool_used"] = "tool_used"
    turn: int
    tool: str
    device_seconds: float = 0.0  # for which it held a device


class Noted(Stamped):
    """The notebook changed."""

    type: Literal["noted"] = "noted"
    text: str  # the whole notebook


class TurnEnded(Stamped):
    """A turn ended with a proposal, a note or a failure."""

    type: Literal["turn_ended"] = "turn_ended"
    turn: int
    usage: Usage = Usage()
    proposal: Proposal | None = None
    note: str | None = None  # a role's reply, or the prose of an editing agent's reply if the system reads that
    failure: Failure | None = None


class Dropped(Stamped):
    """A proposal was dropped, because it repeated an experiment once it was rebased onto a new best."""

    type: Literal["dropped"] = "dropped"
    turn: int


class Opened(Stamped):
    """A proposal became an experiment."""

    type: Literal["opened"] = "opened"
    number: int
    turn: int
    parent: int
    commit: str
    shape: str
    refusal: Verdict | None = None  # a gate's; it must hold even if the runner dies before the verdict is written


class RunBegan(Stamped):
    """A run was started on a device."""

    type: Literal["run_began"] = "run_began"
    request: RunRequest


class RunLost(Stamped):
    """A run does not count, because the machine failed and not the edit."""

    type: Literal["run_lost"] = "run_lost"
    request: RunRequest
    cause: str


class RunEnded(Stamped):
    """A run ended with a score or a fault."""

    type: Literal["run_ended"] = "run_ended"
    run: Run


class Drifted(Stamped):
    """The same code now scores differently on this machine."""

    type: Literal["drifted"] = "drifted"
    node: str = ""
    gain: float  # since the last such event; negative if the machine has become worse


class Reviewed(Stamped):
    """A would-be keep has had its review."""

    type: Literal["reviewed"] = "reviewed"
    number: int
    review: Review


class Judged(Stamped):
    """An experiment has its verdict."""

    type: Literal["judged"] = "judged"
    number: int
    verdict: Verdict


class Landed(Stamped):
    """A keep reached the branch."""

    type: Literal["landed"] = "landed"
    number: int
    commit: str
    left_alone: list[str] = Field(default_factory=list)  # files in which the user's own change stayed


class Withdrawn(Stamped):
    """The closing check went against the best, so the branch went back to the baseline's code."""

    type: Literal["withdrawn"] = "withdrawn"
    number: int  # the best's
    left_alone: list[str] = Field(default_factory=list)  # files that keep the change, since the user has changed them


class Waited(Stamped):
    """A device stood idle."""

    type: Literal["waited"] = "waited"
    cause: IdleCause
    seconds: float


class Stopped(Stamped):
    """The runner ended the session, or paused it."""

    type: Literal["stopped"] = "stopped"
    reason: str
    final: bool  # otherwise `run` resumes the session


Event = (
    Began
    | Launched
    | Asked
    | StopAsked
    | TurnBegan
    | ToolUsed
    | Noted
    | TurnEnded
    | Dropped
    | Opened
    | RunBegan
    | RunLost
    | RunEnded
    | Drifted
    | Reviewed
    | Judged
    | Landed
    | Withdrawn
    | Waited
    | Stopped
)
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


def with_its_cause(event: Event) -> Event:
    """Add the cause of a failure to a line of format 1 or 2, which stored only the message."""
    match event:
        case RunEnded(run=run) if run.fault and not run.cause:
            return event.model_copy(update={"run": run.model_copy(update={"cause": stored_cause(run.error)})})
        case Judged(verdict=verdict) if not verdict.cause:
            if verdict.status == "crash" or verdict.gate in ("build", "check", "screen"):
                cause = stored_cause(verdict.reason.partition(": ")[2] if verdict.gate else verdict.reason)
                return event.model_copy(update={"verdict": verdict.model_copy(update={"cause": cause})})
    return event
